"""Finds objects of any kind as clusters of depth points that stand off the large planes."""

import numpy as np
from numpy.typing import NDArray

from sae_perception.point_clouds import as_cloud, open3d
from sae_perception.regions import Box, Region

SAMPLES_ACROSS = 160
MAX_RANGE = 7.0
MAX_PLANES = 6
MIN_PLANE_SHARE, MIN_PLANE_SPAN = 0.03, 1.0
"""A floor, wall or table top fills this share of the view and is this many metres long."""
MIN_POINTS = 14
BACKGROUND, LOOSE = -2, -1


def depth_clusters(points: NDArray[np.floating]) -> list[Region]:
    """Boxes of the things in an organised cloud (height, width, xyz), largest first."""
    stride = max(1, round(points.shape[1] / SAMPLES_ACROSS))
    sampled = points[::stride, ::stride]
    rows, columns = np.nonzero(sampled[..., 0] < MAX_RANGE)
    cloud = sampled[rows, columns].astype(float)
    if len(cloud) < MIN_POINTS:
        return []
    # Spacing and noise grow with range, so cluster in angles and the logarithm of depth.
    forward, left, up = cloud.T
    spacing = np.nanmedian(np.abs(np.diff(sampled[..., 1] / sampled[..., 0], axis=1)))
    warped = np.c_[left / forward, up / forward, np.log(forward) / 3]
    regions, groups = [], _by_plane(cloud, columns)
    for group in np.unique(groups[groups != BACKGROUND]):
        some = np.flatnonzero(groups == group)
        labels = np.asarray(as_cloud(warped[some]).cluster_dbscan(3.2 * spacing, min_points=5))
        least = MIN_POINTS if group == LOOSE else MIN_PLANE_SHARE * len(cloud)
        for label in np.flatnonzero(np.bincount(labels + 1)[1:] >= least):
            y, x = rows[some[labels == label]], columns[some[labels == label]]
            corners = np.array([x.min() - 1, y.min() - 1, x.max() + 1, y.max() + 2]) * stride
            if min(np.ptp(x), np.ptp(y)) >= 3:
                regions.append(Region(Box.clipped(corners.tolist(), points.shape)))
    return sorted(regions, key=lambda region: -region.box.area)


def _by_plane(cloud: NDArray[np.floating], columns: NDArray[np.int_]) -> NDArray[np.int_]:
    """For each point BACKGROUND, LOOSE, or the number of an upright plane that fills its columns.

    That is a wall beside a door, or a wardrobe's front: a region, but not part of its neighbours.
    """
    open3d.utility.random.seed(0)
    tolerance = 0.015 + 0.006 * cloud[:, 0] ** 2
    groups, tried = np.full(len(cloud), LOOSE), np.zeros(len(cloud), dtype=bool)
    for number in range(MAX_PLANES):
        rest = cloud[~tried]
        if len(rest) < max(100, MIN_PLANE_SHARE * len(cloud)):
            break
        plane, inliers = as_cloud(rest[::4]).segment_plane(0.02, 3, 200)
        offset = cloud @ plane[:3] + plane[3]
        # Noise lies along the line of sight, so little of it is across a plane seen edge-on.
        facing = np.minimum(abs(plane[3]) / np.linalg.norm(cloud, axis=1), 1)
        near = np.abs(offset) < 0.015 + tolerance * facing
        if len(inliers) * 4 < MIN_PLANE_SHARE * len(cloud):
            break
        span = np.linalg.norm(np.ptp(np.percentile(rest[::4][inliers], (2, 98), axis=0), axis=0))
        # Floors and walls have nothing behind them, and table tops are level; a sofa's front
        # is neither.
        behind = offset * np.sign(plane[3]) < -0.1 - tolerance
        own = (np.bincount(columns, near & ~tried) >= 8)[columns]
        if span > MIN_PLANE_SPAN and (behind.mean() < 0.03 or abs(plane[2]) > 0.75):
            groups[near] = BACKGROUND
        elif span > MIN_PLANE_SPAN and (behind & own).sum() < 0.02 * own.sum():
            groups[near & own & (groups == LOOSE)] = number
        tried |= near
    return groups
