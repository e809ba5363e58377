"""Category maps, and the category of each image token."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from sae_perception.regions import Region

CategoryMap = NDArray[np.int32]
"""A category id for each pixel; 0 is unlabelled."""
PADDING = -1
SAMPLES = 16


def paint_categories(shape: tuple[int, ...], regions: Iterable[Region]) -> CategoryMap:
    """Paint boxes from the largest down. Regions with the same label share a category."""
    categories = np.zeros(shape[:2], dtype=np.int32)
    ids: dict[object, int] = {}
    for region in sorted(regions, key=lambda region: -region.box.area):
        categories[region.box.slices] = ids.setdefault(region.label or region.box, len(ids) + 1)
    return categories


def token_categories(pixels: CategoryMap, patches: NDArray[np.float64]) -> NDArray[np.int64]:
    """The category with most pixels in each patch, the lowest id on a tie.

    Patches are x0, y0, x1, y1 as shares of the image's sides; what lies outside is padding.
    """
    steps = (np.arange(SAMPLES) + 0.5) / SAMPLES
    x, y = (patches[:, [n]] + steps * (patches[:, [n + 2]] - patches[:, [n]]) for n in (0, 1))
    rows, columns = (
        np.floor(shares * side).clip(-1, side).astype(int) + 1
        for shares, side in zip((y, x), pixels.shape, strict=True)
    )
    samples = np.pad(pixels, 1, constant_values=PADDING)[rows[:, :, None], columns[:, None]]
    return np.array([np.bincount(patch.ravel() - PADDING).argmax() + PADDING for patch in samples])
