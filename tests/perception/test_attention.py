import math

import pytest
import torch
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from sae_perception.attention import Guidance, Probe, attached, membership_of
from sae_perception.errors import InputError, ModelError
from tiny_models import IMAGE, prompt, read_prompt, tiny_llava

LAYERS = range(1, 3)


def by_hand(row, visual, categories):
    """The paper's steps 2 to 5 for one head's attention weights, with plain loops."""
    mass = sum(row[i] for i in visual)
    shares = {}
    for i, category in zip(visual, categories, strict=True):
        shares[category] = shares.get(category, 0) + row[i] / mass
    entropy = -sum(q * math.log(q) for q in shares.values() if q)
    return (entropy / math.log(len(shares)) if len(shares) > 1 else 0), mass


def probe_for(ids, categories, strength, rule="sae"):
    return Probe(membership_of(ids, IMAGE, categories), Guidance(LAYERS, strength, rule), 6)


@pytest.mark.parametrize(("side", "before", "kinds"), [(4, 3, 3), (4, 9, 5), (3, 1, 2), (3, 5, 1)])
def test_f27_sae_matches_eager_attention_wherever_the_image_lies(side, before, kinds):
    model = tiny_llava(side)
    inputs, categories = prompt(model, before, kinds=kinds)
    with attached(model, probe := probe_for(inputs["input_ids"], [categories], 0)):
        model(**inputs)
    model.set_attn_implementation("eager")
    weights = model(**inputs, output_attentions=True).attentions
    visual = range(before, before + side**2)
    expected = torch.tensor(
        [
            [by_hand(head[-1].tolist(), visual, categories.tolist()) for head in weights[layer][0]]
            for layer in LAYERS
        ]
    )
    torch.testing.assert_close(probe.entropy[0, 0], expected[..., 0], atol=1e-4, rtol=0)
    torch.testing.assert_close(probe.mass[0, 0], expected[..., 1], atol=1e-4, rtol=0)
    reliability = (expected[..., 1] * (1 - expected[..., 0])).mean()
    assert float(probe.reliability()) == pytest.approx(float(reliability), abs=1e-4)


@pytest.mark.parametrize("rule", ["sae", "var", "pai"])
def test_guided_generation_matches_the_papers_edit_of_a_full_attention_matrix(rule):
    model = tiny_llava()
    inputs, categories = prompt(model)
    visual = list(range(3, 19))

    def edited(module, query, key, value, mask, scaling, **_):
        key, value = (t.repeat_interleave(3, dim=1) for t in (key, value))
        logits = query @ key.mT * scaling + mask
        if module.layer_idx in LAYERS:
            consensus = logits[0, :, -1, visual].abs().mean(dim=0)
            for head in logits[0]:
                entropy, _ = by_hand(head[-1].softmax(0).tolist(), visual, categories.tolist())
                pushes = {
                    "sae": entropy * consensus,
                    "var": consensus,
                    "pai": head[-1, visual].abs(),
                }
                head[-1, visual] += 0.5 * pushes[rule]
        return (logits.softmax(-1) @ value).transpose(1, 2), None

    options = {"max_new_tokens": 10, "output_logits": True, "return_dict_in_generate": True}
    plain = model.generate(**inputs, **options)
    with attached(model, probe_for(inputs["input_ids"], [categories], 0.5, rule)):
        ours = model.generate(**inputs, **options)
    AttentionInterface.register("edited", edited)
    AttentionMaskInterface.register("edited", eager_mask)
    model.get_decoder().config._attn_implementation = "edited"
    expected = model.generate(**inputs, **options)
    torch.testing.assert_close(ours.logits, expected.logits, atol=1e-3, rtol=0)
    assert not torch.allclose(ours.logits[0], plain.logits[0], atol=0.01)


def test_f25_strength_zero_changes_nothing_and_the_model_is_left_untouched():
    model = tiny_llava()
    inputs, categories = prompt(model)
    expected = model.generate(**inputs, max_new_tokens=20)
    with attached(model, probe_for(inputs["input_ids"], [categories], 0)):
        assert torch.equal(model.generate(**inputs, max_new_tokens=20), expected)
    assert model.get_decoder().config._attn_implementation == "sdpa"


def test_f25_no_position_sees_a_later_one():
    model = tiny_llava()
    inputs, categories = prompt(model)
    other = inputs | {"input_ids": inputs["input_ids"].clone()}
    other["input_ids"][0, -1] += 1
    with attached(model, probe_for(inputs["input_ids"], [categories], 0.5)):
        assert torch.equal(model(**inputs).logits[0, :-1], model(**other).logits[0, :-1])


def test_rows_of_different_lengths_get_what_they_would_alone():
    model, guidance = tiny_llava(), Guidance(LAYERS)
    seen = read_prompt(model, *prompt(model), None)
    rows = [[5], [6, 7, 8, 9], [10, 11]]

    def guided(context, rows):
        return context.read(rows, context.probing(guidance))

    together = guided(guided(seen.select([0, 0, 0]), rows), [[4]] * 3)
    for n, row in enumerate(rows):
        alone = guided(guided(seen, [row]), [[4]])
        torch.testing.assert_close(together.log_probs()[n], alone.log_probs()[0], atol=1e-3, rtol=0)
        assert float(together.probe.reliability()[n]) == pytest.approx(
            float(alone.probe.reliability()), abs=1e-4
        )


@pytest.mark.parametrize("part", ["model.language_model.layers.1.self_attn.k_proj", "lm_head"])
def test_f26_nan_is_a_model_failure(part):
    model = tiny_llava()
    model.get_submodule(part).weight[0, 0] = torch.nan
    with pytest.raises(ModelError, match="not finite"):
        read_prompt(model, *prompt(model), Guidance(LAYERS)).logits()


def test_forks_that_share_a_cache_do_not_see_each_others_tokens():
    model = tiny_llava()
    start = read_prompt(model, *prompt(model), None)
    trunk = start.read([[5]])
    first, second = trunk.read([[6]]), trunk.read([[7]])
    for _ in range(40):  # past the spare room
        first, second = first.read([[8]]), second.read([[9]])
    for fork, tokens in ((first, [5, 6] + [8] * 40), (second, [5, 7] + [9] * 40), (trunk, [5])):
        expected = start.read([[*tokens, 4]]).logits()
        torch.testing.assert_close(fork.read([[4]]).logits(), expected, atol=1e-3, rtol=0)


def test_categories_must_match_the_image_tokens():
    inputs, categories = prompt(tiny_llava())
    with pytest.raises(InputError, match="image tokens"):
        membership_of(inputs["input_ids"], IMAGE, [categories[:-1]])
