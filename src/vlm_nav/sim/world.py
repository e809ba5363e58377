"""A simulated world: its walls, its objects and their true geometry."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from scipy.spatial import KDTree

from vlm_nav import body
from vlm_nav.geometry import Points, Pose
from vlm_nav.resources import resource
from vlm_nav.settings import read_yaml
from vlm_nav.sim.meshes import SURFACE_FILE, model_folder

WALL_THICKNESS, WALL_HEIGHT = 0.1, 2.5
STEP_HEIGHT = 0.03
"""The robot walks over anything lower, such as a rug."""
PAINTS = {
    "red": (190, 30, 30),
    "blue": (35, 70, 190),
    "green": (40, 150, 55),
    "yellow": (235, 205, 40),
    "purple": (120, 45, 160),
}


class Placement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    x: float
    y: float
    z: float = 0.0
    yaw: float = 0.0
    """Degrees."""

    @property
    def pose(self) -> Pose:
        return Pose(self.x, self.y, math.radians(self.yaw))


class Thing(Placement):
    kind: str
    model: str
    colour: str = ""
    """One of PAINTS, in place of the model's own materials."""

    @cached_property
    def surface(self) -> Points:
        """Points on its surface, a centimetre or two apart, in the world."""
        points = self.pose.apply(np.load(model_folder(self.model) / SURFACE_FILE))
        points[:, 2] += self.z
        return points


class World(BaseModel):
    walls: list[tuple[float, float, float, float]]
    """Centre lines: x0, y0, x1, y1."""
    objects: list[Thing]
    start: Placement
    decor: int = 0
    """Seeds the floor, paint and light; 0 is the demo room's."""

    @cached_property
    def wall_points(self) -> Points:
        """2D points along both faces of every wall, a centimetre apart."""
        faces = []
        for x0, y0, x1, y1 in self.walls:
            length = math.hypot(x1 - x0, y1 - y0)
            line = np.linspace((x0, y0), (x1, y1), int(length * 100) + 1)
            offset = np.array([y0 - y1, x1 - x0]) / length * WALL_THICKNESS / 2
            faces += [line + offset, line - offset]
        return np.vstack(faces)

    @cached_property
    def obstacles(self) -> KDTree:
        """2D points of all that the robot's body could touch."""
        surfaces = np.vstack([np.empty((0, 3)), *(thing.surface for thing in self.objects)])
        low = surfaces[(surfaces[:, 2] > STEP_HEIGHT) & (surfaces[:, 2] < body.HEIGHT), :2]
        return KDTree(np.unique(np.vstack([self.wall_points, low]).round(2), axis=0))

    @property
    def bounds(self) -> tuple[Points, Points]:
        corners = np.reshape(self.walls, (-1, 2))
        return corners.min(axis=0), corners.max(axis=0)

    def wall_between(self, start: Points, end: Points) -> NDArray[np.bool_]:
        """For two points, or for each pair in two arrays of them."""

        def side(a: Points, b: Points, c: Points) -> Points:
            (x, y), (u, v) = np.moveaxis(b - a, -1, 0), np.moveaxis(c - a, -1, 0)
            return np.asarray(np.sign(x * v - y * u))

        a, b = np.reshape(self.walls, (-1, 2, 2)).swapaxes(0, 1)
        start, end = start[..., None, :], end[..., None, :]
        crossing = (side(a, b, start) != side(a, b, end)) & (
            side(start, end, a) != side(start, end, b)
        )
        return np.asarray(crossing.any(axis=-1))


def demo_world(seed: int = 0) -> World:
    """The demo room. Any seed but 0 moves the start to a random free pose."""
    world = World.model_validate(read_yaml(resource("sim/worlds/demo.yaml")))
    random = np.random.default_rng(seed)
    while seed:
        x, y = random.uniform(*world.bounds)
        if world.obstacles.query((x, y))[0] > body.TURNING_RADIUS + 0.3:
            world.start = Placement(x=x, y=y, yaw=random.uniform(-180, 180))
            break
    return world
