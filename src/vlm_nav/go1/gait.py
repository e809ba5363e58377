"""How a Go1 answers velocity commands, for the simulator and the mock."""

import math

import numpy as np

from vlm_nav.geometry import STILL, Velocity

DEAD_SPEED, DEAD_TURN_RATE = 0.15, 0.15
"""Below both, the gait does not start."""
RESPONSE_TIME = 0.12


def respond(current: Velocity, command: Velocity, seconds: float) -> Velocity:
    """The body's velocity after following the command for a short time."""
    if math.hypot(command.x, command.y) < DEAD_SPEED and abs(command.yaw) < DEAD_TURN_RATE:
        command = STILL
    gap = np.subtract(current, command) * math.exp(-seconds / RESPONSE_TIME)
    return command if np.abs(gap).max() < 0.01 else Velocity(*(gap + command).tolist())
