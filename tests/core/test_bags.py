"""Reading other people's bags, and writing ours."""

import numpy as np
import pytest
from rosbags.highlevel import AnyReader

from bags import STORE, messages, write_bag
from sae_perception.errors import InputError
from scene import CAMERA, MOUNT, Scene, block, look_by_colour, room
from vlm_nav.camera import Viewpoint
from vlm_nav.geometry import Pose
from vlm_nav.replay.frames import Recording
from vlm_nav.reporting.bag import BagWriter
from vlm_nav.settings import Settings

SCENE = Scene([*room(), block(3, 0.5, colour="red")])
OPTICAL_TO_BODY = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


def walk(count=3, step=0.5, posed=True):
    for n in range(count):
        frame, place = SCENE.frame(pose := Pose(step * n, 0, 0.1)), Viewpoint.on_robot(pose, MOUNT)
        k, depth = (CAMERA.fx, CAMERA.fy, CAMERA.cx, CAMERA.cy), np.nan_to_num(frame.depth) * 1000
        yield (
            5 + 6.5 * n,
            frame.color,
            depth.astype(np.uint16),
            k,
            place.matrix @ OPTICAL_TO_BODY if posed else None,
        )


def views(bag):
    return list(Recording(bag, Settings()).views())


@pytest.mark.parametrize(
    ("storage", "compressed"), [("mcap", False), ("mcap", True), ("db3", True)]
)
def test_every_form_places_a_thing_alike(tmp_path, storage, compressed):
    read = views(write_bag(tmp_path / "b", walk(), storage, compressed))
    assert len(read) == 3
    for _, frame, viewpoint in read:
        surface = viewpoint.to_map(look_by_colour(frame, ["red"]).sightings[0].surface)
        assert np.median(surface, axis=0)[:2] == pytest.approx((2.85, 0.5), abs=0.08)


def test_a_camera_at_rest_is_looked_at_once_and_one_without_poses_now_and_then(tmp_path):
    assert len(views(write_bag(tmp_path / "rest", walk(step=0)))) == 1
    assert len(views(write_bag(tmp_path / "unposed", walk(posed=False)))) == 3


def record(writer, frames):
    for frame in frames:
        for topic, message in messages(*frame, compressed=True):
            data = bytes(STORE.serialize_cdr(message, message.__msgtype__))
            writer.write(topic, message.__msgtype__, int(frame[0] * 1e9), data)


def test_a_recording_that_is_killed_opens_and_replays(tmp_path):
    record(writer := BagWriter(tmp_path / "bag", 1e9), walk(6))
    with AnyReader([tmp_path / "bag"]) as reader:
        assert len(list(reader.messages())) == reader.message_count == 4 * 4
    assert len(views(tmp_path)) == 5  # the very last message may be cut short, and is left out
    last, counts = tmp_path / "bag/run_2.mcap", set()
    for length in range(last.stat().st_size, 0, -499):
        last.write_bytes(last.read_bytes()[:length])
        counts.add(len(views(tmp_path)))
    assert counts == {4, 5}
    writer.close()


def test_a_recording_ends_at_its_limit_and_overwrites_nothing(tmp_path):
    with pytest.raises(OSError, match="max_megabytes"):
        record(BagWriter(tmp_path / "bag", 20_000), walk(7))
    with pytest.raises(FileExistsError):
        BagWriter(tmp_path / "bag", 1e9)


@pytest.mark.parametrize("name", ["x.mcap", "x.db3", "x.txt", ""])
def test_what_is_no_bag_is_refused(tmp_path, name):
    (tmp_path / (name or "other")).write_text("hello, this is not a bag")
    with pytest.raises(InputError):
        views(tmp_path / name)
