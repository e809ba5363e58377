"""Where to stand in order to face an object, or to see more of the room."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from vlm_nav.geometry import Points, Pose
from vlm_nav.navigation.costmap import OCCUPIED, TURNING_CLEARANCE, Costmap

SAME_SIDE = math.radians(60)
OWN_DEPTH = 0.25
"""Metres in front of an object within which an obstacle is taken to be the object, or its stand."""


def stand_off(
    costmap: Costmap,
    robot: Pose,
    surface: Points,
    seen_from: Pose,
    distance: float,
    slack: float,
    avoid: Sequence[Pose] = (),
) -> Pose | None:
    """A free, reachable pose that faces the object from `distance` metres, give or take `slack`.

    It has a clear line to the object, and is at least half a metre from each pose in `avoid`. It
    is on the side from which the object was seen, as the other may be behind a thin wall.
    """
    spots, costs = _standing_places(costmap, robot)
    tree = KDTree(surface[:, :2])
    gaps, nearest = tree.query(spots, distance_upper_bound=distance + slack)
    usable = np.isfinite(gaps) & (gaps >= distance - slack)
    for pose in avoid:
        usable &= np.linalg.norm(spots - pose.xy, axis=1) >= 0.5
    ranked = np.flatnonzero(usable)[np.argsort((costs + 4 * np.abs(gaps - distance))[usable])]
    for index in ranked:
        spot, touch = spots[index], surface[nearest[index], :2]
        here, there = spot - touch, seen_from.xy - touch
        if here @ there < math.cos(SAME_SIDE) * gaps[index] * np.linalg.norm(there):
            continue
        line = np.linspace(spot, touch, math.ceil(2 * gaps[index] / costmap.resolution))
        line = line[np.linalg.norm(line - touch, axis=1) > OWN_DEPTH]
        if not (costmap.cells[costmap.index(line)] == OCCUPIED).any():
            pose = Pose(*spot)
            return pose._replace(yaw=pose.bearing_to(aim_point(pose, surface)))
    return None


def aim_point(robot: Pose, surface: Points) -> Points:
    """The middle of the object's near side."""
    gaps = np.linalg.norm(surface[:, :2] - robot.xy, axis=1)
    return np.asarray(surface[gaps < gaps.min() + 0.2, :2].mean(axis=0))


def vantage_point(
    costmap: Costmap, robot: Pose, visited: Sequence[Pose], spacing: float, radius: float
) -> Pose | None:
    """The most open reachable place at least `spacing` from all visited ones, if there is one."""
    spots, costs = _standing_places(costmap, robot)
    apart = KDTree([pose.xy for pose in visited]).query(spots)[0] >= spacing
    openness = costmap.clearance[costmap.index(spots)]
    near = np.linalg.norm(spots - visited[0].xy, axis=1) <= radius
    usable = np.flatnonzero(apart & near & (openness >= 1.0))
    if not len(usable):
        return None
    best = spots[usable[np.argmax(np.minimum(openness, 1.5)[usable] - 0.1 * costs[usable])]]
    return Pose(best[0], best[1], robot.yaw + robot.bearing_to(best))


def _standing_places(costmap: Costmap, robot: Pose) -> tuple[Points, Points]:
    """Reachable places with room to turn, and the cost of walking to each."""
    costs = costmap.walking_costs(robot.xy)
    fits = np.isfinite(costs) & (costmap.clearance >= TURNING_CLEARANCE)
    return costmap.centres(np.argwhere(fits)), costs[fits]
