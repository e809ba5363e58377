"""Maps, paths and the interface through which the mission drives."""

from typing import Protocol

from vlm_nav.geometry import Pose
from vlm_nav.navigation.costmap import Costmap


class Navigator(Protocol):
    """Poses are in the map frame. `go` and `turn` block, and stop the robot however they end.

    They raise MissionError: UNREACHABLE when the way is blocked, or why the mission must end.
    """

    def costmap(self) -> Costmap: ...

    def last_costmap(self) -> Costmap | None:
        """Without waiting, so also once a mission has failed."""
        ...

    def pose(self, stamp: float | None = None) -> Pose:
        """Where the robot was at a sensor's stamp, or is now."""
        ...

    def go(self, goal: Pose) -> None: ...

    def turn(self, heading: float) -> None: ...

    def cancel(self) -> None:
        """Drop any goal, whoever sent it."""
        ...
