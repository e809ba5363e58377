"""What a mission works with. It lasts from one mission to the next."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

from vlm_nav.camera import Frame
from vlm_nav.geometry import Pose
from vlm_nav.language.step import Step
from vlm_nav.memory.memory import Memory
from vlm_nav.memory.storage import MemoryFile
from vlm_nav.navigation import Navigator
from vlm_nav.reporting.record import Record
from vlm_nav.settings import Settings
from vlm_nav.sighting import Look


class Senses(Protocol):
    """Methods block, and raise MissionError when the mission must end."""

    def now(self) -> float: ...

    def start_step(self) -> None:
        """Start the time limit of a step."""
        ...

    def plan(self, instruction: str) -> list[Step]: ...

    def capture(self) -> tuple[float, Frame]:
        """A frame taken after this call, with its stamp."""
        ...

    def look(self, frame: Frame, targets: Sequence[str], thorough: bool) -> Look:
        """`thorough` asks for every one of each target, not just the first."""
        ...


class Say(Protocol):
    """Tells the user and the record what the robot is doing."""

    def __call__(self, state: str, message: str, **details: object) -> None: ...


@dataclass
class Robot:
    senses: Senses
    navigator: Navigator
    settings: Settings
    record: Record
    memory: Memory
    memory_file: MemoryFile | None = None
    set_out_from: Pose | None = None
    """Where it was last given somewhere to go."""

    @property
    def is_trusting(self) -> bool:
        """Whether it believes the model at once, as the published robot does."""
        return self.settings.perception.pipeline != "full"

    @contextmanager
    def thinking(self) -> Iterator[None]:
        """Records both clocks, as a simulator's may run at any rate meanwhile."""
        real, start = time.monotonic(), self.senses.now()
        yield
        now, seconds = self.senses.now(), time.monotonic() - real
        self.record.event(now, "thought", seconds=round(seconds, 3), since=start)
