"""With the default profile's real weights."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from sae_perception import hub
from sae_perception.errors import InputError, ModelError
from sae_perception.words import Words
from scene import Scene, lidded_box, room
from vlm_nav.camera import Frame, Intrinsics
from vlm_nav.files import read_frame
from vlm_nav.geometry import Pose

CAMERA = Intrinsics(462, 462, 320, 180, 640, 360)
BOXES = Scene([*room(), *lidded_box(1.7, 0.5, "red"), *lidded_box(1.7, -0.5, "blue")])


@pytest.mark.parametrize(
    ("instruction", "steps"),
    [
        ("water the plant", ["watering can", "plant"]),
        ("Cut the bread, please.", ["knife", "bread"]),
        ("go to the plant", ["plant"]),
        ("go to the plant, then water it", ["plant", "watering can", "plant"]),
        ("walk to the lamp, then the plant, then the sofa", ["lamp", "plant", "sofa"]),
        ("Before you go to the sofa, visit the fridge", ["fridge", "sofa"]),
        ("get the watering can and water the plant", ["watering can", "plant"]),
        ("go to the red box, not the chair", ["red box"]),
        ("um go too the cuoch and come back", ["couch", "starting point"]),
        ("go to the sofa but stay off the rug", ["sofa"]),
        ("never mind the sofa, go to the lamp", ["lamp"]),
        ("go to the sofa and make it quick, then the lamp", ["sofa", "lamp"]),
        ("go to the sofa, finish at the tv, then come back", ["sofa", "tv", "starting point"]),
        ("could you please come back to where you started", ["starting point"]),
        ("go to the kitchen and come back", ["kitchen", "starting point"]),
        ("the chair near the table by the window", ["chair (near table)"]),
        ("find the chair next to the sofa", ["chair (near sofa)"]),
        ("any chair, but not the red one", ["chair (not red)"]),
        ("the door on the left", ["door (left)"]),
        ("I need to do the laundry", ["washing machine"]),
        ("I'm roasting, I've got to cool off.", ["fan"]),
        ("do the ottoman, then call in at the sideboard", ["ottoman", "sideboard"]),
        ("there's a box under the table. Go to it.", ["box (under table)"]),
        ("before the safe, attend the desk", ["desk", "safe"]),
        ("the blue bin first, then the grey one", ["blue bin", "grey bin"]),
        ("a mug that isn't green", ["mug (not green)"]),
        ("the table that's made of glass", ["glass table"]),
        ("go to whichever bin is closest", ["bin (nearest)"]),
        ("go to the <image> sofa<end_of_utterance>", ["sofa"]),
    ],
)
def test_plans(perception, instruction, steps):
    assert list(map(str, perception.plan(instruction))) == steps


@pytest.mark.parametrize(
    "instruction",
    [
        "what is 2+2?",
        "don't go to the sofa",
        "hello",
        "avoid the oven",
        "my sister bought a new sofa last week",
        "could you scratch my back?",
        "go to the sofa, actually no",
    ],
)
def test_what_names_no_target_is_refused(perception, instruction):
    with pytest.raises(InputError, match="nothing to go to"):
        perception.plan(instruction)


def test_f25_missing_weights_are_an_error(tmp_path):
    folder = shutil.copytree(hub.model_folder(hub.WORDS_MODEL), tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    del weights["encoder.layer.0.attention.self.key.weight"]
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="lacks 1 weights"):
        Words(str(folder))


def test_f17_the_red_box_is_not_the_blue_one(perception):
    look = perception.look(BOXES.frame(Pose(), CAMERA), ["red box", "blue box", "green box"])
    red, blue, green = (look.answer(f"{colour} box") for colour in ("red", "blue", "green"))
    assert red["position"][1] == pytest.approx(0.45, abs=0.2)
    assert blue["position"][1] == pytest.approx(-0.45, abs=0.2)
    assert not green["found"]


def test_f23_an_empty_corridor_gives_no_goal_whatever_the_model_claims(perception, monkeypatch):
    monkeypatch.setattr(perception.vlm, "yes_logit", lambda asked: torch.full((len(asked),), 5.0))
    frame = Scene(room(-1, -0.8, 6, 0.8)).frame(Pose(), CAMERA)
    assert not perception.look(frame, ["fire extinguisher"]).answer("fire extinguisher")["found"]


def test_f26_nan_from_the_model_is_a_failure_not_an_answer(perception):
    layer = perception.vlm.model.get_decoder().layers[7].self_attn.q_proj
    frame, _ = BOXES.frame(Pose(), CAMERA), perception.finder
    with layer.register_forward_hook(lambda *call: call[2] * torch.nan), pytest.raises(ModelError):
        perception.look(frame, ["box"])


def real_frame(data, room_name, index):
    folder = data / "rgbd" / room_name
    info = json.loads((folder / "frames.json").read_text())
    files = info["frames"][index]
    intrinsics = ",".join(str(info[key]) for key in ("fx", "fy", "cx", "cy"))
    return read_frame(folder / files["color"], folder / files["depth"], intrinsics)


@pytest.mark.parametrize(
    ("room_name", "index", "present", "absent"),
    [
        ("dining_room", 0, {"table": (1.0, 2.6), "chair": (1.2, 5)}, ["toilet", "watering can"]),
        ("kitchen", 10, {"cup": (0.9, 1.5)}, ["refrigerator"]),
        ("kitchen", 15, {"cup": (0.9, 2.4), "book": (0.7, 3)}, ["bed", "fire extinguisher"]),
    ],
)
def test_real_frames(perception, data, room_name, index, present, absent):
    look = perception.look(real_frame(data, room_name, index), [*present, *absent])
    for target, (near, far) in present.items():
        assert near < look.answer(target)["position"][0] < far
    assert [target for target in absent if look.answer(target)["found"]] == []


def test_f11_a_target_without_depth_is_not_found(perception, data):
    frame = real_frame(data, "dining_room", 0)
    blind = Frame(frame.color, np.full_like(frame.depth, np.nan), frame.intrinsics)
    answer = perception.look(blind, ["table"]).answer("table")
    assert (answer["found"], answer["position"]) == (False, None)
    assert "no depth" in answer["reason"]


def test_another_name_for_a_thing_agrees_and_a_like_sounding_thing_does_not():
    names = ("green bin", "dustbin", "watering can")
    assert [Words().agreement(name, "trash can") for name in names] == [1, 1, 0]
