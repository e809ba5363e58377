"""What the LiDAR cannot see, found in depth images: low or hanging things, and drops."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from vlm_nav import body
from vlm_nav.camera import Intrinsics, to_body, to_sensor
from vlm_nav.geometry import Points, Pose
from vlm_nav.scans import Scan
from vlm_nav.settings import Mount

RANGE = 2.5
SAMPLES_ACROSS = 160
BLIND_PATCH = (5, 16)
"""Rows and columns of samples with no reading that may be a drop too deep or dark to measure."""
CELL = 0.04
ODOMETRY_DRIFT, MAX_ERROR = 0.02, 0.15
"""A point is forgotten once this share of the motion since could have moved it so many metres."""


class Hazards:
    """Remembers hazards near the robot, as the camera loses them before the feet get there."""

    def __init__(self, trust_unseen_floor: bool = False) -> None:
        self._trust_unseen_floor = trust_unseen_floor
        self._points: Points = np.empty((0, 3))
        """In the odometry frame. A drop is kept as the point where the floor should have been."""
        self._errors = np.empty(0)
        self._pose = Pose()

    def update(
        self, depth: NDArray[np.float32], intrinsics: Intrinsics, mount: Mount, pose: Pose
    ) -> Scan:
        """Add a depth image taken at an odometry pose; return the nearest hazard all round."""
        kept = pose.inverse().apply(self._points)
        distance = np.hypot(kept[:, 0], kept[:, 1])
        step = self._pose.inverse().compose(pose)
        errors = self._errors + ODOMETRY_DRIFT * (np.hypot(*step.xy) + abs(step.yaw) * distance)
        keep = (errors < MAX_ERROR) & (distance < RANGE + 0.5)
        keep &= ~_disproved(kept, depth, intrinsics, mount)

        stride = max(1, round(intrinsics.width / SAMPLES_ACROSS))
        seen = to_body(intrinsics.unproject(depth, stride), mount)
        found = _find(seen, mount)
        if not self._trust_unseen_floor:
            rays = to_body(intrinsics.unproject(np.ones_like(depth), stride), mount)
            blind = ndimage.binary_opening(np.isnan(seen[..., 0]), np.ones(BLIND_PATCH))
            found = np.vstack([found, _at_floor(rays[blind & (rays[..., 2] < mount.z)], mount)])
        found = found[np.hypot(found[:, 0], found[:, 1]) < RANGE]
        points = np.vstack([found, kept[keep]])
        errors = np.r_[np.zeros(len(found)), errors[keep]]
        in_odom = pose.apply(points)
        cells = np.floor(points / CELL).astype(np.int64) @ (1 << 40, 1 << 20, 1)
        unique = np.unique(cells, return_index=True)[1]
        self._points, self._errors, self._pose = in_odom[unique], errors[unique], pose

        return Scan.of_points(points, seen[np.isfinite(seen[..., 0])], RANGE)


def _floor_tolerance(points: Points) -> Points:
    """How far from z = 0 the floor may seem to be; an error in pitch grows with range."""
    return np.asarray(0.035 + 0.02 * np.hypot(points[..., 0], points[..., 1]))


def _find(seen: Points, mount: Mount) -> Points:
    height, tolerance = seen[..., 2], _floor_tolerance(seen)
    # Single pixels are noise.
    solid = ndimage.binary_opening((height > tolerance) & (height < body.HEIGHT), np.ones((2, 1)))
    below = seen[ndimage.binary_opening(height < -tolerance - 0.03, np.ones((2, 2)))]
    return np.vstack([seen[solid], _at_floor(below, mount)])


def _at_floor(points: Points, mount: Mount) -> Points:
    """Where the camera's rays through these points would meet the floor."""
    camera = np.array([mount.x, mount.y, mount.z])
    return np.asarray(camera + (points - camera) * (mount.z / (mount.z - points[:, 2:])))


def _disproved(
    points: Points, depth: NDArray[np.float32], intrinsics: Intrinsics, mount: Mount
) -> NDArray[np.bool_]:
    """Points that are in view and not hidden: if they are still hazards, they are found again."""
    from_camera = to_sensor(points, mount)
    pixels = np.rint(intrinsics.project(from_camera))
    # The margin keeps things that are just leaving the view, which `_find` may no longer find.
    margin = 0.03 * intrinsics.width
    inside = ((pixels >= margin) & (pixels < np.array(depth.shape[::-1]) - margin)).all(axis=1)
    columns, rows = pixels[inside].astype(int).T
    inside[inside] = depth[rows, columns] > from_camera[inside, 0] - 0.1
    return np.asarray(inside)
