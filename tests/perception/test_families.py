"""Every family's geometry and decoding, against its own processor and its own `generate`."""

import numpy as np
import pytest
import torch

from sae_perception.attention import Guidance, Probe, attached, membership_of, reliability_of
from sae_perception.categories import PADDING
from sae_perception.closeups import closeups_for
from sae_perception.decoding.builtin import generate
from sae_perception.regions import Box
from sae_perception.signals import when_asked, when_named
from sae_perception.vlm import Vlm
from tiny_families import FAMILIES, IMAGE, tiny

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
GUIDANCE = Guidance(range(1, 3), 3.0)
QUESTIONS = ["what?", "and what is in this one?"]


@pytest.fixture(scope="module", params=FAMILIES)
def vlm(request):
    return Vlm(*tiny(request.param, DEVICE), tiles=request.param.endswith("tiles"))


def picture(height, width):
    pixels = np.random.default_rng(height).integers(256, size=(height, width, 3), dtype=np.uint8)
    rows, columns = np.mgrid[:height, :width]
    return pixels, (rows * 2 // height + 2 * (columns * 3 // width)).astype(np.int32)


def stock_inputs(vlm, images, questions):
    chats = [
        vlm.processor.apply_chat_template(
            [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}]
        )
        for question in questions
    ]
    inputs = vlm.processor(
        text=chats,
        images=[[image] for image in images],
        padding=True,
        return_tensors="pt",
        **vlm.family.options,
    )
    return inputs.to(DEVICE)


def mean_colours(vlm, inputs):
    """What each image token is shown, read from the processor's own pixels."""
    pixels, images = inputs["pixel_values"].cpu(), vlm.processor.image_processor
    if pixels.ndim == 2:  # Qwen-VL: patches, four to a token
        means = pixels.view(-1, 4, 3, pixels.shape[1] // 3).mean(dim=(1, 3))
    else:
        size = 8 if pixels.ndim == 4 else 16
        means = torch.nn.functional.avg_pool2d(pixels.flatten(0, -4), size).movedim(1, -1)
    return means.reshape(-1, 3) * torch.tensor(images.image_std) + torch.tensor(images.image_mean)


@pytest.mark.parametrize("shape", [(120, 200), (210, 90), (64, 64)])
def test_each_tokens_patch_is_where_the_processor_took_its_pixels_from(vlm, shape):
    rows, columns = (np.mgrid[: shape[0], : shape[1]] + 0.5) / np.reshape(shape, (2, 1, 1))
    ramps = np.rint(255 * np.dstack([columns, rows, np.ones(shape)])).astype(np.uint8)
    view, seen = vlm.view(ramps, np.ones(shape, np.int32)), mean_colours(vlm, vlm.inputs(ramps))
    inside = ((view.patches > -1e-6) & (view.patches < 1 + 1e-6)).all(dim=1)
    centres = view.patches.view(-1, 2, 2).mean(dim=1).float()
    assert len(seen) == len(view.features) == (view.ids == IMAGE).sum()
    torch.testing.assert_close(seen[inside, :2], centres[inside], atol=0.03, rtol=0)
    mostly_padding = seen[:, 2] < 0.65  # its blue is about 0.4, and the image's is 1
    assert (view.categories[mostly_padding] == PADDING).all()
    assert (view.categories[inside] == 1).all()


@pytest.mark.parametrize("options", [{}, {"num_beams": 3}])
def test_a_padded_batch_over_cached_features_gives_the_stock_models_tokens(vlm, options):
    pictures = [picture(60, 100), picture(90, 30)]
    seen = vlm.see([vlm.view(*one) for one in pictures])
    ours = generate(vlm, seen, list(map(vlm.question, QUESTIONS)), 8, min_new_tokens=8, **options)
    for (image, _), question, tokens in zip(pictures, QUESTIONS, ours, strict=True):
        inputs = stock_inputs(vlm, [image], [question])
        stock = vlm.model.generate(**inputs, max_new_tokens=8, min_new_tokens=8, **options)
        assert tokens == stock[0, -8:].tolist()


def test_guidance_is_the_same_in_the_callers_padded_generate_and_row_by_row(vlm):
    pictures = [picture(60, 100), picture(90, 30)]
    views = [vlm.view(*one) for one in pictures]
    inputs = stock_inputs(vlm, [image for image, _ in pictures], QUESTIONS)
    membership = membership_of(inputs["input_ids"], IMAGE, [view.categories for view in views])
    plain = vlm.model.generate(**inputs, max_new_tokens=8, min_new_tokens=8)[:, -8:]
    with attached(vlm.model, Probe(membership, GUIDANCE, 4)):
        guided = vlm.model.generate(**inputs, max_new_tokens=8, min_new_tokens=8)[:, -8:]
    assert not torch.equal(guided, plain)
    for view, question, tokens in zip(views, QUESTIONS, guided.tolist(), strict=True):
        asked = [vlm.question(question)]
        assert generate(vlm, vlm.see([view]), asked, 8, GUIDANCE, min_new_tokens=8) == [tokens]


def test_a_replay_reads_what_decoding_step_by_step_would(vlm):
    seen, question, answer = (
        vlm.see([vlm.view(*picture(60, 100))]),
        vlm.question("hm"),
        [50, 60, 70],
    )
    replay = when_named(vlm, seen, question, answer, [2, 0], range(4))
    for row, step in enumerate([2, 0]):
        read = seen.read([question + answer[:step]], seen.probing(vlm.all_layers))
        expected = reliability_of(replay["entropy"][row], replay["mass"][row])
        assert float(read.probe.reliability()) == pytest.approx(float(expected), abs=1e-4)
        assert float(read.log_probs().max().exp()) == pytest.approx(float(replay["msp"][row]), 1e-2)
    torch.testing.assert_close(replay["attention"].sum(dim=1), replay["mass"].mean(dim=(1, 2)))


def test_questions_in_a_batch_get_what_they_would_alone(vlm):
    views, nouns = (
        [vlm.view(*picture(60, 100)), vlm.view(*picture(90, 30))],
        ["cat", "watering can"],
    )
    together = when_asked(vlm, vlm.see(views), list(enumerate(nouns)))
    for row, (view, noun) in enumerate(zip(views, nouns, strict=True)):
        for name, alone in when_asked(vlm, vlm.see([view]), [(0, noun)]).items():
            torch.testing.assert_close(together[name][row], alone[0], atol=2e-3, rtol=0)


def test_an_image_and_its_question_may_be_read_in_one_pass(vlm):
    crop = closeups_for(vlm).crop(*picture(60, 100), Box(5, 5, 70, 40))
    question = vlm.question("what?")
    once, twice = vlm.see([crop.followed_by(question)]), vlm.see([crop]).read([question])
    torch.testing.assert_close(
        vlm.likelihood(once, ["ab", "c"]), vlm.likelihood(twice, ["ab", "c"]), atol=5e-3, rtol=0
    )
    again = once.forgetting([len(question)]).read([question])
    torch.testing.assert_close(again.logits(), twice.logits(), atol=5e-3, rtol=0)
