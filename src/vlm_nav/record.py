"""The run folder: a log of events, each look's picture, and a summary picture of each mission."""

import json
import logging
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
from platformdirs import user_state_path

from sae_perception.errors import InputError
from sae_perception.regions import Image
from vlm_nav.camera import Frame
from vlm_nav.failures import Code
from vlm_nav.geometry import Pose
from vlm_nav.memory import Candidate
from vlm_nav.navigation.costmap import Costmap
from vlm_nav.pictures import annotated, summary
from vlm_nav.settings import Settings
from vlm_nav.sighting import Sighting

FORMAT_VERSION = 1
EVENTS_FILE = "events.jsonl"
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


class Record:
    """A disk that fails ends the recording, never the mission."""

    def __init__(self, folder: Path, costmap: Callable[[], Costmap | None]) -> None:
        taken = not folder.is_dir() or (folder / EVENTS_FILE).exists()
        self.folder = new_run_dir(folder) if taken else folder
        self._costmap = costmap
        self._missions = self._looks = 0
        self._instruction, self._failed = "", False
        self._path: list[Pose] = []
        self._pictures: list[tuple[int, Pose, Image]] = []

    def begin(self, stamp: float, instruction: str) -> None:
        self._missions += 1
        self._instruction, self._path, self._pictures = instruction, [], []
        self.event(stamp, "start", version=FORMAT_VERSION, instruction=instruction)

    def event(self, stamp: float, kind: str, **details: object) -> None:
        line = json.dumps({"time": stamp, "mission": self._missions, "event": kind, **details})
        with self._writing(), (self.folder / EVENTS_FILE).open("a") as file:
            print(line, file=file)

    def moved(self, pose: Pose) -> None:
        if not self._path or self._path[-1].distance_to(pose.xy) > 0.03:
            self._path.append(pose)

    def look(self, stamp: float, pose: Pose, frame: Frame, sightings: Sequence[Sighting]) -> None:
        self._looks += 1
        name, picture = f"look-{self._looks:03}.jpg", annotated(frame.color, sightings)
        self._pictures = [*self._pictures, (self._looks, pose, picture)][-MAX_PICTURED_LOOKS:]
        self._save(name, picture)
        found = [sighting.summary() for sighting in sightings]
        self.event(stamp, "look", pose=pose, picture=name, sightings=found)

    def end(self, stamp: float, code: Code, message: str, candidates: Sequence[Candidate]) -> None:
        self.event(
            stamp, "end", outcome=code.outcome, code=code.name, message=message, path=self._path
        )
        if costmap := self._costmap():
            title = f"{self._instruction}: {code.outcome}"
            picture = summary(title, costmap, self._path, candidates, self._pictures)
            self._save(f"mission-{self._missions}.png", picture)

    def _save(self, name: str, picture: Image) -> None:
        with self._writing():
            encoded = cv2.imencode(Path(name).suffix, picture[..., ::-1])[1]
            (self.folder / name).write_bytes(encoded.tobytes())

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if not self._failed:
                logging.warning("cannot record to %s: %s", self.folder, error.strerror)
            self._failed = True
