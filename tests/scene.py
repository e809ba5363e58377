"""A world of coloured boxes and pits, with exact sensors, for tests that need no Gazebo."""

from dataclasses import dataclass, field

import numpy as np

from sae_perception.regions import Box
from sae_perception.verdict import Verdict
from vlm_nav import body
from vlm_nav.camera import Frame, Intrinsics, depth_in_metres, to_body
from vlm_nav.geometry import Pose
from vlm_nav.language.step import Step
from vlm_nav.projection import NoDepth, object_surface
from vlm_nav.settings import Settings
from vlm_nav.sighting import Look, Sighting

CAMERA = Intrinsics(115.5, 115.5, 80, 45, 160, 90)
MOUNT = Settings().camera.mount
COLOURS = {"red": (200, 30, 30), "blue": (30, 30, 200), "green": (30, 200, 30), "grey": (120,) * 3}
LIDAR_ANGLES = np.linspace(-np.pi, np.pi, 360, endpoint=False)


def block(x, y, width=0.3, depth=0.3, height=0.6, colour="grey", base=0.0):
    return [x - width / 2, y - depth / 2, base, x + width / 2, y + depth / 2, height, colour]


def lidded_box(x, y, colour):
    """Enough like a real box for the real model."""
    return [block(x, y, 0.3, 0.45, 0.2, colour), block(x, y, 0.34, 0.49, 0.26, colour, base=0.2)]


def room(x0=-2.0, y0=-2.0, x1=4.0, y1=2.0):
    x, y, width, depth = (x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0
    return [block(x, side, width, 0.1, 2) for side in (y0, y1)] + [
        block(side, y, 0.1, depth, 2) for side in (x0, x1)
    ]


@dataclass
class Scene:
    blocks: list
    pits: list = field(default_factory=list)
    """x0, y0, x1, y1 of holes in the floor, half a metre deep."""

    def cast(self, origin, rays):
        """For each ray, the multiple of it that ends on a surface, and that surface's colour."""
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = np.where(rays[:, 2] < -1e-9, -origin[2] / rays[:, 2], np.inf)
            x, y = (origin[:2] + rays[:, :2] * reach[:, None]).T
            for x0, y0, x1, y1 in self.pits:
                reach[(x > x0) & (x < x1) & (y > y0) & (y < y1)] *= 1 + 0.5 / origin[2]
            colours = np.full((len(rays), 3), 180, dtype=np.uint8)
            for *corners, colour in self.blocks:
                ends = (np.reshape(corners, (2, 1, 3)) - origin) / rays
                enter, leave = ends.min(axis=0).max(axis=1), ends.max(axis=0).min(axis=1)
                hit = (enter > 0) & (enter <= leave) & (enter < reach)
                light = np.array([[1.0], [0.83], [1.17]])[ends.min(axis=0).argmax(axis=1)[hit]]
                reach[hit], colours[hit] = enter[hit], light * COLOURS[colour]
        return reach, colours

    def frame(self, pose, camera=CAMERA, mount=MOUNT):
        shape = (camera.height, camera.width)
        origin = pose.apply(to_body(np.zeros(3), mount))
        ahead = camera.unproject(np.ones(shape, dtype=np.float32)).reshape(-1, 3)
        depth, colours = self.cast(origin, pose.apply(to_body(ahead, mount)) - origin)
        return Frame(colours.reshape(*shape, 3), depth_in_metres(depth.reshape(shape)), camera)

    def ranges(self, pose):
        angles = LIDAR_ANGLES + pose.yaw
        rays = np.c_[np.cos(angles), np.sin(angles), np.zeros(360)]
        return self.cast(np.array([pose.x, pose.y, 0.5]), rays)[0]

    def gap(self, pose):
        """Metres between the robot's footprint and the nearest block or pit."""
        outlines = []
        for x0, y0, x1, y1 in [(b[0], b[1], b[3], b[4]) for b in self.blocks] + self.pits:
            corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)])
            outlines.append(np.linspace(corners, np.roll(corners, 1, axis=0), 200).reshape(-1, 2))
        return body.clearance(pose.inverse().apply(np.vstack(outlines))).min()


def box_of(frame, colour):
    rows, columns = np.nonzero((np.abs(frame.color.astype(int) - COLOURS[colour]) < 40).all(axis=2))
    if len(rows) < 10:
        return None
    return Box(*map(int, (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)))


def look_by_colour(frame, targets, _thorough=False):
    """Stands in for the models: a target is the name of a colour."""
    sightings = []
    for target in targets:
        if target in COLOURS and (box := box_of(frame, target)):
            try:
                sightings.append(
                    Sighting(
                        Verdict(target, target, 0.9, agreement=1.0), box, object_surface(frame, box)
                    )
                )
            except NoDepth:
                continue
    return Look(sightings)


def plan_by_word(instruction):
    return [Step(word) for word in instruction.split()]


def distance_to(pose: Pose, item):
    return float(np.linalg.norm(np.clip(pose.xy, item[:2], item[3:5]) - pose.xy))
