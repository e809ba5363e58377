"""What `vlm-nav doctor` checks of a running robot. It only listens."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import rclpy
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan, PointCloud2
from std_msgs.msg import Bool
from vlm_nav_msgs.msg import GateStatus

from sae_perception.errors import InputError
from vlm_nav.checkup import FAULT, NOTE, OK, Finding, finding
from vlm_nav.messages import MAX_SKEW, frame_from, seconds
from vlm_nav.ros.client import connected
from vlm_nav.ros.runtime import Freshness, type_name
from vlm_nav.settings import Settings

DISCOVERY, LATE_DISCOVERY, LISTENING = 2.5, 7.5, 3.0
"""Seconds. On a busy machine a publisher may be discovered long after the first."""
SENSORS = {
    "camera.color_topic": (Image, CompressedImage),
    "camera.depth_topic": (Image, CompressedImage),
    "camera.info_topic": (CameraInfo,),
    "lidar.topic": (LaserScan, PointCloud2),
    "base.odom_topic": (Odometry,),
}


class _Tap:
    """What comes on one topic."""

    def __init__(self, node: Node, topic: str, kinds: tuple[type, ...]) -> None:
        self.topic, self.kinds = node.resolve_topic_name(topic), {type_name(k): k for k in kinds}
        self.publishers = node.get_publishers_info_by_topic(self.topic)
        self.messages: deque[Any] = deque(maxlen=8)
        self.times: list[float] = []
        for publisher in [p for p in self.publishers if p.topic_type in self.kinds][:1]:
            qos = QoSProfile(depth=5, reliability=publisher.qos_profile.reliability)
            node.create_subscription(self.kinds[publisher.topic_type], self.topic, self._add, qos)

    def _add(self, message: Any) -> None:
        self.messages.append(message)
        self.times.append(time.time())


def robot_findings(settings: Settings, namespace: str, required: bool) -> list[Finding]:
    with connected(namespace) as client:
        _spin(node := client.node, DISCOVERY)
        if not _published(node).keys() - {"/rosout", "/parameter_events"}:
            fix = "start it; ROS_DOMAIN_ID and network.* must be the same here as there"
            return [
                Finding("robot", FAULT if required else NOTE, "none is running", fix * required)
            ]
        expected = [*map(settings.dotted().get, SENSORS), "gate/status", "perception/ready"]
        names = {node.resolve_topic_name(topic) for topic in expected}
        _spin(node, LATE_DISCOVERY, until=lambda: names <= _published(node).keys())
        topics = _published(node)
        taps = {name: _Tap(node, settings.dotted()[name], kinds) for name, kinds in SENSORS.items()}
        gate, ready = (
            _Tap(node, "gate/status", (GateStatus,)),
            _Tap(node, "perception/ready", (Bool,)),
        )
        clock = _Tap(
            node, "clock" if node.resolve_topic_name("clock") in topics else "/clock", (Clock,)
        )
        transforms = _transforms(node)
        _spin(node, LISTENING)
        findings = [_sensor(name, tap, topics, clock, settings) for name, tap in taps.items()]
        findings += _camera(*list(taps.values())[:3])
        findings += _stack(node, gate, ready, topics, settings)
        if transforms is not None:
            findings += _nav2(node, transforms, topics, settings)
    return findings


def _published(node: Node) -> dict[str, str]:
    """Each topic that has a publisher, and its type."""
    known = node.get_topic_names_and_types()
    return {name: types[0] for name, types in known if node.count_publishers(name)}


def _spin(node: Node, duration: float, until: Callable[[], bool] = lambda: False) -> None:
    end = time.monotonic() + duration
    while time.monotonic() < end and not until():
        rclpy.spin_once(node, timeout_sec=0.05)


def _sensor(
    setting: str, tap: _Tap, topics: dict[str, str], clock: _Tap, settings: Settings
) -> Finding:
    if not tap.publishers or tap.publishers[0].topic_type not in tap.kinds:
        others = [
            name for name, kind in topics.items() if kind in tap.kinds and "view/" not in name
        ]
        problem = f"is {tap.publishers[0].topic_type}" if tap.publishers else "has no publisher"
        fix = (
            f"set {setting} (or --namespace) to fit one of {', '.join(others)}"
            if others
            else "start its driver"
        )
        return Finding(setting, FAULT, f"{tap.topic} {problem}", fix)
    reliable = all(p.qos_profile.reliability == ReliabilityPolicy.RELIABLE for p in tap.publishers)
    gap = max(np.diff(tap.times), default=LISTENING)
    if gap > settings.safety.sensor_timeout and setting != "camera.info_topic":
        fix = "raise its rate, or safety.sensor_timeout" + "; or publish it reliably" * (
            not reliable
        )
        return Finding(setting, FAULT, f"{tap.topic} is silent for up to {gap:.1f} s", fix)
    if not tap.times:
        return Finding(setting, FAULT, f"{tap.topic} is silent", "restart its driver")
    now = seconds(clock.messages[-1].clock) if clock.messages else tap.times[-1]
    if abs(age := now - seconds(tap.messages[-1].header.stamp)) > Freshness.MAX_AGE:
        fix = "synchronise the machines' clocks (chrony), and give all nodes the same use_sim_time"
        return Finding(setting, FAULT, f"{tap.topic} is stamped {age:+.1f} s ago", fix)
    qos = "reliable" if reliable else "best effort"
    return Finding(setting, OK, f"{tap.topic} at {len(tap.times) / LISTENING:.0f} Hz, {qos}")


def _camera(color: _Tap, depth: _Tap, info: _Tap) -> Iterator[Finding]:
    if not (color.messages and depth.messages and info.messages):
        return
    try:
        frame = frame_from(color.messages[-1], depth.messages[-1], info.messages[-1])
    except InputError as error:
        yield Finding("images", FAULT, str(error), "for a RealSense, set align_depth.enable:=true")
        return
    share = np.isfinite(frame.depth).mean()
    size = f"{frame.intrinsics.width}x{frame.intrinsics.height}, aligned, {share:.0%} with depth"
    yield finding(
        "images", "the depth image is nearly empty" * bool(share < 0.05), "uncover the camera", size
    )
    skew = min(
        abs(seconds(c.header.stamp) - seconds(d.header.stamp))
        for c in color.messages
        for d in depth.messages
    )
    apart = f"colour and depth are {skew:.2f} s apart" * (skew > MAX_SKEW)
    yield finding(
        "pairing",
        apart,
        "for a RealSense, set enable_sync:=true",
        "colour and depth have matching stamps",
    )


def _stack(
    node: Node, gate: _Tap, ready: _Tap, topics: dict[str, str], settings: Settings
) -> Iterator[Finding]:
    if not gate.messages:
        yield Finding(
            "gate",
            FAULT,
            "vlm_nav is not running in this namespace",
            "ros2 launch vlm_nav go1.launch.py",
        )
        return
    status = gate.messages[-1]
    fix = (
        "see the sensors above, and the obstacles node's log" if status.fault else "vlm-nav release"
    )
    yield finding(
        "gate", status.fault or status.latched, fix, "open", FAULT if status.fault else NOTE
    )
    if ready.messages:
        yield finding(
            "perception",
            "loading its models" * (not ready.messages[-1].data),
            "wait",
            "ready",
            NOTE,
        )
    else:
        yield Finding(
            "perception",
            FAULT,
            "not running",
            "run `vlm-nav perception`, with this robot's settings",
        )
    topic = node.resolve_topic_name(settings.base.cmd_vel_topic)
    takers = {taker.topic_type for taker in node.get_subscriptions_info_by_topic(topic)}
    if topic in topics and topics[topic] not in takers:
        problem = (
            f"the base takes {min(takers)}, not {topics[topic]}"
            if takers
            else f"nothing takes {topic}"
        )
        yield Finding(
            "base",
            FAULT,
            problem,
            "change base.stamped_cmd_vel" if takers else "start the base's driver",
        )


def _transforms(node: Node) -> set[tuple[str, str]] | None:
    """Fills with each parent and child frame. None where ROS has no tf2, and so no Nav2."""
    if not find_spec("tf2_msgs"):
        return None
    from tf2_msgs.msg import TFMessage

    links: set[tuple[str, str]] = set()
    node.create_subscription(
        TFMessage,
        "tf",
        lambda m: links.update((t.header.frame_id, t.child_frame_id) for t in m.transforms),
        50,
    )
    return links


def _nav2(
    node: Node, links: set[tuple[str, str]], topics: dict[str, str], settings: Settings
) -> Iterator[Finding]:
    if node.resolve_topic_name("costmap") in topics:  # the built-in navigator, which needs neither
        return
    locator = "amcl" if settings.navigation.map else "slam_toolbox"
    for link, fix in (
        (("odom", "base_link"), "the base's driver must publish it"),
        (("map", "odom"), f"see the log of {locator}"),
    ):
        name = " to ".join(link)
        yield finding("tf", f"there is no transform from {name}" * (link not in links), fix, name)
    services = dict(node.get_service_names_and_types())
    missing = [
        a
        for a in ("navigate_to_pose", "spin")
        if node.resolve_service_name(f"{a}/_action/send_goal") not in services
    ]
    missing += ["global costmap"] * (
        node.resolve_topic_name("global_costmap/costmap") not in topics
    )
    fix = "sudo apt install ros-jazzy-navigation2, and see the log of its lifecycle manager"
    yield finding(
        "nav2",
        f"it has no {', '.join(missing)}" * bool(missing),
        fix,
        "serves navigate_to_pose and spin",
    )
