"""The way out of a place with no room to turn, for a navigator that cannot step sideways."""

from collections.abc import Sequence

import numpy as np

from vlm_nav import body
from vlm_nav.geometry import Pose, wrap
from vlm_nav.navigation.costmap import FREE, PASSING_CLEARANCE, TURNING_CLEARANCE, Costmap

CRAMPED = body.TURNING_RADIUS + 0.05
FARTHEST_AHEAD, STEP_BACK = 1.0, 0.25
ON_TRACK = 0.05, 0.12
"""Metres and radians from a pose that the robot has just had."""


def way_out(costmap: Costmap, robot: Pose, track: Sequence[Pose]) -> float:
    """Metres to go straight: ahead if positive; 0 if there is room here, or no safe way.

    Low things behind the robot may never have been seen, so it backs only along its own `track`.
    """
    ahead = np.arange(0, FARTHEST_AHEAD, costmap.resolution)
    cells = costmap.index(robot.apply(np.c_[ahead, 0 * ahead]))
    room = costmap.clearance[cells] * (costmap.cells[cells] == FREE)
    if room[0] >= CRAMPED:
        return 0.0
    passable = np.minimum.accumulate(room) >= PASSING_CLEARANCE
    if len(roomy := ahead[passable & (room >= TURNING_CLEARANCE + 0.1)]):
        return float(roomy[0])
    retraced = all(
        any(
            pose.distance_to(behind.xy) < ON_TRACK[0]
            and abs(wrap(pose.yaw - robot.yaw)) < ON_TRACK[1]
            for pose in track
        )
        for behind in (robot.compose(Pose(-share * STEP_BACK)) for share in (0.5, 1))
    )
    return -STEP_BACK if retraced else 0.0
