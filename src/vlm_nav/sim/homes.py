"""Homes from a seed: two to four furnished rooms, joined by doors."""

from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from vlm_nav.geometry import Points
from vlm_nav.resources import resource
from vlm_nav.settings import read_yaml
from vlm_nav.sim.meshes import catalogue_size
from vlm_nav.sim.world import PAINTS, WALL_THICKNESS, Placement, Thing, World

ROOM_SIDE, DOOR_WIDTH = (3.9, 5.4), (0.8, 1.0)
THINGS_PER_ROOM, CLUTTER_PER_ROOM, PAINTED_SHARE = 8, 2, 0.25
GAP, DOOR_CLEARANCE, MIDDLE_CLEARANCE, AISLE = 0.2, 1.1, 0.7, 0.9


class Kind(BaseModel):
    model_config = ConfigDict(extra="forbid")

    models: list[str]
    rooms: list[str] = []
    also: list[str] = []
    coco: bool = False
    painted: bool = False
    clutter: bool = False
    stand: str = ""


class Area(NamedTuple):
    low: Points
    high: Points

    @classmethod
    def around(cls, centre: Points, reach: Points | float) -> "Area":
        return cls(centre - reach, centre + reach)

    @property
    def centre(self) -> Points:
        return np.asarray((self.low + self.high) / 2)

    def gap(self, other: "Area") -> float:
        """Metres between the two."""
        apart = np.maximum(self.low - other.high, other.low - self.high)
        return float(np.linalg.norm(apart.clip(min=0)))


class Piece(NamedTuple):
    """A thing, with its stand before it if it has one."""

    things: list[Thing]
    room: int
    floor: Area

    @property
    def kind(self) -> str:
        return self.things[-1].kind


@cache
def kinds() -> dict[str, Kind]:
    listed = read_yaml(resource("sim/furniture.yaml"))
    return {name: Kind.model_validate(fields) for name, fields in listed.items()}


def generate_home(seed: int) -> World:
    return Home(seed).world


class Home:
    """One that can still be changed, as an episode needs."""

    def __init__(self, seed: int) -> None:
        self.random, self._seed = np.random.default_rng(seed), seed
        sides = self.random.uniform(*ROOM_SIDE, (2, 2))
        xs, ys = np.pad(sides.cumsum(axis=1), ((0, 0), (1, 0))).round(2)
        cells = [(0, 0), (1, 0), (0, 1), (1, 1)][: self.random.integers(2, 5)]
        self.rooms = [Area(np.r_[xs[i], ys[j]], np.r_[xs[i + 1], ys[j + 1]]) for i, j in cells]
        self._kept_free = [Area.around(room.centre, MIDDLE_CLEARANCE) for room in self.rooms]
        self._walls = self._build_walls()
        uses = sorted({room for kind in kinds().values() for room in kind.rooms})
        self.uses: list[str] = self.random.permutation(uses)[: len(cells)].tolist()
        self.pieces: list[Piece] = []
        for room in range(len(cells)):
            self._furnish(room)
        self.start_room = int(self.random.integers(len(cells)))
        self._heading = self.random.uniform(-180, 180)

    @property
    def world(self) -> World:
        x, y = self.rooms[self.start_room].centre
        objects = [thing for piece in self.pieces for thing in piece.things]
        start = Placement(x=x, y=y, yaw=self._heading)
        return World(walls=self._walls, objects=objects, start=start, decor=self._seed + 1)

    def add(
        self,
        name: str,
        room: int,
        colour: str = "",
        suits: Callable[[Area], bool] = lambda _: True,
        by_a_wall: bool = True,
    ) -> Piece | None:
        """Put one in a free place that suits, if there is any."""
        stack = [
            (k, str(self.random.choice(kinds()[k].models)))
            for k in (kinds()[name].stand, name)
            if k
        ]
        size = catalogue_size(stack[0][1])
        for _ in range(100):
            place, floor = self._anywhere(self.rooms[room], size, by_a_wall)
            free = all(floor.gap(area) > 0 for area in self._kept_free)
            if free and all(floor.gap(p.floor) >= GAP for p in self.pieces) and suits(floor):
                things = [
                    Thing(kind=kind, model=model, colour=colour, **vars(place) | {"z": n * size[2]})
                    for n, (kind, model) in enumerate(stack)
                ]
                self.pieces.append(Piece(things, room, floor))
                return self.pieces[-1]
        return None

    def remove(self, unwanted: Callable[[Piece], bool]) -> None:
        self.pieces = [piece for piece in self.pieces if not unwanted(piece)]

    def add_clutter(self, room: int, count: int) -> None:
        """One piece stands in the open, if that leaves an aisle on every side of it."""
        clutter = [name for name, kind in kinds().items() if kind.clutter]
        inner = Area(self.rooms[room].low + AISLE, self.rooms[room].high - AISLE)

        def in_the_open(floor: Area) -> bool:
            inside = (floor.low > inner.low).all() and (floor.high < inner.high).all()
            return bool(inside) and all(floor.gap(piece.floor) > AISLE for piece in self.pieces)

        count -= bool(self.add(str(self.random.choice(clutter)), room, "", in_the_open, False))
        for name in self.random.permutation(clutter * 2).tolist():
            count -= count > 0 and bool(self.add(name, room))

    def _build_walls(self) -> list[tuple[float, float, float, float]]:
        """Every wall that two rooms share has a door."""
        sides = [
            {(x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)}
            for (x0, y0), (x1, y1) in self.rooms
        ]
        shared = {side for first, second in combinations(sides, 2) for side in first & second}
        walls = sorted(set().union(*sides) - shared)
        for side in sorted(shared):
            start, end = np.reshape(side, (2, 2))
            along = np.sign(end - start)
            centre = start + (end - start) * self.random.uniform(0.25, 0.75)
            half = along * (self.random.uniform(*DOOR_WIDTH) + WALL_THICKNESS) / 2
            walls += [(*start, *(centre - half)), (*(centre + half), *end)]
            self._kept_free.append(Area.around(centre, half + (1 - along) * DOOR_CLEARANCE))
        return walls

    def _furnish(self, room: int) -> None:
        """What belongs to fewest other rooms goes in first, so that a bedroom gets its bed."""
        fitting = [name for name, kind in kinds().items() if self.uses[room] in kind.rooms]
        fitting.sort(key=lambda name: min(len(kinds()[name].rooms), 2) + self.random.random())
        count = 0
        for name in fitting * 3:
            painted = kinds()[name].painted and self.random.random() < PAINTED_SHARE
            colour = str(self.random.choice(list(PAINTS))) * painted
            count += count < THINGS_PER_ROOM and bool(self.add(name, room, colour))
        self.add_clutter(room, CLUTTER_PER_ROOM)

    def _anywhere(self, room: Area, size: Points, by_a_wall: bool) -> tuple[Placement, Area]:
        # Quarter turns from facing -y; what is small stands askew, and a little off the wall.
        quarter, small = int(self.random.integers(4)), size[:2].max() < 0.8
        reach = np.full(2, np.hypot(*size[:2]) / 2) if small else np.roll(size[:2], quarter) / 2
        low, high = room.low + reach + WALL_THICKNESS, room.high - reach - WALL_THICKNESS
        centre, axis = self.random.uniform(low, high), 1 - quarter % 2
        if by_a_wall:
            inset = self.random.uniform(0, 0.2) * small
            centre[axis] = high[axis] - inset if quarter in (0, 3) else low[axis] + inset
        yaw = 90 * quarter + self.random.uniform(-40, 40) * small
        return Placement(x=centre[0], y=centre[1], yaw=yaw), Area.around(centre, reach)
