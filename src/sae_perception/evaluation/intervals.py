"""Figures with 95 % bootstrap intervals. Images are resampled whole, as their items are related."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import binomtest

from sae_perception.errors import InputError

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


def paired(
    figures: Mapping[str, Statistic], mine: Mapping[str, Any], other: Mapping[str, Any]
) -> dict[str, Any]:
    """Each figure less another run's, on the images that both have, by name."""
    both = [name for name in mine if np.shape(mine[name]) == np.shape(other.get(name, ()))]
    if not both:
        raise InputError("the run to pair with has none of these items")
    width = np.shape(mine[both[0]])[1]

    def difference(figure: Statistic, rows: NDArray[np.float64]) -> float:
        return figure(rows[:, :width]) - figure(rows[:, width:])

    differences = {name: partial(difference, figure) for name, figure in figures.items()}
    return with_intervals(differences, [np.c_[mine[name], other[name]] for name in both])


def share_interval(count: int, total: int) -> list[float]:
    """Wilson's, which unlike a bootstrap is of use when nearly all or none count."""
    interval = binomtest(count, total).proportion_ci(method="wilson") if total else (0, 1)
    return [round(float(end), 4) for end in interval]
