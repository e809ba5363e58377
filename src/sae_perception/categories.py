"""Category maps, and how each family of models lays its image tokens over them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sae_perception.regions import Region

CategoryMap = NDArray[np.int32]
"""A category id for each pixel; 0 is unlabelled."""


def paint_categories(shape: tuple[int, ...], regions: Iterable[Region]) -> CategoryMap:
    """Paint boxes from the largest down. Regions with the same label share a category."""
    categories = np.zeros(shape[:2], dtype=np.int32)
    ids: dict[object, int] = {}
    for region in sorted(regions, key=lambda region: -region.box.area):
        categories[region.box.slices] = ids.setdefault(region.label or region.box, len(ids) + 1)
    return categories


class TokenGrid(NamedTuple):
    """A square, row-major grid of image tokens."""

    side: int
    centre_crop: bool
    """Whether the model sees only the central square, or the whole image squashed."""

    def categories(self, pixels: CategoryMap) -> NDArray[np.int64]:
        """Each token's category: the one with most pixels in its patch, the lowest id on a tie."""
        height, width = pixels.shape
        if self.centre_crop:
            size = min(height, width)
            pixels = pixels[(height - size) // 2 :, (width - size) // 2 :][:size, :size]
        fine = 16 * self.side
        rows, columns = (((np.arange(fine) + 0.5) * n / fine).astype(int) for n in pixels.shape)
        patches = pixels[np.ix_(rows, columns)].reshape(self.side, 16, self.side, 16).swapaxes(1, 2)
        return np.array([np.bincount(patch).argmax() for patch in patches.reshape(-1, 256)])
