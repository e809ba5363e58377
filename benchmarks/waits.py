"""Times what users wait for, other than a look: commands, start-up, planning and transport."""

import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import typer

from sae_perception.regions import Box
from vlm_nav.camera import Frame, Intrinsics
from vlm_nav.dds import confined_environment
from vlm_nav.geometry import Pose
from vlm_nav.navigation.costmap import OCCUPIED, Costmap
from vlm_nav.navigation.standoff import stand_off
from vlm_nav.projection import object_surface
from vlm_nav.settings import Network
from vlm_nav.sim.frames import shots_of_home

STOCK = """
import transformers as t
from sae_perception.hub import *
vlm, detr, words = map(model_folder, (SMALL_MODEL, DETR_MODEL, WORDS_MODEL))
t.AutoModelForImageTextToText.from_pretrained(vlm), t.AutoProcessor.from_pretrained(vlm)
t.AutoModelForObjectDetection.from_pretrained(detr), t.AutoImageProcessor.from_pretrained(detr)
t.AutoModel.from_pretrained(words), t.AutoTokenizer.from_pretrained(words)
"""
STOCK_LOOK = """
import pickle, sys
from vlm_nav.bench.contestants import Published, Settings
Published(Settings()).look(pickle.load(open(sys.argv[1], "rb")), "go to the chair", "chair")
"""


def report(name, job, times):
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        job()
        seconds.append(time.perf_counter() - start)
    print(f"{name}: {statistics.median(seconds):.3f} s (median of {times})", flush=True)


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return lambda: subprocess.run(command, check=True, capture_output=True)


def commands(frame, photos, folder):
    cv2.imwrite(str(rgb := folder / "rgb.png"), frame.color[..., ::-1])
    np.save(depth := folder / "depth.npy", frame.depth)
    (folder / "frame").write_bytes(pickle.dumps(frame))
    camera = ",".join(str(getattr(frame.intrinsics, name)) for name in ("fx", "fy", "cx", "cy"))
    locate = ("locate", "go to the chair", "--rgb", rgb, "--depth", depth, "--intrinsics", camera)
    for package in ("vlm_nav", "sae_perception"):
        report(f"{package} --help", python("-m", package, "--help"), 5)
    report("plan", python("-m", "vlm_nav", "plan", "water the plant"), 1)
    report("locate, from start to first look", python("-m", "vlm_nav", *locate), 2)
    report("loading the same models with stock transformers", python("-c", STOCK), 2)
    report("the baseline, from start to first look", python("-c", STOCK_LOOK, folder / "frame"), 1)
    for some in (photos[:1], photos)[: len(photos)]:
        report(
            f"sae describe, {len(some)} images",
            python("-m", "sae_perception", "describe", *some),
            1,
        )


def geometry(frame):
    size, camera = (1280, 720), frame.intrinsics
    color, depth = (
        cv2.resize(a, size, interpolation=cv2.INTER_NEAREST) for a in (frame.color, frame.depth)
    )
    large = Frame(color, depth, Intrinsics(2 * camera.fx, 1.5 * camera.fy, 640, 360, *size))
    report(
        "projection at 1280x720", lambda: object_surface(replace(large), Box(300, 200, 900, 650)), 9
    )
    cells = np.zeros((1000, 1000), dtype=np.int8)
    cells[::100], cells[:, ::100] = OCCUPIED, OCCUPIED  # a hundred rooms, with a door in each wall
    for start in range(40, 1000, 100):
        cells[start : start + 20], cells[:, start : start + 20] = 0, 0
    rooms, start, goal = Costmap(cells, (0, 0), 0.05), Pose(2.5, 2.5), np.array([47.5, 47.5])
    report("a path across 50 m by 50 m", lambda: len(replace(rooms).path(start.xy, goal)), 3)
    surface, view = np.array([[*goal, 0.3]]), Pose(46, 47.5)
    report(
        "a stand-off pose there",
        lambda: stand_off(replace(rooms), start, surface, view, 0.7, (0.5, 0.9)).x,
        3,
    )
    return large


def transport(frames):
    import rclpy
    from rclpy.executors import SingleThreadedExecutor
    from vlm_nav_msgs.srv import Look

    from vlm_nav.ros.images import compressed, frame_from

    def serve(request, response):
        frame_from(request.color, request.depth, request.info)
        return response

    os.environ.update(confined_environment(Network()))
    rclpy.init()
    node, executor = (
        rclpy.create_node("waits", namespace=f"waits_{os.getpid()}"),
        SingleThreadedExecutor(),
    )
    node.create_service(Look, "look", serve)
    (client := node.create_client(Look, "look")).wait_for_service()
    executor.add_node(node)

    def send(frame):
        color, depth, info = compressed(frame)
        executor.spin_until_future_complete(
            client.call_async(Look.Request(color=color, depth=depth, info=info))
        )

    for frame in frames:
        name = "a frame of {1}x{0} packed, sent and unpacked".format(*frame.depth.shape)
        report(name, lambda frame=frame: send(frame), 9)
    rclpy.shutdown()


def main(photos: Path, count: int = 100):
    """PHOTOS is a folder of JPEG files, of which the first COUNT are described."""
    frame = shots_of_home(1001)[0].frame
    transport([frame, geometry(frame)])
    with tempfile.TemporaryDirectory() as folder:
        commands(frame, sorted(photos.glob("*.jpg"))[:count], Path(folder))


if __name__ == "__main__":
    typer.run(main)
