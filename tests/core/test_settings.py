import pytest

from sae_perception.errors import InputError
from vlm_nav.dds import claim_namespace
from vlm_nav.resources import resource
from vlm_nav.settings import Settings, load_settings
from vlm_nav.stack import simulated


@pytest.mark.parametrize(
    "content",
    [
        b"safety:\n  max_speed: 0.3\n",
        b"\xef\xbb\xbf# mine\r\nsafety.max_speed: '0.3'\r\ncamera:\r\n",
        "safety: {max_speed: 3e-1}".encode("utf-16"),
        b"/**:\n  ros__parameters:\n    safety:\n      max_speed: 0.3\n",
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (file := tmp_path / "s.yaml").write_bytes(content)
    assert load_settings(file) == load_settings(None, ["safety.max_speed=0.3"]) != Settings()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("safety: {max_sped: 0.3}", "did you mean safety.max_speed"),
        ("safety: {max_speed: .nan}", "safety.max_speed"),
        ("safety: {max_speed: 0.1}", "could not walk"),
        ("safety: {dry_run: true}\nsafety: {max_speed: 0.3}", "line 2: safety appears twice"),
        ("safety:\n\tmax_speed: 0.3", "line 2"),
        ("- a list", "name: value"),
        ("a: &a {b: *a}", "nested too deeply"),
    ],
)
def test_a_wrong_file_is_named_in_one_line(tmp_path, content, cause):
    (file := tmp_path / "s.yaml").write_text(content)
    with pytest.raises(InputError, match=cause):
        load_settings(file)


def test_a_simulation_can_reach_neither_the_robot_nor_its_driver():
    settings = simulated(Settings().updated({"network.confine": False}))
    base = settings.base
    assert settings.network.confine
    assert base.host == "127.0.0.1"
    assert base.cmd_vel_topic != Settings().base.cmd_vel_topic


def test_two_stacks_cannot_share_their_topics():
    with claim_namespace("/test_claim"), pytest.raises(InputError, match="already runs"):
        claim_namespace("/test_claim")
    claim_namespace("/test_claim").close()


def test_every_setting_is_documented():
    manual = resource("docs/configuration.md").read_text()
    names = {
        name.partition(".mount.")[0] + ".mount" * (".mount." in name)
        for name in Settings().dotted()
    }
    assert [name for name in names if f"`{name}`" not in manual] == []


@pytest.mark.parametrize("text", ["[[0,0,1,1],[[4,4],[5,4],[5,5]]]", "0 0 1 1; 4,4 5,4 5,5"])
def test_keep_out_zones_stay_apart_as_text(text):
    zones = load_settings(None, [f"search.keep_out={text}"]).search.zones
    assert zones == [[(0, 0), (1, 0), (1, 1), (0, 1)], [(4, 4), (5, 4), (5, 5)]]
