from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vlm_nav.sim.homes import generate_home, kinds
from vlm_nav.sim.meshes import catalogue_size


def test_a_third_of_the_kinds_are_outside_coco():
    assert len(kinds()) >= 24
    assert sum(not kind.coco for kind in kinds().values()) >= len(kinds()) / 3


@given(st.integers(0, 10**6))
def test_a_home_is_furnished_inside_its_walls_with_nothing_inside_anything_else(seed):
    world = generate_home(seed)
    assert world == generate_home(seed)
    on_floor = [thing for thing in world.objects if not thing.z]
    assert len(world.objects) >= 16
    for thing in on_floor:
        corners = (
            catalogue_size(thing.model)[:2] / 2 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
        )
        assert not any(world.wall_between(thing.pose.xy, c) for c in thing.pose.apply(corners))
        assert world.start.pose.distance_to(thing.pose.xy) > 0.7
    for a, b in combinations(on_floor, 2):
        assert (
            a.pose.distance_to(b.pose.xy)
            > sum(catalogue_size(t.model)[:2].min() for t in (a, b)) / 2
        )
