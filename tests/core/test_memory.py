import numpy as np
import pytest

from sae_perception.verdict import Verdict
from scene import MOUNT, Scene, block, look_by_colour, room
from vlm_nav.camera import Viewpoint
from vlm_nav.geometry import Pose
from vlm_nav.memory import memory as bounds
from vlm_nav.memory.memory import Memory
from vlm_nav.sighting import Look, Sighting

RED = Scene([*room(), block(2.5, 0, colour="red")])


def observe(memory, pose, scene=RED, confidence=0.8, target="red", name="red"):
    frame = scene.frame(pose)
    sightings = [
        Sighting(
            Verdict(target, name, confidence, agreement=float(name != "jug")),
            seen.box,
            seen.surface,
        )
        for seen in look_by_colour(frame, ["red"]).sightings
        if confidence
    ]
    memory.observe(Viewpoint.on_robot(pose, MOUNT), frame, [target], Look(sightings))
    return next(iter(memory.labelled(target, 0)), None)


def test_frames_from_one_spot_are_one_view_and_another_spot_adds_to_it():
    memory = Memory()
    for yaw in (0, 0.05, 0.1, -0.1):
        thing = observe(memory, Pose(yaw=yaw))
    assert (len(memory.objects), thing.belief, thing.is_confirmed()) == (
        1,
        pytest.approx(0.8),
        False,
    )
    assert observe(memory, Pose(0.6)).belief > 0.85
    assert thing.is_confirmed()
    memory.age()
    assert not thing.is_confirmed()


def test_views_in_which_it_is_called_something_else_speak_against_it():
    memory = Memory()
    for n, name in enumerate(["red", "jug", "jug", "red"]):
        thing = observe(
            memory, Pose(0.35 * n), confidence=0.95 if name == "red" else 0.5, name=name
        )
    assert not thing.is_confirmed()


def test_a_miss_counts_only_in_plain_view():
    thing = observe(memory := Memory(), Pose())
    observe(memory, Pose(0.5, 0, 2), confidence=0)
    observe(memory, Pose(0.5), Scene([*RED.blocks, block(1.5, 0, 0.1, 1)]), confidence=0)
    assert thing.belief == pytest.approx(0.8)
    observe(memory, Pose(0.5), confidence=0)
    assert thing.belief < 0.6


def test_what_has_moved_is_forgotten_whatever_is_being_looked_for():
    observe(memory := Memory(), Pose())
    observe(memory, Pose(0.5, 0.08), target="blue", confidence=0)
    assert memory.objects
    observe(memory, Pose(0.5), Scene(room()), target="blue")
    assert not memory.objects


def test_a_surer_look_alike_of_another_name_outvotes():
    observe(memory := Memory(), Pose(), confidence=0.65, target="chair", name="chair")
    observe(memory, Pose(0.6), confidence=0.95, target="couch", name="sofa")
    observe(memory, Pose(0.6), confidence=0.8, target="sofa", name="sofa")
    assert [len(memory.labelled(label)) for label in ("chair", "couch", "sofa")] == [0, 1, 1]


def test_it_stays_within_its_bounds(monkeypatch):
    monkeypatch.setattr(bounds, "MAX_OBJECTS", 5)
    monkeypatch.setattr(bounds, "MAX_VIEWS", 4)
    memory, frame = Memory(), RED.frame(Pose())
    for n in np.r_[:30, [29] * 30]:
        memory.observe(
            Viewpoint.on_robot(Pose(9.0 * n), MOUNT), frame, ["red"], look_by_colour(frame, ["red"])
        )
    assert (len(memory.objects), len(memory.views)) == (5, 4)
    assert len(memory.objects[-1].glimpses) <= 16


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("aside", "count"), [(0, 1), (1, 2)])
def test_a_far_view_gives_only_a_bearing_and_the_near_one_places_it(order, aside, count):
    memory, verdict = Memory(), Verdict("piano", "piano", 0.9, agreement=1.0)
    blob = np.random.default_rng(0).uniform(-0.15, 0.15, (100, 3))
    for pose, centre in [(Pose(), (5, 0, 0.5)), (Pose(4.5, 0.5), (6.5, aside, 0.5))][::order]:
        viewpoint = Viewpoint.on_robot(pose, MOUNT)
        memory.add(viewpoint, Look([Sighting(verdict, None, viewpoint.from_map(blob + centre))]))
    assert len(memory.objects) == count
    assert min(thing.gap(np.array([6.5, aside])) for thing in memory.objects) < 0.1
    assert all(np.ptp(thing.extent, axis=0).max() < 0.4 for thing in memory.objects)


@pytest.mark.parametrize(
    ("views", "confirmed"),
    [
        ([(4, 0.9, "bed"), (4.5, 0.9, "bed")], True),
        ([(4, 0.64, "bed"), (4.5, 0.66, "bed")], False),
        ([(0, 0.9, "bed"), (4.5, 0.9, "bed")], False),
        ([(0, 0.9, "bed"), (3.5, 0.4, "sofa"), (4, 0.4, "sofa"), (4.5, 0.9, "bed")], False),
    ],
)
def test_weak_far_or_contradicted_views_confirm_nothing(views, confirmed):
    memory, blob = Memory(), np.random.default_rng(0).uniform(-0.15, 0.15, (100, 3))
    for x, confidence, name in views:
        viewpoint, centre = Viewpoint.on_robot(Pose(x), MOUNT), (6 if x else 7.5, 0, 0.5)
        verdict = Verdict("bed", name, confidence, agreement=float(name == "bed"))
        memory.add(viewpoint, Look([Sighting(verdict, None, viewpoint.from_map(blob + centre))]))
    [thing] = memory.objects
    assert (len(thing.glimpses), thing.is_confirmed()) == (len(views), confirmed)
