"""The named ways in which a mission can end without success."""

from enum import Enum, auto


class Code(Enum):
    """Each has a constant of the same name in the result of the FollowInstruction action."""

    NONE = auto()
    BAD_INSTRUCTION = auto()
    NOT_FOUND = auto()
    UNREACHABLE = auto()
    CANCELLED = auto()
    PREEMPTED = auto()
    TIMEOUT = auto()
    STOPPED = auto()
    SENSOR_LOST = auto()
    PERCEPTION_FAILED = auto()
    NAVIGATOR_FAILED = auto()
    GATE_LOST = auto()
    CLOCK_FAULT = auto()
    INTERNAL_ERROR = auto()

    @property
    def outcome(self) -> str:
        return {
            Code.NONE: "succeeded",
            Code.NOT_FOUND: "not_found",
            Code.UNREACHABLE: "unreachable",
            Code.CANCELLED: "cancelled",
            Code.PREEMPTED: "cancelled",
        }.get(self, "failed")


class MissionError(Exception):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
