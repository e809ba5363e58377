"""What the mission sees and believes, on topics for RViz, the live view and the recorder."""

import array
from collections.abc import Sequence

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import Point, Vector3
from geometry_msgs.msg import Pose as PoseMsg
from nav_msgs.msg import Path
from sensor_msgs.msg import Image, PointCloud2, PointField
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray
from vlm_nav_msgs.msg import GateStatus

from sae_perception.regions import Image as Picture
from vlm_nav.camera import Frame, Viewpoint
from vlm_nav.geometry import Pose
from vlm_nav.memory.objects import MapObject
from vlm_nav.reporting.pictures import shade_of
from vlm_nav.ros.convert import MAP, header, map_pose_msg
from vlm_nav.ros.images import image_msg
from vlm_nav.ros.runtime import LATCHED, LATEST, StackNode

CLOUD_ACROSS, MAX_PATH = 160, 300
CLOUD_POINT = np.dtype([("xyz", "<f4", 3), ("bgra", "u1", 4)])


class Telemetry:
    """A watcher of the run's record. Pictures are made only while something subscribes."""

    def __init__(self, node: StackNode) -> None:
        self._node, self._gate = node, GateStatus()
        self._image = node.create_publisher(Image, "view/image", 1)
        self._cloud = node.create_publisher(PointCloud2, "view/cloud", 1)
        self._objects = node.create_publisher(MarkerArray, "view/objects", LATCHED)
        self._path = node.create_publisher(Path, "view/path", 1)
        self._diagnostics = node.create_publisher(DiagnosticArray, "diagnostics", 10)
        self._state, self._message = "idle", "waiting for an instruction"
        self._walked: Sequence[Pose] = ()
        node.create_subscription(
            GateStatus, "gate/status", lambda s: setattr(self, "_gate", s), LATEST
        )
        node.every(0.5, self._publish)

    def said(self, state: str, message: str) -> None:
        self._state, self._message = state, message
        self._publish()

    def walked(self, path: Sequence[Pose]) -> None:
        self._walked = path

    def looked(
        self,
        stamp: float,
        picture: Picture,
        viewpoint: Viewpoint,
        frame: Frame,
        objects: Sequence[MapObject],
    ) -> None:
        markers = [marker for thing in objects for marker in _markers(thing, stamp)]
        self._objects.publish(MarkerArray(markers=[Marker(action=Marker.DELETEALL), *markers]))
        if self._image.get_subscription_count():
            self._image.publish(image_msg(picture, "rgb8", header(stamp, "camera_link")))
        if self._cloud.get_subscription_count():
            self._cloud.publish(_cloud(stamp, viewpoint, frame))

    def _publish(self) -> None:
        now, gate, levels = self._node.now(), self._gate, DiagnosticStatus
        mission = DiagnosticStatus(name="vlm_nav: mission", message=self._message)
        mission.level = levels.ERROR if self._state == "failed" else levels.OK
        mission.values = [KeyValue(key="state", value=self._state)]
        held = DiagnosticStatus(name="vlm_nav: gate", message=gate.latched or gate.fault or "open")
        held.level = levels.ERROR if gate.fault else levels.WARN if gate.latched else levels.OK
        self._diagnostics.publish(DiagnosticArray(header=header(now, ""), status=[mission, held]))
        if self._path.get_subscription_count():
            poses = self._walked[:: -1 - len(self._walked) // MAX_PATH][::-1]
            self._path.publish(
                Path(header=header(now, MAP), poses=[map_pose_msg(p, now) for p in poses])
            )


def _markers(thing: MapObject, stamp: float) -> list[Marker]:
    low, high = thing.extent.min(axis=0), thing.extent.max(axis=0)
    (x, y, z), (wide, deep, tall) = ((low + high) / 2).tolist(), (high - low + 0.05).tolist()
    red, green, blue = (value / 255 for value in shade_of(thing.belief))
    shared = {
        "header": header(stamp, MAP),
        "id": thing.number,
        "text": f"{thing.label} {thing.belief:.2f}",
    }
    parts = (
        ("boxes", Marker.CUBE, z, Vector3(x=wide, y=deep, z=tall), 0.5),
        ("labels", Marker.TEXT_VIEW_FACING, z + tall / 2 + 0.15, Vector3(z=0.18), 1.0),
    )
    return [
        Marker(
            ns=name,
            type=kind,
            pose=PoseMsg(position=Point(x=x, y=y, z=height)),
            scale=size,
            color=ColorRGBA(r=red, g=green, b=blue, a=opacity),
            **shared,
        )
        for name, kind, height, size, opacity in parts
    ]


def _cloud(stamp: float, viewpoint: Viewpoint, frame: Frame) -> PointCloud2:
    stride = max(1, frame.intrinsics.width // CLOUD_ACROSS)
    seen = frame.intrinsics.unproject(frame.depth, stride)
    valid = np.isfinite(seen[..., 0])
    points = np.zeros(valid.sum(), CLOUD_POINT)
    points["xyz"] = viewpoint.to_map(seen[valid])
    points["bgra"][:, :3] = frame.color[::stride, ::stride, ::-1][valid]
    return PointCloud2(
        header=header(stamp, MAP),
        height=1,
        width=len(points),
        fields=[
            PointField(name=name, offset=4 * n, datatype=PointField.FLOAT32, count=1)
            for n, name in enumerate(("x", "y", "z", "rgb"))
        ],
        point_step=points.itemsize,
        row_step=points.nbytes,
        data=array.array("B", points.tobytes()),
    )
