"""The objects on the map. It lasts across instructions, within fixed bounds."""

from collections.abc import Sequence

import cv2
import numpy as np

from sae_perception.verdict import ACCEPT, DOUBT
from vlm_nav.camera import Frame, Viewpoint
from vlm_nav.geometry import Points
from vlm_nav.memory.objects import MISSED, Glimpse, MapObject
from vlm_nav.memory.views import KeptView
from vlm_nav.navigation.costmap import Costmap
from vlm_nav.sighting import Look

MAX_OBJECTS, MAX_VIEWS, MAX_RECALLED = 500, 150, 8
FLOOR_HEIGHT = 0.04
NAMED_WELL_WITHIN = 2.5
"""Metres within which the model's calling a thing something else speaks against it in full."""
PLAIN_RANGE, POSE_ERROR = (1.0, 3.5), 0.15
"""Metres from the camera at which a thing should be noticed, and by which it may be misplaced."""


class Memory:
    def __init__(self) -> None:
        self.objects: list[MapObject] = []
        self.views: list[KeptView] = []
        self.map: Costmap | None = None
        """What an earlier run had mapped, if this was loaded from one."""
        self._made = 0

    def age(self) -> None:
        """Call at each new instruction, as anything may have moved since the last."""
        self.objects = [thing for thing in self.objects if thing.belief >= DOUBT]
        for thing in self.objects:
            thing.age()

    def labelled(self, label: str, least: float = DOUBT) -> list[MapObject]:
        """Less any that is more surely a look-alike of another name."""
        return [
            thing
            for thing in self.objects
            if thing.label == label and thing.belief >= least and not self._outvoted(thing)
        ]

    def observe(
        self, viewpoint: Viewpoint, frame: Frame, labels: Sequence[str], look: Look
    ) -> None:
        """Add what a new look shows, and what it fails to show."""
        seen = self.add(viewpoint, look)
        # A look may stop at the first of a kind that it finds.
        sought = set(labels) - {
            s.verdict.target for s in look.sightings if s.verdict.confidence >= ACCEPT
        }
        for thing in [thing for thing in self.objects if thing not in seen]:
            there, gone = _plain_and_empty(viewpoint.from_map(thing.surface), frame)
            if gone:
                self.objects.remove(thing)
            elif there and thing.label in sought:
                thing.add(Glimpse(viewpoint.pose, MISSED))
        view = KeptView(viewpoint, frame.packed, look.words, list(labels))
        self.views = [*(old for old in self.views if not view.repeats(old)), view][-MAX_VIEWS:]

    def worth_recalling(self, label: str) -> list[KeptView]:
        """Earlier views that may show something that was not being looked for then."""
        hinted = [
            (hint, n) for n, view in enumerate(self.views) if (hint := view.hint(label)) is not None
        ]
        return [self.views[n] for _, n in sorted(hinted)[:MAX_RECALLED]]

    def recall(self, view: KeptView, labels: Sequence[str], look: Look) -> None:
        view.asked = [*view.asked, *labels][-MAX_OBJECTS:]
        self.add(view.viewpoint, look, fresh=False)

    def pass_over(self, label: str) -> None:
        for view in self.views:
            view.asked = [*dict.fromkeys([*view.asked, label])][-MAX_OBJECTS:]

    def keep(self, thing: MapObject) -> None:
        self._made = thing.number = self._made + 1
        self.objects.append(thing)
        if len(self.objects) > MAX_OBJECTS:
            self.objects.remove(min(self.objects[:-1], key=lambda other: other.belief))

    def add(self, viewpoint: Viewpoint, look: Look, fresh: bool = True) -> list[MapObject]:
        """Only what a look shows. Returns the objects that it has glimpsed."""
        seen: list[MapObject] = []
        for sighting in sorted(look.sightings, key=lambda seen: -seen.verdict.confidence):
            verdict, surface = sighting.verdict, viewpoint.to_map(sighting.surface)
            if not verdict.agreement:
                far = np.median(sighting.surface[:, 0]) > NAMED_WELL_WITHIN
                verdict = verdict._replace(
                    confidence=min(verdict.confidence, DOUBT + 0.05 if far else MISSED)
                )
            raised = surface[np.abs(surface[:, 2]) > FLOOR_HEIGHT]  # a rug has no such points
            surface = raised if len(raised) > 20 else surface
            alike = [(t.share_of(surface), t) for t in self.objects if t.label == verdict.target]
            share, thing = max(alike, key=lambda pair: pair[0], default=(0, None))
            if share <= 0.25:
                others = (t for _, t in alike if t not in seen)
                lined = [t for t in others if t.lines_up_with(viewpoint.pose, surface)]
                share, thing = (1, lined[0]) if len(lined) == 1 else (share, thing)
            if thing in seen and share > 0.25:  # two boxes in one frame are one view
                continue
            if not thing or share <= (0.25 if verdict.confidence >= DOUBT else 0.5):
                if verdict.confidence < DOUBT:
                    continue
                self.keep(thing := MapObject(0, verdict.target, surface, surface, viewpoint.pose))
            thing.add(Glimpse(viewpoint.pose, verdict.confidence, verdict.name, fresh), surface)
            seen.append(thing)
        return seen

    def _outvoted(self, thing: MapObject) -> bool:
        return any(
            other.name != thing.name
            and other.label.split()[-1] != thing.label.split()[-1]
            and np.linalg.norm(other.centre - thing.centre) < 0.5
            and other.belief > thing.belief + 0.1
            and other.coincides(thing)
            for other in self.objects
        )


def _plain_and_empty(points: Points, frame: Frame) -> tuple[bool, bool]:
    """Whether a surface (in the camera's frame) is in plain view, and whether it has gone."""
    camera, distance = frame.intrinsics, float(np.median(points[:, 0]))
    if not 0.4 < distance < PLAIN_RANGE[1]:
        return False, False
    pixels = np.nan_to_num(camera.project(points), nan=-1).clip(-1, 1e5).astype(int)
    reach = round(POSE_ERROR * camera.fx / distance)
    inside = ((pixels >= (reach, 0)) & (pixels < (camera.width - reach, camera.height))).all(axis=1)
    if inside.mean() < 0.7:
        return False, False
    (columns, rows), (expected, _, _) = pixels[inside].T, points[inside].T
    measured = frame.depth[rows, columns]
    # The nearest reading to either side, so that a thin thing does not vanish by a small error.
    nearest = cv2.erode(np.nan_to_num(frame.depth, nan=99), np.ones((1, 2 * reach + 1), np.uint8))
    behind = np.isfinite(measured) & (nearest[rows, columns] > expected + POSE_ERROR)
    there = (np.abs(measured - expected) < POSE_ERROR).mean() > 0.5 and distance > PLAIN_RANGE[0]
    return bool(there), bool(behind.mean() > 0.6)
