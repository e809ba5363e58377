"""Confines ROS 2's traffic to this machine, or to the one link that the user names."""

import contextlib
import fcntl
import hashlib
import ipaddress
import os
import re
import socket
import time
from pathlib import Path

from sae_perception.errors import InputError
from vlm_nav.provision.cache import cached
from vlm_nav.settings import Network

LOOPBACK = "127.0.0.1"

# ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST limits discovery, but Fast DDS still listens on every
# interface; only a whitelist stops that. The default shared-memory segment is smaller than one
# image, and the default heartbeat takes 3 s to notice a lost packet.
_PROFILE = """<?xml version="1.0" encoding="UTF-8"?>
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>udp</transport_id><type>UDPv4</type>
      <maxInitialPeersRange>40</maxInitialPeersRange>
      <interfaceWhiteList>{addresses}</interfaceWhiteList>{datagram}
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>shm</transport_id><type>SHM</type><segment_size>16777216</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="confined" is_default_profile="true">
    <rtps>
      <userTransports><transport_id>udp</transport_id><transport_id>shm</transport_id></userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <builtin>
        <metatrafficUnicastLocatorList><locator><udpv4/></locator></metatrafficUnicastLocatorList>
        <initialPeersList>{peers}</initialPeersList>
      </builtin>
    </rtps>
  </participant>
  <data_writer profile_name="prompt" is_default_profile="true">
    <times><heartbeatPeriod><sec>0</sec><nanosec>100000000</nanosec></heartbeatPeriod></times>
    <historyMemoryPolicy>PREALLOCATED_WITH_REALLOC</historyMemoryPolicy>
  </data_writer>
</profiles>
"""


def confined_environment(network: Network) -> dict[str, str]:
    """Write a Fast DDS profile into the cache, and return the variables that select it."""
    if not network.confine:
        return {}
    _remove_orphaned_segments()
    for name, value in (("address", network.address), ("peer", network.peer)):
        if network.address or network.peer:
            try:
                ipaddress.IPv4Address(value)
            except ValueError:
                raise InputError(f"network.{name} must be an IPv4 address, not {value!r}") from None
    peer = "<locator><udpv4><address>{}</address></udpv4></locator>"
    text = _PROFILE.format(
        addresses="".join(f"<address>{a}</address>" for a in (LOOPBACK, network.address) if a),
        peers="".join(peer.format(a) for a in (LOOPBACK, network.peer) if a),
        # One lost fragment of a large datagram loses it all.
        datagram="<maxMessageSize>1400</maxMessageSize>" if network.peer else "",
    )
    name = f"dds-{hashlib.sha256(text.encode()).hexdigest()[:12]}"

    def write(folder: Path) -> None:
        (folder / "fastdds.xml").write_text(text)

    return {
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(cached(name, write) / "fastdds.xml"),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        "ROS_LOCALHOST_ONLY": "",
    }


def _remove_orphaned_segments() -> None:
    """A killed process leaves its 16 MB of shared memory behind. A live one holds this lock."""
    for lock in Path("/dev/shm").glob(f"fastrtps_{'[0-9a-f]' * 16}_el"):
        with contextlib.suppress(OSError), lock.open() as file:
            if time.time() - lock.stat().st_mtime > 60:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)
                lock.unlink()


def ros_namespace(name: str) -> str:
    if not re.fullmatch(r"/?([A-Za-z_]\w*(/|$))*", name, re.ASCII) or len(name) > 100:
        raise InputError(f"{name!r} is not a ROS namespace: use letters, digits, _ and /")
    return "/" + name.strip("/")


def claim_namespace(namespace: str) -> socket.socket:
    """Held by a stack's gate. Two stacks that shared their topics would drive each other's base."""
    domain = os.environ.get("ROS_DOMAIN_ID") or "0"
    claim = socket.socket(socket.AF_UNIX)
    try:  # an abstract socket's name is free again as soon as its owner ends
        claim.bind(f"\0vlm_nav/{hashlib.sha256(f'{domain}{namespace}'.encode()).hexdigest()}")
    except OSError:
        claim.close()
        raise InputError(
            f"vlm_nav already runs in namespace {namespace} of domain {domain}; "
            "stop it, or choose another namespace or ROS_DOMAIN_ID"
        ) from None
    return claim
