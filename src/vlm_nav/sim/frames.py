"""Single RGB-D frames of generated homes, each with the truth about what it shows."""

import math
import os
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sae_perception.errors import SetupError
from sae_perception.regions import Box
from sae_perception.saving import digest
from vlm_nav import body
from vlm_nav.camera import Frame, Intrinsics, depth_in_metres, to_sensor
from vlm_nav.geometry import Pose
from vlm_nav.processes import Supervisor
from vlm_nav.provision.cache import cached
from vlm_nav.settings import Camera
from vlm_nav.sim import meshes, noise, sdf, server
from vlm_nav.sim.homes import generate_home
from vlm_nav.sim.world import Thing, World

FRAMES_PER_HOME = 20
WIDTH, HEIGHT, FIELD_OF_VIEW = 640, 480, math.radians(69.4)
_FOCAL = WIDTH / 2 / math.tan(FIELD_OF_VIEW / 2)
INTRINSICS = Intrinsics(_FOCAL, _FOCAL, WIDTH / 2, HEIGHT / 2, WIDTH, HEIGHT)
ROBOT_HEIGHT = 360
"""The rows of the robot's own camera."""
MOUNT = Camera().mount
RANGE = (1.2, 4.0)
"""Metres from a camera to the thing that it is turned toward, give or take half a view."""
WANDERING_RANGE = (0.8, 7.0)
RENDER_TIMEOUT = 300


class Visible(NamedTuple):
    kind: str
    box: Box
    share: float
    """Of its outline, how much is inside the frame and not behind something else."""
    distance: float
    colour: str

    @property
    def is_plain(self) -> bool:
        """Whether a robot should be expected to find it."""
        return self.share >= 0.5 and self.distance <= RANGE[1]


@dataclass(frozen=True)
class Shot:
    frame: Frame
    visible: list[Visible]
    pose: Pose
    true_depth: NDArray[np.float32]


def shots_of_home(seed: int, height: int = HEIGHT, wandering: bool = False) -> list[Shot]:
    """The middle `height` rows. They are rendered on first use, and then kept in the cache.

    `wandering` views are those of a search: near and far, with walls and doorways in the way.
    """
    world, random = generate_home(seed), np.random.default_rng(seed)
    poses, shots = _poses(world, random, wandering), []
    code = (Path(str(module.__file__)).read_bytes() for module in (sdf, meshes))
    recipe = digest(world.model_dump(), poses, MOUNT, INTRINSICS, *code)
    folder = cached(f"frames/{seed}-{recipe}", lambda folder: _render(world, poses, folder))
    rows = slice((HEIGHT - height) // 2, (HEIGHT + height) // 2)
    camera = replace(INTRINSICS, cy=height / 2, height=height)
    for n, pose in enumerate(poses):
        with np.load(folder / f"{n}.npz") as stored:
            color, true = stored["color"][rows], stored["depth"][rows]
        visible = [one for thing in world.objects if (one := sight_of(thing, pose, camera, true))]
        depth = depth_in_metres(noise.realsense_depth(true, random))
        shots.append(Shot(Frame(color, depth, camera), visible, pose, true))
    return shots


def _render(world: World, poses: list[Pose], folder: Path) -> None:
    cameras = [
        (*pose.apply(np.array([MOUNT.x, MOUNT.y])), MOUNT.z, MOUNT.roll, MOUNT.pitch, pose.yaw)
        for pose in poses
    ]
    env = os.environ | server.isolated_transport()
    with tempfile.TemporaryDirectory() as scratch, Supervisor(folder / "logs", env) as supervisor:
        file = sdf.write_studio(world, cameras, (WIDTH, HEIGHT), FIELD_OF_VIEW, Path(scratch))
        supervisor.start("photographer", server.client_command("photographer", folder, len(poses)))
        supervisor.start("gazebo", server.server_command(file))
        give_up = time.monotonic() + RENDER_TIMEOUT
        while len(list(folder.glob("*.npz"))) < len(poses):
            supervisor.check()
            if time.monotonic() > give_up:
                raise SetupError(f"Gazebo rendered no frames; see {folder / 'logs'}")
            time.sleep(0.1)


def _poses(world: World, random: np.random.Generator, wandering: bool) -> list[Pose]:
    near, far = WANDERING_RANGE if wandering else RANGE
    poses: list[Pose] = []
    while len(poses) < FRAMES_PER_HOME:
        place = Pose(*random.uniform(*world.bounds))
        thing = world.objects[random.integers(len(world.objects))].pose.xy
        if (
            near < place.distance_to(thing) < far
            and world.obstacles.query(place.xy)[0] > body.TURNING_RADIUS
            and (wandering or not world.wall_between(place.xy, thing))
        ):
            yaw = place.bearing_to(thing) + random.uniform(-0.4, 0.4) * FIELD_OF_VIEW
            poses.append(Pose(place.x, place.y, yaw))
    return poses


def sight_of(
    thing: Thing, pose: Pose, camera: Intrinsics, depth: NDArray[np.float32]
) -> Visible | None:
    if abs(pose.bearing_to(thing.pose.xy)) > FIELD_OF_VIEW / 2 + 1:
        return None
    points = to_sensor(pose.inverse().apply(thing.surface[::3]), MOUNT)
    pixels = np.nan_to_num(camera.project(points), nan=-1).clip(-1, 1e4)
    inside = np.all((pixels >= 0) & (pixels < depth.shape[::-1]), axis=1)
    columns, rows = pixels[inside].astype(int).T
    drawn = np.abs(depth[rows, columns] - points[inside, 0]) < 0.03
    if drawn.sum() < 5:
        return None
    # Its own front hides its back; that does not count as being hidden.
    distance, outline = float(np.hypot(*points[:, :2].T).min()), np.zeros(depth.shape, np.uint8)
    outline[rows[drawn], columns[drawn]] = 1
    gap = 3 + round(0.06 * camera.fx / max(distance, 0.5))
    share = cv2.dilate(outline, np.ones((gap, gap), np.uint8))[rows, columns].sum() / len(points)
    corners = [*pixels[inside][drawn].min(axis=0) - 1, *pixels[inside][drawn].max(axis=0) + 2]
    box = Box.clipped(corners, depth.shape)
    return Visible(thing.kind, box, float(share), distance, thing.colour)
