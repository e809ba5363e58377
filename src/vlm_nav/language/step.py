"""One thing to walk to."""

from collections.abc import Iterable
from typing import NamedTuple

START = "starting point"
"""The target of "come back": where the robot stood when it was given the instruction."""


class Step(NamedTuple):
    target: str
    """With its adjectives: "red chair"."""
    relation: str = ""
    """near, not-near, on or under; or, also with no anchor, left, right, nearest or farthest."""
    anchor: str = ""
    """The other thing in the relation."""
    unlike: str = ""
    """An adjective that must not fit it."""

    @property
    def is_choosy(self) -> bool:
        """Whether not just any one of the target will do."""
        return bool(self.relation or self.unlike)

    @property
    def excluded(self) -> str:
        """ "red chair" for "a chair, but not the red one"."""
        return self.unlike and f"{self.unlike} {self.target}"

    @property
    def labels(self) -> list[str]:
        """All that the robot must look out for."""
        return [
            label for label in (self.target, self.anchor, self.excluded) if label not in ("", START)
        ]

    def __str__(self) -> str:
        details = [f"{self.relation} {self.anchor}".strip(), self.unlike and f"not {self.unlike}"]
        return self.target + "".join(f" ({detail})" for detail in details if detail)


def labels_of(steps: Iterable[Step]) -> list[str]:
    return list(dict.fromkeys(label for step in steps for label in step.labels))
