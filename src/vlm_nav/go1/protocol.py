"""The packets of the Go1's high-level interface (SDK 3.5.1 to 3.8.6)."""

import math
import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from vlm_nav.geometry import STILL, Velocity

COMMAND_SIZE, STATE_SIZE = 129, 1087
JOINTS = tuple(
    f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")
)
_HEAD = b"\xfe\xef\xee"
_MASK = 0xEDCAB9DE
_TROT = 1
_MOTORS, _MOTOR_SIZE = 75, 38
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Mode(IntEnum):
    """The only modes that can be sent. Damping drops the robot; 9 to 13 are flips and jumps."""

    IDLE = 0
    WALK = 2
    LIE_DOWN = 5
    STAND_UP = 6


class BadPacket(ValueError):
    pass


@dataclass(frozen=True)
class State:
    mode: int = 0
    body_height: float = 0.0
    charge: int = 0
    """Percent."""
    quaternion: tuple[float, ...] = (1.0, 0.0, 0.0, 0.0)
    """w, x, y, z."""
    gyro: tuple[float, ...] = (0.0,) * 3
    acceleration: tuple[float, ...] = (0.0,) * 3
    position: tuple[float, ...] = (0.0,) * 3
    velocity: Velocity = STILL
    joints: tuple[float, ...] = (0.0,) * 12
    current_ma: int = 0
    cells_mv: tuple[int, ...] = (0,) * 10
    buttons: int = 0
    sticks: tuple[float, ...] = (0.0,) * 4
    """The remote's left x, right x, right y and left y."""

    @property
    def standing(self) -> bool:
        """In a mode that can walk, and not known to be near the floor (a height of 0 is unset)."""
        return self.mode in (0, 1, 2, 6) and not 0 < self.body_height < 0.18


# Field, offset and struct format; offsets are those of the vendor's comm.h and joystick.h.
_STATE_LAYOUT = (
    ("quaternion", 22, "<4f"),
    ("gyro", 38, "<3f"),
    ("acceleration", 50, "<3f"),
    ("joints", _MOTORS, "<" + f"xf{_MOTOR_SIZE - 5}x" * 12),
    ("charge", 838, "B"),
    ("current_ma", 839, "<i"),
    ("cells_mv", 849, "<10H"),
    ("mode", 885, "B"),
    ("position", 895, "<3f"),
    ("body_height", 907, "<f"),
    ("velocity", 911, "<2f4xf"),
    ("buttons", 1041, "<H"),
    ("sticks", 1043, "<3f4xf"),
)


def crc(data: bytes) -> int:
    """CRC-32/MPEG-2 over whole little-endian words, computed as its mirror image by zlib."""
    words = len(data) // 4
    swapped = struct.pack(f">{words}I", *struct.unpack_from(f"<{words}I", data))
    mirrored = zlib.crc32(swapped.translate(_REVERSED_BITS)) ^ 0xFFFFFFFF
    return int(f"{mirrored:032b}"[::-1], 2)


def encode_command(mode: Mode, velocity: Velocity = STILL) -> bytes:
    """All other fields stay zero; one of them would switch the battery off."""
    if not velocity.is_finite():
        raise ValueError(f"{velocity} is not finite")
    packet = bytearray(_HEAD.ljust(COMMAND_SIZE - 4, b"\0"))
    packet[22] = Mode(mode)
    if mode == Mode.WALK:
        packet[23] = _TROT
        struct.pack_into("<3f", packet, 53, *velocity)
    return bytes(packet) + struct.pack("<I", crc(bytes(packet)))


def decode_command(packet: bytes) -> tuple[int, Velocity]:
    if _stored_crc(packet, COMMAND_SIZE) != crc(packet[:-4]):
        raise BadPacket("a wrong checksum")
    return packet[22], Velocity(*struct.unpack_from("<3f", packet, 53))


def encode_state(state: State) -> bytes:
    """With the masked checksum that the vendor's library expects of a robot."""
    packet = bytearray(_HEAD.ljust(STATE_SIZE - 4, b"\0"))
    for field, offset, layout in _STATE_LAYOUT:
        value = getattr(state, field)
        struct.pack_into(layout, packet, offset, *(value if isinstance(value, tuple) else [value]))
    return bytes(packet) + struct.pack("<I", _masked(crc(bytes(packet))))


def decode_state(packet: bytes) -> State:
    stored, expected = _stored_crc(packet, STATE_SIZE), crc(packet[:-4])
    if stored not in (expected, _masked(expected)):
        raise BadPacket("a wrong checksum")
    fields: dict[str, Any] = {}
    for field, offset, layout in _STATE_LAYOUT:
        values = struct.unpack_from(layout, packet, offset)
        if not all(map(math.isfinite, values)):
            raise BadPacket(f"a {field} that is not finite")
        fields[field] = values if len(values) > 1 else values[0]
    if not 0.9 < math.hypot(*fields["quaternion"]) < 1.1:
        raise BadPacket("no orientation, as when the firmware does not match")
    fields["velocity"] = Velocity(*fields["velocity"])
    return State(**fields)


def _stored_crc(packet: bytes, size: int) -> int:
    if len(packet) != size:
        raise BadPacket(f"{len(packet)} bytes instead of {size}")
    if packet[:2] != _HEAD[:2]:
        raise BadPacket("a wrong header")
    return int.from_bytes(packet[-4:], "little")


def _masked(value: int) -> int:
    value ^= _MASK
    return (value >> 8 | value << 24) & 0xFFFFFFFF
