"""An occupancy grid, and the paths that the robot can walk on it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vlm_nav import body
from vlm_nav.geometry import Points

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
        return np.asarray(self._search(start).find_costs([self.index(start)])[0] * self.resolution)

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
