"""The process that sends commands to the Go1, at a steady rate whatever the driver is doing.

The firmware may keep walking when commands cease. So the driver only hands packets to this
process, which falls back to standing still when the driver stalls or dies, even by SIGKILL.
"""

import contextlib
import os
import select
import signal
import socket
import sys
import time

from vlm_nav.go1.protocol import COMMAND_SIZE, Mode, encode_command

PERIOD = 0.005
SILENCE = 0.2
"""Seconds for which a packet from the driver is repeated."""
FAREWELL = 0.5
IDLE = encode_command(Mode.IDLE)


def send(robot: socket.socket, packet: bytes) -> None:
    with contextlib.suppress(OSError):  # the link is down; the driver reports the missing state
        robot.send(packet, socket.MSG_DONTWAIT)


def send_farewell(robot: socket.socket) -> None:
    """Repeat the command to stand still, since any one datagram may be lost."""
    for _ in range(round(FAREWELL / PERIOD)):
        send(robot, IDLE)
        time.sleep(PERIOD)


def main() -> None:
    """Takes the robot's socket as a descriptor number, and packets on standard input."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    robot = socket.socket(fileno=int(sys.argv[1]))
    packet, expiry = IDLE, 0.0
    try:
        while True:
            if select.select([sys.stdin], [], [], PERIOD)[0]:
                # Pipe writes this small are atomic, so a read ends on a whole packet.
                packet = os.read(sys.stdin.fileno(), COMMAND_SIZE * 512)[-COMMAND_SIZE:]
                expiry = time.monotonic() + SILENCE
                if not packet:
                    return
            send(robot, packet if time.monotonic() < expiry else IDLE)
    finally:
        send_farewell(robot)


if __name__ == "__main__":
    main()
