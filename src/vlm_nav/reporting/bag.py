"""Writes a ROS 2 bag as short MCAP files, so that a run that is killed leaves whole ones."""

from collections import Counter
from pathlib import Path
from typing import IO, Any

import yaml
from mcap.writer import Writer
from rosbags.typesys import Stores, get_typestore

from sae_perception.saving import write_whole

SEGMENT_NANOSECONDS = 10 * 10**9


class BagFullError(OSError):
    pass


class BagWriter:
    """`metadata.yaml` always lists the finished files. Methods raise OSError if the disk fails."""

    def __init__(self, folder: Path, max_bytes: float) -> None:
        folder.mkdir(parents=True)
        self._folder, self._left = folder, max_bytes
        self._types = get_typestore(Stores.ROS2_JAZZY)
        self._file: IO[bytes] | None = None
        self._channels: dict[tuple[str, str], int] = {}
        self._stamps: list[int] = []
        self._counts: Counter[tuple[str, str]] = Counter()
        self._files: list[dict[str, Any]] = []

    def write(self, topic: str, kind: str, stamp: int, message: bytes) -> None:
        """`message` is CDR, and `stamp` is in nanoseconds."""
        if self._stamps and abs(stamp - self._stamps[0]) > SEGMENT_NANOSECONDS:
            self.close()
        self._left -= len(message) + 50
        if self._left < 0:
            raise BagFullError(0, "it has reached record.max_megabytes")
        if self._file is None:
            # Unchunked and unbuffered, so that even the open file can be read up to its end.
            self._file = (self._folder / f"run_{len(self._files)}.mcap").open("xb")
            self._writer = Writer(self._file, use_chunking=False)
            self._writer.start(profile="ros2", library="vlm_nav")
        if (topic, kind) not in self._channels:
            definition = self._types.generate_msgdef(kind, ros_version=2)[0].encode()
            schema = self._writer.register_schema(kind, "ros2msg", definition)
            facts = {"offered_qos_profiles": ""}
            self._channels[topic, kind] = self._writer.register_channel(topic, "cdr", schema, facts)
        self._writer.add_message(self._channels[topic, kind], stamp, message, stamp)
        self._file.flush()
        self._stamps.append(stamp)
        self._counts[topic, kind] += 1

    def close(self) -> None:
        """Finish the open file. A later message starts another."""
        file, stamps, self._file, self._channels, self._stamps = (
            self._file,
            self._stamps,
            None,
            {},
            [],
        )
        if file and stamps:
            with file:
                self._writer.finish()
            self._files.append({"path": Path(file.name).name} | _span(stamps, len(stamps)))
            write_whole(self._folder / "metadata.yaml", yaml.safe_dump(self._metadata()).encode())

    def _metadata(self) -> dict[str, Any]:
        starts = [file["starting_time"]["nanoseconds_since_epoch"] for file in self._files]
        end = starts[-1] + self._files[-1]["duration"]["nanoseconds"]
        plain = {"serialization_format": "cdr", "offered_qos_profiles": ""}
        topics = [
            {"topic_metadata": {"name": name, "type": kind} | plain, "message_count": count}
            for (name, kind), count in self._counts.items()
        ]
        information = _span([*starts, end], self._counts.total()) | {
            "version": 5,
            "storage_identifier": "mcap",
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [file["path"] for file in self._files],
            "files": self._files,
            "topics_with_message_count": topics,
        }
        return {"rosbag2_bagfile_information": information}


def _span(stamps: list[int], count: int) -> dict[str, Any]:
    return {
        "starting_time": {"nanoseconds_since_epoch": min(stamps)},
        "duration": {"nanoseconds": max(stamps) - min(stamps)},
        "message_count": count,
    }
