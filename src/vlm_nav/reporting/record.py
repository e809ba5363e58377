"""The run folder: a log of events, each look's picture, a map of each mission, and a report."""

import json
import logging
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import cv2
from platformdirs import user_state_path

from sae_perception.errors import InputError
from sae_perception.regions import Image
from vlm_nav.camera import Frame, Viewpoint
from vlm_nav.failures import Code
from vlm_nav.geometry import Pose
from vlm_nav.memory.objects import MapObject
from vlm_nav.navigation.costmap import Costmap
from vlm_nav.reporting.events import EVENTS_FILE, FORMAT_VERSION
from vlm_nav.reporting.pictures import annotated, map_picture, summary
from vlm_nav.reporting.report import write_report
from vlm_nav.settings import Settings
from vlm_nav.sighting import Sighting

MAX_PICTURED_LOOKS = 24


def new_run_dir(parent: Path) -> Path:
    """A new folder, named by the time."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent)).absolute()
    except OSError as error:
        raise InputError(f"cannot make a run folder in {parent}: {error.strerror}") from None


def default_run_dir(settings: Settings) -> Path:
    """A new folder under `mission.run_dir`, or under the user's state folder."""
    return new_run_dir(
        Path(settings.mission.run_dir or user_state_path("vlm_nav") / "runs").expanduser()
    )


class Watcher(Protocol):
    """Is told of the run as it happens."""

    def said(self, state: str, message: str) -> None: ...

    def walked(self, path: Sequence[Pose]) -> None: ...

    def looked(
        self,
        stamp: float,
        picture: Image,
        viewpoint: Viewpoint,
        frame: Frame,
        objects: Sequence[MapObject],
    ) -> None: ...


class Record:
    """A disk that fails, or the limit on size, ends the recording and never the mission."""

    def __init__(
        self, folder: Path, costmap: Callable[[], Costmap | None], max_megabytes: float = 2000
    ) -> None:
        taken = not folder.is_dir() or (folder / EVENTS_FILE).exists()
        self.folder = new_run_dir(folder) if taken else folder
        self.watchers: list[Watcher] = []
        self._costmap, self._bytes_left = costmap, max_megabytes * 1e6
        self._missions = self._looks = 0
        self._instruction, self._failed = "", False
        self._path: list[Pose] = []
        self._places: list[tuple[int, Pose]] = []
        self._pictures: list[tuple[int, Image]] = []

    def begin(self, stamp: float, instruction: str) -> None:
        self._missions += 1
        self._instruction, self._path, self._places, self._pictures = instruction, [], [], []
        self.event(stamp, "start", version=FORMAT_VERSION, instruction=instruction)

    def event(self, stamp: float, kind: str, **details: Any) -> None:
        line = json.dumps({"time": stamp, "mission": self._missions, "event": kind, **details})
        self._write(EVENTS_FILE, f"{line}\n".encode())
        for watcher in self.watchers if "message" in details else ():
            watcher.said(details.get("outcome", kind), details["message"])

    def moved(self, pose: Pose) -> None:
        if not self._path or self._path[-1].distance_to(pose.xy) > 0.03:
            self._path.append(pose)
        self._path[-1] = self._path[-1]._replace(yaw=pose.yaw)
        for watcher in self.watchers:
            watcher.walked(self._path)

    def look(
        self,
        stamp: float,
        pose: Pose,
        viewpoint: Viewpoint,
        frame: Frame,
        sightings: Sequence[Sighting],
        objects: Sequence[MapObject],
    ) -> None:
        self._looks += 1
        name, picture = f"look-{self._looks:03}.jpg", annotated(frame.color, sightings)
        self._places.append((self._looks, pose))
        self._pictures = [*self._pictures, (self._looks, picture)][-MAX_PICTURED_LOOKS:]
        self._save(name, picture)
        found = [sighting.summary() for sighting in sightings]
        self.event(stamp, "look", pose=pose, picture=name, sightings=found)
        for watcher in self.watchers:
            watcher.looked(stamp, picture, viewpoint, frame, objects)

    def end(self, stamp: float, code: Code, message: str, objects: Sequence[MapObject]) -> None:
        facts = {"path": self._path, "objects": [thing.summary() for thing in objects]}
        self.event(stamp, "end", outcome=code.outcome, code=code.name, message=message, **facts)
        if costmap := self._costmap():
            drawn = map_picture(costmap, self._path, objects, self._places)
            self._save(f"map-{self._missions}.png", drawn)
            title = f"{self._instruction}: {code.outcome}"
            self._save(f"mission-{self._missions}.png", summary(title, drawn, self._pictures))
        with self._writing():
            write_report(self.folder)

    def _save(self, name: str, picture: Image) -> None:
        self._write(name, cv2.imencode(Path(name).suffix, picture[..., ::-1])[1].tobytes())

    def _write(self, name: str, content: bytes) -> None:
        """Nothing follows a write that failed, so the log has at most its last line cut short."""
        self._bytes_left -= len(content)
        with self._writing():
            if self._bytes_left < 0:
                raise InputError("it has reached record.max_megabytes")
            if not self._failed:
                with (self.folder / name).open("ab") as file:
                    file.write(content)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, InputError) as error:
            if not self._failed:
                logging.warning(
                    "cannot record to %s: %s", self.folder, getattr(error, "strerror", error)
                )
            self._failed = True
