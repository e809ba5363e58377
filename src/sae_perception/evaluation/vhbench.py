"""VHBench-10's rule: the model errs when the false caption has the lower perplexity."""

from collections.abc import Mapping, Sequence
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray

from sae_perception.context import Context
from sae_perception.decoding.builtin import generate
from sae_perception.evaluation.coco import Sample
from sae_perception.evaluation.intervals import Statistic, share_interval, with_intervals
from sae_perception.evaluation.pairs import GROUPS, Pair, YesOrNo
from sae_perception.evaluation.pope import ANSWER_TOKENS, means_yes
from sae_perception.evaluation.run import Run
from sae_perception.questions import DESCRIBING
from sae_perception.regions import Image
from sae_perception.saving import digest
from sae_perception.vlm import Vlm

PairSets = Mapping[str, Mapping[Path, list[Pair]]]
Rows = dict[str, list[list[float]]]
"""By image, for each pair: its category's number, and whether the model erred."""


def evaluate_pairs(run: Run, sets: PairSets) -> tuple[dict[str, Any], dict[str, Rows]]:
    """Each set's error rates, also with a blank image, to show what wording gives away."""
    vlm, images = run.models.vlm, sorted({image for pairs in sets.values() for image in pairs})
    samples = [Sample(n, image) for n, image in enumerate(images)]
    blank = cache(lambda: _asked(vlm, np.full((64, 64, 3), 127, np.uint8)))

    def captions(sample: Sample) -> list[str]:
        own = (pair for pairs in sets.values() for pair in pairs.get(sample.path, ()))
        return list(dict.fromkeys(caption for pair in own for caption in pair[1:]))

    def work(some: list[Sample], pixels: list[Image]) -> list[dict[str, tuple[float, ...]]]:
        texts = captions(some[0])
        both = (log_perplexities(vlm, asked, texts) for asked in (_asked(vlm, pixels[0]), blank()))
        return [dict(zip(texts, zip(*both, strict=True), strict=True))]

    scores = {
        s.path: score for s, score in run.each_image("pairs", samples, work, 1, captions).items()
    }
    results, kept = {}, {}
    for name, pairs in sets.items():
        names = categories_of(pairs)
        rows = {
            # Two runs are paired by this key, so only on the very same items.
            f"{image.parent.name}/{image.name} {digest(own, names)}": [
                [
                    names.index(p.category),
                    *np.greater(scores[image][p.real], scores[image][p.hallucinated]).tolist(),
                ]
                for p in own
            ]
            for image, own in pairs.items()
            if image in scores
        }
        if rows:
            results[name], kept[name] = _scored(names, list(rows.values())), rows
    return results, kept


def evaluate_yes_or_no(run: Run, questions: Mapping[Path, list[YesOrNo]]) -> dict[str, Any]:
    """Answers are read by POPE's rule, where AutoHallusion's authors ask a large model."""
    vlm, samples = run.models.vlm, [Sample(n, image) for n, image in enumerate(questions)]

    def work(some: list[Sample], pixels: list[Image]) -> list[list[bool]]:
        seen = _seen(vlm, pixels[0])
        answers = (
            generate(vlm, seen, [vlm.question(q.question)], ANSWER_TOKENS)[0]
            for q in questions[some[0].path]
        )
        return [[means_yes(vlm.text(answer).strip()) for answer in answers]]

    said = run.each_image("yes-or-no", samples, work, 1, lambda sample: questions[sample.path])
    right = [
        a == q.label
        for s, answers in said.items()
        for a, q in zip(answers, questions[s.path], strict=True)
    ]
    interval = share_interval(sum(right), len(right))
    return {
        "questions": len(right),
        "accuracy": sum(right) / len(right),
        "intervals": {"accuracy": interval},
    }


def log_perplexities(vlm: Vlm, asked: Context, captions: Sequence[str]) -> list[float]:
    size = min(8, vlm.rows_at_once(asked.mask.shape[1] + max(map(len, captions)) // 2))
    totals = torch.cat(
        [vlm.likelihood(asked, captions[n : n + size]) for n in range(0, len(captions), size)]
    )
    return [
        -float(total) / len(vlm.continuation(text))
        for total, text in zip(totals, captions, strict=True)
    ]


def categories_of(pairs: Mapping[Path, list[Pair]]) -> list[str]:
    found = {pair.category for own in pairs.values() for pair in own}
    known = [name for group in GROUPS.values() for name in group if name in found]
    return known + sorted(found - set(known))


def error_rates(names: list[str], column: int = 1) -> dict[str, Statistic]:
    """Overall, by category and by group, from rows as in `Rows`."""

    def rate(members: Sequence[str], rows: NDArray[np.float64]) -> float:
        chosen = rows[np.isin(rows[:, 0], [n for n, name in enumerate(names) if name in members])]
        return float(chosen[:, column].mean()) if len(chosen) else np.nan

    parts = {"all": names} | {name: [name] for name in names}
    parts |= {
        group: list(members) for group, members in GROUPS.items() if set(members) & set(names)
    }
    return {name: partial(rate, members) for name, members in parts.items()}


def chart(results: Mapping[str, Any]) -> bytes:
    """Each set's error rate by category, as a PNG."""
    heights = [len(result["categories"]) + 2 for result in results.values()]
    figure = Figure((7, 0.42 * sum(heights)), layout="constrained")
    panels = figure.subplots(len(results), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (name, result) in zip(panels, results.items(), strict=True):
        rows, places = result["categories"].values(), np.arange(len(result["categories"]))
        for shift, key, label, shade in (
            (-0.2, "error", "with the image", "C0"),
            (0.2, "blank_error", "blank image", "0.7"),
        ):
            axes.barh(places + shift, [row[key] for row in rows], 0.4, label=label, color=shade)
        axes.hlines(
            places - 0.2, *np.transpose([row["intervals"]["error"] for row in rows]), "black"
        )
        axes.axvline(0.5, color="0.3", linestyle=":")
        labels = [f"{category} ({row['pairs']})" for category, row in result["categories"].items()]
        axes.set_yticks(places, labels, parse_math=False)
        axes.set(
            title=name, xlim=(0, 1), xlabel="share of pairs wrong", ylim=(len(places) - 0.4, -0.6)
        )
        axes.legend()
    figure.savefig(content := BytesIO(), format="png")
    return content.getvalue()


def _seen(vlm: Vlm, image: Image) -> Context:
    return vlm.see([vlm.view(image, np.zeros(image.shape[:2], np.int32))])


def _asked(vlm: Vlm, image: Image) -> Context:
    return _seen(vlm, image).read([vlm.question(DESCRIBING)])


def _scored(names: list[str], images: list[Any]) -> dict[str, Any]:
    seen, rows = with_intervals(error_rates(names), images, 400), np.vstack(images).astype(float)
    blank = {name: round(rate(rows), 4) for name, rate in error_rates(names, 2).items()}

    def figures(name: str) -> dict[str, Any]:
        return {
            "error": seen[name],
            "blank_error": blank[name],
            "intervals": {"error": seen["intervals"][name]},
        }

    counts = {name: int((rows[:, 0] == n).sum()) for n, name in enumerate(names)}
    return figures("all") | {
        "images": len(images),
        "pairs": len(rows),
        "categories": {
            name: figures(name) | {"pairs": count} for name, count in counts.items() if count
        },
        "groups": {group: figures(group) for group in GROUPS if seen.get(group) is not None},
    }
