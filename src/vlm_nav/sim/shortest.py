"""The shortest true path of an episode, for SPL."""

import math
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from vlm_nav import body
from vlm_nav.geometry import Points
from vlm_nav.sim.world import World

CELL = 0.05
_MOVES = [(x, y) for x in range(4) for y in range(-3, 4) if math.gcd(x, y) == 1 and (x or y > 0)]
"""In 32 directions, so a path is at most 1.3 % longer than a free one."""


def shortest_path(
    world: World, start: Points, steps: Sequence[Collection[int]], reach: float
) -> float:
    """Metres for a disc as wide as the body to come within reach of each step's objects in turn."""
    low, high = world.bounds
    places = np.stack(np.meshgrid(*map(np.arange, low, high, [CELL] * 2), indexing="ij"), axis=-1)
    free = world.obstacles.query(places, distance_upper_bound=1)[0] >= body.HALF_WIDTH
    places, numbers = places[free], np.full(np.add(free.shape, 6), -1)
    numbers[3:-3, 3:-3][free] = here = np.arange(len(places))
    edges = []
    for x, y in _MOVES:
        there = np.roll(numbers, (-x, -y), axis=(0, 1))[3:-3, 3:-3][free]
        edges.append(np.c_[here, there, np.full(len(here), CELL * math.hypot(x, y))][there >= 0])
    costs = np.where(here == np.linalg.norm(places - start, axis=1).argmin(), 0, np.inf)
    for objects in steps:
        # One more node leads to each place, at the cost of having come that far.
        entries = np.c_[np.full(len(here), len(here)), here, costs + 1000][np.isfinite(costs)]
        *ends, lengths = np.vstack([*edges, entries]).T
        graph = coo_array((lengths, np.array(ends, dtype=int)), shape=(len(here) + 1,) * 2)
        costs = dijkstra(graph, directed=False, indices=len(here))[:-1] - 1000
        costs[~_within_reach(world, places, objects, reach)] = np.inf
    return float(costs.min())


def _within_reach(
    world: World, places: Points, objects: Collection[int], reach: float
) -> NDArray[np.bool_]:
    outline = np.unique(
        np.vstack([world.objects[n].surface[:, :2] for n in objects]).round(2), axis=0
    )
    gaps, nearest = KDTree(outline).query(places, distance_upper_bound=reach)
    near = np.isfinite(gaps)
    near[near] = ~world.wall_between(places[near], outline[nearest[near]])
    return np.asarray(near)
