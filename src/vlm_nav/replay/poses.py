"""Where the camera of a bag was: by its TF tree, or else by the robot's pose and the mount."""

from bisect import bisect_left
from collections import defaultdict
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from vlm_nav.camera import Viewpoint
from vlm_nav.geometry import Points, Pose
from vlm_nav.messages import seconds
from vlm_nav.settings import Mount

TF, ODOMETRY, POSE = (
    "tf2_msgs/msg/TFMessage",
    "nav_msgs/msg/Odometry",
    "geometry_msgs/msg/PoseStamped",
)
MAX_GAP = 0.5
_OPTICAL = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
"""From x forward and z up, to an image's z forward and y down."""
Sample = tuple[float, tuple[float, ...]]
"""A stamp, with x, y, z and a quaternion."""


class CameraPoses:
    def __init__(self, mount: Mount, odometry_topic: str) -> None:
        self._mount, self._odometry_topic = mount, odometry_topic
        self._parents: dict[str, str] = {}
        self._fixed: dict[str, tuple[float, ...]] = {}
        self._moving: defaultdict[str, list[Sample]] = defaultdict(list)
        self._body: defaultdict[str, list[Sample]] = defaultdict(list)

    def wants(self, topic: str, kind: str) -> bool:
        return kind in (TF, ODOMETRY) or (kind == POSE and topic.endswith("/pose"))

    def add(self, topic: str, message: Any) -> None:
        for link in getattr(message, "transforms", ()):
            child, values = link.child_frame_id.lstrip("/"), _values(link.transform)
            self._parents[child] = link.header.frame_id.lstrip("/")
            if topic.endswith("static"):
                self._fixed[child] = values
            else:
                _insert(self._moving[child], (seconds(link.header.stamp), values))
        if hasattr(message, "pose"):
            pose = getattr(message.pose, "pose", message.pose)
            _insert(self._body[topic], (seconds(message.header.stamp), _values(pose)))

    def source(self, frame: str) -> str:
        """ "tf", a topic, or nothing."""
        if set(self._chain(frame)) & self._moving.keys():
            return "tf"
        preferred = ("/pose", f"/{self._odometry_topic.lstrip('/')}", "")
        return next((t for end in preferred for t in sorted(self._body) if t.endswith(end)), "")

    def at(self, frame: str, stamp: float) -> Viewpoint | None:
        """None if it is not known for that time. With no poses at all, the camera is the origin."""
        if not (source := self.source(frame)):
            return Viewpoint(np.eye(4))
        if source != "tf":
            body = _between(self._body[source], stamp)
            return (
                None
                if body is None
                else Viewpoint(body @ Viewpoint.on_robot(Pose(), self._mount).matrix)
            )
        matrix = _OPTICAL
        for child in self._chain(frame):
            moving = child in self._moving
            link = (
                _between(self._moving[child], stamp)
                if moving
                else _matrix(np.array(self._fixed[child]))
            )
            if link is None:
                return None
            matrix = link @ matrix
        return Viewpoint(matrix)

    def _chain(self, frame: str) -> list[str]:
        """The frames from this one up to the root, which is left out."""
        chain, frame = [], frame.lstrip("/")
        while frame in self._parents and frame not in chain:
            chain.append(frame)
            frame = self._parents[frame]
        return chain


def _values(place: Any) -> tuple[float, ...]:
    shift, turn = (
        (place.position, place.orientation)
        if hasattr(place, "position")
        else (place.translation, place.rotation)
    )
    return shift.x, shift.y, shift.z, turn.x, turn.y, turn.z, turn.w


def _insert(samples: list[Sample], sample: Sample) -> None:
    if np.isfinite(sample[1]).all() and any(sample[1][3:]):
        samples.insert(bisect_left(samples, sample), sample)


def _between(samples: list[Sample], stamp: float) -> Points | None:
    after = bisect_left(samples, stamp, key=lambda sample: sample[0])
    near = [one for one in samples[max(after - 1, 0) : after + 1] if abs(one[0] - stamp) <= MAX_GAP]
    if not near:
        return None
    (start, first), (end, second) = near[0], near[-1]
    share = (stamp - start) / (end - start) if end > start else 0
    signs = np.r_[[1] * 3, [np.copysign(1, np.dot(first[3:], second[3:]))] * 4]
    return _matrix(np.multiply(first, 1 - share) + signs * np.multiply(second, share))


def _matrix(values: Points) -> Points:
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_quat(values[3:]).as_matrix(), values[:3]
    return matrix
