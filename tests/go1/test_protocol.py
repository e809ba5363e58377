import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vlm_nav.geometry import Velocity
from vlm_nav.go1 import protocol
from vlm_nav.go1.protocol import BadPacket, Mode, State

FLOATS = st.floats(-100, 100, width=32)
STATES = st.builds(
    State,
    mode=st.integers(0, 13),
    charge=st.integers(0, 100),
    body_height=FLOATS,
    position=st.tuples(*[FLOATS] * 3),
    velocity=st.builds(Velocity, FLOATS, FLOATS, FLOATS),
    joints=st.tuples(*[FLOATS] * 12),
    sticks=st.tuples(*[FLOATS] * 4),
    buttons=st.integers(0, 65535),
)


def test_crc_vectors():
    assert protocol.crc(bytes.fromhex("78563412")) == 0xDF8A8A2B
    assert protocol.encode_command(Mode.IDLE)[-4:] == bytes.fromhex("0B0FFCD8")
    walk = protocol.encode_command(Mode.WALK, Velocity(0.25, -0.125, 0.5))
    assert (len(walk), walk[-4:]) == (129, bytes.fromhex("B023A7B5"))
    state = protocol.encode_state(State(mode=1, charge=80, position=(1.5, -0.5, 0.25)))
    assert (len(state), state[-4:]) == (1087, bytes.fromhex("6224FD16"))
    assert protocol.decode_state(state[:-4] + struct.pack("<I", 0x10EEDBC8)).charge == 80


def test_fields_are_read_from_the_vendors_offsets():
    packet = bytearray(protocol.encode_state(State()))
    for offset, value in {
        75 + 38 * 11 + 1: -1.5,
        911: 0.25,
        919: 9,
        923: 0.5,
        1039 + 20: 1,
    }.items():
        struct.pack_into("<f", packet, offset, value)
    state = protocol.decode_state(packet[:-4] + struct.pack("<I", protocol.crc(packet[:-4])))
    assert (state.joints[11], state.velocity, state.sticks[3]) == (-1.5, (0.25, 0, 0.5), 1)


@given(STATES)
def test_states_survive_the_wire(state):
    assert protocol.decode_state(protocol.encode_state(state)) == state


@given(STATES, st.integers(0, 1080 * 8 - 1))
def test_any_flipped_bit_is_caught(state, bit):
    packet = bytearray(protocol.encode_state(state))
    packet[bit // 8] ^= 1 << bit % 8
    with pytest.raises(BadPacket):
        protocol.decode_state(bytes(packet))


@given(st.sampled_from(Mode), st.builds(Velocity, FLOATS, FLOATS, FLOATS))
def test_only_walking_carries_a_velocity_and_nothing_else_is_ever_set(mode, velocity):
    packet = protocol.encode_command(mode, velocity)
    assert protocol.decode_command(packet) == (mode, velocity if mode == Mode.WALK else (0, 0, 0))
    assert not any(packet[24:53] + packet[65:125])


@pytest.mark.parametrize("mode", [1, 3, 4, 7, 8, 9, 10, 11, 12, 13])
def test_dangerous_modes_cannot_be_encoded(mode):
    with pytest.raises(ValueError, match="not a valid Mode"):
        protocol.encode_command(mode)


def test_nan_crosses_in_neither_direction():
    with pytest.raises(ValueError, match="not finite"):
        protocol.encode_command(Mode.WALK, Velocity(math.nan))
    with pytest.raises(BadPacket, match="not finite"):
        protocol.decode_state(protocol.encode_state(State(position=(math.nan, 0, 0))))
