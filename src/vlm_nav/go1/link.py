"""The conversation with one Go1. It moves the robot only while it is being told to."""

import contextlib
import math
import os
import socket
import subprocess
import sys
import time

from sae_perception.errors import InputError
from vlm_nav.geometry import STILL, Velocity
from vlm_nav.go1 import sender
from vlm_nav.go1.protocol import BadPacket, Mode, State, decode_state, encode_command
from vlm_nav.processes import ProcessDied
from vlm_nav.safety import remote_in_use
from vlm_nav.settings import Settings

COMMAND_TIMEOUT = STATE_TIMEOUT = 0.25
POSTURE_TIME = 2.0
"""Seconds for which a command to stand or lie is held, as in the vendor's example."""


class Link:
    """Call `poll` at least every 0.1 s, and `close` at the end."""

    def __init__(self, settings: Settings) -> None:
        self._limits = settings.safety
        self._address = f"{settings.base.host}:{settings.base.port}"
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        try:
            # Connected, so that the kernel drops datagrams from anyone else.
            self._socket.connect((settings.base.host, settings.base.port))
        except (OSError, UnicodeError) as error:
            self._socket.close()
            raise InputError(f"cannot reach the Go1 at {self._address}: {error}") from None
        self._sender = subprocess.Popen(
            [sys.executable, "-m", sender.__name__, str(self._socket.fileno())],
            stdin=subprocess.PIPE,
            pass_fds=[self._socket.fileno()],
            start_new_session=True,
        )
        assert self._sender.stdin
        self._pipe = self._sender.stdin
        os.set_blocking(self._pipe.fileno(), False)
        self.dropped = 0
        self._damage = ""
        self._state: State | None = None
        self._velocity, self._posture = STILL, Mode.IDLE
        self._state_at = self._velocity_at = self._posture_at = self._polled_at = -math.inf

    def walk(self, velocity: Velocity) -> None:
        usable = velocity if velocity.is_finite() else STILL
        self._velocity = usable.limited(self._limits.max_speed, self._limits.max_turn_rate)
        self._velocity_at = time.monotonic()

    def take_posture(self, mode: Mode) -> str:
        """Stand up or lie down; returns why not, or an empty string."""
        if problem := self.problem() or ("this is a dry run" if self._limits.dry_run else ""):
            return problem
        if self._mode() != Mode.IDLE:
            return "the robot is moving"
        self._posture, self._posture_at = mode, time.monotonic()
        return ""

    def problem(self) -> str:
        """Why there is no fresh state, or an empty string."""
        if time.monotonic() - self._state_at <= STATE_TIMEOUT:
            return ""
        damage = f"; {self.dropped} packets dropped, the last with {self._damage}"
        return f"no valid state from the Go1 at {self._address}{damage if self.dropped else ''}"

    def poll(self) -> State | None:
        """Pass on the present command, and return the robot's state if a new one has come."""
        if self._sender.poll() is not None:
            raise ProcessDied("the process that sends commands to the Go1 has ended")
        now = time.monotonic()
        stalled, self._polled_at = now - self._polled_at > COMMAND_TIMEOUT, now
        state = self._receive()
        if stalled:  # all that waited in the queues meanwhile is old
            state, self._state_at = None, -math.inf
        if state:
            self._state, self._state_at = state, now
        if self._mode() != Mode.WALK:
            self._velocity = STILL
        try:
            os.write(self._pipe.fileno(), encode_command(self._mode(), self._velocity))
        except OSError:
            self._sender.kill()
        if self._mode() == Mode.IDLE:
            sender.send(self._socket, sender.IDLE)  # a stop need not rely on the other process
        return state

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._pipe.close()
        sender.send_farewell(self._socket)
        self._sender.kill()
        self._sender.wait()
        self._socket.close()

    def _mode(self) -> Mode:
        now, state = time.monotonic(), self._state
        if not state or self.problem() or self._limits.dry_run:
            return Mode.IDLE
        if remote_in_use(state.sticks, [state.buttons]):
            return Mode.IDLE
        if now - self._posture_at < POSTURE_TIME:
            return self._posture
        wanted = self._velocity != STILL and now - self._velocity_at <= COMMAND_TIMEOUT
        return Mode.WALK if wanted and state.standing else Mode.IDLE

    def _receive(self) -> State | None:
        state = None
        for _ in range(500):
            try:
                state = decode_state(self._socket.recv(4096, socket.MSG_DONTWAIT))
            except BadPacket as damage:
                self.dropped, self._damage = self.dropped + 1, str(damage)
            except OSError:  # nothing more has come, or nothing listens there
                break
        return state
