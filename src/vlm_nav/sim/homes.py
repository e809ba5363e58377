"""Homes from a seed: two to four furnished rooms, joined by doors."""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import BaseModel, ConfigDict

from vlm_nav.geometry import Points
from vlm_nav.resources import resource
from vlm_nav.settings import read_yaml
from vlm_nav.sim.meshes import catalogue_size
from vlm_nav.sim.world import WALL_THICKNESS, Placement, Thing, World

ROOM_SIDE, DOOR_WIDTH = (3.9, 5.4), (0.8, 1.0)
THINGS_PER_ROOM = 8
GAP, DOOR_CLEARANCE, MIDDLE_CLEARANCE = 0.2, 1.1, 0.7
Wall = tuple[float, float, float, float]


class Kind(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rooms: list[str]
    models: list[str]
    coco: bool = False
    stand: str = ""


class Area(NamedTuple):
    low: Points
    high: Points

    @classmethod
    def around(cls, centre: Points, reach: Points | float) -> "Area":
        return cls(centre - reach, centre + reach)

    def touches(self, other: "Area") -> bool:
        return bool(np.all((self.low < other.high) & (other.low < self.high)))


@cache
def kinds() -> dict[str, Kind]:
    listed = read_yaml(resource("sim/furniture.yaml"))
    return {name: Kind.model_validate(fields) for name, fields in listed.items()}


def generate_home(seed: int) -> World:
    random = np.random.default_rng(seed)
    xs, ys = np.pad(random.uniform(*ROOM_SIDE, (2, 2)).cumsum(axis=1), ((0, 0), (1, 0))).round(2)
    cells = [(0, 0), (1, 0), (0, 1), (1, 1)][: random.integers(2, 5)]
    rooms = [Area(np.array([xs[i], ys[j]]), np.array([xs[i + 1], ys[j + 1]])) for i, j in cells]
    walls, doors = _walls(rooms, random)
    uses = random.permutation(sorted({room for kind in kinds().values() for room in kind.rooms}))
    things = [
        t
        for room, use in zip(rooms, uses, strict=False)
        for t in _furnish(room, use, doors, random)
    ]
    x, y = np.mean(rooms[random.integers(len(rooms))], axis=0)
    start = Placement(x=x, y=y, yaw=random.uniform(-180, 180))
    return World(walls=walls, objects=things, start=start, decor=seed + 1)


def _walls(rooms: list[Area], random: Generator) -> tuple[list[Wall], list[Area]]:
    """Every wall that two rooms share has a door. Also returns the floor to keep free at each."""
    sides = [
        {(x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)}
        for (x0, y0), (x1, y1) in rooms
    ]
    shared = {side for first, second in combinations(sides, 2) for side in first & second}
    walls, doors = sorted(set().union(*sides) - shared), []
    for side in sorted(shared):
        start, end = np.reshape(side, (2, 2))
        along = np.sign(end - start)
        centre = start + (end - start) * random.uniform(0.25, 0.75)
        half = along * (random.uniform(*DOOR_WIDTH) + WALL_THICKNESS) / 2
        walls += [(*start, *(centre - half)), (*(centre + half), *end)]
        doors.append(Area.around(centre, half + (1 - along) * DOOR_CLEARANCE))
    return walls, doors


def _furnish(room: Area, use: str, doors: list[Area], random: Generator) -> list[Thing]:
    """What belongs to fewest other rooms goes in first, so that a bedroom gets its bed."""
    fitting = [name for name, kind in kinds().items() if use in kind.rooms]
    fitting.sort(key=lambda name: min(len(kinds()[name].rooms), 2) + random.random())
    taken, things = [*doors, Area.around(np.mean(room, axis=0), MIDDLE_CLEARANCE)], []
    for name in fitting * 3:
        stack = [
            (k, str(random.choice(kinds()[k].models))) for k in (kinds()[name].stand, name) if k
        ]
        size = catalogue_size(stack[0][1])
        if place := _against_a_wall(room, size, taken, random):
            for level, (kind, model) in enumerate(stack):
                things.append(Thing(kind=kind, model=model, **vars(place) | {"z": level * size[2]}))
        if len(things) >= THINGS_PER_ROOM:
            break
    return things


def _against_a_wall(
    room: Area, size: Points, taken: list[Area], random: Generator
) -> Placement | None:
    for _ in range(60):
        # Quarter turns from facing -y; what is small stands askew, and a little off the wall.
        quarter, small = int(random.integers(4)), size[:2].max() < 0.8
        reach = np.full(2, np.hypot(*size[:2]) / 2) if small else np.roll(size[:2], quarter) / 2
        low, high = room.low + reach + WALL_THICKNESS, room.high - reach - WALL_THICKNESS
        centre, axis = random.uniform(low, high), 1 - quarter % 2
        inset = random.uniform(0, 0.2) * small
        centre[axis] = high[axis] - inset if quarter in (0, 3) else low[axis] + inset
        if not any(Area.around(centre, reach).touches(other) for other in taken):
            taken.append(Area.around(centre, reach + GAP))
            yaw = 90 * quarter + random.uniform(-40, 40) * small
            return Placement(x=centre[0], y=centre[1], yaw=yaw)
    return None
