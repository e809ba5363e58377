"""From a box and depth to the surface of one object."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sae_perception.regions import Box
from vlm_nav.camera import Frame
from vlm_nav.geometry import Points

MIN_VALID_SHARE = 0.1
MIN_PIXELS = 20
MAX_POINTS = 400
LAYER_STEP = 0.02
"""Depths are grouped in steps of this share of (1 m + range), as their noise grows with range."""
MIN_LAYER_SHARE = 0.15


class NoDepth(Exception):
    """The box holds too little depth to place anything."""


def object_surface(frame: Frame, box: Box) -> Points:
    """Points on the object in the box: metres forward, left and up from the camera.

    The object is the nearest layer of depth that takes a fair share of the box, once the
    surfaces that carry on outside it (floor, table, wall) are set aside.
    """
    stride = max(1, round((box.area / 10_000) ** 0.5))
    inside = frame.points[box.slices][::stride, ::stride]
    valid = np.isfinite(inside[..., 0])
    if valid.sum() < max(MIN_PIXELS, MIN_VALID_SHARE * valid.size):
        raise NoDepth(f"no depth: {valid.mean():.0%} of the box has a reading")
    rows, columns = (np.hanning(side + 2)[1:-1] + 0.3 for side in valid.shape)
    points, weights = inside[valid], np.outer(rows, columns)[valid]
    apart = ~_on_surroundings(points, frame, box)
    if apart.sum() >= max(MIN_PIXELS, 0.04 * len(points)):
        points, weights = points[apart], weights[apart]

    steps = (np.log((1 + points[:, 0]) / (1 + points[:, 0].min())) / LAYER_STEP).astype(int)
    density = np.bincount(steps, weights) / weights.sum()
    layers = ndimage.label(ndimage.uniform_filter1d(density, 3) > 0.12 * density.max())[0]
    shares = np.bincount(layers, density, minlength=2)[1:]
    nearest = 1 + int(np.argmax(shares >= min(MIN_LAYER_SHARE, shares.max())))
    if density.max() < 0.045:
        raise NoDepth("no depth: the readings in the box form no surface")
    surface = points[layers[steps] == nearest]
    return np.asarray(
        surface[np.linspace(0, len(surface) - 1, min(len(surface), MAX_POINTS), dtype=int)]
    )


def _on_surroundings(points: Points, frame: Frame, box: Box) -> NDArray[np.bool_]:
    """Whether each point lies on a plane that also fills much of the ring around the box."""
    outer = box.grown(0.25, frame.depth.shape)
    in_ring = np.isfinite(frame.depth[outer.slices])
    in_ring[box.y0 - outer.y0 : box.y1 - outer.y0, box.x0 - outer.x0 : box.x1 - outer.x0] = False
    ring = frame.points[outer.slices][in_ring]
    ring = ring[:: max(1, len(ring) // 600)]
    enough, random = max(MIN_PIXELS, 0.06 * len(ring)), np.random.default_rng(0)
    shared = np.zeros(len(points), dtype=bool)
    while len(ring) >= enough:
        # All tries of a RANSAC at once; Open3D's cannot widen its tolerance with range.
        a, b, c = ring[random.integers(len(ring), size=(3, 100))]
        normals = np.cross(b - a, c - a)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
        offsets = np.where(normals.any(axis=1), (normals * a).sum(axis=1), np.inf)
        support = _near_planes(ring, normals, offsets)
        best = support.sum(axis=0).argmax()
        if support[:, best].sum() < enough:
            break
        shared |= _near_planes(points, normals[[best]], offsets[[best]])[:, 0]
        ring = ring[~support[:, best]]
    return shared


def _near_planes(points: Points, normals: Points, offsets: Points) -> NDArray[np.bool_]:
    forward = points[:, :1]
    noise = 0.008 * forward * np.minimum(np.abs(offsets), forward)
    return np.asarray(np.abs(points @ normals.T - offsets) < 0.012 + noise)
