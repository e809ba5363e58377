"""Three whole homes, on the real nodes, models and Gazebo."""

import json
import subprocess
import sys

import pytest

from browser import opened

MULTI_ROOM, DECOY, ABSENT = 35, 33, 34


def bench(out):
    command = [sys.executable, "-m", "vlm_nav", "bench", "nav", "--out", out, "--json"]
    seeds = ["--seeds", f"{MULTI_ROOM},{DECOY},{ABSENT}"]
    return json.loads(subprocess.run(command + seeds, stdout=subprocess.PIPE, check=True).stdout)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    bench(folder := tmp_path_factory.mktemp("bench"))
    return folder


@pytest.mark.parametrize(
    ("seed", "sort"), [(MULTI_ROOM, "single"), (DECOY, "attribute"), (ABSENT, "absent")]
)
def test_an_episode_ends_rightly(out, seed, sort):
    [row] = (
        row for row in json.loads((out / "nav.json").read_text())["results"] if row["seed"] == seed
    )
    assert (row["sort"], row["cause"], row["false_arrivals"], row["collisions"]) == (
        sort,
        "",
        0,
        0,
    ), row
    assert row["metres"] > 3


def test_a_second_run_repeats_nothing_and_gives_the_contracts_figures(out):
    result = bench(out)
    assert len(list(out.glob("episodes/*/*"))) == result["episodes"] == 3
    assert 0 < result["spl"] < result["success"] <= 1
    assert {"absent_correct", "false_arrivals", "collisions"} <= result.keys()


def test_the_summary_page_leads_to_each_report(out, needs):
    with opened(out / "index.html", needs, width=375) as page:
        page.get_by_role("link", name=str(DECOY), exact=True).click()
        assert "suitcase" in page.locator("h1").inner_text()
