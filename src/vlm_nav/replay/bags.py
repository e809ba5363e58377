"""Reads the messages of a ROS 2 bag: a folder, or one MCAP or SQLite file."""

import logging
import re
import sqlite3
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from mcap.exceptions import EndOfFile, McapError
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from rosbags.rosbag2 import Reader, ReaderError
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore
from zstandard import ZstdError

from sae_perception.errors import InputError, first_line


class Bag:
    def __init__(self, path: Path) -> None:
        self._path, self._types = path, get_typestore(Stores.ROS2_JAZZY)
        folder = path.parent if path.name == "metadata.yaml" else path
        folder = folder / "bag" if (folder / "bag").is_dir() else folder  # a run's folder
        files = list(folder.iterdir()) if folder.is_dir() else [folder]
        # By number and not by the index, which lacks the last file of a recorder that was killed.
        self._files = sorted(
            (file for file in files if file.suffix in (".mcap", ".db3") and file.is_file()),
            key=lambda file: list(map(int, re.findall(r"\d+", file.stem))),
        )
        if not self._files:
            packed = any(file.suffix == ".zstd" for file in files)
            why = "unpack its files with unzstd" if packed else "it has no .mcap or .db3 file"
            raise InputError(
                f"{path} is not a ROS 2 bag: {why if path.exists() else 'there is no such file'}"
            )

    def messages(self, wanted: Callable[[str, str], bool]) -> Iterator[tuple[str, Any]]:
        """Each topic and message, in recorded order, if `wanted` says so of its topic and type."""
        for file in self._files:
            try:
                for topic, kind, data in (_mcap if file.suffix == ".mcap" else _sqlite)(file):
                    if wanted(topic, kind):
                        yield topic, self._types.deserialize_cdr(data, kind)
            except (
                OSError,
                McapError,
                ReaderError,
                SerdeError,
                sqlite3.Error,
                KeyError,
                ValueError,
            ) as error:
                raise InputError(f"cannot read {file}: {first_line(error)}") from None


def _mcap(file: Path) -> Iterator[tuple[str, str, bytes]]:
    kinds: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with file.open("rb") as stream:
        try:
            for record in StreamReader(stream).records:
                if isinstance(record, Schema):
                    kinds[record.id] = record.name
                elif isinstance(record, Channel):
                    channels[record.id] = record.topic, kinds.get(record.schema_id, "")
                elif isinstance(record, Message) and stream.peek(1):  # a last one may be cut short
                    yield *channels[record.channel_id], record.data
        except (EndOfFile, struct.error, ZstdError, RuntimeError):  # the last is lz4's
            logging.debug("%s ends early, as after a kill", file)


def _sqlite(file: Path) -> Iterator[tuple[str, str, bytes]]:
    with Reader(file) as reader:
        for connection, _, data in reader.messages():
            yield connection.topic, connection.msgtype, data
