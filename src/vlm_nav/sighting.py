"""What a look gives back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sae_perception.regions import Box
from sae_perception.verdict import ACCEPT, Verdict
from vlm_nav.geometry import Points


@dataclass(frozen=True)
class Sighting:
    """An object that may be a target, placed in front of the camera."""

    verdict: Verdict
    box: Box
    surface: Points
    """Metres forward, left and up from the camera."""

    @property
    def position(self) -> list[float]:
        return [round(float(value), 3) for value in np.median(self.surface, axis=0)]

    @property
    def evidence(self) -> dict[str, Any]:
        facts = self.verdict._asdict() | {"routing": dict(self.verdict.routing)}
        return {name: value for name, value in facts.items() if name != "attention"}

    def summary(self) -> dict[str, Any]:
        return self.evidence | {"box": list(self.box), "position": self.position}


@dataclass(frozen=True)
class Look:
    sightings: list[Sighting]
    """The most confident first."""
    unplaced: list[tuple[Box, Verdict, str]] = field(default_factory=list)
    """Regions without usable depth, and why."""
    promise: dict[str, float] = field(default_factory=dict)
    """For each target, how much the scene looks like a place that would hold it; 0 if not."""
    words: list[str] = field(default_factory=list)
    """The beginnings of the names that the regions suggest, the likeliest first."""

    def answer(self, target: str) -> dict[str, Any]:
        """What `vlm-nav locate` says of one target."""
        answer = {"label": target, "found": False, "confidence": 0.0, "box": None, "position": None}
        best = next((seen for seen in self.sightings if seen.verdict.target == target), None)
        if best and best.verdict.confidence >= ACCEPT:
            return answer | {
                "found": True,
                "confidence": round(best.verdict.confidence, 3),
                "box": list(best.box),
                "position": best.position,
                "reason": f"the model calls it {best.verdict.name!r}",
                "evidence": best.evidence,
            }
        for box, verdict, why in self.unplaced:
            if verdict.target == target and verdict.confidence >= ACCEPT:
                seen = {"confidence": round(verdict.confidence, 3), "box": list(box)}
                return answer | seen | {"reason": why}
        if best is None:
            return answer | {
                "reason": "no depth" if self.unplaced else "nothing in view could be it"
            }
        reason = f"the model calls the nearest match {best.verdict.name!r}"
        return answer | {"confidence": round(best.verdict.confidence, 3), "reason": reason}
