"""The space that a walking Go1 takes up, around the point of floor under its trunk."""

import math

import numpy as np

from vlm_nav.geometry import Points, Pose, Velocity

HALF_LENGTH = 0.38
HALF_WIDTH = 0.20
HEIGHT = 0.55
"""With the sensors on its back."""
TURNING_RADIUS = math.hypot(HALF_LENGTH, HALF_WIDTH)


def clearance(points: Points) -> Points:
    """Each body-frame point's distance from the footprint's edge; negative inside it."""
    beyond = np.abs(points[..., :2]) - (HALF_LENGTH, HALF_WIDTH)
    outside = np.linalg.norm(np.maximum(beyond, 0), axis=-1)
    return np.asarray(outside + np.minimum(beyond.max(axis=-1), 0))


def would_hit(obstacles: Points, velocity: Velocity, seconds: float, margin: float) -> bool:
    """Whether keeping this velocity brings a body-frame obstacle within the margin.

    An obstacle that is already that near counts only if it gets nearer, so the robot can leave.
    """
    now = clearance(obstacles)
    reach = (math.hypot(velocity.x, velocity.y) + abs(velocity.yaw) * TURNING_RADIUS) * seconds
    near = now < reach + margin
    if not near.any():
        return False
    allowed = np.minimum(margin, now[near] - 0.005)
    poses = (Pose().advanced(velocity, t).inverse() for t in np.linspace(0, seconds, 7)[1:])
    return any((clearance(pose.apply(obstacles[near])) < allowed).any() for pose in poses)
