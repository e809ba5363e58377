"""What a mission needs of the camera and the models."""

from collections.abc import Sequence
from typing import Protocol

from vlm_nav.camera import Frame
from vlm_nav.language.step import Step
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
