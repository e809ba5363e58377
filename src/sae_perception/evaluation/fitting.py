"""Fits the fusions: ridge logistic regressions, first on per-head signals and then on the rest."""

from collections.abc import Collection, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from sae_perception.calibration import Fusion, Fusions, features
from sae_perception.errors import InputError
from sae_perception.evaluation.measuring import Table
from sae_perception.signals import Signals, joined, rows_of

FOLDS, MIN_OF_EACH = 4, 8
PER_HEAD = 0.05
"""The scale of per-head inputs against single ones: there are thousands, so each is held small."""
SIGNALS = {
    "sae": ("entropy", "asked_entropy"),
    "mass": ("mass", "asked_mass"),
    "question": ("yes", "asked_mass", "asked_entropy"),
    "confidence": ("confidence", "position"),
    "detector": ("detector",),
}
"""The groups of features that an ablation can leave out."""
NOT_PORTABLE = (*SIGNALS["sae"], *SIGNALS["mass"], *SIGNALS["confidence"])


def fit_fusions(mentions: Table, questions: Table, without: Collection[str] = ()) -> Fusions:
    """Questions are many and mentions few, so both teach how the heads answer a question."""
    named, asked = (
        {name: values for name, values in features(table.signals).items() if name not in without}
        for table in (mentions, questions)
    )
    heads = {}
    if both := joined([_only(part, SIGNALS["question"]) for part in (named, asked)]):
        real, images = (
            np.r_[mentions.real, questions.real],
            np.r_[mentions.images, questions.images],
        )
        heads["presence"], held_out = _fit_crossed(both, real, images)
        named["presence"], asked["presence"] = held_out.split(
            [len(mentions.real), len(questions.real)]
        )
    if naming := _only(named, ("mass", "entropy")):
        heads["naming"], named["naming"] = _fit_crossed(naming, mentions.real, mentions.images)
    stages = {
        "asked": (questions, asked, ["presence"]),
        "proposed": (mentions, named, ["presence"]),
        "named": (mentions, named, ["presence", "naming", "confidence", "position"]),
    }
    alone, grounded = {}, {}
    for stage, (table, inputs, names) in stages.items():
        if not _only(inputs, names):
            continue
        alone[stage] = fit(_only(inputs, names), table.real)
        if "detector" in inputs:
            known = table.signals["known"].numpy()
            grounded[stage] = fit(
                rows_of(_only(inputs, [*names, "detector"]), known), table.real[known]
            )
    return Fusions(heads=heads, alone=alone, grounded=grounded)


def fit(inputs: Signals, real: NDArray[np.bool_]) -> Fusion:
    """Features are standardised for the fit, which is then folded into the weights."""
    if min(real.sum(), (~real).sum()) < MIN_OF_EACH:
        raise InputError(
            f"calibrating needs {MIN_OF_EACH} real and {MIN_OF_EACH} invented objects, but "
            f"the data gave {real.sum()} and {(~real).sum()}; use more images"
        )
    widths = [values.shape[1] for values in inputs.values()]
    columns = torch.cat(list(inputs.values()), dim=1).numpy()
    scales = np.repeat([PER_HEAD if width > 8 else 1 for width in widths], widths)
    mean, scale = columns.mean(axis=0), scales / (columns.std(axis=0) + 1e-3)
    model = LogisticRegression(max_iter=300).fit(((columns - mean) * scale).astype("f"), real)
    weights = np.array([float(f"{weight:.4g}") for weight in model.coef_[0] * scale])
    parts = (part.tolist() for part in np.split(weights, np.cumsum(widths)[:-1]))
    bias = float(model.intercept_[0] - mean @ weights)
    return Fusion(bias=round(bias, 4), weights=dict(zip(inputs, parts, strict=True)))


def _fit_crossed(
    inputs: Signals, real: NDArray[np.bool_], images: NDArray[np.int64]
) -> tuple[Fusion, torch.Tensor]:
    """Also each row's log-odds from a fit that did not see its image, for the next fit to trust."""
    whole, held_out = fit(inputs, real), torch.zeros(len(real), 1)
    for seen, unseen in GroupKFold(min(FOLDS, len(set(images)))).split(real, groups=images):
        held_out[unseen, 0] = fit(rows_of(inputs, seen), real[seen])(rows_of(inputs, unseen))
    return whole, held_out


def _only(inputs: Signals, names: Sequence[str]) -> Signals:
    return {name: inputs[name] for name in names if name in inputs}
