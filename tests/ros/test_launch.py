"""The launch file as users run it. Needs Nav2, and a built and sourced ros2_ws."""

import subprocess
from importlib.util import find_spec

import pytest

from rig import Codes, Rig, until
from vlm_nav.sim.scorer import score_run
from vlm_nav.sim.world import demo_world

pytestmark = pytest.mark.skipif(not find_spec("nav2_simple_commander"), reason="needs Nav2")


@pytest.mark.parametrize(
    ("instruction", "expected", "seed", "namespace"),
    [
        ("water the plant", ["watering can", "plant"], 0, ""),
        ("water the plant", ["watering can", "plant"], 1, "dog"),
        ("water the plant", ["watering can", "plant"], 2, ""),
        ("go to the toilet", ["toilet"], 0, ""),
    ],
)
def test_missions_in_gazebo(tmp_path, instruction, expected, seed, namespace):
    (settings := tmp_path / "settings.yaml").write_text(f"mission.run_dir: {tmp_path / 'runs'}")
    arguments = {"sim": "true", "instruction": instruction, "seed": seed, "params_file": settings}
    arguments |= {"namespace": namespace} if namespace else {}
    command = [
        "ros2",
        "launch",
        "vlm_nav",
        "go1.launch.py",
        *(f"{k}:={v}" for k, v in arguments.items()),
    ]
    log = tmp_path / "launch.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as launch:
        try:
            until(lambda: "outcome=" in log.read_text() or launch.poll() is not None, 800)
            launch.terminate()
            launch.wait(30)
        finally:
            launch.kill()
    [folder] = (tmp_path / "runs").iterdir()
    truth = score_run(demo_world(seed), folder, expected)
    assert (truth["success"], truth["false_arrivals"], truth["collisions"]) == (True, 0, 0), (
        log.read_text()
    )


def test_f04_without_nav2s_servers_the_mission_names_what_is_missing(tmp_path):
    settings = {"navigation.navigator": "nav2", "mission.ready_timeout": 20}
    with Rig(
        tmp_path,
        settings,
        ["perception", "mission", "obstacles", "gate", "driver", "camera", "lidar", "clock"],
    ) as rig:
        result = rig.follow("red")
    assert (result.error_code, "navigate_to_pose" in result.error_msg) == (
        Codes.NAVIGATOR_FAILED,
        True,
    )
