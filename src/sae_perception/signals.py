"""What the model shows while it names an object, and while it is asked about one."""

from collections.abc import Mapping, Sequence
from itertools import islice

import torch
from torch import Tensor

from sae_perception.attention import Probe
from sae_perception.context import Context
from sae_perception.questions import AFTER_THE_NOUN, is_there
from sae_perception.vlm import Vlm
from sae_perception.words import Words

Signals = dict[str, Tensor]
"""Named measurements, one row for each object."""


def joined(parts: Sequence[Signals]) -> Signals:
    parts = [part for part in parts if part]
    return {name: torch.cat([part[name] for part in parts]) for name in (parts[0] if parts else ())}


def rows_of(signals: Signals, rows: object) -> Signals:
    index = torch.as_tensor(rows)
    return {name: values[index] for name, values in signals.items()}


def grounding(
    words: Words, classes: tuple[str, ...], nouns: Sequence[tuple[Mapping[str, float], str]]
) -> Signals:
    """From each noun and its image's detector scores: its class's log-odds, if it has a class."""
    labels = [words.class_of(noun, classes) for _, noun in nouns]
    found = [scores.get(label, 0.5) for (scores, _), label in zip(nouns, labels, strict=True)]
    return {
        "known": torch.tensor([bool(label) for label in labels]),
        "detector": torch.tensor(found).logit(1e-4),
    }


def when_asked(
    vlm: Vlm, seen: Context, nouns: Sequence[tuple[int, str]], maps: range | None = None
) -> Signals:
    """Ask each noun's row of `seen` whether it holds one.

    Every head is read twice: at the noun, and where the answer is predicted. `maps` is as
    in `when_named`.
    """
    parts, waiting, tail = (
        [],
        iter(nouns),
        len(vlm.question(f"a{AFTER_THE_NOUN}")) - len(vlm.question("a")) + len(vlm.closing),
    )
    while batch := list(islice(waiting, vlm.rows_at_once(seen.mask.shape[1] + 2 * tail))):
        rows = [vlm.question(is_there(n)) for _, n in batch]
        last, context = max(map(len, rows)) - 1, seen.select([row for row, _ in batch])
        positions = torch.tensor([[last - tail, last]] * len(rows), device=seen.mask.device)
        probe = context.probing(vlm.all_layers, positions, keep_weights=maps is not None)
        parts.append(
            {
                "yes": vlm.yes_logit(context.read(rows, probe)),
                "asked_entropy": probe.entropy.cpu(),
                "asked_mass": probe.mass.cpu(),
            }
            | ({"attention": on_image(probe, maps)[:, 0]} if maps else {})
        )
    return joined(parts)


def when_named(
    vlm: Vlm,
    seen: Context,
    question: list[int],
    answer: list[int],
    steps: Sequence[int],
    maps: range | None = None,
) -> Signals:
    """Replay one answer through the unedited model, and read the rows that predict `steps`.

    So the signals mean the same whichever decoding wrote it. With `maps`, "attention" is each
    step's weight on each image token, averaged over those layers.
    """
    positions = torch.tensor([steps], device=seen.mask.device) + len(question) - 1
    probe = seen.probing(vlm.all_layers, positions, keep_weights=maps is not None)
    logits = seen.read([question + answer[: max(steps)]], probe).logits(positions)[0].cpu()
    probabilities = logits.softmax(dim=-1)
    top = probabilities.topk(2).values
    return {
        "entropy": probe.entropy[0].cpu(),
        "mass": probe.mass[0].cpu(),
        "pe": -torch.special.entr(probabilities).sum(dim=-1),
        "msp": top[:, 0],
        "margin": top[:, 0] - top[:, 1],
        "energy": logits.logsumexp(dim=-1),
        "position": torch.tensor(steps).float(),
    } | ({"attention": on_image(probe, maps)[0]} if maps else {})


def on_image(probe: Probe, layers: range) -> Tensor:
    """(rows, positions, image tokens), for rows that all show one image."""
    assert probe.weights
    weights = torch.stack([probe.weights[layer] for layer in layers]).mean(dim=(0, 2))
    return weights[..., probe.membership[0].sum(dim=-1).nonzero()[:, 0]].cpu()
