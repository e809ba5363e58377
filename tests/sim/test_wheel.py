"""The default demo as a new user gets it: from a built wheel, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from rosbags.highlevel import AnyReader

from browser import opened
from vlm_nav.replay.frames import Recording
from vlm_nav.settings import Settings

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the tracked files alone, as from a git URL."""
    folder = tmp_path_factory.mktemp("wheel")
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (folder / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / "source" / name)
    build = [sys.executable, "-m", "build", "--wheel", "--outdir", folder, folder / "source"]
    subprocess.run(build, check=True, capture_output=True)
    shutil.rmtree(folder / "source")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def conversation(wheel):
    """Its 6 GB of dependencies are borrowed from this environment, not installed again."""
    place = wheel.parent / "installed"
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--ignore-installed"]
    subprocess.run([*install, "--prefix", place, wheel], check=True, capture_output=True)
    packages = sysconfig.get_path("purelib", vars={"base": place})
    env = os.environ | {
        "PYTHONPATH": f"{packages}:{os.environ.get('PYTHONPATH', '')}",
        "HF_HUB_OFFLINE": "1",
    }
    where = "from vlm_nav.resources import resource; print(resource('urdf'))"
    assert subprocess.check_output(
        [sys.executable, "-c", where], env=env, cwd=place, text=True
    ).startswith(str(place))
    command = [
        place / "bin/vlm-nav",
        "demo",
        "water the plant",
        "--stay",
        "--record",
        "--headless",
        "--json",
    ]
    done = subprocess.run(
        [*command, "--set", f"view.file={place}/view.rrd"],
        input="what is 2+2?\n\ngo back to the watering can\n",
        env=env,
        cwd=place,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    results = list(map(json.loads, done.stdout.splitlines()))
    return results, Path(results[0]["run_dir"]), place


def test_only_extras_bring_ros_gazebo_or_agpl_code(wheel):
    with zipfile.ZipFile(wheel) as archive:
        text = archive.read(next(n for n in archive.namelist() if n.endswith("METADATA"))).decode()
    needed = [
        Requirement(line[15:]) for line in text.splitlines() if line.startswith("Requires-Dist")
    ]
    plain, sim = (
        " ".join(r.name for r in needed if not r.marker or r.marker.evaluate({"extra": extra}))
        for extra in ("", "sim")
    )
    assert not any(word in plain for word in ("ros-", "colcon", "rattler", "ultralytics"))
    assert all(word in sim for word in ("ros-jazzy-rclpy", "py-rattler", "rerun-sdk"))


def test_water_the_plant(conversation):
    truth = conversation[0][0]["truth"]
    assert [arrival["kind"] for arrival in truth["arrivals"]] == ["watering can", "plant"]
    assert (truth["success"], truth["false_arrivals"], truth["collisions"]) == (True, 0, 0)


def test_the_evidence_shows_the_router_and_sae_at_work(conversation):
    events = map(json.loads, (conversation[1] / "events.jsonl").read_text().splitlines())
    sightings = [seen for event in events for seen in event.get("sightings", [])]
    assert len({str(seen["routing"]) for seen in sightings}) > 1
    for seen in sightings:
        assert (len(seen["routing"]), sum(seen["routing"].values())) == (
            2,
            pytest.approx(1, abs=0.01),
        )
        assert 0 < seen["reliability"] < 1


def test_a_conversation_outlives_a_refusal_and_keeps_its_memory(conversation):
    (_, refused, again), folder, _ = conversation
    assert refused["code"] == "BAD_INSTRUCTION"
    assert [arrival["kind"] for arrival in again["truth"]["arrivals"]] == ["watering can"]
    events = map(json.loads, (folder / "events.jsonl").read_text().splitlines())
    assert "searching" not in [event["event"] for event in events if event["mission"] == 3]


def test_the_run_has_a_report_a_bag_and_a_view(conversation, needs):
    _, folder, place = conversation
    with opened(folder / "report.html", needs) as page:
        assert page.locator("h1").last.inner_text() == "water the plant"
        assert page.locator("img.crop").count() >= 4
    with AnyReader([folder / "bag"]) as reader:
        assert {"/odom", "/base_scan", "/view/objects", "/diagnostics"} <= reader.topics.keys()
        assert all(reader.deserialize(data, one.msgtype) for one, _, data in reader.messages())
    assert len(list(Recording(folder, Settings()).views())) > 5
    printed = subprocess.check_output(
        [sys.executable, "-m", "rerun", "rrd", "print", place / "view.rrd"], text=True
    )
    for entity in (
        "camera",
        "step",
        "world/depth",
        "world/map/walls",
        "world/path",
        "world/candidates",
    ):
        assert f"/{entity}" in printed
