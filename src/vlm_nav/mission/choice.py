"""Which of the things in memory a step means, and what must be seen before that is settled."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sae_perception.verdict import ACCEPT
from vlm_nav.camera import Viewpoint
from vlm_nav.geometry import Pose, wrap
from vlm_nav.language.step import Step
from vlm_nav.memory.memory import Memory
from vlm_nav.memory.objects import MapObject
from vlm_nav.mission.search import GOOD_RANGE, Disc
from vlm_nav.navigation.costmap import Costmap
from vlm_nav.sighting import Look

NEXT_TO, TOUCHING = 1.0, 0.35
"""Metres between two things, as seen from above."""


class Choice(NamedTuple):
    thing: MapObject | None
    survey: Sequence[Disc] = ()
    """Floor to cover first, as it may hold an anchor or a better answer."""


def choose(
    step: Step,
    things: list[MapObject],
    memory: Memory,
    start: Pose,
    cost: Callable[[MapObject], float],
    costmap: Costmap | None = None,
) -> Choice:
    """`things` are those of the step's target that are still open."""
    excluded = memory.labelled(step.excluded, 0.4)
    things = [thing for thing in things if not any(map(thing.coincides, excluded))]
    # Those that are believed, the nearest first; then the doubtful, the likeliest first.
    things.sort(key=lambda t: (0, cost(t)) if t.belief >= ACCEPT else (1, -t.belief))
    if not step.relation:
        return Choice(next(iter(things), None))
    anchors = memory.labelled(step.anchor, ACCEPT)
    if step.relation in ("nearest", "farthest"):
        return _by_distance(step, things, anchors, start)
    if not step.anchor:
        return _by_side(step.relation, things, start)
    fitting = [
        thing
        for thing in things
        if any(
            _holds(step.relation, thing, anchor) and not _wall_between(thing, anchor, costmap)
            for anchor in anchors
            if not anchor.coincides(thing)
        )
        != (step.relation == "not-near")
    ]
    if step.relation == "not-near":
        return Choice(fitting[0], [_around(fitting[0])]) if fitting else Choice(None)
    return Choice(fitting[0]) if fitting else Choice(None, [*map(_around, anchors + things)])


def answer_in_one_frame(step: Step, look: Look) -> dict[str, Any]:
    """What `vlm-nav locate` says of a step."""
    answer = look.answer(step.target)
    if not (answer["found"] and step.is_choosy):
        return answer
    (memory := Memory()).add(Viewpoint(np.eye(4)), look)
    things = memory.labelled(step.target, ACCEPT)
    if thing := choose(step, things, memory, Pose(), lambda thing: -thing.belief).thing:
        return Look([s for s in look.sightings if thing.share_of(s.surface) > 0.5]).answer(
            step.target
        )
    return Look([]).answer(step.target) | {"reason": f"none in view is the {step}"}


def _around(thing: MapObject) -> Disc:
    return Disc(thing.centre[:2], math.hypot(*np.ptp(thing.extent[:, :2], axis=0)) / 2 + NEXT_TO)


def _holds(relation: str, thing: MapObject, anchor: MapObject) -> bool:
    gap = thing.gap(anchor.extent)
    if relation == "on":  # the camera is too low to see most tops, so bases are compared
        return gap < TOUCHING and thing.extent[:, 2].min() > anchor.extent[:, 2].min() + 0.1
    if relation == "under":
        return gap < TOUCHING and thing.extent[:, 2].max() < anchor.extent[:, 2].max()
    if relation in ("left", "right"):  # for someone who faces the anchor
        viewer = anchor.seen_from
        turn = wrap(viewer.bearing_to(thing.centre) - viewer.bearing_to(anchor.centre))
        return gap < 1.5 * NEXT_TO and (turn > 0) == (relation == "left")
    return gap < NEXT_TO


def _wall_between(first: MapObject, second: MapObject, costmap: Costmap | None) -> bool:
    """Whether the way from one to the other is barred on both sides of them."""
    x, y, _ = first.centre
    line = Pose(x, y, Pose(x, y).bearing_to(second.centre))
    across = line.inverse().apply(np.vstack([first.extent, second.extent]))[:, 1]
    length, sides = line.distance_to(second.centre), (across.min() - 0.3, across.max() + 0.3)
    ways = (line.apply(np.linspace((0, side), (length, side), 150)) for side in sides)
    return bool(costmap and all(costmap.clearance[costmap.index(way)].min() < 0.06 for way in ways))


def _by_distance(
    step: Step, things: list[MapObject], anchors: list[MapObject], start: Pose
) -> Choice:
    if not things or (step.anchor and not anchors):
        return Choice(None)
    origins = [anchor.extent for anchor in anchors] or [start.xy[None]]
    pairs = [
        (thing.gap(points), n, k)
        for n, thing in enumerate(things)
        for k, points in enumerate(origins)
    ]
    if step.relation == "farthest":
        farthest = max(things, key=lambda thing: min(map(thing.gap, origins)))
        return Choice(farthest, [Disc(start.xy, math.inf)])
    gap, n, k = min(pairs)
    return Choice(things[n], [Disc(origins[k].mean(axis=0)[:2], gap)])


def _by_side(side: str, things: list[MapObject], start: Pose) -> Choice:
    """Of those ahead of the start, the outermost; and failing any ahead, one on that side."""
    sign, radius = (1 if side == "left" else -1), GOOD_RANGE[1]
    ahead = [thing for thing in things if abs(start.bearing_to(thing.centre)) < math.radians(100)]
    best = max(
        ahead or things, key=lambda t: sign * start.inverse().apply(t.centre)[1], default=None
    )
    if best and not ahead[1:] and sign * start.bearing_to(best.centre) < 0:
        best = None
    return Choice(
        best, [Disc(start.compose(Pose(radius / 2, sign * radius / 4)).xy, radius / 2 + 0.5)]
    )
