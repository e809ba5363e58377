"""`sae calibrate`: finds SAE's layers and strength for a model, and fits the fusions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

from sae_perception.attention import Guidance
from sae_perception.calibration import Calibration
from sae_perception.decoding import PROMPT, TOKENS
from sae_perception.decoding.baselines import plain
from sae_perception.evaluation import chair
from sae_perception.evaluation.coco import Sample
from sae_perception.evaluation.crops import measure_crops
from sae_perception.evaluation.fitting import NOT_PORTABLE, fit, fit_fusions
from sae_perception.evaluation.measuring import Table, fit_tables
from sae_perception.evaluation.run import Run
from sae_perception.examiner import Examiner, evidence
from sae_perception.saving import digest
from sae_perception.scores import SCORES
from sae_perception.signals import joined

STRENGTHS = (0.25, 0.5, 1.0)
SWEEP_IMAGES = 64


def calibrate(
    run: Run,
    name: str,
    words: chair.WordList,
    samples: list[Sample],
    more_regions: Sequence[list[Sample]] = (),
    strength: float | None = None,
    crop_images: int = 120,
) -> tuple[Calibration, dict[str, Any]]:
    """Also a report of what was tried. A `strength` that is given is not searched for."""
    region_sets = [samples[:crop_images], *more_regions]
    mentions, questions = fit_tables(run, words, samples)
    fusions, layers = fit_fusions(mentions, questions), best_layers(mentions)
    tried = {
        s: _chair(run, words, samples[:SWEEP_IMAGES], Guidance(layers, s))
        for s in (STRENGTHS if strength is None else ())
    }
    if strength is None:
        # Pushing too hard makes the model repeat itself, which CHAIR's F1 alone would not notice.
        strength = max(tried, key=lambda s: tried[s]["f1"] - 0.1 * tried[s]["repetition"])
    guidance = Guidance(layers, strength)
    examiner = Examiner(run.models.vlm, run.models.words, guidance, fusions)
    crops = [measure_crops(run, examiner, some, digest(guidance, fusions)) for some in region_sets]
    signals, real = joined([part for part, _ in crops]), np.concatenate([r for _, r in crops])
    calibration = Calibration(
        name=name,
        identity=run.models.identity,
        fitted_on=f"{len(samples)} images: {len(mentions.real)} mentions, "
        f"{len(questions.real)} questions and {len(real)} trials on crops",
        images=sorted(sample.id for sample in samples),
        first_layer=layers.start,
        last_layer=layers.stop - 1,
        strength=strength,
        fusions=fusions,
        portable=fit_fusions(mentions, questions, NOT_PORTABLE),
        region=fit(evidence(signals), real),
    )
    report = calibration.model_dump(include={"fitted_on", "first_layer", "last_layer", "strength"})
    return calibration, report | {"strengths": {str(s): figures for s, figures in tried.items()}}


def best_layers(mentions: Table) -> range:
    """The run of layers, a quarter of the model or more, whose SAE reliability detects best."""
    depth = mentions.signals["mass"].shape[1]
    least = max(depth // 4, 1)
    runs = [slice(a, b) for a in range(depth) for b in range(a + least, depth + 1)]
    best = max(runs, key=lambda r: roc_auc_score(mentions.real, SCORES["sae"](mentions.signals, r)))
    return range(best.start, best.stop)


def _chair(
    run: Run, words: chair.WordList, samples: Sequence[Sample], guidance: Guidance
) -> dict[str, float]:
    vlm = run.models.vlm
    question = vlm.question(PROMPT)
    answers = run.each(
        "strengths",
        samples,
        lambda _, scenes: plain(vlm, scenes, [question] * len(scenes), TOKENS, guidance=guidance),
        run.models.batch_size(TOKENS),
        lambda _: guidance,
    )
    rows = np.array([chair.counts(words, vlm.text(t), s.truth) for s, t in answers.items()], float)
    return {name: round(figure(rows), 4) for name, figure in chair.FIGURES.items()}
