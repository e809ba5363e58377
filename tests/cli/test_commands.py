import json
import os
import socket
import subprocess
import sys

import cv2
import numpy as np
import pytest

from bags import real_frames, write_bag
from scene import Scene, lidded_box, room
from vlm_nav.camera import Intrinsics
from vlm_nav.files import read_frame
from vlm_nav.geometry import Pose

K = "462,462,320,180"
INFO = "image_width: 640\nimage_height: 360\n"
INFO += "camera_matrix:\n  data: [462, 0, 320, 0, 462, 180, 0, 0, 1]\n"
ECHO = "height: 360\r\nwidth: 640\r\nk:\r\n" + "".join(
    f"- {v}.0\r\n" for v in (462, 0, 320, 0, 462, 180, 0, 0, 1)
)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    scene = Scene([*room(), *lidded_box(1.7, 0.5, "red")])
    frame = scene.frame(Pose(), Intrinsics(462, 462, 320, 180, 640, 360))
    millimetres = np.rint(np.nan_to_num(frame.depth) * 1000).astype(np.uint16)
    pictures = {
        "rgb.png": frame.color[..., ::-1],
        "mm.png": millimetres,
        "m.tiff": frame.depth,
        "small.png": millimetres[::2, ::2],
        "8bit.png": (millimetres // 20).astype(np.uint8),
        "coloured.png": frame.color,
    }
    for name, pixels in pictures.items():
        cv2.imwrite(str(folder / name), pixels)
    for name, values in {
        "m": frame.depth,
        "mm": millimetres * 1.0,
        "unit": millimetres / millimetres.max(),
    }.items():
        np.save(folder / name, values)
    (folder / "cut.png").write_bytes((folder / "rgb.png").read_bytes()[:900])
    for name, text in {
        "text.png": "hello",
        "info.yaml": INFO,
        "echo.yaml": ECHO + "---\r\n",
    }.items():
        (folder / name).write_text(text)
    (folder / "other.yaml").write_text(INFO.replace("640", "1280"))
    return folder


def vlm_nav(*arguments, cwd=None, **env):
    command = [sys.executable, "-m", "vlm_nav", *arguments, "--json"]
    return subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)


def locate(rgb="rgb.png", depth="mm.png", intrinsics=K):
    return [
        "locate",
        "go to the red box",
        "--rgb",
        rgb,
        "--depth",
        depth,
        "--intrinsics",
        intrinsics,
    ]


def assert_one_line(done, status, cause):
    assert (done.returncode, done.stdout) == (status, "")
    [line] = done.stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["plan", " "], "empty"),
        (["demo", ""], "empty"),
        (["demo", "--set", "safety.max_sped=1"], "did you mean"),
        (["demo", "--seed", "x"], "--seed"),
        (["plan", "go to the sofa", "--model", "no/such/model"], "unknown model"),
        (["stop", "--namespace", "my robot"], "namespace"),
        (locate(rgb="missing.png"), "No such file"),
        (locate(rgb="text.png"), "not an image"),
        (locate(rgb="cut.png"), "truncated"),
        (locate(depth="small.png"), "640x360 but depth is 320x180"),
        (locate(depth="8bit.png"), "must be distances"),
        (locate(depth="coloured.png"), "must be distances"),
        (locate(depth="mm.npy"), "distances in metres"),
        (locate(depth="unit.npy"), "0..1"),
        (locate(intrinsics="0,462,320,180"), "impossible"),
        (locate(intrinsics="nan,462,320,180"), "impossible"),
        (locate(intrinsics="462,462,960,540"), "outside"),
        (locate(intrinsics="462,462"), "FX,FY,CX,CY"),
        (locate(intrinsics="other.yaml"), "calibration is for 1280x360"),
        ([*locate(), "--picture", "rgb.png"], "not overwritten"),
    ],
)
def test_bad_input_gets_one_line(files, arguments, cause):
    assert_one_line(vlm_nav(*arguments, cwd=files), 2, cause)


def test_no_network_on_first_use(tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        done = vlm_nav("setup", HF_ENDPOINT=hub, HF_HUB_CACHE=str(tmp_path))
    assert_one_line(done, 3, "is the network up?")


@pytest.mark.parametrize(("depth", "intrinsics"), [("m.tiff", "info.yaml"), ("m.npy", "echo.yaml")])
def test_every_format_gives_the_same_frame(files, depth, intrinsics):
    expected = read_frame(files / "rgb.png", files / "mm.png", K)
    frame = read_frame(files / "rgb.png", files / depth, str(files / intrinsics))
    np.testing.assert_allclose(frame.points, expected.points, atol=0.001)


def test_locate_prints_only_json_and_uses_no_ros(files, tmp_path):
    for module in ("rclpy", "trimesh", "rattler", "xacro"):
        (tmp_path / f"{module}.py").write_text("raise ImportError('not installed')")
    done = vlm_nav(
        *locate(), "--picture", str(tmp_path / "seen.png"), cwd=files, PYTHONPATH=str(tmp_path)
    )
    [target] = json.loads(done.stdout)["targets"]
    assert (done.returncode, target["label"], target["found"]) == (0, "red box", True)
    assert target["position"] == pytest.approx((1.35, 0.45, -0.1), abs=0.2)
    assert (tmp_path / "seen.png").exists()


def test_replay_finds_a_cup_in_a_bag_of_a_real_kitchen(tmp_path, data):
    bag = write_bag(tmp_path / "bag", real_frames(data / "rgbd/kitchen", [10, 13, 15]), "db3")
    command = ["replay", bag, "go to the cup, then the toilet", "--out", tmp_path, "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "vlm_nav", *command], stdout=subprocess.PIPE, check=True
    )
    result = json.loads(done.stdout)
    assert [(one["label"], one["found"]) for one in result["targets"]] == [
        ("cup", True),
        ("toilet", False),
    ]
    assert result["poses"] == "tf"
