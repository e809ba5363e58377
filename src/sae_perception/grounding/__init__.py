"""Grounders propose the regions of an image in which the named things may be."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from sae_perception.regions import Image, Region


class Grounder(Protocol):
    classes: tuple[str, ...]
    """The labels that its last proposal could have had."""

    def propose(
        self, image: Image, nouns: Sequence[str], points: NDArray[np.floating] | None = None
    ) -> list[Region]:
        """Regions that may hold any of the nouns. They are unchecked, and may hold other things.

        `points` is each pixel's position in metres (forward, left, up), NaN where unknown.
        """
        ...
