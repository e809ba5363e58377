import json

import pytest

from browser import opened
from flat import FlatRobot, Item, two_rooms
from sae_perception.errors import InputError
from vlm_nav.failures import Code
from vlm_nav.reporting.record import Record
from vlm_nav.reporting.report import write_report

MARKUP = '<script>document.title="x"</script><b>{{7*7}}</b>'


def test_instructions_and_the_models_words_stay_text_on_a_phone(tmp_path, needs):
    (robot := FlatRobot(tmp_path, two_rooms(), [Item.at(f"cup {MARKUP}", 2, 0)])).follow("cup")
    robot.robot.record.begin(0, MARKUP + "y" * 400)
    with opened(write_report(tmp_path), needs, width=375) as page:
        assert page.locator("script, b").count() == 0
        assert page.locator("h1").first.inner_text().startswith(MARKUP)
        assert f"cup {MARKUP}" in page.locator("figure").first.inner_text()
        assert "interrupted" in page.locator("p").first.inner_text()


def test_a_run_of_the_first_release_and_one_that_was_killed_get_a_report(tmp_path):
    with pytest.raises(InputError, match="holds no run"):
        write_report(tmp_path)
    seen = dict.fromkeys(
        ["confidence", "lift", "agreement", "check", "detector_score", "reliability"], 0.7
    )
    seen |= {"target": "cup", "name": "mug", "box": [0, 0, 9, 9], "position": [1, 0, 0]}
    events = [
        {"event": "start", "version": 1, "instruction": "find the cup"},
        {"event": "look", "pose": [0, 0, 0], "picture": "look-001.jpg", "sightings": [seen]},
        {"event": "arrival", "pose": [0, 0, 0]},
        {"event": "end", "outcome": "succeeded", "code": "NONE", "message": "done", "path": []},
    ]
    lines = "".join(json.dumps({"time": 1.0, "mission": 1} | event) + "\n" for event in events)
    (tmp_path / "events.jsonl").write_text(lines + '{"time": 2')
    assert "mug" in write_report(tmp_path).read_text()


def test_the_limit_on_size_ends_the_record_and_not_the_mission(tmp_path):
    robot = FlatRobot(tmp_path, two_rooms(), [Item.at("cup", 6, 0)])
    robot.robot.record = Record(tmp_path, robot.costmap, max_megabytes=0.003)
    assert robot.follow("cup").code == Code.NONE
    assert 0 < sum(f.stat().st_size for f in tmp_path.iterdir() if f.suffix != ".html") <= 3000
