"""The perplexity rule and its files."""

import json
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
import torch

from sae_perception.errors import InputError
from sae_perception.evaluation import vhbench
from sae_perception.evaluation.coco import Coco
from sae_perception.evaluation.intervals import paired
from sae_perception.evaluation.pair_builder import build_pairs
from sae_perception.evaluation.pairs import GROUPS, read_pairs, read_yes_or_no
from sae_perception.evaluation.run import Run
from sae_perception.questions import DESCRIBING
from sae_perception.vlm import Vlm
from tiny_families import tiny
from tiny_weave import picture


def test_perplexity_is_that_of_the_captions_tokens_in_one_plain_pass():
    vlm, captions = Vlm(*tiny("llava")), ["a cat", "two dogs on a sofa"]
    found = vhbench.log_perplexities(vlm, vhbench._asked(vlm, picture(0)), captions)
    for caption, value in zip(captions, found, strict=True):
        inputs, said = vlm.inputs(picture(0)), vlm.continuation(caption)
        ids = torch.cat([inputs["input_ids"], torch.tensor([vlm.question(DESCRIBING) + said])], 1)
        labels = ids.where(torch.arange(ids.shape[1]) >= ids.shape[1] - len(said), -100)
        loss = vlm.model(input_ids=ids, pixel_values=inputs["pixel_values"], labels=labels).loss
        assert value == pytest.approx(float(loss), abs=1e-3)


def test_of_a_pair_and_its_mirror_image_exactly_one_is_an_error(tmp_path):
    PIL.Image.fromarray(picture(0)).save(tmp_path / "a.png")
    lines = [
        {"image": "a.png", "category": "colour", "real": a, "hallucinated": b}
        for a, b in ("xy", "yx")
    ]
    (file := tmp_path / "vhbench.jsonl").write_text("\n".join(map(json.dumps, lines)))
    asked = [
        {"image_urls": ["a.png"], "prompt": "A cat?", "ground_truth": t}
        for t in ("Yes.", "No, none.")
    ]
    (other := tmp_path / "autohallusion.json").write_text(json.dumps(asked))
    run = Run(SimpleNamespace(vlm=Vlm(*tiny("smolvlm")), identity={}), tmp_path)
    results, rows = vhbench.evaluate_pairs(run, {"mine": read_pairs(file, tmp_path)})
    assert (
        results["mine"]["groups"]["classification"]["error"],
        results["mine"]["blank_error"],
    ) == (0.5, 0.5)
    assert vhbench.chart(results).startswith(b"\x89PNG")
    all_wrong = {key: np.array(own) * [1, 0, 1] + [0, 1, 0] for key, own in rows["mine"].items()}
    assert paired(vhbench.error_rates(["colour"]), rows["mine"], all_wrong)["all"] == -0.5
    assert vhbench.evaluate_yes_or_no(run, read_yes_or_no(other, tmp_path))["accuracy"] == 0.5
    file.write_text('{"image": "a.png", "real": "x"}')
    with pytest.raises(InputError, match="lacks 'category'"):
        read_pairs(file, tmp_path)


def test_the_builder_covers_all_ten_categories_and_agrees_with_the_labels(tmp_path, data):
    counts = build_pairs(tmp_path / "ours.jsonl", coco := Coco(data), 120)
    assert counts.keys() == {name for group in GROUPS.values() for name in group}
    truth = {sample.path.resolve(): sample.truth for sample in coco.samples("eval")}
    for image, pairs in read_pairs(tmp_path / "ours.jsonl", data).items():
        for category, real, false in pairs:
            named = [" ".join(text.split()[3:-1]) in truth[image] for text in (real, false)]
            assert real != false
            assert category != "category" or named == [True, False]
