"""Where to stand in order to face an object, or to get nearer to one."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from vlm_nav import body
from vlm_nav.geometry import Points, Pose, wrap
from vlm_nav.navigation.costmap import FREE, OCCUPIED, TURNING_CLEARANCE, UNKNOWN, Costmap

SAME_SIDE, NEXT_SIDE = math.radians(60), math.radians(115)
OWN_DEPTH = 0.3, 0.17
"""Metres in front of an object within which an obstacle is taken to be the object, or its stand:
on the side that was seen, and on the next."""
TIGHTER, BERTH = 0.16, 0.09
"""Metres of room to turn that may be given up, where that is the only way to arrive; and those
that the body must then keep on all sides."""
ASKEW = np.radians([0, 7, -7, 14, -14])
"""How it may then stand."""
EDGE, LEAST_ADVANCE = 0.3, 0.5


def stand_off(
    costmap: Costmap,
    robot: Pose,
    surface: Points,
    seen_from: Pose,
    distance: float,
    limits: tuple[float, float],
    avoid: Sequence[Pose] = (),
    tight: bool = False,
) -> Pose | None:
    """A free, reachable pose that faces the object from `distance` metres, or else within `limits`.

    It has a clear line to the object, and is at least half a metre from each pose in `avoid`. It
    is not opposite to where the object was seen from, as that may be behind a thin wall.
    """
    spots, costs = standing_places(costmap, robot, tight)
    tree = KDTree(surface[:, :2])
    gaps, nearest = tree.query(spots, distance_upper_bound=limits[1])
    usable = np.isfinite(gaps) & (gaps >= limits[0])
    for pose in avoid:
        usable &= np.linalg.norm(spots - pose.xy, axis=1) >= 0.5
    ranked = np.flatnonzero(usable)[np.argsort((costs + 4 * np.abs(gaps - distance))[usable])]
    obstacles = costmap.centres(np.argwhere(costmap.cells == OCCUPIED))
    for index in ranked:
        spot, touch = spots[index], surface[nearest[index], :2]
        here, there = spot - touch, seen_from.xy - touch
        turn = math.acos(
            np.clip(here @ there / (gaps[index] * np.linalg.norm(there) + 1e-9), -1, 1)
        )
        if turn > NEXT_SIDE:
            continue
        line = np.linspace(spot, touch, math.ceil(2 * gaps[index] / costmap.resolution))
        line = line[np.linalg.norm(line - touch, axis=1) > OWN_DEPTH[turn > SAME_SIDE]]
        # By clearance, as a line can slip between the cells of a slanting wall.
        if not (costmap.clearance[costmap.index(line)] <= 1.01 * costmap.resolution).any():
            heading = Pose(*spot).bearing_to(aim_point(Pose(*spot), surface))
            for pose in (Pose(spot[0], spot[1], wrap(heading + turn)) for turn in ASKEW):
                if not tight or _berth(pose, obstacles) > BERTH:
                    return pose
    return None


def _berth(pose: Pose, obstacles: Points) -> float:
    return float(body.clearance(pose.inverse().apply(obstacles)).min(initial=1))


def aim_point(robot: Pose, surface: Points) -> Points:
    """The middle of the object's near side."""
    gaps = np.linalg.norm(surface[:, :2] - robot.xy, axis=1)
    return np.asarray(surface[gaps < gaps.min() + 0.2, :2].mean(axis=0))


def toward(
    costmap: Costmap, remembered: Costmap | None, robot: Pose, surface: Points, seen_from: Pose
) -> Pose | None:
    """The last place on the map along the likeliest way to an object, facing on along that way."""
    corners = np.vstack([surface[:, :2], seen_from.xy])
    whole = costmap.filled_from(remembered).widened(np.vstack([corners - 2, corners + 2]))
    hopeful = replace(whole, cells=np.where(whole.cells == UNKNOWN, FREE, whole.cells))
    goal = stand_off(hopeful, robot, surface, seen_from, 1.5, (0.7, 2.3))
    if not goal or (way := hopeful.path(robot.xy, goal.xy)) is None:
        return None
    fits = np.isfinite(costmap.walking_costs(robot.xy)) & (costmap.clearance >= TURNING_CLEARANCE)
    inside = costmap.contains(way - EDGE) & costmap.contains(way + EDGE)
    places = np.flatnonzero(fits[costmap.index(way)] & inside)
    if not len(places) or robot.distance_to(way[places[-1]]) < LEAST_ADVANCE:
        return None
    pose, rest = Pose(*way[places[-1]]), way[places[-1] :]
    ahead = rest[20] if len(rest) > 40 else aim_point(pose, surface)
    return pose._replace(yaw=pose.bearing_to(ahead))


def standing_places(costmap: Costmap, robot: Pose, tight: bool = False) -> tuple[Points, Points]:
    """Reachable places with room to turn, and the cost of walking to each."""
    costs, room = costmap.walking_costs(robot.xy), TURNING_CLEARANCE - TIGHTER * tight
    fits = np.isfinite(costs) & (costmap.clearance >= room)
    return costmap.centres(np.argwhere(fits)), costs[fits]
