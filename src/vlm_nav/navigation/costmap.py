"""An occupancy grid, and the paths that the robot can walk on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from vlm_nav import body
from vlm_nav.geometry import Points, Pose

FREE, OCCUPIED, UNKNOWN = 0, 100, -1
PASSING_CLEARANCE = body.HALF_WIDTH + 0.1
TURNING_CLEARANCE = body.TURNING_RADIUS + 0.1
PREFERRED_CLEARANCE = 0.7


@dataclass(frozen=True)
class Costmap:
    cells: NDArray[np.int8]
    """Rows along y and columns along x, with the values of a ROS OccupancyGrid."""
    origin: tuple[float, float]
    """The outer corner of cell (0, 0)."""
    resolution: float
    _costs: dict[tuple[int, ...], Points] = field(default_factory=dict, init=False, compare=False)

    @property
    def low(self) -> Points:
        return np.array(self.origin)

    @property
    def high(self) -> Points:
        return np.asarray(self.low + np.multiply(self.cells.shape[::-1], self.resolution))

    def index(self, points: Points) -> tuple[NDArray[np.int_], NDArray[np.int_]]:
        """Rows and columns. A point outside gets the nearest cell; see `contains`."""
        cells = np.floor((points[..., :2] - self.origin) / self.resolution).astype(int)
        cells = np.clip(cells, 0, np.array(self.cells.shape[::-1]) - 1)
        return cells[..., 1], cells[..., 0]

    def contains(self, points: Points) -> NDArray[np.bool_]:
        cells = (points[..., :2] - self.origin) / self.resolution
        return np.asarray(((cells >= 0) & (cells < self.cells.shape[::-1])).all(axis=-1))

    def centres(self, rows_and_columns: NDArray[np.int_]) -> Points:
        return np.asarray((rows_and_columns[..., ::-1] + 0.5) * self.resolution + self.origin)

    @cached_property
    def clearance(self) -> Points:
        """Metres from each cell to the nearest obstacle."""
        free = (self.cells != OCCUPIED).astype(np.uint8)
        return np.asarray(cv2.distanceTransform(free, cv2.DIST_L2, 5) * self.resolution)

    def path(self, start: Points, goal: Points) -> Points | None:
        """Cell centres from start to goal through known free space, or None."""
        if not self.contains(goal):
            return None
        search, end = self._search(start), self.index(goal)
        if not np.isfinite(search.find_costs([self.index(start)], [end])[0][end]):
            return None
        return self.centres(np.array(search.traceback(end)))

    def walking_costs(self, start: Points) -> Points:
        """Metres to each cell, more where the way is tight; inf where there is none."""
        if (cell := tuple(map(int, self.index(start)))) not in self._costs:
            self._costs[cell] = self._search(start).find_costs([cell])[0] * self.resolution
        return self._costs[cell]

    def widened(self, points: Points) -> "Costmap":
        """With unknown cells added, so that it holds the points."""
        before, after = (
            np.ceil(np.maximum(beyond, 0) / self.resolution).astype(int)
            for beyond in (self.low - points.min(axis=0)[:2], points.max(axis=0)[:2] - self.high)
        )
        cells = np.pad(self.cells, np.c_[before, after][::-1], constant_values=UNKNOWN)
        x, y = self.low - before * self.resolution
        return Costmap(cells, (float(x), float(y)), self.resolution)

    def trimmed(self) -> "Costmap":
        """Without its unknown borders."""
        left, low, width, height = cv2.boundingRect((self.cells != UNKNOWN).astype(np.uint8))
        x, y = self.low + np.multiply((left, low), self.resolution)
        cells = self.cells[low : low + max(height, 1), left : left + max(width, 1)]
        return Costmap(cells, (float(x), float(y)), self.resolution)

    def over(self, other: "Costmap", frame: Pose) -> "Costmap":
        """With its unknown cells taken from another map, whose own frame lies at `frame`."""
        gaps, cells = np.argwhere(self.cells == UNKNOWN), self.cells.copy()
        points = frame.inverse().apply(self.centres(gaps))
        known = np.where(other.contains(points), other.cells[other.index(points)], UNKNOWN)
        cells[tuple(gaps.T)] = known
        return replace(self, cells=cells)

    def filled_from(self, other: "Costmap | None") -> "Costmap":
        return (
            self.widened(np.array([other.low, other.high])).over(other, Pose()) if other else self
        )

    def without(self, zones: Sequence[ArrayLike], value: int = OCCUPIED) -> "Costmap":
        """With these polygons as obstacles, or as another value."""
        cells = self.cells.copy()
        for zone in zones:
            corners = np.floor((np.asarray(zone) - self.low) / self.resolution).astype(np.int32)
            cv2.fillPoly(cells.view(np.uint8), [corners], value % 256)
        return replace(self, cells=cells)

    def _search(self, start: Points) -> Any:
        from skimage.graph import MCP_Geometric  # slow to import, and most nodes never plan

        tightness = np.clip(1 - self.clearance / PREFERRED_CLEARANCE, 0, 1)
        costs = 1 + 25 * tightness**2
        blocked = (self.clearance < PASSING_CLEARANCE) | (self.cells == UNKNOWN)
        # The robot may always leave the place where it stands, if not toward an obstacle.
        row, column = self.index(start)
        reach = round(body.TURNING_RADIUS / self.resolution)
        here = np.s_[
            max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1
        ]
        blocked[here] &= self.clearance[here] < min(
            float(self.clearance[row, column]), PASSING_CLEARANCE
        )
        return MCP_Geometric(np.where(blocked, np.inf, costs))
