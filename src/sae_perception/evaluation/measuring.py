"""Labelled signals: for the objects in greedy captions, and for questions made from labels."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sae_perception.decoding import PROMPT, TOKENS
from sae_perception.decoding.baselines import plain
from sae_perception.errors import InputError
from sae_perception.evaluation.chair import WordList
from sae_perception.evaluation.coco import Sample
from sae_perception.evaluation.run import Run
from sae_perception.scene import Scene
from sae_perception.signals import Signals, grounding, joined, rows_of, when_asked, when_named

BATCH = 8


class Item(NamedTuple):
    noun: str
    category: str
    real: bool
    step: int = -1
    """The token of the caption that begins it."""


class Table(NamedTuple):
    """One row for each labelled object."""

    signals: Signals
    real: NDArray[np.bool_]
    images: NDArray[np.int64]
    categories: NDArray[np.str_]

    def where(self, chosen: NDArray[np.bool_]) -> "Table":
        labels = self.real[chosen], self.images[chosen], self.categories[chosen]
        return Table(rows_of(self.signals, chosen), *labels)


def greedy_captions(
    run: Run, samples: Sequence[Sample], prompt: str, limit: int
) -> dict[Sample, list[int]]:
    vlm = run.models.vlm
    return run.each(
        "greedy",
        samples,
        lambda _, scenes: plain(vlm, scenes, [vlm.question(prompt)] * len(scenes), limit),
        run.models.batch_size(limit),
        lambda _: (prompt, limit),
    )


def first_mentions(
    run: Run, words: WordList, captions: Mapping[Sample, list[int]]
) -> dict[Sample, list[Item]]:
    vlm = run.models.vlm
    return {
        sample: [
            Item(m.word, m.category, m.category in sample.truth, vlm.step_at(tokens, m.start))
            for m in words.first_mentions(vlm.text(tokens))
        ]
        for sample, tokens in captions.items()
    }


def pope_like(samples: Sequence[Sample]) -> dict[Sample, list[Item]]:
    """Up to three present classes; and a random, a popular and a related absent one, as in POPE."""
    boxed = {sample: sorted({name for name, _ in sample.boxes}) for sample in samples}
    together = Counter((a, b) for names in boxed.values() for a in names for b in names)
    classes, questions = sorted({name for name, _ in together}), {}
    for sample, names in boxed.items():
        random = np.random.default_rng(sample.id)
        absent = [name for name in classes if name not in sample.truth]
        popular = np.array([together[name, name] for name in absent])
        related = [sum(together[n, name] / together[n, n] for n in names) for name in absent]
        chosen = [
            absent[random.choice(len(absent), p=weights / weights.sum())]
            for weights in (popular**0, popular**2, np.array(related) ** 2 + 1e-9)
            if absent
        ]
        asked = dict.fromkeys([*random.permutation(names)[:3].tolist(), *chosen])
        questions[sample] = [Item(name, name, name in names) for name in asked]
    return questions


def fit_tables(run: Run, words: WordList, samples: Sequence[Sample]) -> tuple[Table, Table]:
    """The mentions and the questions that fusions are fitted on."""
    captions = greedy_captions(run, samples, PROMPT, TOKENS)
    mentions = measure(run, "mentions", first_mentions(run, words, captions), (PROMPT, captions))
    return mentions, measure(run, "questions", pope_like(samples))


def measure(
    run: Run,
    stage: str,
    items: Mapping[Sample, list[Item]],
    answers: tuple[str, Mapping[Sample, list[int]]] | None = None,
    more: Callable[[Scene, list[str]], Signals] | None = None,
) -> Table:
    """Ask about each item; with a prompt and its `answers`, also replay the item's naming."""
    vlm = run.models.vlm
    if not any(items.values()):
        raise InputError(f"the images gave no {stage} of COCO's objects to score; use more images")

    def work(samples: list[Sample], scenes: list[Scene]) -> list[Any]:
        seen, results = vlm.see([scene.view for scene in scenes]), []
        nouns = [(row, item.noun) for row, sample in enumerate(samples) for item in items[sample]]
        asked = when_asked(vlm, seen, nouns)
        for row, (sample, scene) in enumerate(zip(samples, scenes, strict=True)):
            signals = rows_of(asked, [owner == row for owner, _ in nouns])
            if answers:
                question, steps = vlm.question(answers[0]), [item.step for item in items[sample]]
                signals |= when_named(vlm, seen.select([row]), question, answers[1][sample], steps)
            if more:
                signals |= more(scene, [item.noun for item in items[sample]])
            results.append((signals, scene.detected))
        return results

    measured = run.each(
        stage,
        [sample for sample in items if items[sample]],
        work,
        min(BATCH, run.models.batch_size(0)),
        lambda sample: (items[sample], answers and (answers[0], answers[1][sample])),
    )
    rows = [(sample, item) for sample in measured for item in items[sample]]
    detected = [(measured[sample][1], item.noun) for sample, item in rows]
    grounded = grounding(run.models.words, run.models.detector.classes, detected)
    return Table(
        joined([signals for signals, _ in measured.values()]) | grounded,
        np.array([item.real for _, item in rows]),
        np.array([sample.id for sample, _ in rows]),
        np.array([item.category for _, item in rows]),
    )
