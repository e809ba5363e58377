"""One thing to walk to."""

from typing import NamedTuple

START = "starting point"
"""The target of "come back": where the robot stood when it was given the instruction."""
RELATIONS = ("near", "not-near", "on", "under", "left", "right", "nearest", "farthest")
"""The last four need no anchor: they are then judged from the starting point."""


class Step(NamedTuple):
    target: str
    """With its adjectives: "red chair"."""
    relation: str = ""
    anchor: str = ""
    """The other thing in the relation."""
    unlike: str = ""
    """An adjective that must not fit it."""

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
