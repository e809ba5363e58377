"""Nouns, CHAIR's scorer and the benchmarks' statistics. None needs a model."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from sae_perception.evaluation import chair
from sae_perception.evaluation.captions import truncated
from sae_perception.evaluation.coco import Coco, Sample
from sae_perception.evaluation.detection import auroc, calibration_error
from sae_perception.evaluation.intervals import with_intervals
from sae_perception.evaluation.pope import means_yes
from sae_perception.nouns import lookalikes, nouns_in
from sae_perception.questions import is_yes_or_no, required, thing_sought


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("A man wearing a red tie is holding a watering can.", ["man", "tie", "watering can"]),
        (
            "Two hot dogs, an orange and a remote are on the dining table.",
            ["hot dog", "orange", "remote", "dining table"],
        ),
        (
            "The woman stands near the sink. People walk past the buses.",
            ["woman", "sink", "person", "bus"],
        ),
        ("The cat is orange, and it can be seen in a large, white box.", ["cat", "box"]),
        (
            "The kitchen cabinets are behind the man\u2019s knives.",
            ["kitchen cabinet", "man", "knife"],
        ),
        ("A remote sits by an individual. The dog runs.", ["remote", "individual", "dog"]),
        ("There is no dog, nor any cat, in the box. \u8fd9\u662f\u72d7\u3002", ["box"]),
        ("1. **Kite**: a frisbee next to a brick building", ["kite", "frisbee", "brick building"]),
    ],
)
def test_nouns(text, names):
    assert [noun.name for noun in nouns_in(text, ["hot dog"])] == names


@given(
    st.lists(
        st.sampled_from(
            [
                "a",
                "the",
                "can",
                ",",
                ".",
                "is",
                "dog",
                "dogs",
                "'s",
                "red",
                "İ",
                "and",
                "3",
                "\n",
                "-",
            ]
        )
        | st.text(max_size=4)
    )
)
def test_nouns_are_separate_stretches_of_any_text(words):
    text = " ".join(words)
    nouns = list(nouns_in(text))
    edges = [edge for noun in nouns for edge in (noun.start, noun.end)]
    assert edges == sorted(edges)
    assert all(noun.name and text[noun.start : noun.end].strip() for noun in nouns)
    assert not {word.end for word in lookalikes(text, nouns)} & {noun.end for noun in nouns}


@pytest.mark.parametrize(
    ("question", "sought", "needed", "closed"),
    [
        ("Is there a dog in the imange?", "dog", "dog", True),
        ("Can you see any DOGS here?? Answer yes or no.", "dogs", "dogs", True),
        (
            "Is there a bed big enough for a dog.",
            "bed big enough for a dog",
            "bed big enough ",
            True,
        ),
        ("Is the cat bigger than a horse?", "", "", True),
        ("Is it a cat or a dog?", "", "", False),
        ("Could I get a description?", "", "", False),
    ],
)
def test_questions_are_told_apart(question, sought, needed, closed):
    assert (thing_sought(question), required(question), is_yes_or_no(question)) == (
        sought,
        needed,
        closed,
    )


def test_without_a_file_of_splits_no_image_is_both_fitted_on_and_scored(data, tmp_path):
    (tmp_path / "instances.json").symlink_to(data / "coco/instances.json")
    fit, scored = (
        {s.id for s in Coco(tmp_path).samples(split, truth=False)} for split in ("fit", "eval")
    )
    assert fit
    assert (len(scored), fit & scored) == (1000, set())


@pytest.fixture(scope="module")
def words(data):
    return Coco(data).words


@pytest.fixture(scope="module")
def parity(data):
    return json.loads((data / "chair/parity_llava15.json").read_text())


def test_from_the_references_base_forms_every_mention_is_the_references(words, parity):
    for sentence in parity["sentences"]:
        found = words.among((word, 0) for word in sentence["words"])
        assert [mention.category for mention in found] == sentence["mscoco_generated_words"]


def test_from_the_captions_the_published_figures_come_out(words, parity):
    rows = [chair.counts(words, s["caption"], s["mscoco_gt_words"]) for s in parity["sentences"]]
    ours = {name: figure(np.array(rows, float)) for name, figure in chair.FIGURES.items()}
    published = parity["overall_metrics"]
    assert ours["chair_s"] == published["CHAIRs"]
    assert ours["chair_i"] == pytest.approx(published["CHAIRi"], abs=0.0005)
    for name in ("Recall", "Precision", "F1"):
        assert ours[name.lower()] == pytest.approx(published[name], abs=0.003)


def test_the_truth_is_the_references_but_for_its_taggers_slips(data):
    reference = json.loads((data / "chair/ground_truth.json").read_text())
    samples = Coco(data).samples("eval")
    assert len(samples) == 300
    assert sum(sample.truth != set(reference[str(sample.id)]) for sample in samples) <= 3
    assert not {s.id for s in samples} & {s.id for s in Coco(data).samples("fit")}


def test_truncation_keeps_the_fewest_words_that_reach_the_recall(words):
    captions = {
        Sample(1, None, frozenset(["dog", "teddy bear"])): "A dog has a teddy bear and a cat.",
        Sample(2, None, frozenset(["car", "bus"])): "There is a car. Far behind it is a bus.",
    }
    assert list(truncated(words, captions, 0.5).values()) == ["A dog has a", "There is a car."]
    assert next(iter(truncated(words, captions, 0.75).values())) == "A dog has a teddy bear"
    assert truncated(words, captions, 1) == captions


@pytest.mark.parametrize(
    ("answer", "yes"),
    [
        ("Yes, there is.", True),
        ("No.", False),
        ("There is not one", False),
        ("", True),
        ("A cat. No dog", True),
    ],
)
def test_popes_rule(answer, yes):
    assert means_yes(answer) == yes


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5))))
def test_auroc_is_scikit_learns_even_with_ties(rows):
    real, score = np.array([(0, 2), (1, 3), *rows], dtype=float).T
    assert auroc(real, score) == pytest.approx(roc_auc_score(real, score))


def test_calibration_error_does_not_let_ranges_cancel():
    assert calibration_error(np.array([1.0, 1, 0, 0]), np.array([0.2, 0.2, 0.8, 0.8])) == 0.8


def test_intervals_count_an_images_items_as_one():
    values = np.random.default_rng(0).normal(size=100)
    single = with_intervals({"mean": np.mean}, [[[value]] for value in values])
    assert with_intervals({"mean": np.mean}, [[[value]] * 9 for value in values]) == single
    assert np.ptp(single["intervals"]["mean"]) == pytest.approx(2 * 1.96 * values.std() / 10, 0.1)
