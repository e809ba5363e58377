"""What separates a real Go1's sensors from perfect ones."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vlm_nav.geometry import Pose

RANGE_SIGMA = 0.01
"""Metres of LiDAR noise."""
DRIFT = 0.02
"""Odometry's error, as a share of distance and of turn."""


def realsense_depth(true: NDArray[np.float32], random: np.random.Generator) -> NDArray[np.uint16]:
    """Millimetres as a D435 gives them: noise that grows with range squared, and holes."""
    height, width = true.shape
    depth = np.where(true < 10, np.maximum(true, 0), np.float32(0))

    def blotches(size: int) -> NDArray[np.float32]:
        coarse = random.standard_normal((height // size, width // size), dtype=np.float32)
        return np.asarray(cv2.resize(coarse, (width, height)))

    # One of the two infrared cameras cannot see just left of a near edge.
    shadowed = np.zeros(depth.shape, dtype=bool)
    shadowed[:, :-3] = depth[:, :-3] - depth[:, 3:] > 0.15
    noisy = depth * (1000 + 4 * depth * blotches(4))
    noisy[shadowed | (blotches(8) > 1.6)] = 0
    return np.asarray(noisy, dtype=np.uint16)


class DriftingOdometry:
    """Starts at the origin, and misjudges every step by a fixed share, as leg odometry does."""

    def __init__(self, random: np.random.Generator) -> None:
        self._distance_gain, self._turn_gain = 1 + DRIFT * random.choice((-1, 1), 2)
        self._last: Pose | None = None
        self.pose = Pose()

    def follow(self, true: Pose) -> Pose:
        step = (self._last or true).inverse().compose(true)
        x, y = step.xy * self._distance_gain
        self._last, self.pose = true, self.pose.compose(Pose(x, y, step.yaw * self._turn_gain))
        return self.pose
