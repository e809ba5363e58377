"""The pinhole camera and the RGB-D frame."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from sae_perception.errors import InputError
from vlm_nav.geometry import Points, Pose
from vlm_nav.settings import Mount

MIN_DEPTH, MAX_DEPTH = 0.1, 20.0
"""Metres. Readings outside this range count as no reading."""


@dataclass(frozen=True)
class Intrinsics:
    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    def __post_init__(self) -> None:
        size = f"a {self.width}x{self.height} image"
        for name, focal, side in (("fx", self.fx, self.width), ("fy", self.fy, self.height)):
            if not 5 <= math.degrees(2 * math.atan2(side / 2, focal)) <= 150:
                raise InputError(f"impossible intrinsics: {name}={focal:g} pixels for {size}")
        if not (0 < self.cx < self.width and 0 < self.cy < self.height):
            raise InputError(
                f"impossible intrinsics: centre ({self.cx:g}, {self.cy:g}) is outside {size}"
            )

    @property
    def horizontal_fov(self) -> float:
        return math.atan(self.cx / self.fx) + math.atan((self.width - self.cx) / self.fx)

    def unproject(self, depth: NDArray[np.float32], stride: int = 1) -> Points:
        """One point for every `stride`-th pixel: x forward, y left, z up; NaN without a reading."""
        forward = depth[::stride, ::stride]
        left = (self.cx - np.arange(0, self.width, stride, dtype=np.float32)) / self.fx
        up = (self.cy - np.arange(0, self.height, stride, dtype=np.float32)) / self.fy
        return np.stack([forward, forward * left, forward * up[:, None]], axis=-1)

    def project(self, points: Points) -> Points:
        """The column and row of each point; NaN for those behind the camera."""
        forward = np.where(points[:, :1] > 0, points[:, :1], np.nan)
        return np.asarray((self.cx, self.cy) - points[:, 1:] / forward * (self.fx, self.fy))


def depth_in_metres(depth: NDArray[np.generic]) -> NDArray[np.float32]:
    """16-bit depth is in millimetres and float depth in metres. No reading becomes NaN."""
    if depth.ndim != 2 or not (depth.dtype.kind == "f" or depth.dtype.str[1:] == "u2"):
        channels = depth.shape[2] if depth.ndim == 3 else 1
        raise InputError(
            f"depth must be distances, one channel of 16-bit millimetres or float metres, "
            f"not {channels} channel(s) of {depth.dtype}"
        )
    metres = depth.astype(np.float32)
    if depth.dtype.kind == "u":
        metres /= 1000
    metres[~((metres >= MIN_DEPTH) & (metres <= MAX_DEPTH))] = np.nan
    return metres


@dataclass(frozen=True)
class Frame:
    """RGB pixels and the depth in metres at each of them."""

    color: NDArray[np.uint8]
    depth: NDArray[np.float32]
    intrinsics: Intrinsics

    def __post_init__(self) -> None:
        color, depth = (f"{a.shape[1]}x{a.shape[0]}" for a in (self.color, self.depth))
        calibrated = f"{self.intrinsics.width}x{self.intrinsics.height}"
        if color != depth:
            raise InputError(f"colour is {color} but depth is {depth}: use depth aligned to colour")
        if color != calibrated:
            raise InputError(f"the images are {color} but the calibration is for {calibrated}")

    @cached_property
    def points(self) -> Points:
        return self.intrinsics.unproject(self.depth)

    @cached_property
    def packed(self) -> "PackedFrame":
        jpeg = cv2.imencode(".jpg", self.color[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 95])[1]
        png = cv2.imencode(".png", np.rint(np.nan_to_num(self.depth) * 1000).astype(np.uint16))[1]
        return PackedFrame(jpeg.tobytes(), png.tobytes(), self.intrinsics)


class PackedFrame(NamedTuple):
    """JPEG colour, and depth as a PNG in millimetres."""

    color: bytes
    depth: bytes
    intrinsics: Intrinsics

    def unpacked(self) -> Frame:
        color = cv2.imdecode(np.frombuffer(self.color, np.uint8), cv2.IMREAD_COLOR_RGB)
        depth = cv2.imdecode(np.frombuffer(self.depth, np.uint8), cv2.IMREAD_UNCHANGED)
        return Frame(color, depth_in_metres(depth), self.intrinsics)


@dataclass(frozen=True)
class Viewpoint:
    """Where a camera was: the 4x4 transform from its frame (x forward, z up) to the map's."""

    matrix: Points

    @classmethod
    def on_robot(cls, pose: Pose, mount: Mount) -> "Viewpoint":
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = _rotation(mount), (mount.x, mount.y, mount.z)
        return cls(matrix).moved(pose)

    @property
    def pose(self) -> Pose:
        """As seen from above."""
        (forward_x, x), (forward_y, y) = self.matrix[:2, ::3].tolist()
        return Pose(x, y, math.atan2(forward_y, forward_x))

    def moved(self, frame: Pose) -> "Viewpoint":
        """The same, when its map's frame is at `frame`."""
        shift = np.eye(4)
        shift[:3, :3], shift[:2, 3] = _rotation(Mount(yaw=frame.yaw)), frame.xy
        return Viewpoint(shift @ self.matrix)

    def to_map(self, points: Points) -> Points:
        return np.asarray(points @ self.matrix[:3, :3].T + self.matrix[:3, 3])

    def from_map(self, points: Points) -> Points:
        return np.asarray((points - self.matrix[:3, 3]) @ self.matrix[:3, :3])


def to_body(points: Points, mount: Mount) -> Points:
    """Move points from a sensor's frame (x forward, z up) to the body's."""
    return np.asarray(points @ _rotation(mount).T + (mount.x, mount.y, mount.z))


def to_sensor(points: Points, mount: Mount) -> Points:
    return np.asarray((points - (mount.x, mount.y, mount.z)) @ _rotation(mount))


def tilted(mount: Mount, roll: float, pitch: float) -> Mount:
    """The mount as seen from level ground while the body leans."""
    lean = Rotation.from_euler("xy", (roll, pitch))
    angles = (lean * Rotation.from_matrix(_rotation(mount))).as_euler("xyz")
    pivot = np.array([0, 0, 0.285])  # the trunk's centre
    x, y, z = lean.apply(np.array([mount.x, mount.y, mount.z]) - pivot) + pivot
    return Mount(x=x, y=y, z=z, roll=angles[0], pitch=angles[1], yaw=angles[2])


def _rotation(mount: Mount) -> Points:
    return np.asarray(Rotation.from_euler("xyz", (mount.roll, mount.pitch, mount.yaw)).as_matrix())
