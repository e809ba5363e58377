"""The RGB-D frames of a bag that are worth a look, each with where it was taken."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sae_perception.errors import InputError
from vlm_nav.camera import Frame, Viewpoint
from vlm_nav.messages import Pairing, frame_from, seconds
from vlm_nav.replay.bags import Bag
from vlm_nav.replay.poses import CameraPoses
from vlm_nav.settings import Camera, Settings

IMAGES, INFO = (
    ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"),
    "sensor_msgs/msg/CameraInfo",
)
NEW_PLACE, NEW_HEADING, NEW_TIME = 0.35, 0.4, 2.0
"""Metres or radians that make a view new; and seconds, in a bag with no poses."""


class Recording:
    def __init__(self, path: Path, settings: Settings) -> None:
        self._bag, self._poses = (
            Bag(path),
            CameraPoses(settings.camera.mount, settings.base.odom_topic),
        )
        topics: defaultdict[str, set[str]] = defaultdict(set)

        def noting(topic: str, kind: str) -> bool:
            topics[kind].add(topic)
            return self._poses.wants(topic, kind)

        for topic, message in self._bag.messages(noting):
            self._poses.add(topic, message)
        images = topics[IMAGES[0]] | topics[IMAGES[1]]
        depths = {topic for topic in images if "depth" in topic.lower()}
        colors = {
            t for t in images - depths if not any(word in t for word in ("infra", "/ir", "view/"))
        }
        camera = settings.camera
        color = _chosen("color_topic", camera, images, colors)
        depth = _chosen(
            "depth_topic", camera, images, {t for t in depths if "aligned" in t} or depths
        )
        beside = {t for t in topics[INFO] if color.startswith(t.removesuffix("camera_info"))}
        self.topics = (
            color,
            depth,
            _chosen("info_topic", camera, topics[INFO], beside or topics[INFO]),
        )
        self.poses = ""
        """Where the camera's poses come from, once a frame has been read."""

    def views(self) -> Iterator[tuple[float, Frame, Viewpoint]]:
        pairing, last, last_stamp = Pairing(), None, -np.inf
        for topic, message in self._bag.messages(lambda topic, _: topic in self.topics):
            pairing.queues[self.topics.index(topic)].append(message)
            if not (paired := pairing.after(last_stamp)):
                continue
            header = paired[0].header
            stamp, self.poses = seconds(paired[1].header.stamp), self._poses.source(header.frame_id)
            if viewpoint := self._poses.at(header.frame_id, stamp):
                step = np.linalg.inv(last.matrix) @ viewpoint.matrix if last else None
                if (
                    step is None
                    or np.linalg.norm(step[:3, 3]) > NEW_PLACE
                    or step[0, 0] < np.cos(NEW_HEADING)
                    or (not self.poses and stamp - last_stamp >= NEW_TIME)
                ):
                    last, last_stamp = viewpoint, stamp
                    yield stamp, frame_from(*paired), viewpoint
        if last is None:
            raise InputError(
                "no colour and depth images in the bag have matching stamps and a pose"
            )


def _chosen(setting: str, camera: Camera, there: set[str], likely: set[str]) -> str:
    """The topic that the setting names; or, if it is at its default, the only likely one."""
    wanted = "/" + getattr(camera, setting).strip("/")
    endings = (wanted, f"{wanted}/compressed", f"{wanted}/compressedDepth")
    exact = ([t for t in there if f"/{t.lstrip('/')}" == ending] for ending in endings)
    in_a_namespace = ([t for t in there if t.endswith(ending)] for ending in endings)
    found: list[str] = next(filter(None, [*exact, *in_a_namespace]), [])
    if not found and getattr(camera, setting) == getattr(Camera(), setting):
        found = [topic for topic in likely if topic.rpartition("/")[0] not in likely]
    if len(found) != 1:
        listed = ", ".join(sorted(there)) or "none of that type"
        raise InputError(f"name the topic with --set camera.{setting}=...; the bag has {listed}")
    return found[0]
