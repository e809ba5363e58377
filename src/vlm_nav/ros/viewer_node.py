"""The live view: shows the mission's topics in Rerun. Closing its window stops nothing."""

import os
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import OccupancyGrid
from nav_msgs.msg import Path as PathMsg
from sensor_msgs.msg import Image, PointCloud2
from visualization_msgs.msg import Marker, MarkerArray

from sae_perception.errors import SetupError
from vlm_nav import body
from vlm_nav.dds import LOOPBACK
from vlm_nav.messages import color_from
from vlm_nav.navigation.costmap import FREE, OCCUPIED
from vlm_nav.processes import die_with_parent
from vlm_nav.reporting.pictures import BLUE
from vlm_nav.ros.convert import costmap_from, pose_from
from vlm_nav.ros.runtime import LATCHED, StackNode, run
from vlm_nav.ros.telemetry import CLOUD_POINT

MAP_PERIOD = 2.0


class ViewerNode(StackNode):
    def __init__(self) -> None:
        super().__init__("viewer")
        if find_spec("rerun") is None:
            raise SetupError("Rerun is missing; install it with: pip install rerun-sdk")
        import rerun

        self._rerun, self._said, self._mapped_at = rerun, "", -MAP_PERIOD
        rerun.init("vlm_nav")
        rerun.set_sinks(*self._sinks(), default_blueprint=_layout())
        rerun.log("world", rerun.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)
        for kind, topic, callback, qos in (
            (Image, "view/image", self._on_image, 1),
            (PointCloud2, "view/cloud", self._on_cloud, 1),
            (PathMsg, "view/path", self._on_path, 1),
            (MarkerArray, "view/objects", self._on_objects, LATCHED),
            (OccupancyGrid, "costmap", self._on_map, LATCHED),
            (OccupancyGrid, "global_costmap/costmap", self._on_map, LATCHED),
            (DiagnosticArray, "diagnostics", self._on_diagnostics, 10),
        ):
            self.create_subscription(kind, topic, callback, qos)

    def close(self) -> None:
        self._rerun.disconnect()

    def _sinks(self) -> list[Any]:
        sinks, view = [], self.settings.view
        if view.file:
            view.check_file()
            sinks.append(self._rerun.FileSink(Path(view.file).expanduser()))
        if view.window or not view.file:
            with socket.create_server((LOOPBACK, 0)) as free:
                port, parent = free.getsockname()[1], os.getpid()
            # Started here, as Rerun's own `spawn` listens on every interface.
            window = [sys.executable, "-m", "rerun", "--bind", LOOPBACK, "--port", str(port)]
            window += ["--memory-limit", "1GB", "--hide-welcome-screen"]
            subprocess.Popen(window, preexec_fn=lambda: die_with_parent(parent))
            sinks.append(self._rerun.GrpcSink(f"rerun+http://{LOOPBACK}:{port}/proxy"))
        return sinks

    def _on_image(self, image: Image) -> None:
        self._rerun.log("camera", self._rerun.Image(color_from(image)).compress(jpeg_quality=85))

    def _on_cloud(self, cloud: PointCloud2) -> None:
        points = np.frombuffer(cloud.data, CLOUD_POINT)
        drawn = self._rerun.Points3D(points["xyz"], colors=points["bgra"][:, 2::-1], radii=0.012)
        self._rerun.log("world/depth", drawn)

    def _on_path(self, path: PathMsg) -> None:
        poses, rerun = [pose_from(stamped.pose) for stamped in path.poses], self._rerun
        line = [(pose.x, pose.y, 0.05) for pose in poses]
        rerun.log("world/path", rerun.LineStrips3D([line], colors=BLUE, radii=0.02))
        for pose in poses[-1:]:
            rerun.log(
                "world/robot",
                rerun.Boxes3D(
                    centers=[(pose.x, pose.y, 0.3)],
                    half_sizes=[(body.HALF_LENGTH, body.HALF_WIDTH, 0.1)],
                    rotation_axis_angles=[rerun.RotationAxisAngle((0, 0, 1), radians=pose.yaw)],
                    colors=BLUE,
                    fill_mode="solid",
                ),
            )

    def _on_objects(self, markers: MarkerArray) -> None:
        boxes = [marker for marker in markers.markers if marker.type == Marker.CUBE]
        drawn = self._rerun.Boxes3D(
            centers=[(m.pose.position.x, m.pose.position.y, m.pose.position.z) for m in boxes],
            sizes=[(m.scale.x, m.scale.y, m.scale.z) for m in boxes],
            colors=[(m.color.r, m.color.g, m.color.b) for m in boxes],
            labels=[marker.text for marker in boxes],
            radii=0.015,
            show_labels=True,
        )
        self._rerun.log("world/candidates", drawn)

    def _on_map(self, grid: OccupancyGrid) -> None:
        if abs(self.now() - self._mapped_at) >= MAP_PERIOD:
            self._mapped_at, costmap = self.now(), costmap_from(grid)
            for name, value, grey in (("floor", FREE, 70), ("walls", OCCUPIED, 230)):
                flat = costmap.centres(np.argwhere(costmap.cells == value))
                points = np.c_[flat, np.full(len(flat), 0.03 if value else -0.05)]
                drawn = self._rerun.Points3D(
                    points, colors=[grey] * 3, radii=0.7 * costmap.resolution
                )
                self._rerun.log(f"world/map/{name}", drawn)

    def _on_diagnostics(self, diagnostics: DiagnosticArray) -> None:
        ours = [status for status in diagnostics.status if status.name.startswith("vlm_nav: ")]
        text = "\n".join(f"{status.name[9:]}: {status.message}" for status in ours)
        if ours and text != self._said:
            self._said = text
            self._rerun.log("step", self._rerun.TextDocument(text, media_type="text/plain"))


def _layout() -> Any:
    import rerun.blueprint as views

    side = views.Vertical(
        views.Spatial2DView(origin="camera", name="Camera"),
        views.TextDocumentView(origin="step", name="Now"),
        row_shares=[3, 1],
    )
    world = views.Spatial3DView(origin="world", name="Map")
    return views.Blueprint(
        views.Horizontal(world, side, column_shares=[3, 2]), collapse_panels=True
    )


if __name__ == "__main__":
    run(ViewerNode)
