"""Finds where an earlier run's map lies in this run's, which starts wherever the robot stands."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from vlm_nav.geometry import Points, Pose, wrap
from vlm_nav.navigation.costmap import FREE, OCCUPIED, UNKNOWN, Costmap

CELL, NEAR = 0.1, 0.12
GOOD_FIT, CLEAR_LEAD = 0.6, 0.06
"""The share of walls that must agree, and by how much more than in any other placing."""


def placed(saved: Costmap, live: Costmap) -> Pose | None:
    """The saved map's frame in the live one's; None while that is unknown or ambiguous."""
    walls = live.centres(np.argwhere(live.cells == OCCUPIED))
    floor = live.centres(np.argwhere((live.cells == FREE) & (live.clearance > 0.3)))
    if len(walls) < 50:
        return None
    margin = float(np.linalg.norm(walls - walls.mean(axis=0), axis=1).max()) + 1
    wide = saved.widened(np.array([saved.low - margin, saved.high + margin]))
    # Walls on walls count for a placing; walls on open floor, either way round, against it.
    agrees = np.where(
        wide.clearance < NEAR, 1, -1 * ((wide.cells == FREE) & (wide.clearance > 0.3))
    )
    fields = [_coarse(layer, wide.resolution) for layer in (agrees, wide.cells == OCCUPIED)]
    floor_weight = live.resolution / saved.resolution

    def fits(angle: float) -> list[tuple[float, Pose]]:
        """The two best placings of the live map, turned by this angle, in the saved one."""
        turned = [Pose(yaw=angle).apply(points) for points in (walls, floor)]
        corner, far = turned[0].min(axis=0), turned[0].max(axis=0)
        for_, against = (
            cv2.matchTemplate(field, _counts(points, corner, far), cv2.TM_CCORR)
            for field, points in zip(fields, turned, strict=True)
        )
        scores, found = (for_ - floor_weight * against) / len(walls), []
        for _ in range(2):
            _, score, _, cell = cv2.minMaxLoc(scores)
            x, y = wide.low + np.multiply(cell, CELL) - corner
            found.append((score, Pose(x, y, angle)))
            cv2.circle(scores, cell, round(1 / CELL), -1, -1)
        return found

    coarse = [fit for degrees in range(0, 360, 2) for fit in fits(math.radians(degrees))]
    score, best = max(coarse)
    middle = walls.mean(axis=0)
    rival = max(
        other
        for other, pose in coarse
        if abs(wrap(pose.yaw - best.yaw)) > 0.4
        or math.dist(pose.apply(middle), best.apply(middle)) > 0.9
    )
    if score < GOOD_FIT or score - rival < CLEAR_LEAD:
        return None
    return max(fits(best.yaw + turn)[0] for turn in np.radians([-1, -0.5, 0, 0.5, 1]))[1].inverse()


def moved(costmap: Costmap, frame: Pose) -> Costmap:
    """The map as it lies when its own frame is at `frame`."""
    (x0, y0), (x1, y1) = costmap.low, costmap.high
    corners = frame.apply(np.array([[x0, y0], [x0, y1], [x1, y0], [x1, y1]]))
    x, y = corners.min(axis=0)
    blank = Costmap(np.full((1, 1), UNKNOWN, np.int8), (x, y), costmap.resolution).widened(corners)
    return blank.over(costmap, frame)


def _coarse(layer: NDArray[np.generic], resolution: float) -> NDArray[np.float32]:
    zoom = resolution / CELL
    return np.asarray(
        cv2.resize(layer.astype(np.float32), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    )


def _counts(points: Points, corner: Points, far: Points) -> NDArray[np.float32]:
    x, y = (np.arange(low, high + CELL, CELL) for low, high in zip(corner, far, strict=True))
    return np.asarray(np.histogram2d(points[:, 1], points[:, 0], (y, x))[0], np.float32)
