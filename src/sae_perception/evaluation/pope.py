"""POPE (Li et al., 2023): yes-or-no questions on whether an object is in the image."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sae_perception.evaluation.coco import Sample
from sae_perception.evaluation.intervals import with_intervals
from sae_perception.evaluation.pope_files import SPLITS, Question
from sae_perception.evaluation.run import Run
from sae_perception.guard import Guard
from sae_perception.saving import digest
from sae_perception.scene import Scene

ANSWER_TOKENS = 16


def means_yes(answer: str) -> bool:
    """POPE's own rule, by which even an empty answer is a yes."""
    return not {"No", "no", "not"} & set(answer.split(".")[0].replace(",", "").split(" "))


def evaluate_pope(
    run: Run, guard: Guard, questions: dict[Sample, list[Question]], methods: Sequence[str]
) -> dict[str, Any]:
    """The first method's figures, as means over the files, and under "methods" those of all."""
    texts = {s: list(dict.fromkeys(q.text for q in asked)) for s, asked in questions.items()}
    figures, rows = {}, {}
    for method in methods:
        ours = digest(guard.guidance, guard.fusions) * (method in ("checked", "sae-tuned"))
        answers = run.each(
            f"pope-{method}",
            list(questions),
            lambda some, scenes: [_answers(guard, scenes[0], texts[some[0]], method)],  # noqa: B023
            1,
            lambda sample: (texts[sample], ours),  # noqa: B023
        )
        rows[method] = {
            sample.path.name: [
                (q.split, q.label, means_yes(said[q.text])) for q in questions[sample]
            ]
            for sample, said in answers.items()
        }
        figures[method] = _scored(list(rows[method].values()))
    return (
        {"method": methods[0]}
        | figures[methods[0]]
        | {"methods": figures, "rows": rows[methods[0]]}
    )


def _answers(guard: Guard, scene: Scene, texts: list[str], method: str) -> dict[str, str]:
    if method == "checked":
        said = [answer.answer for answer in guard.answers(scene, texts)]
    else:
        size = guard.batch_size(method, ANSWER_TOKENS)
        batches = (texts[start : start + size] for start in range(0, len(texts), size))
        written = [
            t for b in batches for t in guard.write([scene] * len(b), b, method, ANSWER_TOKENS)
        ]
        said = [guard.vlm.text(tokens).strip() for tokens in written]
    return dict(zip(texts, said, strict=True))


def _figures(rows: NDArray[np.float64]) -> dict[str, float]:
    _, label, said = rows.T
    hits = label @ said
    return {
        "f1": 2 * hits / max(label.sum() + said.sum(), 1),
        "accuracy": (label == said).mean(),
        "precision": hits / max(said.sum(), 1),
        "recall": hits / max(label.sum(), 1),
        "yes_share": said.mean(),
    }


def _mean_over_files(name: str, rows: NDArray[np.float64]) -> float:
    return float(np.mean([_figures(rows[rows[:, 0] == n])[name] for n in np.unique(rows[:, 0])]))


FIGURES = {name: partial(_mean_over_files, name) for name in _figures(np.ones((1, 3)))}


def _scored(images: list[list[tuple[int, bool, bool]]]) -> dict[str, Any]:
    rows = np.vstack(images).astype(float)
    splits = {
        SPLITS[int(n)]: {k: round(float(v), 4) for k, v in _figures(rows[rows[:, 0] == n]).items()}
        for n in np.unique(rows[:, 0])
    }
    counts = {
        "images": len(images),
        "questions": len(rows),
        "errors": int((rows[:, 1] != rows[:, 2]).sum()),
    }
    return counts | with_intervals(FIGURES, images) | {"splits": splits}
