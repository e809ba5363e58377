"""The speed benchmark's workings. It asserts no time."""

import json
import subprocess
import sys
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


def test_the_command_gives_the_contracts_figures():
    command = [
        sys.executable,
        "-m",
        "vlm_nav",
        "bench",
        "speed",
        "--frames",
        "2",
        "--seed",
        "1",
        "--json",
    ]
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    assert {"same_tokens_speedup", "sae_overhead", "peak_rss_mb"} <= result.keys()
    assert result["look_recall"].keys() == result["look_false"].keys() == {"ours", "baseline"}
    means = [result["seconds"][f"{name} total"]["mean"] for name in ("baseline", "ours")]
    assert abs(result["look_speedup"] - means[0] / means[1]) < 0.01
