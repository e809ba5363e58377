"""Makes ROS 2 bags of RGB-D frames, as other people's tools write them."""

import json
import struct

import cv2
import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

STORE = get_typestore(Stores.ROS2_JAZZY)


def new(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def header(stamp, frame):
    return new(
        "std_msgs/Header", new("builtin_interfaces/Time", int(stamp), int(stamp % 1 * 1e9)), frame
    )


def messages(stamp, rgb, millimetres, k, camera_to_world=None, compressed=False):
    """Each topic with its message, for one frame."""
    head, (height, width) = header(stamp, "optical"), millimetres.shape
    if compressed:
        jpeg, png = cv2.imencode(".jpg", rgb[..., ::-1])[1], cv2.imencode(".png", millimetres)[1]
        png = np.frombuffer(struct.pack("<iff", 0, 0, 0) + png.tobytes(), np.uint8)
        yield "/cam/rgb/image/compressed", new("sensor_msgs/CompressedImage", head, "jpeg", jpeg)
        depth = new("sensor_msgs/CompressedImage", head, "16UC1; compressedDepth png", png)
        yield "/cam/depth/image/compressedDepth", depth
    else:
        for name, code, pixels in (("rgb", "rgb8", rgb), ("depth", "16UC1", millimetres)):
            data = np.frombuffer(pixels.tobytes(), np.uint8)
            yield (
                f"/cam/{name}/image",
                new("sensor_msgs/Image", head, height, width, code, 0, len(data) // height, data),
            )
    matrices = (
        np.zeros(5),
        np.array([k[0], 0, k[2], 0, k[1], k[3], 0, 0, 1.0]),
        np.zeros(9),
        np.zeros(12),
    )
    whole = new("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    yield (
        "/cam/rgb/camera_info",
        new("sensor_msgs/CameraInfo", head, height, width, "", *matrices, 0, 0, whole),
    )
    if camera_to_world is not None:
        shift = new("geometry_msgs/Vector3", *camera_to_world[:3, 3])
        turn = new(
            "geometry_msgs/Quaternion", *Rotation.from_matrix(camera_to_world[:3, :3]).as_quat()
        )
        link = new(
            "geometry_msgs/TransformStamped",
            header(stamp, "world"),
            "optical",
            new("geometry_msgs/Transform", shift, turn),
        )
        yield "/tf", new("tf2_msgs/TFMessage", [link])


def write_bag(folder, frames, storage="mcap", compressed=False):
    """`frames` has the first arguments of `messages`."""
    plugin = StoragePlugin.MCAP if storage == "mcap" else StoragePlugin.SQLITE3
    with Writer(folder, version=9, storage_plugin=plugin) as writer:
        connections = {}
        for frame in frames:
            for topic, message in messages(*frame, compressed=compressed):
                if topic not in connections:
                    connections[topic] = writer.add_connection(
                        topic, message.__msgtype__, typestore=STORE
                    )
                data = STORE.serialize_cdr(message, message.__msgtype__)
                writer.write(connections[topic], int(frame[0] * 1e9), data)
    return folder


def real_frames(folder, chosen):
    info = json.loads((folder / "frames.json").read_text())
    for n in chosen:
        one = info["frames"][n]
        rgb = cv2.imread(str(folder / one["color"]), cv2.IMREAD_COLOR_RGB)
        depth = cv2.imread(str(folder / one["depth"]), cv2.IMREAD_UNCHANGED)
        yield (
            100 + n,
            rgb,
            depth,
            [info[key] for key in ("fx", "fy", "cx", "cy")],
            np.array(one["camera_to_world"]),
        )
