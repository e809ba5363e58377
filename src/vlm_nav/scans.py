"""Planar range scans around the body."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vlm_nav import body
from vlm_nav.camera import to_body
from vlm_nav.geometry import Points
from vlm_nav.settings import Mount

BEAMS = 720
ANGLES = np.linspace(-math.pi, math.pi, BEAMS, endpoint=False)
MAX_RANGE = 12.0
_DIRECTIONS = np.c_[np.cos(ANGLES), np.sin(ANGLES)]


@dataclass(frozen=True)
class Scan:
    ranges: Points
    """Metres from the body's centre at ANGLES: +inf if clear to `max_range`, NaN if unknown."""
    max_range: float

    @classmethod
    def of_points(cls, hits: Points, watched: Points, max_range: float) -> "Scan":
        """The nearest hit in each direction; clear in the other directions of `watched` points."""
        ranges = np.full(BEAMS, np.nan)
        ranges[_beams(watched)] = np.inf
        distance = np.hypot(hits[:, 0], hits[:, 1])
        np.fmin.at(ranges, _beams(hits), np.where(distance < max_range, distance, np.inf))
        return cls(ranges, max_range)

    def hits(self) -> Points:
        """2D points where beams ended."""
        ended = np.isfinite(self.ranges)
        return np.asarray(_DIRECTIONS[ended] * self.ranges[ended, None])

    def reaches(self) -> Points:
        """2D points up to which each beam shows free space."""
        known = ~np.isnan(self.ranges)
        return np.asarray(_DIRECTIONS[known] * np.minimum(self.ranges[known, None], self.max_range))


def from_lidar(ranges: Points, angles: Points, limits: tuple[float, float], mount: Mount) -> Scan:
    """A 2D LiDAR's readings, of which only those within `limits` are distances."""
    directions = np.c_[np.cos(angles), np.sin(angles), np.zeros_like(angles)]
    valid = (ranges >= limits[0]) & (ranges < limits[1])
    reach = min(limits[1], MAX_RANGE)
    clear = to_body(directions[ranges >= limits[1]] * reach, mount)
    hits = to_body(directions[valid] * ranges[valid, None], mount)
    return Scan.of_points(_obstacles(hits, np.inf), clear, reach)


def from_cloud(points: Points, mount: Mount) -> Scan:
    """A 3D LiDAR's points, flattened over the heights that the robot takes up."""
    finite = points[np.isfinite(points).all(axis=1)]
    hits = _obstacles(to_body(finite, mount), max(body.HEIGHT, mount.z) + 0.15)
    return Scan.of_points(hits, hits, MAX_RANGE)


def _obstacles(points: Points, ceiling: float) -> Points:
    """Without the floor, which the beams meet when the body pitches, and the robot itself."""
    return np.asarray(
        points[(points[:, 2] > 0.12) & (points[:, 2] < ceiling) & (body.clearance(points) > -0.02)]
    )


def _beams(points: Points) -> NDArray[np.int_]:
    turns = (np.arctan2(points[:, 1], points[:, 0]) + math.pi) / math.tau
    return np.asarray(np.rint(turns * BEAMS).astype(int) % BEAMS)
