"""Figures with 95 % bootstrap intervals. Images are resampled whole, as their items are related."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Statistic = Callable[[NDArray[np.float64]], float]
RESAMPLES = 1000


def with_intervals(
    figures: Mapping[str, Statistic], images: Sequence[ArrayLike], resamples: int = RESAMPLES
) -> dict[str, Any]:
    """`images` holds each image's rows. A figure that is undefined is None."""
    groups = [np.atleast_2d(np.asarray(rows, dtype=float)) for rows in images]
    rows, owners = np.vstack(groups), np.repeat(np.arange(len(groups)), [len(g) for g in groups])
    random, samples = np.random.default_rng(0), []
    for _ in range(resamples):
        times = np.bincount(random.integers(len(groups), size=len(groups)), minlength=len(groups))
        sample = rows.repeat(times[owners], axis=0)
        samples.append([figure(sample) for figure in figures.values()])
    intervals = {
        name: np.nanpercentile(values, (2.5, 97.5)).round(4).tolist()
        for name, values in zip(figures, np.transpose(samples), strict=True)
        if np.isfinite(values).any()
    }
    values = {name: figure(rows) for name, figure in figures.items()}
    plain = {name: round(v, 4) if np.isfinite(v) else None for name, v in values.items()}
    return plain | {"intervals": intervals}
