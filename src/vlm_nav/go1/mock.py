"""A stand-in Go1 on the loopback interface, which speaks the real protocol."""

import math
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from vlm_nav.geometry import STILL, Pose, Velocity
from vlm_nav.go1.protocol import BadPacket, Mode, State, decode_command, encode_state

STANDING_HEIGHT, LYING_HEIGHT = 0.285, 0.1
REPLY_PERIOD = 0.015


class MockGo1:
    """Answers commands with its state. Like the worst firmware, it keeps its last velocity.

    It has no body: its owner moves one by `velocity`, and tells it the result through `moved`.
    """

    def __init__(self, port: int = 0) -> None:
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", port))
        self._socket.settimeout(0.1)
        self.port: int = self._socket.getsockname()[1]
        self.state = State(
            mode=1,
            body_height=STANDING_HEIGHT,
            charge=80,
            cells_mv=(3900,) * 6 + (0,) * 4,
            acceleration=(0.0, 0.0, 9.81),
            joints=(0.0, 0.9, -1.8) * 4,
        )
        self.velocity = STILL
        self.commands: deque[tuple[float, int, Velocity]] = deque(maxlen=20_000)
        """The latest ones: monotonic time, mode and velocity."""
        self.wire: Callable[[bytes], bytes | None] = lambda packet: packet
        """What the link does to each reply; None loses it."""
        self._open, self._lock = True, threading.Lock()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def change(self, **fields: object) -> None:
        with self._lock:
            self.state = replace(self.state, **fields)  # type: ignore[arg-type]

    def moved(self, odometry: Pose, velocity: Velocity) -> None:
        self.change(
            position=(odometry.x, odometry.y, STANDING_HEIGHT),
            quaternion=(math.cos(odometry.yaw / 2), 0.0, 0.0, math.sin(odometry.yaw / 2)),
            velocity=velocity,
        )

    def close(self) -> None:
        self._open = False
        self._thread.join()
        self._socket.close()

    def _serve(self) -> None:
        replied = 0.0
        while self._open:
            try:
                packet, driver = self._socket.recvfrom(4096)
                mode, velocity = decode_command(packet)
            except (TimeoutError, BadPacket):
                continue
            now = time.monotonic()
            self.commands.append((now, mode, velocity))
            if mode in (Mode.STAND_UP, Mode.LIE_DOWN):
                up = mode == Mode.STAND_UP
                self.change(mode=mode, body_height=STANDING_HEIGHT if up else LYING_HEIGHT)
            self.velocity = velocity if mode == Mode.WALK and self.state.standing else STILL
            if now - replied >= REPLY_PERIOD and (reply := self.wire(encode_state(self.state))):
                replied = now
                self._socket.sendto(reply, driver)
