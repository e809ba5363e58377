"""`sae eval detect`: how well each score tells real objects from invented ones in captions."""

import io
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_curve

from sae_perception.attention import Guidance
from sae_perception.decoding import PROMPT
from sae_perception.evaluation.coco import Coco, Sample
from sae_perception.evaluation.fitting import SIGNALS, fit_fusions
from sae_perception.evaluation.intervals import with_intervals
from sae_perception.evaluation.measuring import (
    Table,
    first_mentions,
    fit_tables,
    greedy_captions,
    measure,
)
from sae_perception.evaluation.run import Run
from sae_perception.guard import Guard
from sae_perception.saving import write_whole
from sae_perception.scores import SCORES, internal_confidence

Column = NDArray[np.float64]
BINS, POSITION_BINS = 10, 4
PROBABILITIES = ("ours", "ours_without_detector")


def evaluate_detection(
    run: Run,
    guard: Guard,
    coco: Coco,
    samples: Sequence[Sample],
    limit: int,
    with_ic: bool = False,
    ablation_images: int = 0,
) -> dict[str, Any]:
    """On the first mentions in greedy captions. Real is the positive class."""
    captions = greedy_captions(run, samples, PROMPT, limit)
    items = first_mentions(run, coco.words, captions)
    more = partial(internal_confidence, guard.vlm) if with_ic else None
    table = measure(run, "mentions" + "-ic" * with_ic, items, (PROMPT, captions), more)
    signals, published = table.signals, Guidance.published(guard.vlm.depth).layers
    tuned = guard.guidance.layers
    scores = {
        "ours": guard.fusions.probability("named", signals),
        "ours_without_detector": guard.fusions.probability("named", signals, detector=False),
        "detector": signals["detector"],
        "yes": signals["yes"],
        "sae_tuned": SCORES["sae"](signals, slice(tuned.start, tuned.stop)),
        **{name: f(signals, slice(published.start, published.stop)) for name, f in SCORES.items()},
        **({"ic": signals["ic"]} if with_ic else {}),
    }
    columns = {name: values.double().numpy() for name, values in scores.items()}
    figures = {name: _figures(table, c, name in PROBABILITIES) for name, c in columns.items()}
    write_whole(run.out / "detection.png", _curves(table.real, columns))
    result = {
        "images": len(captions),
        "mentions": len(table.real),
        "real_share": round(float(table.real.mean()), 4),
        "methods": figures,
        "plot": str(run.out / "detection.png"),
    }
    if ablation_images:
        fitting = fit_tables(run, coco.words, coco.samples("fit", ablation_images))
        result["ablation"] = _ablation(table, *fitting)
    return result


def auroc(real: Column, score: Column) -> float:
    """NaN unless both kinds occur. From ranks, which is quick enough to bootstrap."""
    count, others = real.sum(), len(real) - real.sum()
    above = rankdata(score) @ real - count * (count + 1) / 2
    return float(above / (count * others)) if count and others else np.nan


def calibration_error(real: Column, probability: Column) -> float:
    """The expected gap between probability and frequency, over ten equal ranges."""
    bins = np.minimum(probability * BINS, BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, probability - real)).sum() / len(real))


def _figures(table: Table, score: Column, is_probability: bool = False) -> dict[str, Any]:
    position = table.signals["position"].numpy()
    rows = np.c_[table.real, score]
    figures = {"auroc": lambda rows: auroc(*rows.T)}
    if is_probability:
        figures["calibration_error"] = lambda rows: calibration_error(*rows.T)
    # Inventions come late and attention fades, so a score may only be telling the position.
    bins = np.digitize(position, np.quantile(position, np.arange(1, POSITION_BINS) / POSITION_BINS))
    within = [value for n in set(bins) if np.isfinite(value := auroc(*rows[bins == n].T))]
    return with_intervals(figures, [rows[table.images == n] for n in np.unique(table.images)]) | {
        "ap": round(float(average_precision_score(table.real, score)), 4),
        "auroc_at_equal_position": round(float(np.mean(within)), 4) if within else None,
    }


def _ablation(table: Table, mentions: Table, questions: Table) -> dict[str, Any]:
    """Fusions fitted anew on `fit`, each without some signals, and scored on `table`."""
    variants = {f"without_{name}": names for name, names in SIGNALS.items()}
    variants |= {
        f"without_detector_or_{name}": (*names, "detector")
        for name, names in SIGNALS.items()
        if name != "detector"
    }
    scores = {
        name: fit_fusions(mentions, questions, without).probability("named", table.signals).numpy()
        for name, without in {"all": (), **variants}.items()
    }
    # SAE's categories are the detector's boxes, so it goes too when the detector is to be blind.
    blind, unseen = ("detector", *SIGNALS["sae"]), np.zeros(len(table.real))
    classes = np.unique(np.r_[table.categories, mentions.categories, questions.categories])
    for half in (classes[::2], classes[1::2]):
        others = (part.where(~np.isin(part.categories, half)) for part in (mentions, questions))
        held_out = np.isin(table.categories, half)
        fusions = fit_fusions(next(others), next(others), blind)
        unseen[held_out] = fusions.probability("named", table.signals).numpy()[held_out]
    scores["unseen_classes"] = unseen
    return {name: _figures(table, score.astype(float), True) for name, score in scores.items()}


def _curves(real: NDArray[np.bool_], scores: Mapping[str, Column]) -> bytes:
    figure = Figure((12, 5), layout="constrained")
    roc, pr = figure.subplots(1, 2)
    for n, (name, score) in enumerate(scores.items() if 0 < real.mean() < 1 else ()):
        style = {
            "color": f"C{n % 10}",
            "linestyle": "-" if n < 10 else "--",
            "linewidth": 1 + (n < 2),
        }
        label = f"{name.replace('_', ' ')}  {auroc(real.astype(float), score):.3f}"
        roc.plot(*roc_curve(real, score)[:2], label=label, **style)
        pr.plot(*precision_recall_curve(real, score)[1::-1], **style)
    roc.set(title="ROC", xlabel="invented objects kept", ylabel="real objects kept")
    pr.set(title="Precision and recall", xlabel="real objects kept", ylabel="real, of those kept")
    pr.set_ylim(max(0, real.mean() - 0.1), 1.005)
    if roc.lines:
        figure.legend(title="AUROC", loc="outside right upper")
    figure.savefig(content := io.BytesIO(), format="png")
    return content.getvalue()
