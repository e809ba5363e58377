"""The built-in planner and path follower."""

import math

import numpy as np

from vlm_nav import body
from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import STILL, Points, Pose, Velocity, wrap
from vlm_nav.navigation.costmap import Costmap
from vlm_nav.safety import stopping_time
from vlm_nav.settings import Settings

POSITION_TOLERANCE, HEADING_TOLERANCE = 0.05, 0.08
LOOKAHEAD = 0.45
MAX_SHUFFLE = 0.2
"""Metres sideways or back, where the camera does not see the floor."""
REPLAN_PERIOD = 1.0
PATIENCE = 10.0
"""Seconds without progress before giving up."""


class Follower:
    """Drives to one goal. Never asks for a speed inside the robot's dead band."""

    def __init__(self, goal: Pose, turn_only: bool, settings: Settings) -> None:
        self._goal, self._in_place, self._settings = goal, turn_only, settings
        self._path: Points | None = None
        self._turning_at: Pose | None = None
        self._planned_at = -math.inf
        self._least_left, self._progress_at = math.inf, math.inf

    def step(self, pose: Pose, costmap: Costmap, obstacles: Points, now: float) -> Velocity | None:
        """The next command, or None at the goal. `obstacles` are in the body frame."""
        self._progress_at = min(self._progress_at, now)
        if not self._in_place and pose.distance_to(self._goal.xy) < POSITION_TOLERANCE:
            self._in_place, self._least_left = True, math.inf
        if self._in_place:
            error = wrap(self._goal.yaw - pose.yaw)
            if abs(error) < HEADING_TOLERANCE:
                return None
            wanted, left = self._turn(error), abs(error)
        else:
            wanted, left = self._pursue(pose, costmap, now)
        if left < self._least_left - 0.05:
            self._least_left, self._progress_at = left, now
        if now - self._progress_at > PATIENCE:
            no_path = self._path is None and not self._in_place
            raise MissionError(
                Code.UNREACHABLE, "there is no path" if no_path else "the way is blocked"
            )
        return self._clear_of(obstacles, wanted, pose)

    def _pursue(self, pose: Pose, costmap: Costmap, now: float) -> tuple[Velocity, float]:
        if now - self._planned_at > REPLAN_PERIOD:
            before, self._planned_at = self._path, now
            self._path = costmap.path(pose.xy, self._goal.xy)
            if before is not None and self._path is not None:
                # A detour is longer than what was left, and walking it is still progress.
                self._least_left += max(0, _length(self._path) - _length(before) - 0.3)
        if self._path is None:
            return STILL, math.inf
        gaps = np.linalg.norm(self._path - pose.xy, axis=1)
        ahead, gaps = self._path[gaps.argmin() :], gaps[gaps.argmin() :]
        beyond = np.flatnonzero(gaps >= LOOKAHEAD)
        carrot = ahead[beyond[0]] if len(beyond) else self._goal.xy
        left, bearing = _length(ahead), pose.bearing_to(carrot)
        speed = np.clip(left, self._settings.base.min_speed, self._settings.safety.max_speed)
        if not len(beyond) and (abs(bearing) < 1.0 or left < 0.2):
            # The last steps go straight at the goal, sideways if need be.
            return Velocity(speed * math.cos(bearing), speed * math.sin(bearing)), left
        if abs(bearing) > 0.6:
            return self._turn(bearing), left
        speed = max(speed * math.cos(2 * bearing), self._settings.base.min_speed)
        limit = self._settings.safety.max_turn_rate
        return Velocity(speed, 0, float(np.clip(2 * bearing, -limit, limit))), left

    def _turn(self, error: float) -> Velocity:
        rates = self._settings.base.min_turn_rate, self._settings.safety.max_turn_rate
        return Velocity(yaw=math.copysign(float(np.clip(2.5 * abs(error), *rates)), error))

    def _clear_of(self, obstacles: Points, wanted: Velocity, pose: Pose) -> Velocity:
        """The wanted velocity, or the most similar slow one that the gate would let through."""
        slow, turn = self._settings.base.min_speed, self._settings.base.min_turn_rate
        options = [wanted]
        if wanted != STILL:
            turn = math.copysign(turn, wanted.yaw)
            angles = np.radians([0, 30, -30, 60, -60, 90, -90, 135, -135, 180])
            steps = [(slow * math.cos(angle), slow * math.sin(angle)) for angle in angles]
            if wanted.x or wanted.y:
                self._turning_at = None
                options += [Velocity(x, y, rate) for x, y in steps[:5] for rate in (turn, 0.0)]
            else:
                # No room to turn: shuffle away from what is nearest, if only by a little.
                nearest = (
                    obstacles[np.argmin(body.clearance(obstacles))] if len(obstacles) else (0, 0)
                )
                steps.sort(key=lambda step: float(np.dot(step, nearest)))
                self._turning_at = self._turning_at or pose
                room = self._turning_at.distance_to(pose.xy) < MAX_SHUFFLE
                options += [Velocity(yaw=turn), *(Velocity(x, y) for x, y in steps[:3] if room)]
        margin = self._settings.safety.obstacle_margin + 0.02
        for option in options:
            if not body.would_hit(obstacles, option, stopping_time(option, self._settings), margin):
                return option
        return STILL


def _length(path: Points) -> float:
    return float(np.linalg.norm(np.diff(path, axis=0), axis=1).sum())
