"""What a look gives back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sae_perception.regions import Box
from sae_perception.verdict import Verdict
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

    def summary(self) -> dict[str, Any]:
        return self.verdict._asdict() | {"box": list(self.box), "position": self.position}
