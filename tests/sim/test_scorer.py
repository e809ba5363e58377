import numpy as np
import pytest

from vlm_nav.sim.scorer import score
from vlm_nav.sim.world import Placement, Thing, World

WORLD = World(
    walls=[(2.4, -3, 2.4, 3)],
    objects=[
        Thing(kind="watering can", model="vlm_nav#watering_can", x=2, y=0, yaw=90),
        Thing(kind="plant", model="Scopia#maceta", x=0, y=2),
    ],
    start=Placement(x=0, y=0),
)
AT_CAN, AT_PLANT = (1.2, 0, 0), (0, 1, np.pi / 2)


def judge(poses, expected, outcome="succeeded", seconds=10):
    track = np.array([(n, *pose) for n, pose in enumerate([(0, 0, 0), *poses])])
    return score(WORLD, track, track[1:, 0], [seconds] * len(track), outcome, expected)


def test_arrivals_in_order_succeed():
    truth = judge([AT_CAN, AT_PLANT], ["watering can", "plant"])
    assert (truth["success"], truth["false_arrivals"], truth["collisions"]) == (True, 0, 0)
    assert truth["arrivals"][0] == {
        "kind": "watering can",
        "distance": pytest.approx(0.69, abs=0.02),
    }


@pytest.mark.parametrize("pose", [(0.8, 0, 0), (1.2, 0, 1.0), (2.95, 0, np.pi), AT_PLANT])
def test_too_far_turned_away_behind_a_wall_or_at_another_thing_is_a_false_arrival(pose):
    truth = judge([pose], ["watering can"])
    assert (truth["success"], truth["false_arrivals"]) == (False, 1)


def test_a_wrong_order_a_missing_step_and_lateness_fail():
    assert not judge([AT_PLANT, AT_CAN], ["watering can", "plant"])["success"]
    assert not judge([AT_CAN], ["watering can", "plant"])["success"]
    assert not judge([AT_CAN], ["watering can"], seconds=301)["success"]


def test_only_not_found_is_right_for_an_absent_target():
    assert judge([], ["toilet"], "not_found")["success"]
    assert not judge([], ["toilet"], "failed")["success"]
    assert not judge([], ["plant"], "not_found")["success"]
    assert judge([AT_CAN], ["toilet"])["false_arrivals"] == 1


def test_each_contact_counts_once_and_nothing_is_judged_without_expectations():
    truth = judge([(1.6, 0, 0), (1.62, 0, 0), AT_CAN, (2.05, -2, 0)], None)
    assert (truth["collisions"], truth["success"], truth["false_arrivals"]) == (2, None, None)
