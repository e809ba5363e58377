"""Boxes in an image, and the regions that grounders propose."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sae_perception.errors import ModelError

Image = NDArray[np.uint8]
"""Height, width and RGB."""


class Box(NamedTuple):
    """Whole pixels; `x1` and `y1` are just outside."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def clipped(cls, corners: Sequence[float], shape: Sequence[int]) -> "Box":
        """A model's box, cut to an image of this shape. Raises ModelError if it is no box."""
        if len(corners) != 4 or not all(map(math.isfinite, corners)):
            raise ModelError(f"a box needs four finite numbers, not {list(corners)}")
        x0, y0, x1, y1 = np.clip(corners, 0, (shape[1], shape[0]) * 2)
        if x1 <= x0 or y1 <= y0:
            raise ModelError(f"the box {list(corners)} covers none of the image")
        return cls(math.floor(x0), math.floor(y0), math.ceil(x1), math.ceil(y1))

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    @property
    def area(self) -> int:
        return max(self.x1 - self.x0, 0) * max(self.y1 - self.y0, 0)

    def shared_area(self, other: "Box") -> int:
        return Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:])).area

    def iou(self, other: "Box") -> float:
        shared = self.shared_area(other)
        return shared / (self.area + other.area - shared)

    def grown(self, share: float, shape: Sequence[int]) -> "Box":
        """With a margin of `share` of its longer side."""
        pad = share * max(self.x1 - self.x0, self.y1 - self.y0)
        return Box.clipped((self.x0 - pad, self.y0 - pad, self.x1 + pad, self.y1 + pad), shape)


@dataclass(frozen=True)
class Region:
    """Something that may be an object."""

    box: Box
    label: str = ""
    """The detector's name for it; empty for a depth cluster."""
    score: float = 0.0
