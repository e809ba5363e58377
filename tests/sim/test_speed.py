"""The speed benchmark's workings. It asserts no time."""

from itertools import islice

from vlm_nav.bench.trials import trials
from vlm_nav.sim.homes import kinds


def test_half_of_the_frames_hold_their_target_and_a_third_of_those_are_not_cocos():
    chosen = list(islice(trials(1, 12), 12))
    assert [bool(trial.truth) for trial in chosen] == [True, False] * 6
    assert sum(not kinds()[trial.target].coco for trial in chosen[::2]) == 2
    assert len({trial.frame.color.tobytes() for trial in chosen}) == 12
    assert all(
        trial.frame.color.shape == (480, 640, 3) and trial.frame.color.mean() > 40
        for trial in chosen
    )
