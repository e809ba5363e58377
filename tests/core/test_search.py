"""Search, choice and memory across instructions, on floor plans."""

import numpy as np
import pytest

from flat import FlatRobot, Item, two_rooms, walls
from sae_perception.errors import InputError
from vlm_nav.failures import Code, MissionError
from vlm_nav.geometry import Pose
from vlm_nav.language.step import START, Step
from vlm_nav.memory.storage import MemoryFile

BEHIND_THE_WALL = Item.at("cup", 3, -2)


def test_finds_a_thing_in_the_corner_of_another_room_and_comes_back(tmp_path):
    robot = FlatRobot(tmp_path, two_rooms(), [BEHIND_THE_WALL])
    assert robot.follow("cup", START).code == Code.NONE
    assert robot.arrivals[0].distance_to((3, -2)) < 1.2
    assert robot.true.distance_to((0, 0)) < 0.1


def test_not_found_comes_after_both_rooms_and_says_how_much_was_searched(tmp_path):
    result = (robot := FlatRobot(tmp_path, two_rooms(), [])).follow("cup")
    assert result.code == Code.NOT_FOUND
    assert 35 < int(result.message.split()[-2]) < 52
    assert robot.looks < 25


def test_a_search_that_runs_out_of_time_is_not_not_found(tmp_path):
    result = FlatRobot(tmp_path, two_rooms(), [], settings={"mission.step_timeout": 20}).follow(
        "cup"
    )
    assert result.code == Code.TIMEOUT
    assert "looks over" in result.message


@pytest.mark.parametrize("limit", [{"search.radius": 2}, {"search.keep_out": [[2, 0.5, 3, 2.5]]}])
def test_keeps_within_its_radius_and_out_of_zones(tmp_path, limit):
    robot = FlatRobot(tmp_path, two_rooms(), [BEHIND_THE_WALL], settings=limit)
    assert robot.follow("cup").code == Code.NOT_FOUND
    assert np.max(robot.track, axis=0)[0] < 2.05


def test_goes_first_where_the_model_expects_the_target(tmp_path):
    hall = walls((-9, -1, 9, -1), (-9, 1, 9, 1), (-9, -1, -9, 1), (9, -1, 9, 1))
    for side in (1, -1):
        robot = FlatRobot(tmp_path, hall, [], (0, 0, np.pi / 2))

        def promising(*given, robot=robot, side=side, look=robot.look):
            (seen := look(*given)).promise["cup"] = 3.0 * (side * np.cos(robot.true.yaw) > 0.7)
            return seen

        robot.look = promising
        robot.follow("cup")
        assert next(np.sign(x) for x, _ in robot.track if abs(x) > 2) == side


def test_f08_a_target_beyond_the_map_is_reached_through_goals_inside_it(tmp_path):
    hall = walls((-2, -2, 10, -2), (-2, 2, 10, 2), (-2, -2, -2, 2), (10, -2, 10, 2))
    robot = FlatRobot(tmp_path, hall, [far := Item.at("cup", 7, 0)], reach=2.0)
    robot.sight, look = 8, robot.look
    robot.robot.senses.look = lambda *given: (
        setattr(robot, "true", robot.true._replace(yaw=0)),
        look(*given),
    )[1]
    assert np.ptp([robot.costmap().low, robot.costmap().high], axis=0).max() < 4.2
    assert robot.follow("cup").code == Code.NONE
    assert robot.distance_to(far) < 1
    assert robot.metres < 7.5
    assert robot.turns < 10


@pytest.mark.parametrize(
    ("step", "right"),
    [
        (Step("chair", "near", "sofa"), 2),
        (Step("chair", "left", "sofa"), 2),
        (Step("chair", "nearest", "sofa"), 2),
        (Step("chair", "farthest"), 2),
        (Step("chair", "nearest"), 1),
        (Step("chair", "left"), 0),
        (Step("chair", "right"), 1),
        (Step("chair", unlike="red"), 2),
        (Step("red chair", "not-near", "lamp"), 0),
        (Step("cup", "on", "sofa"), 5),
        (Step("chair", "near", "piano"), None),
    ],
    ids=str,
)
def test_relations_pick_the_right_one_of_several(tmp_path, step, right):
    items = [
        Item.at("red chair", 1.5, 2),
        Item.at("red chair", 1, -1.6),
        Item.at("blue chair", 7, -0.3),
    ]
    items += [
        Item.at("sofa", 7, -1.3, 0.8),
        Item.at("lamp", 1.6, -2.1),
        Item.at("cup", 6.7, -1.3, 0.1, 0.5),
    ]
    result = (
        robot := FlatRobot(tmp_path, two_rooms(), [*items, Item.at("cup", -2, 2, 0.1)])
    ).follow(step)
    assert result.code == (Code.NOT_FOUND if right is None else Code.NONE)
    assert right is None or robot.distance_to(items[right]) < 1


def test_a_look_alike_that_passes_from_afar_only_is_not_walked_to(tmp_path):
    robot = FlatRobot(tmp_path, two_rooms(), [Item.at("jug", -2, 2), BEHIND_THE_WALL], (1, -1, 2.3))
    exact = robot.confidence
    robot.confidence = lambda item, t: (
        exact(item, t) or (0.8 if robot.distance_to(item) > 2.5 else 0.1)
    )
    assert robot.follow("cup").code == Code.NONE
    assert robot.distance_to(BEHIND_THE_WALL) < 1


def test_a_memory_is_saved_with_its_map_and_placed_from_another_start(tmp_path):
    items, file = [BEHIND_THE_WALL, Item.at("sofa", -2, 0, 0.8)], tmp_path / "home.npz"
    first = FlatRobot(tmp_path, two_rooms(), items)
    first.robot.memory_file = MemoryFile(file)
    assert first.follow("cup").code == Code.NONE
    # Switched on elsewhere, its map's origin is wherever it stands.
    frame = Pose(-0.5, 1, 2.0).inverse()
    moved = [Item(item.name, frame.apply(item.points)) for item in items]
    second = FlatRobot(tmp_path, frame.apply(two_rooms()), moved)
    second.robot.memory_file = MemoryFile(file)
    assert second.follow("cup").code == Code.NONE
    assert second.looks <= 4
    assert second.metres < 8

    saved = file.read_bytes()
    elsewhere = FlatRobot(
        tmp_path, walls((-1, -1, 9, -1), (-1, 1, 9, 1), (-1, -1, -1, 1), (9, -1, 9, 1)), []
    )
    elsewhere.robot.memory_file = MemoryFile(file)
    assert elsewhere.follow("cup").code == Code.NOT_FOUND
    assert file.read_bytes() == saved
    for broken in (b"", b"hello", saved[:999]):
        file.write_bytes(broken)
        with pytest.raises(InputError, match="not a saved memory"):
            MemoryFile(file)


def test_searches_the_rooms_of_a_real_laboratory(tmp_path, data):
    lines = (data / "laser/intel_corrected.clf").read_text().splitlines()
    scans = np.array([line.split()[2:185] for line in lines if line.startswith("FLASER")], float)
    angles, ranges = scans[:, 182:] + np.radians(np.arange(180) - 90), scans[:, :180, None]
    hits = (scans[:, None, 180:182] + np.stack([np.cos(angles), np.sin(angles)], -1) * ranges)[
        ranges[..., 0] < 15
    ]
    cells, counts = np.unique((hits / 0.05).round(), axis=0, return_counts=True)
    solid = cells[counts >= 2] * 0.05  # people who walked by were hit once
    cup = Item.at("cup", *scans[30, 180:182], 0.2)
    robot = FlatRobot(
        tmp_path,
        solid[np.abs(solid - scans[20, 180:182]).max(axis=1) < 11],
        [cup],
        scans[20, 180:],
        {"search.radius": 9, "mission.step_timeout": 3000},
    )
    assert robot.distance_to(cup) > 4
    assert robot.follow("cup").code == Code.NONE
    assert robot.distance_to(cup) < 1


def test_come_back_on_its_own_undoes_the_last_instruction(tmp_path):
    robot = FlatRobot(tmp_path, two_rooms(), [BEHIND_THE_WALL])
    assert robot.follow(START).code == Code.BAD_INSTRUCTION
    assert [robot.follow(step).code for step in ("cup", START)] == [Code.NONE] * 2
    assert robot.true.distance_to((0, 0)) < 0.1


def test_next_to_does_not_hold_through_a_wall(tmp_path):
    robot = FlatRobot(tmp_path, two_rooms(), [Item.at("chair", 2.2, -1), Item.at("sofa", 2.9, -1)])
    assert robot.follow(Step("chair", "near", "sofa")).code == Code.NOT_FOUND


@pytest.mark.parametrize(("gaps", "code"), [(1, Code.NONE), (2, Code.NAVIGATOR_FAILED)])
def test_a_frame_that_falls_in_a_gap_between_poses_is_taken_again_once(tmp_path, gaps, code):
    robot, left = (
        FlatRobot(tmp_path, two_rooms(), [Item.at("vase", 2, 0)]),
        iter(range(gaps, 0, -1)),
    )

    def pose(stamp=None):
        if stamp is not None and next(left, 0):
            raise MissionError(Code.NAVIGATOR_FAILED, "the robot's pose on the map is unknown")
        return robot.true

    robot.pose = pose
    assert robot.follow("vase").code == code
