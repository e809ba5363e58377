"""Frames that are kept, so that a later instruction can look at them again."""

from dataclasses import dataclass

from sae_perception.vocabulary import OTHER_NAMES
from vlm_nav.camera import PackedFrame, Viewpoint
from vlm_nav.geometry import wrap

SAME_PLACE, SAME_HEADING = 0.6, 0.3


@dataclass(eq=False)
class KeptView:
    viewpoint: Viewpoint
    frame: PackedFrame
    words: list[str]
    """Beginnings of the names that its regions suggested; empty if they were not glanced at."""
    asked: list[str]

    def repeats(self, other: "KeptView") -> bool:
        here, there = self.viewpoint.pose, other.viewpoint.pose
        turn = abs(wrap(here.yaw - there.yaw))
        return here.distance_to(there.xy) < SAME_PLACE and turn < SAME_HEADING

    def hint(self, label: str) -> float | None:
        """Lower for a view that is likelier to show the label; None for one that cannot."""
        if label in self.asked:
            return None
        parts = " ".join(OTHER_NAMES.get(label, [label])).split()
        matches = (
            rank
            for rank, word in enumerate(self.words)
            if any(part.startswith(word) for part in parts)
        )
        return next(matches, None) if self.words else float("inf")
