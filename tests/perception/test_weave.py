"""VisionWeaver and its training, through the real classes with tiny random weights."""

import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

from sae_perception.attention import Guidance
from sae_perception.errors import InputError
from sae_perception.vlm import Vlm
from sae_perception.weave import STAGES
from sae_perception.weave.lessons import Lesson, Turn, read_lessons
from sae_perception.weave.model import WeaveModel
from sae_perception.weave.recipe import untrained
from sae_perception.weave.training import Schedule, Trainer
from tiny_families import tiny
from tiny_weave import lessons_file, paper_recipe, picture, small_recipe


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return small_recipe(tmp_path_factory.mktemp("base"))


def new(recipe, *options):
    torch.manual_seed(0)
    return untrained(recipe, *options)


def shaken(model):
    for name, weight in model.weaver.named_parameters():
        if not name.startswith("experts"):
            weight.data.normal_(0, 0.05)
    return model


def logits(model, processor, seed=0):
    vlm = Vlm(model, processor)
    return model(**vlm.inputs(picture(seed))).logits[0, -1].float()


@pytest.mark.parametrize("fusion", ["routed", "sum", "concat", "control"])
def test_an_untrained_model_is_its_base_and_a_trained_one_is_not(recipe, fusion):
    model = new(recipe, fusion)
    assert torch.allclose(logits(model, model.processor), logits(*tiny("smolvlm")), atol=1e-5)
    assert not torch.allclose(logits(shaken(model), model.processor), logits(*tiny("smolvlm")))


def test_the_fusion_is_the_papers_and_skipped_experts_never_run(recipe):
    weaver, ran = shaken(new(recipe)).weaver, []
    patches, grids = torch.randn(1, 16, 64), [torch.randn(1, 16, n, n) for n in (6, 3, 4)]
    woven = weaver(patches, patches.mean(dim=1), lambda n, _: ran.append(n) or grids[n])
    assert ran == weaver.routing[0].nonzero()[:, 0].tolist()
    assert (len(ran), float(weaver.routing.sum())) == (2, pytest.approx(1))
    expected = patches.clone()
    for weight, grid, adapter in zip(weaver.routing[0], grids, weaver.adapters, strict=True):
        aligned = torch.nn.functional.interpolate(grid, 4, mode="bilinear", align_corners=True)
        expected += weight * adapter.linear(aligned.flatten(2).mT * adapter.scale)
    assert torch.allclose(woven, expected, atol=1e-5)


@pytest.mark.parametrize("family", ["small", "llama", "qwen"])
def test_saves_loads_generates_and_takes_sae(recipe, tmp_path, family):
    model = shaken(new(recipe if family == "small" else paper_recipe(tmp_path, family)))
    model.save_pretrained(tmp_path / "woven")
    assert not [f for f in tmp_path.rglob("*") if f.suffix in (".bin", ".pt", ".pkl")]
    loaded = transformers.AutoModelForImageTextToText.from_pretrained(tmp_path / "woven")
    assert torch.allclose(
        logits(loaded, loaded.processor), logits(model, model.processor), atol=1e-4
    )
    vlm = Vlm.load(str(tmp_path / "woven"), "cpu", "float32")
    first = loaded.generate(**vlm.inputs(picture(0)), max_new_tokens=1, do_sample=False)[0, -1]
    view = vlm.view(picture(0), np.arange(40 * 48).reshape(40, 48) % 3)
    seen = vlm.see([view], Guidance(range(4), 0))
    assert seen.logits().argmax() == first
    assert 0 < seen.probe.reliability() < 1
    assert sum(vlm.routing.values()) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("stage", STAGES)
def test_each_stage_learns_and_changes_only_its_own_weights(recipe, tmp_path, stage):
    lessons, model = read_lessons(lessons_file(tmp_path)), new(recipe)
    before = {name: value.clone() for name, value in model.state_dict().items()}
    trainer = Trainer(model, Schedule(stage, 2e-3, 5, steps=5), tmp_path / "cache")
    loss = trainer.validate(lessons)["loss"]
    trainer.train(lessons, tmp_path / "out")
    assert trainer.validate(lessons)["loss"] < loss
    after = WeaveModel.from_pretrained(tmp_path / "out").state_dict()
    parts = ["adapters", "connector", "text_model", "vision_model", "experts"]
    changed = {
        part
        for part in parts
        for name in before
        if part in name and not torch.allclose(before[name], after[name], rtol=0.01, atol=1e-5)
    }
    assert changed == set(parts[: {"adapters": 1, "1": 2, "lora": 3, "frozen": 3, "2": 5}[stage]])


def test_independent_turns_score_as_they_would_alone(recipe, tmp_path):
    image, turns = read_lessons(lessons_file(tmp_path))[0].image, (Turn("A?", "b"), Turn("C?", "d"))
    trainer = Trainer(shaken(new(recipe)), Schedule("adapters", 0, 1), None)
    together = trainer.validate([Lesson(image, turns, independent=True)])["loss"]
    alone = [trainer.validate([Lesson(image, (turn,))])["loss"] for turn in turns]
    assert together == pytest.approx(np.mean(alone), abs=0.03)


def test_a_pair_is_right_where_its_answer_has_the_lower_loss(recipe, tmp_path):
    image = read_lessons(lessons_file(tmp_path))[0].image
    trainer = Trainer(shaken(new(recipe)), Schedule("adapters", 0, 1), None)

    def scored(*turns):
        return trainer.validate([Lesson(image, turns, independent=True)])

    likely, unlikely = sorted(("b", "c d"), key=lambda said: scored(Turn("A?", said))["loss"])
    right, wrong = Turn("A?", likely, rejected=unlikely), Turn("A?", unlikely, rejected=likely)
    assert scored(right)["loss"] < np.log(2) < scored(wrong)["loss"]
    assert (scored(wrong, right, right, right)["accuracy"], scored(right)["answers"]) == (0.75, 1)


def test_a_broken_run_resumes_to_the_same_weights_and_another_is_refused(recipe, tmp_path):
    lessons, schedule = read_lessons(lessons_file(tmp_path)), Schedule("adapters", 2e-3, 2, steps=6)

    def train(out, schedule=schedule, steps=99):
        trainer, left = Trainer(new(recipe), schedule, tmp_path / "cache"), iter(range(steps))
        step = trainer._step
        trainer._step = lambda *given: (next(left), step(*given))[1]
        return trainer.train(lessons, tmp_path / out)

    train("whole")
    with pytest.raises(StopIteration):
        train("broken", steps=3)
    assert train("broken")["resumed_at"] > 0
    whole, broken = (load_file(tmp_path / out / "model.safetensors") for out in ("whole", "broken"))
    assert all(torch.equal(whole[name], broken[name]) for name in whole)
    with pytest.raises(InputError, match="other data or settings"):
        train("whole", Schedule("adapters", 1e-3, 2, steps=6))


def test_two_processes_train_as_one_does(recipe, tmp_path):
    lessons = read_lessons(file := lessons_file(tmp_path))
    (tmp_path / "recipe.json").write_text(recipe.model_dump_json())
    with socket.create_server(("127.0.0.1", 0)) as free:
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    env = (
        os.environ
        | meeting
        | {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    )
    command = [sys.executable, "-m", "sae_perception", "weave", "train", "--data", file, "--json"]
    command += ["--recipe", tmp_path / "recipe.json", "--out", tmp_path / "two", "--steps", "3"]
    processes = [
        subprocess.Popen(command, env=env | {"RANK": n, "LOCAL_RANK": n}, stdout=subprocess.PIPE)
        for n in "01"
    ]
    first, second = (process.communicate(timeout=300)[0] for process in processes)
    assert (json.loads(first)["steps"], second) == (3, b"")
    schedule = Schedule("adapters", STAGES["adapters"], 8, steps=3)
    Trainer(new(recipe), schedule, tmp_path / "cache").train(lessons, tmp_path / "one")
    name = "adapters.0.linear.weight"
    one, two = (load_file(tmp_path / out / "model.safetensors")[name] for out in ("one", "two"))
    assert torch.cosine_similarity(one.flatten(), two.flatten(), 0) > 0.97


@pytest.mark.parametrize("content", ["[]", "{}", '[{"image": "no.png", "conversations": []}]', "x"])
def test_data_that_is_not_llavas_is_refused(tmp_path, content):
    (tmp_path / "data.json").write_text(content)
    with pytest.raises(InputError):
        read_lessons(tmp_path / "data.json")
