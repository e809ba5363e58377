import math

import numpy as np
import pytest

from flat import plan_of, two_rooms
from vlm_nav.geometry import Pose
from vlm_nav.navigation.costmap import TURNING_CLEARANCE
from vlm_nav.navigation.escape import way_out

PLAN = plan_of(two_rooms())


def test_with_room_to_turn_it_stays():
    assert way_out(PLAN, Pose(), []) == 0


@pytest.mark.parametrize("yaw", [0, math.pi])
def test_from_a_doorway_it_goes_on_to_where_it_can_turn(yaw):
    robot = Pose(2.5, 1.42, yaw)
    metres = way_out(PLAN, robot, [])
    assert metres > 0
    assert PLAN.clearance[PLAN.index(robot.compose(Pose(metres)).xy)] >= TURNING_CLEARANCE


@pytest.mark.parametrize(("turned", "backs"), [(0, True), (0.6, False), (-0.3, False)])
def test_before_a_wall_it_backs_only_the_way_that_it_came(turned, backs):
    track = [Pose(x, 0) for x in np.arange(1, 2.08, 0.03)]
    assert (way_out(PLAN, Pose(2.08, 0, turned), track) < 0) == backs
    assert way_out(PLAN, Pose(2.08, 0, turned), []) == 0
