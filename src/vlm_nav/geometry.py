"""Planar poses and velocities. Metres, radians and seconds; x forward, y left, z up."""

import math
from bisect import bisect_left
from collections import deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.floating]
"""One point a row."""


def wrap(angle: float) -> float:
    return math.remainder(angle, math.tau)


class Velocity(NamedTuple):
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def is_finite(self) -> bool:
        return all(map(math.isfinite, self))

    def limited(self, speed: float, turn_rate: float) -> "Velocity":
        """Scale down to the limits as a whole, which keeps the curve that is walked."""
        excess = max(1.0, math.hypot(self.x, self.y) / speed, abs(self.yaw) / turn_rate)
        return Velocity(self.x / excess, self.y / excess, self.yaw / excess)


STILL = Velocity()


class Pose(NamedTuple):
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    @property
    def xy(self) -> Points:
        return np.array([self.x, self.y])

    def apply(self, points: Points) -> Points:
        """Move 2D or 3D points from this pose's frame into its parent's."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        moved = np.array(points, dtype=float)
        moved[..., :2] = moved[..., :2] @ np.array([[cos, sin], [-sin, cos]]) + self.xy
        return moved

    def compose(self, other: "Pose") -> "Pose":
        x, y = self.apply(other.xy)
        return Pose(float(x), float(y), wrap(self.yaw + other.yaw))

    def inverse(self) -> "Pose":
        return Pose(yaw=-self.yaw).compose(Pose(-self.x, -self.y))

    def advanced(self, velocity: Velocity, seconds: float) -> "Pose":
        """Where a constant body velocity leads, along its exact arc."""
        turn = velocity.yaw * seconds
        chord = seconds * (math.sin(turn / 2) / (turn / 2) if abs(turn) > 1e-9 else 1.0)
        step = Pose(velocity.x * chord, velocity.y * chord, turn / 2)
        return self.compose(Pose(yaw=turn / 2).compose(step))

    def distance_to(self, point: Points) -> float:
        return math.hypot(point[0] - self.x, point[1] - self.y)

    def bearing_to(self, point: Points) -> float:
        """The turn that would face the point."""
        return wrap(math.atan2(point[1] - self.y, point[0] - self.x) - self.yaw)


class PoseHistory:
    """Recent stamped poses, for asking where the robot was when a sensor fired."""

    MAX_GAP = 0.5
    """Seconds between two poses beyond which nothing is known about the time between."""

    def __init__(self, length: int = 1000) -> None:
        self._samples: deque[tuple[float, Pose]] = deque(maxlen=length)

    def add(self, stamp: float, pose: Pose) -> None:
        if self._samples and stamp < self._samples[-1][0]:
            self._samples.clear()  # the clock went back
        self._samples.append((stamp, pose))

    def latest(self) -> Pose | None:
        return self._samples[-1][1] if self._samples else None

    def at(self, stamp: float) -> Pose | None:
        """The interpolated pose, or None outside the recorded times."""
        samples = self._samples.copy()  # another thread may be adding
        after = bisect_left(samples, stamp, key=lambda sample: sample[0])
        if after == len(samples):
            return None
        end_stamp, end = samples[after]
        if end_stamp == stamp:
            return end
        start_stamp, start = samples[after - 1]
        if after == 0 or end_stamp - start_stamp > self.MAX_GAP:
            return None
        share = (stamp - start_stamp) / (end_stamp - start_stamp)
        return Pose(
            start.x + share * (end.x - start.x),
            start.y + share * (end.y - start.y),
            wrap(start.yaw + share * wrap(end.yaw - start.yaw)),
        )
