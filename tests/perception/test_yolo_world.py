"""The real ultralytics classes with random weights; CLIP's cannot be had, so it is replaced."""

import importlib.machinery
import sys
import types
import zlib
from importlib.util import find_spec

import numpy as np
import pytest
import torch

from sae_perception.errors import InputError, SetupError
from sae_perception.grounding.yolo_world import YoloWorldGrounder

IMAGE = np.random.default_rng(0).integers(0, 255, (96, 128, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def offline(needs, monkeypatch, tmp_path):
    needs(find_spec("ultralytics"), "the yolo extra")
    for name, value in {"AUTOINSTALL": "false", "OFFLINE": "true", "CONFIG_DIR": tmp_path}.items():
        monkeypatch.setenv(f"YOLO_{name}", str(value))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def world(monkeypatch):
    from ultralytics import YOLOWorld
    from ultralytics.nn.tasks import WorldModel

    encoded = []

    def text_features(_model, text, **_):
        encoded.append(list(text))
        seeds = (torch.Generator().manual_seed(zlib.crc32(word.encode())) for word in text)
        return torch.stack([torch.randn(512, generator=seed) for seed in seeds])[None]

    monkeypatch.setattr(WorldModel, "get_text_pe", text_features)
    torch.manual_seed(0)
    model = YOLOWorld("yolov8n-worldv2.yaml")
    for head in model.model.model[-1].cv4:
        head.bias.data.zero_()  # so that untrained scores pass the threshold
    return types.SimpleNamespace(
        model=model, grounder=YoloWorldGrounder(model, "cpu"), encoded=encoded
    )


def test_f18_labels_follow_the_current_nouns(world):
    first, other, again = (
        world.grounder.propose(IMAGE, n) for n in (["chair"], ["door", "plant", "bin"], ["chair"])
    )
    assert {region.label for region in first} == {"chair"}
    assert set() < {region.label for region in other} <= {"door", "plant", "bin"}
    assert again == first


def test_f19_unchanged_nouns_are_encoded_once(world):
    for _ in range(20):
        world.grounder.propose(IMAGE, ["chair"])
    assert world.encoded == [["chair"]]


def test_f17_the_network_sees_red_as_red(world):
    seen = []
    world.model.model.model[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    world.grounder.propose(np.full((96, 128, 3), (255, 0, 0), np.uint8), ["box"])
    assert seen[-1][0, :, 200, 300].tolist() == [1, 0, 0]


def test_f20_missing_parts_are_named_and_nothing_is_fetched(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="weights file"):
        YoloWorldGrounder.load("yolov8s-worldv2.pt")
    (weights := tmp_path / "w.pt").touch()
    monkeypatch.setitem(sys.modules, "clip", None)
    with pytest.raises(SetupError, match=r"pip install .*CLIP"):
        YoloWorldGrounder.load(str(weights))
    clip = importlib.util.module_from_spec(importlib.machinery.ModuleSpec("clip", None))
    monkeypatch.setitem(sys.modules, "clip", clip)
    with pytest.raises(SetupError, match=r"ViT-B-32\.pt"):
        YoloWorldGrounder.load(str(weights))
