"""The objects that may be targets, gathered over the looks of one mission."""

from dataclasses import dataclass, field

from scipy.spatial import KDTree

from sae_perception.verdict import ACCEPT, DOUBT, SURE, Verdict
from vlm_nav.geometry import Points, Pose

APART = 0.3
"""Metres between two views for them to count as separate evidence."""
SAME_OBJECT = 0.3
"""Metres between two surfaces, seen from above, within which they are one object."""


@dataclass
class Candidate:
    target: str
    surface: Points
    """In the map frame, as last seen well."""
    views: list[tuple[Pose, float]] = field(default_factory=list)
    """From where it was seen, and with what confidence."""
    dismissed: bool = False
    reopened: bool = False

    @property
    def confidence(self) -> float:
        return max(confidence for _, confidence in self.views)

    @property
    def seen_from(self) -> Pose:
        return self.views[-1][0]

    def is_confirmed(self, cramped: bool) -> bool:
        """By the latest view and one from elsewhere; with no room to move, by two sure views."""
        *earlier, (place, latest) = self.views
        return any(
            min(latest, confidence) >= (ACCEPT if pose.distance_to(place.xy) > APART else SURE)
            for pose, confidence in earlier
            if cramped or pose.distance_to(place.xy) > APART
        )


class Memory:
    def __init__(self) -> None:
        self.candidates: list[Candidate] = []

    def add(self, verdict: Verdict, surface: Points, seen_from: Pose) -> None:
        if verdict.confidence < DOUBT:
            return
        tree = KDTree(surface[:, :2])
        same = (
            candidate
            for candidate in self.candidates
            if candidate.target == verdict.target
            and (tree.query(candidate.surface[:, :2])[0] < SAME_OBJECT).mean() > 0.2
        )
        if (candidate := next(same, None)) is None:
            self.candidates.append(candidate := Candidate(verdict.target, surface))
        elif candidate.views[-1][0] == seen_from:  # two boxes in one frame are one view
            if verdict.confidence <= candidate.views[-1][1]:
                return
            candidate.views.pop()
        if candidate.dismissed and not candidate.reopened and verdict.confidence >= SURE:
            candidate.dismissed, candidate.reopened = False, True
        candidate.surface = surface
        candidate.views.append((seen_from, verdict.confidence))

    def best(self, target: str) -> Candidate | None:
        open_ones = [c for c in self.candidates if c.target == target and not c.dismissed]
        return max(open_ones, key=lambda candidate: candidate.confidence, default=None)
