"""The one gate that every velocity command passes. Times are seconds on a monotonic clock."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from vlm_nav import body
from vlm_nav.geometry import STILL, Points, Pose, Velocity
from vlm_nav.settings import Settings

COMMAND_TIMEOUT = 0.3
"""Also how long the mission's permit lasts."""
REACTION_TIME = 0.3
"""From an obstacle's appearing to the legs' slowing down."""
USUAL_DELAY = 0.15
"""The part of that which sensors may take; a reading that comes later widens the berth."""
MAX_TILT = math.radians(40)
STICK_DEAD_ZONE = 0.1


class Status(NamedTuple):
    latched: str = ""
    """Why the robot is stopped until `release`."""
    fault: str = ""
    """Which input is missing or wrong."""


def stopping_time(velocity: Velocity, settings: Settings) -> float:
    """For how long at this velocity the robot would cover its stopping distance."""
    limits = settings.safety
    braking = max(
        math.hypot(velocity.x, velocity.y) / limits.max_acceleration,
        abs(velocity.yaw) / limits.max_turn_acceleration,
    )
    return REACTION_TIME + braking / 2


def remote_in_use(sticks: Iterable[float], buttons: Iterable[int]) -> bool:
    return any(buttons) or any(abs(stick) > STICK_DEAD_ZONE for stick in sticks)


class Gate:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._limits = settings, settings.safety
        self._sensors = ["scan", "depth", "odometry"]
        if settings.base.driver == "go1":
            self._sensors.append("robot state")
        self._heard: dict[str, float] = {}
        self._obstacles: dict[str, Points] = {}
        self._delays: dict[str, float] = {}
        self._alarms: dict[str, str] = {}
        self._latched = "waiting for the first release" if self._limits.start_stopped else ""
        self._command = self._output = STILL
        self._odometry = Pose()
        self._last_step = math.inf

    def heard(self, source: str, now: float) -> None:
        """Note fresh data from a sensor, or the mission's "permit"."""
        self._heard[source] = now

    def command(self, velocity: Velocity, now: float) -> None:
        self._command = velocity if velocity.is_finite() else STILL
        self.heard("command", now)

    def odometry(self, pose: Pose, now: float) -> None:
        if all(map(math.isfinite, pose)):
            self._odometry = pose
            self.heard("odometry", now)

    def obstacles(
        self, source: str, points: Points, seen_from: Pose | None, now: float, age: float = 0.0
    ) -> None:
        """Replace a sensor's obstacles with body-frame points seen from an odometry pose."""
        self._obstacles[source] = (seen_from or self._odometry).apply(points)
        self._delays[source] = max(0.0, age - USUAL_DELAY)
        self.heard(source, now)

    def battery(self, charge: float) -> None:
        self._alarm("battery", f"the battery is at {charge:.0%}", charge < self._limits.min_battery)

    def standing(self, is_standing: bool) -> None:
        self._alarm("posture", "the robot is not standing; call stand_up", not is_standing)

    def tilt(self, angle: float) -> None:
        self._alarm("tilt", "the robot has fallen", not angle < MAX_TILT)

    def remote(self, sticks: Iterable[float], buttons: Iterable[int]) -> None:
        self._alarm("remote", "the hand-held remote took over", remote_in_use(sticks, buttons))

    def stop(self, cause: str) -> None:
        self._latched = cause

    def release(self) -> str:
        """Lift the stop; or leave it, and return the cause that still holds."""
        self._latched = next(iter(self._alarms.values()), "")
        return self._latched

    def status(self, now: float) -> Status:
        late = [s for s in self._sensors if self._age(s, now) > self._limits.sensor_timeout]
        return Status(self._latched, f"no fresh {', '.join(late)}" if late else "")

    def step(self, now: float) -> Velocity:
        """The velocity to send now. Only speeding up is gradual: a stop is never delayed."""
        elapsed, self._last_step = min(max(now - self._last_step, 0), 0.1), now
        silent = max(self._age("command", now), self._age("permit", now)) > COMMAND_TIMEOUT
        if silent or any(self.status(now)) or self._limits.dry_run:
            self._output = STILL
            return STILL
        wanted = self._command.limited(self._limits.max_speed, self._limits.max_turn_rate)
        self._output = self._accelerated(wanted, elapsed)
        obstacles = self._odometry.inverse().apply(np.vstack(list(self._obstacles.values())))
        horizon = stopping_time(wanted, self._settings) + max(self._delays.values())
        if body.would_hit(obstacles, wanted, horizon, self._limits.obstacle_margin) or (
            body.would_hit(obstacles, self._output, horizon, self._limits.obstacle_margin)
        ):
            self._output = STILL
        return self._output

    def _accelerated(self, wanted: Velocity, seconds: float) -> Velocity:
        # What remains of the present velocity once any braking is done.
        kept = np.clip(self._output, np.minimum(wanted, 0), np.maximum(wanted, 0))
        gain = Velocity(*(wanted - kept))
        if seconds > 0:
            gain = gain.limited(
                self._limits.max_acceleration * seconds,
                self._limits.max_turn_acceleration * seconds,
            )
        return Velocity(*(kept + (gain if seconds > 0 else STILL)).tolist())

    def _alarm(self, name: str, cause: str, raised: bool) -> None:
        if raised:
            self._alarms[name] = self._latched = cause
        else:
            self._alarms.pop(name, None)

    def _age(self, source: str, now: float) -> float:
        return now - self._heard.get(source, -math.inf)
