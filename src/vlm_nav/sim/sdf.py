"""Writes a world as SDF that Gazebo Harmonic and Ionic both load."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.sax.saxutils import escape

import cv2
import numpy as np
from numpy.typing import NDArray

from vlm_nav.sim.meshes import MESH_FILE, model_folder
from vlm_nav.sim.world import PAINTS, WALL_HEIGHT, WALL_THICKNESS, World

# The body is moved kinematically and contact is judged by the scorer, so there is no gravity
# and nothing needs a collision shape.
_WORLD = """<?xml version="1.0"?>
<sdf version="1.9">
<world name="home">
  <physics type="ignored">
    <max_step_size>0.02</max_step_size><real_time_factor>{pace}</real_time_factor>
  </physics>
  <gravity>0 0 0</gravity>
  <plugin filename="gz-sim-physics-system" name="gz::sim::systems::Physics"/>
  <plugin filename="gz-sim-sensors-system" name="gz::sim::systems::Sensors">
    <render_engine>ogre2</render_engine>
  </plugin>
  <scene>
    <ambient>1 0.98 0.96</ambient><background>0.9 0.9 0.88</background><shadows>false</shadows>
  </scene>
  <light name="window" type="directional">
    <cast_shadows>false</cast_shadows>
    <diffuse>{daylight}</diffuse><specular>0.1 0.1 0.1</specular>
    <direction>{sun}</direction>
  </light>
  <light name="fill" type="directional">
    <cast_shadows>false</cast_shadows>
    <diffuse>0.8 0.8 0.82</diffuse><specular>0 0 0</specular>
    <direction>-0.6 -0.5 -0.3</direction>
  </light>
  <model name="home"><static>true</static><link name="home">
{visuals}
  </link></model>
{occupants}
</world>
</sdf>
"""
_ROBOT = "<include><uri>{uri}</uri><name>go1</name><pose>{x} {y} 0 0 0 {yaw}</pose></include>"
_CAMERA = """<model name="camera{n}"><static>true</static><pose>{pose}</pose><link name="link">
  <sensor name="camera" type="rgbd_camera"><topic>camera{n}</topic><update_rate>0.5</update_rate>
    <camera><horizontal_fov>{fov}</horizontal_fov><clip><near>0.16</near><far>12</far></clip>
      <image><width>{size[0]}</width><height>{size[1]}</height></image></camera>
  </sensor></link></model>"""


def write_sdf(world: World, robot_urdf: str, folder: Path, pace: float = 1.0) -> Path:
    """Write the world, its textures and the robot into `folder`; return the world's file.

    `pace` is the most simulated seconds in a real one.
    """
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "go1.urdf").write_text(robot_urdf)
    robot = _ROBOT.format(uri=_uri(folder / "go1.urdf"), **world.start.pose._asdict())
    return _write(world, robot, folder, pace)


def write_studio(
    world: World, poses: Sequence[Sequence[float]], size: tuple[int, int], fov: float, folder: Path
) -> Path:
    """As `write_sdf`, with a fixed RGB-D camera at each 6D pose in place of the robot."""
    cameras = (
        _CAMERA.format(n=n, pose=_numbers(pose), size=size, fov=fov) for n, pose in enumerate(poses)
    )
    return _write(world, "\n".join(cameras), folder, 4.0)


def _write(world: World, occupants: str, folder: Path, pace: float) -> Path:
    random = np.random.default_rng(world.decor)

    def varied(usual: tuple[float, ...], spread: float, tint: float) -> NDArray[np.floating]:
        change = random.uniform(-spread, spread) + random.uniform(-tint, tint, 3)
        return np.asarray(np.multiply(usual, 1 + change * bool(world.decor)))

    low, high = world.bounds
    (width, depth), (x, y) = high - low, (low + high) / 2
    floor = _material(
        folder / "floor.jpg", _planks(width, depth) * varied((110, 150, 190), 0.3, 0.12)
    )
    plaster = _material(folder / "wall.jpg", _plaster() * varied((212, 224, 230), 0.08, 0.07))
    visuals = [(f"{x} {y} -0.05 0 0 0", _box(width, depth, 0.1), floor)]
    for x0, y0, x1, y1 in world.walls:
        pose = (
            f"{(x0 + x1) / 2} {(y0 + y1) / 2} {WALL_HEIGHT / 2} 0 0 {math.atan2(y1 - y0, x1 - x0)}"
        )
        length = math.hypot(x1 - x0, y1 - y0) + WALL_THICKNESS
        visuals.append((pose, _box(length, WALL_THICKNESS, WALL_HEIGHT), plaster))
    for thing in world.objects:
        mesh = f"<mesh><uri>{_uri(model_folder(thing.model) / MESH_FILE)}</uri></mesh>"
        paint = thing.colour and _material(
            folder / f"{thing.colour}.png", np.full((4, 4, 3), PAINTS[thing.colour][::-1], float)
        )
        visuals.append((f"{thing.x} {thing.y} {thing.z} 0 0 {thing.pose.yaw}", mesh, paint))
    lines = (
        f'<visual name="v{n}"><pose>{pose}</pose><geometry>{shape}</geometry>{material}</visual>'
        for n, (pose, shape, material) in enumerate(visuals)
    )
    file = folder / "world.sdf"
    daylight, sun = varied((0.9, 0.88, 0.82), 0.3, 0.05), varied((0.5, 0.35, -0.6), 0, 0.8)
    file.write_text(
        _WORLD.format(
            visuals="\n".join(lines),
            occupants=occupants,
            pace=pace,
            daylight=_numbers(daylight.clip(0, 1)),
            sun=_numbers(sun),
        )
    )
    return file


def _uri(path: Path) -> str:
    return escape(f"file://{path.absolute()}")


def _numbers(values: Iterable[float]) -> str:
    return " ".join(map(str, values))


def _box(*size: float) -> str:
    return f"<box><size>{_numbers(size)}</size></box>"


def _material(file: Path, bgr: NDArray[np.floating]) -> str:
    cv2.imwrite(str(file), np.clip(bgr, 0, 255).astype(np.uint8))
    return (
        "<material><ambient>1 1 1 1</ambient><diffuse>1 1 1 1</diffuse><pbr><metal>"
        f"<albedo_map>{_uri(file)}</albedo_map><metalness>0</metalness><roughness>0.9</roughness>"
        "</metal></pbr></material>"
    )


def _planks(width: float, depth: float, size: int = 1024) -> NDArray[np.floating]:
    random = np.random.default_rng(0)
    rows, columns = np.mgrid[:size, :size] / size
    board = (rows * depth / 0.14).astype(int)
    piece = (columns * width / 1.2 + random.random(board.max() + 1)[board]).astype(int)
    shade = random.normal(1, 0.06, (board.max() + 1, piece.max() + 1))[board, piece]
    shade += cv2.resize(random.normal(0, 0.035, (size, size // 40)), (size, size))
    shade[1:][np.diff(board, axis=0) > 0] *= 0.7
    return np.asarray(shade[..., None])


def _plaster(size: int = 512) -> NDArray[np.floating]:
    return np.random.default_rng(0).normal(1, 0.008, (size, size, 1))
