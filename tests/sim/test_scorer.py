import json

import numpy as np
import pytest

from vlm_nav.sim.scorer import Run, of_kinds, score
from vlm_nav.sim.shortest import shortest_path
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
    return score(
        WORLD,
        Run(track, track[1:, 0], [seconds] * len(track), outcome),
        expected and of_kinds(WORLD, expected),
    )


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


def test_another_of_the_right_kind_is_a_false_arrival():
    world = World(
        **WORLD.model_dump()
        | {"objects": [*WORLD.objects, Thing(**WORLD.objects[1].model_dump() | {"x": -2})]}
    )
    run = Run(np.array([(0, *AT_PLANT)]), [0], [1], "succeeded")
    assert [score(world, run, [[n]])["false_arrivals"] for n in (1, 2)] == [0, 1]


def test_thinking_counts_by_the_real_clock(tmp_path):
    events = [(0, "start", {}), (3, "thought", {"since": 2, "seconds": 9}), (5, "arrival", {})]
    events += [(9, "thought", {"since": 5, "seconds": 1}), (10, "end", {"outcome": "not_found"})]
    lines = (
        json.dumps({"time": t, "mission": 1, "event": kind} | more) + "\n"
        for t, kind, more in events
    )
    (tmp_path / "events.jsonl").write_text("".join(lines))
    assert Run.latest(tmp_path).durations == [13, 2]


def test_the_shortest_path_goes_round_a_wall_and_takes_steps_in_turn():
    box = [(-3, -4, 4, -4), (4, -4, 4, 4), (4, 4, -3, 4), (-3, 4, -3, -4)]
    world = World(**WORLD.model_dump() | {"walls": [*box, (2.4, -4, 2.4, 2)]})
    assert shortest_path(world, np.array([0, -3]), [[1]], 1) == pytest.approx(3.7, abs=0.15)
    assert shortest_path(world, np.array([3, 0]), [[0]], 1) == pytest.approx(3.8, abs=0.4)
    assert shortest_path(world, np.array([0, -3]), [[1], [0]], 1) > 3.9
