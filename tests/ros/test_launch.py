"""The launch file as users run it. Needs Nav2, and a built and sourced ros2_ws."""

import subprocess
from importlib.util import find_spec

import cv2
import numpy as np
import pytest

from rig import RED, Codes, Rig, until
from scene import distance_to
from vlm_nav.sim.scorer import Run, of_kinds, score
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
    truth = score(world := demo_world(seed), Run.latest(folder), of_kinds(world, expected))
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


def test_a_saved_map_serves_in_place_of_slam(tmp_path):
    picture = np.full((100, 140), 254, dtype=np.uint8)  # the rig's room, from (-2.5, -2.5)
    cv2.rectangle(picture, (10, 10), (129, 89), 0)
    cv2.imwrite(str(tmp_path / "room.pgm"), picture)
    (saved := tmp_path / "room.yaml").write_text(
        "{image: room.pgm, resolution: 0.05, origin: [-2.5, -2.5, 0], negate: 0,"
        " occupied_thresh: 0.65, free_thresh: 0.25}"
    )
    with Rig(tmp_path, {"navigation": {"navigator": "nav2", "map": str(saved)}}) as rig:
        assert rig.follow("red").outcome == "succeeded"
        assert distance_to(rig.pose, RED) < 1
