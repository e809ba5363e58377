from collections import Counter
from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from vlm_nav.sim.episodes import generate_episode
from vlm_nav.sim.homes import Home, generate_home, kinds
from vlm_nav.sim.meshes import catalogue_size


def test_a_third_of_the_kinds_are_outside_coco():
    targets = [kind for kind in kinds().values() if kind.rooms]
    assert len(targets) >= 24
    assert sum(not kind.coco for kind in targets) >= len(targets) / 3


@settings(max_examples=15)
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


def test_every_ten_seeds_have_the_same_mix_and_most_targets_are_in_another_room():
    episodes, elsewhere = [generate_episode(seed) for seed in range(3, 23)], []
    mix = {"single": 3, "sequence": 2, "attribute": 1, "relation": 1, "need": 1, "absent": 2}
    assert Counter(episode.sort for episode in episodes[:10]) == mix
    for episode in episodes:
        objects, start = episode.world.objects, episode.world.start.pose.xy
        rooms = Home(episode.seed).rooms
        assert all(12 <= np.prod(room.high - room.low) <= 30 for room in rooms)
        low, high = next(r for r in rooms if (r.low < start).all() and (start < r.high).all())
        assert (episode.expected == [[]]) == (episode.sort == "absent")
        for step in filter(None, episode.expected):
            places = np.array([objects[n].pose.xy for n in step])
            elsewhere.append(not ((low < places) & (places < high)).all(axis=1).any())
            decoys = sum(thing.kind == objects[step[0]].kind for thing in objects) - len(step)
            assert (decoys == 1) == (episode.sort in ("attribute", "relation"))
    assert np.mean(elsewhere) > 0.6
