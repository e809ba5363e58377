"""`sae eval chair`: writes captions by each method, and scores them."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sae_perception.decoding import TRUNCATION
from sae_perception.evaluation import chair
from sae_perception.evaluation.coco import Sample
from sae_perception.evaluation.intervals import with_intervals
from sae_perception.evaluation.measuring import greedy_captions
from sae_perception.evaluation.run import Run
from sae_perception.guard import Guard
from sae_perception.saving import digest, write_whole


def evaluate_chair(
    run: Run,
    guard: Guard,
    words: chair.WordList,
    samples: Sequence[Sample],
    methods: Sequence[str],
    prompt: str,
    limit: int,
) -> dict[str, Any]:
    """The first method's figures, and under "methods" those of all.

    "truncation" is greedy's captions, cut short until their recall is the first method's.
    """
    figures: dict[str, dict[str, Any]] = {}
    for method in methods:
        captions = _captions(run, guard, samples, method, prompt, limit)
        if method == TRUNCATION:
            captions = truncated(words, captions, figures[methods[0]]["recall"])
        rows = [chair.counts(words, text, sample.truth) for sample, text in captions.items()]
        figures[method] = {"images": len(rows)} | with_intervals(chair.FIGURES, rows)
        lines = (json.dumps({"image_id": s.id, "caption": c}) + "\n" for s, c in captions.items())
        write_whole(run.out / f"captions-{method}.jsonl", "".join(lines).encode())
    return {"method": methods[0]} | figures[methods[0]] | {"methods": figures}


def truncated(
    words: chair.WordList, captions: Mapping[Sample, str], recall: float
) -> dict[Sample, str]:
    """All cut at the fewest words that still reach the recall."""
    ends = {s: [word.end() for word in re.finditer(r"\S+", text)] for s, text in captions.items()}
    needed = [
        int(np.searchsorted(ends[sample], start, "right")) + len(word.split())
        for sample, text in captions.items()
        for category, word, start in {m.category: m for m in words.mentions(text)[::-1]}.values()
        if category in sample.truth
    ]
    wanted = round(recall * sum(len(sample.truth) for sample in captions))
    if wanted >= len(needed):
        return dict(captions)
    count = sorted(needed)[wanted - 1] if wanted else 0
    return {s: text[: [0, *ends[s][:count]][-1]] for s, text in captions.items()}


def _captions(
    run: Run, guard: Guard, samples: Sequence[Sample], method: str, prompt: str, limit: int
) -> dict[Sample, str]:
    if method in ("greedy", TRUNCATION):
        answers = greedy_captions(run, samples, prompt, limit)
    else:
        ours = method in ("checked", "sae-tuned")
        settings = (prompt, limit, digest(guard.guidance, guard.fusions) * ours)
        answers = run.each(
            method,
            samples,
            lambda _, scenes: guard.write(scenes, [prompt] * len(scenes), method, limit),
            guard.batch_size(method, limit),
            lambda _: settings,
        )
    return {sample: guard.vlm.text(tokens).strip() for sample, tokens in answers.items()}
