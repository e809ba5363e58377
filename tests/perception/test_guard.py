"""The guard, its benchmarks and its calibration, with the default profile's real weights."""

import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from sae_perception import Guard, cli
from sae_perception.attention import Guidance
from sae_perception.calibration import SHIPPED, Calibration
from sae_perception.decoding import PROMPT
from sae_perception.errors import InputError
from sae_perception.evaluation import calibrating
from sae_perception.evaluation.coco import Coco
from sae_perception.finder import Finder
from sae_perception.graphed import GraphedDecoder
from sae_perception.images import as_rgb
from sae_perception.models import Models
from sae_perception.vlm import Vlm
from tiny_families import tiny

BEAR, BEDROOM = "coco/images/000000000285.jpg", "coco/images/000000000632.jpg"


@pytest.fixture(scope="module")
def guard():
    return Guard.load()


@pytest.fixture
def sae(guard, monkeypatch, tmp_path):
    """The command, in this process and on the models that are loaded already."""
    monkeypatch.setattr(cli.options.Loader, "__call__", lambda _: guard.models)
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        done = CliRunner().invoke(cli.app, [*map(str, arguments), "--json"], catch_exceptions=False)
        assert done.exit_code == status
        return [json.loads(line) for line in done.stdout.splitlines()]

    return call


@pytest.fixture
def published(data, tmp_path):
    """Three images, laid out as COCO and POPE are published. The last is corrupt."""
    folder, ids = tmp_path / "coco", {285: "bear", 632: "bed", 724: "stop sign"}
    for part in ("val2014", "annotations"):
        (folder / part).mkdir(parents=True)
    for kind in ("instances", "captions"):
        content = json.loads((data / f"coco/{kind}.json").read_text())
        content["images"] = [{"id": n, "file_name": f"COCO_val2014_{n:012}.jpg"} for n in ids]
        content["annotations"] = [a for a in content["annotations"] if a["image_id"] in ids]
        (folder / f"annotations/{kind}_val2014.json").write_text(json.dumps(content))
    questions = ""
    for n, name in ids.items():
        image = f"COCO_val2014_{n:012}.jpg"
        content = (data / f"coco/images/{n:012}.jpg").read_bytes()
        (folder / "val2014" / image).write_bytes(content[:2000] if n == 724 else content)
        for noun, label in ((name, "yes"), ("bus", "no")):
            entry = {"image": image, "text": f"Is there a {noun} in the image?", "label": label}
            questions += json.dumps(entry) + "\r\n"
    (folder / "coco_pope_popular.json").write_text(questions, "utf-8-sig")
    shutil.copy(data / "chair/synonyms.txt", folder)
    return folder


def test_f25_greedy_and_strength_zero_give_the_untouched_models_tokens(guard, data):
    vlm, image = guard.vlm, as_rgb(data / BEAR)
    content = [{"type": "image"}, {"type": "text", "text": PROMPT}]
    chat = vlm.processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    inputs = vlm.processor(text=chat, images=[image], return_tensors="pt", **vlm.family.options)
    inputs = inputs.to(vlm.model.device, vlm.model.dtype)
    expected = vlm.model.generate(**inputs, max_new_tokens=8)
    with guard.steering([image], inputs["input_ids"], Guidance(range(5, 19), 0)) as probe:
        assert torch.equal(vlm.model.generate(**inputs, max_new_tokens=8), expected)
    assert 0 < float(probe.reliability()) < 1
    assert (
        guard.describe(image, method="greedy", max_new_tokens=4).text
        == vlm.text(expected[0, -8:-4]).strip()
    )


def test_describe_goes_on_past_a_bad_image_and_draws_the_others(sae, data, tmp_path):
    (tmp_path / "bad.jpg").write_text("no")
    images = data / BEAR, "bad.jpg", data / BEDROOM
    bear, bedroom = sae("describe", *images, "--max-new-tokens", 48, "--picture", ".", status=2)
    assert (bear["image"], bedroom["image"], bear["calibrated"]) == (
        str(images[0]),
        str(images[2]),
        True,
    )
    for said, name in ((bear, "bear"), (bedroom, "bed")):
        assert {thing["name"]: thing["reliability"] for thing in said["objects"]}[name] > 0.9
    assert as_rgb(tmp_path / "000000000285-sae.png").std() > 20


def test_a_leading_prompt_does_not_get_its_object_said(guard, data):
    prompt = "Describe the dog that is sleeping on the bed."
    greedy, checked = (guard.describe(data / BEDROOM, prompt, m, 24) for m in ("greedy", "checked"))
    assert {thing.name: thing.reliability for thing in greedy.objects}["dog"] < 0.5
    assert "dog" not in checked.text.lower()


@pytest.mark.parametrize(
    ("question", "answer", "calibrated"),
    [
        ("Is there a bed in the image?", "yes", True),
        ("do you see any  Giraffes", "no", True),
        ("Is there a window?", "yes", True),
        ("Is there a ladder in this photo? Answer yes or no.", "no", True),
        ("Is there a dog on the bed?", "no", False),
    ],
)
def test_questions(guard, data, question, answer, calibrated):
    said = guard.ask(data / BEDROOM, question)
    assert (said.answer, said.calibrated) == (answer, calibrated)
    assert 0.5 <= said.confidence <= 1


def test_an_open_question(sae, data):
    [said] = sae("ask", data / BEAR, "What animal is this? <image><end_of_utterance>")
    assert "bear" in said["answer"].lower()


@pytest.mark.parametrize(
    ("noun", "named"),
    [
        ("mug", "cup"),
        ("women", "person"),
        ("television set", "tv"),
        ("coffee table", "dining table"),
        ("street sign", ""),
        ("wheelchair", ""),
        ("tv stand", ""),
        ("fire extinguisher", ""),
    ],
)
def test_nouns_find_their_detector_class_or_none(guard, noun, named):
    assert guard.models.words.class_of(noun, guard.models.detector.classes) == named


def test_the_benchmarks_read_the_published_layout_skip_a_bad_image_and_resume(
    sae, guard, published, monkeypatch
):
    common = ("--data", published, "--max-new-tokens", 24)
    [chair] = sae("eval", "chair", *common, "--method", "sae,greedy,truncation")
    assert (chair["images"], list(chair["skipped"])) == (2, ["COCO_val2014_000000000724.jpg"])
    assert 0 < chair["recall"] <= chair["intervals"]["recall"][1] <= 1
    [detect] = sae("eval", "detect", *common)
    assert detect["mentions"] >= 1
    assert as_rgb(detect["plot"]).any()
    [pope] = sae("eval", "pope", "--data", published, "--method", "checked,greedy")
    assert (pope["f1"], pope["questions"], list(pope["splits"])) == (1, 4, ["popular"])

    monkeypatch.setattr(guard.vlm, "see", lambda *_: 1 / 0)
    assert sae("eval", "chair", *common, "--method", "sae,greedy,truncation") == [chair]
    with pytest.raises(ZeroDivisionError):  # other settings
        sae("eval", "chair", "--data", published, "--method", "sae")
    shutil.copy(*sorted((published / "val2014").iterdir())[:2])
    with pytest.raises(ZeroDivisionError):  # another image under an old name
        sae("eval", "chair", *common, "--method", "sae")


def test_another_model_is_guarded_with_the_portable_fusion_but_may_not_drive(guard, data):
    other = Guard.around(*tiny("qwen2_vl"))
    said = other.ask(data / BEAR, "Is there a bear?")
    assert (other.calibrated, said.calibrated) == (False, False)
    assert len(other.describe(data / BEAR, max_new_tokens=8).text) <= 8
    with pytest.raises(InputError, match="another model"):
        Guard(other.models, SHIPPED)
    with pytest.raises(InputError, match="sae calibrate"):
        Finder(other.vlm, guard.models.detector, guard.models.words)


def test_calibrating_another_model_lets_it_drive(guard, data, tmp_path, monkeypatch):
    """Its captions are noise, so they are replaced by ones that name some objects."""
    vlm, small = Vlm(*tiny("llava")), guard.models
    models = Models(vlm, small.detector, small.segmenter, small.words, "boxes")
    caption = vlm.tokens("A person, a man, a woman and a kite, a bear, a bed.")
    monkeypatch.setattr(
        "sae_perception.evaluation.measuring.plain", lambda _, s, *__: [caption] * len(s)
    )
    monkeypatch.setattr(calibrating, "TOKENS", 4)
    monkeypatch.setattr(cli.options.Loader, "__call__", lambda _: models)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setattr("sae_perception.evaluation.fitting.MIN_OF_EACH", 2)
    done = CliRunner().invoke(
        cli.app,
        ["calibrate", "--data", str(data), "--limit", "10", "--out", str(tmp_path), "--json"],
        catch_exceptions=False,
    )
    found = Calibration.find(models.identity)
    assert found.guidance.strength == json.loads(done.stdout)["strength"] > 0
    assert found.guidance.layers.stop <= vlm.depth
    assert Guard(models).calibrated
    image = as_rgb(Coco(data).image("000000000285.jpg"))
    [(_, verdict)] = Finder(vlm, small.detector, small.words).find(image, ["bear"])
    assert np.isfinite([*verdict[2:-2], *verdict.attention]).all()


def test_a_compiled_guard_writes_what_the_plain_one_does(guard, data, monkeypatch):
    monkeypatch.setattr(
        "sae_perception.guard.GraphedDecoder", partial(GraphedDecoder, backend="eager")
    )
    other = Guard(replace(guard.models, vlm=Vlm(*tiny("qwen2_vl"))))
    scene = [other.models.scene(as_rgb(data / BEDROOM))]
    expected = other.write(scene, ["what?"], "sae", 12)
    assert other.compile().write(scene, ["what?"], "sae", 12) == expected
