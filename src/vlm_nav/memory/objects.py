"""An object on the map, and how its views add up to a belief."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import expit, logit

from sae_perception.verdict import ACCEPT, SURE
from vlm_nav.geometry import Points, Pose

APART = 0.3
"""Metres between two views for them to count as separate evidence."""
CONFIRMED = 0.8
MISSED = 0.15
"""The confidence that stands for being in plain view, and not being noticed."""
AGAINST = 0.6
"""The weight of a view that speaks against: failing to recognise is commoner than inventing."""
STRONGEST = 0.95
FAR, RANGE_ERROR = 3.5, 2.5
"""Metres. Beyond the first, a sighting's bearing holds, but its range may be off by the second:
depth is noisy there, and something nearer often shares the box."""
MAX_GLIMPSES, MAX_EXTENT, VOXEL, SAME_SURFACE = 16, 600, 0.08, 0.2


class Glimpse(NamedTuple):
    place: Pose
    confidence: float
    """The look's own fusion of SAE, the detector and the checks on the crop."""
    name: str = ""
    """What the model called it; empty for a miss."""
    fresh: bool = True
    """Whether it is from the present instruction."""


@dataclass(eq=False)
class MapObject:
    """Something that may be a `label`. A thing that may be two things is two of these."""

    number: int
    label: str
    surface: Points
    """In the map frame, as last seen well."""
    extent: Points
    """A few points on all of it that has been seen well."""
    seen_from: Pose
    glimpses: list[Glimpse] = field(default_factory=list)

    def add(self, glimpse: Glimpse, surface: Points | None = None) -> None:
        best = max((earlier.confidence for earlier in self.glimpses), default=0)
        is_placed = best >= ACCEPT and not _is_far(self.seen_from, self.surface)
        if (
            surface is not None
            and glimpse.confidence >= min(best, ACCEPT)
            and not (is_placed and _is_far(glimpse.place, surface))
        ):
            self.surface, self.seen_from = surface, glimpse.place
            points = np.vstack([surface, self.extent]) if is_placed else surface
            first = np.unique(np.floor(points / VOXEL), axis=0, return_index=True)[1]
            self.extent = points[np.sort(first)[:MAX_EXTENT]]
        self.glimpses = [*self.glimpses, glimpse][-MAX_GLIMPSES:]

    def age(self) -> None:
        """At a new instruction, all that was seen so far becomes one view's worth."""
        self.glimpses = [Glimpse(self.seen_from, self.belief, self.name, fresh=False)]

    @property
    def spots(self) -> list[Glimpse]:
        """The best glimpse from each place: further frames from one spot tell nothing new."""
        kept: list[Glimpse] = []
        for glimpse in sorted(self.glimpses, key=lambda glimpse: -glimpse.confidence):
            alike = (other for other in kept if other.fresh == glimpse.fresh)
            if all(other.place.distance_to(glimpse.place.xy) > APART for other in alike):
                kept.append(glimpse)
        return kept

    @property
    def belief(self) -> float:
        """The spots' log-odds over the root of their number, as one model's errors are related."""
        odds = logit(np.clip([spot.confidence for spot in self.spots], MISSED, STRONGEST))
        weights = np.where((odds < 0) & (len(odds) > 1), AGAINST, 1)
        return float(expit(odds @ weights / math.sqrt(len(odds))))

    @property
    def name(self) -> str:
        """What the model has most often called it."""
        votes: Counter[str] = Counter(glimpse.name for glimpse in self.spots if glimpse.name)
        return next((name for name, _ in votes.most_common()), "")

    @property
    def centre(self) -> Points:
        return np.asarray(self.extent.mean(axis=0))

    def is_confirmed(self, cramped: bool = False) -> bool:
        """By near views from two places, the latest among them; if cramped, by two sure ones."""
        *earlier, latest = self.glimpses
        if not latest.fresh or latest.confidence < ACCEPT or self.belief < CONFIRMED:
            return False
        named = [spot.confidence >= ACCEPT for spot in self.spots if spot.name]
        return 2 * sum(named) > len(named) and any(
            glimpse.confidence >= ACCEPT
            if glimpse.place.distance_to(latest.place.xy) > APART
            or (not glimpse.fresh and glimpse.confidence >= SURE)
            else cramped and min(glimpse.confidence, latest.confidence) >= SURE
            for glimpse in earlier
            if not glimpse.fresh or self.gap(glimpse.place.xy) <= FAR
        )

    def summary(self) -> dict[str, Any]:
        facts = {"number": self.number, "label": self.label, "belief": round(self.belief, 3)}
        return facts | {"position": self.centre.round(2).tolist(), "spots": len(self.spots)}

    def share_of(self, points: Points) -> float:
        """How many of the points lie on it."""
        return float((KDTree(self.extent).query(points)[0] < SAME_SURFACE).mean())

    def lines_up_with(self, place: Pose, surface: Points) -> bool:
        """Whether it may be what was seen from `place`, one of the two views being far."""
        return _in_line(self.seen_from, self.surface, surface) or _in_line(
            place, surface, self.extent
        )

    def coincides(self, other: "MapObject") -> bool:
        return min(self.share_of(other.extent), other.share_of(self.extent)) > 0.5

    def gap(self, points: Points) -> float:
        """Metres to the nearest of the points, as seen from above."""
        return float(KDTree(self.extent[:, :2]).query(np.atleast_2d(points)[:, :2])[0].min())


def _is_far(place: Pose, surface: Points) -> bool:
    return place.distance_to(surface[:, :2].mean(axis=0)) > FAR


def _in_line(place: Pose, far: Points, points: Points) -> bool:
    """Whether the points lie along the line of sight to a far surface."""
    sight = place._replace(yaw=place.yaw + place.bearing_to(far.mean(axis=0))).inverse()
    seen, others = sight.apply(far[:, :2]), sight.apply(points[:, :2])
    along, across = np.abs(others - seen.mean(axis=0)).T
    beside = (along < RANGE_ERROR) & (across < np.abs(seen[:, 1]).max() + SAME_SURFACE)
    return _is_far(place, far) and bool(beside.mean() > 0.25)
