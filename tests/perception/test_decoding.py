import math
import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from sae_perception.decoding import opera
from sae_perception.decoding.baselines import BASELINES
from sae_perception.decoding.checked import decode_checked
from sae_perception.decoding.contrast import SIGNAL_KEPT, Contrast
from sae_perception.nouns import lookalikes, nouns_in
from sae_perception.scene import Scene
from sae_perception.scores import internal_confidence
from sae_perception.vlm import Vlm
from tiny_families import IMAGE, tiny


@pytest.fixture(scope="module")
def vlm():
    return Vlm(*tiny("llava"))


@pytest.fixture(scope="module")
def scenes(vlm):
    images = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    return [Scene(vlm.view(image, np.mgrid[:32, :32][0] // 8), {}, image) for image in images]


@pytest.mark.parametrize("method", [name for name in BASELINES if name != "nucleus"])
def test_a_baselines_batch_is_its_rows_alone(vlm, scenes, method):
    questions = [vlm.question("what?"), vlm.question("and this one?")]
    together = BASELINES[method](vlm, scenes, questions, 12)
    assert [
        BASELINES[method](vlm, [s], [q], 12)[0] for s, q in zip(scenes, questions, strict=True)
    ] == together
    assert all(0 < len(tokens) <= 12 for tokens in together)


def test_nucleus_samples_and_can_be_repeated(vlm, scenes):
    job = (vlm, scenes, [vlm.question("what?")] * 2, 12)
    assert BASELINES["nucleus"](*job) == BASELINES["nucleus"](*job) != BASELINES["greedy"](*job)


def test_contrast_is_the_published_formula_on_plausible_tokens():
    own, other = torch.tensor([[0.5, 0.46, 0.04]]), torch.tensor([[0.9, 0.09, 0.01]])
    scores = Contrast(SimpleNamespace(log_probs=other.log), 1.0)(None, own.log() + 7)
    assert scores[0].tolist() == pytest.approx(
        [math.log(0.25 / 0.9), math.log(0.46**2 / 0.09), -math.inf]
    )
    assert pytest.approx(0.863, abs=0.001) == SIGNAL_KEPT**0.5


def test_operas_products_are_those_of_the_full_attention_matrix(vlm, scenes):
    question = vlm.question("what?")
    context = vlm.see([scenes[0].view]).read([question])
    beams = opera.Beams([[]], torch.zeros(1), torch.ones(1, 0, dtype=torch.double), [[]])
    for _ in range(5):
        context, beams = opera._step(vlm, context, beams, {IMAGE}, [])
    model, _ = tiny("llava")
    model.set_attn_implementation("eager")
    ids = torch.tensor([scenes[0].view.ids.tolist() + question + beams.tokens[2]])
    assert IMAGE not in beams.tokens[2]
    pixels = vlm.inputs(scenes[0].image)["pixel_values"]
    rows = (
        model(input_ids=ids, pixel_values=pixels, output_attentions=True).attentions[-1][0].amax(0)
    )
    written = 50 * (rows / rows.sum(dim=1, keepdim=True))[-5:, -5:].double()
    expected = torch.stack([written[n:, n].prod() for n in range(5)])
    torch.testing.assert_close(beams.products[2], expected, rtol=0.02, atol=0)


def test_opera_rolls_back_when_attention_stays_on_one_token(vlm, scenes, monkeypatch):
    def answer():
        return opera.opera(vlm, vlm.see([scenes[0].view]), vlm.question("what?"), 12)

    monkeypatch.setattr(opera, "WARM_UP", 0)
    straight = answer()
    monkeypatch.setattr(opera, "PATIENCE", 2)
    assert answer() != straight


def test_internal_confidence_is_the_logit_lens_on_stock_hidden_states(vlm, scenes):
    inputs = vlm.inputs(scenes[0].image)
    states = torch.cat(vlm.model(**inputs, output_hidden_states=True).hidden_states)
    logits = vlm.model.lm_head(states[:, inputs["input_ids"][0] == IMAGE])
    top = logits.masked_fill(logits < logits.topk(50).values[..., -1:], -torch.inf).softmax(dim=-1)
    expected = float(top[..., vlm.continuation("cat")].max())
    assert float(internal_confidence(vlm, scenes[0], ["cat"])["ic"]) == pytest.approx(
        expected, 1e-3
    )


class Storyteller:
    """A model, a context and a judge in one. It can say only the stories that it is given."""

    stops = (0,)

    def __init__(self, stories, present, wanted=(), rows=None):
        self.stories, self.present, self.wanted, self.rows = stories, present, wanted, rows or [[]]
        self.words = [
            "<end>",
            *sorted({w for s in stories for w in s.split()}),
            "There",
            *"0123456789",
        ]
        self.guidance = None

    def run(self, limit=40, prose=False):
        return self.text(decode_checked(self, self, [[]], limit, None, self, prose)[0]).strip()

    def _with(self, rows):
        return Storyteller(self.stories, self.present, self.wanted, rows)

    def text(self, tokens):
        return re.sub(r" ([.,:])", r"\1", "".join(f" {self.words[t]}" for t in tokens if t))

    def continuation(self, word):
        return [self.words.index(word)]

    step_at = Vlm.step_at

    def probing(self, _):
        return None

    def select(self, _):
        return self

    def forgetting(self, counts):
        return self._with([self.rows[0][: len(self.rows[0]) - counts[0]]])

    def read(self, rows, _):
        return self._with([self.rows[0] + rows[0]])

    def logits(self):
        said, odds = [self.words[t] for t in self.rows[0]], torch.zeros(1, len(self.words))
        for story, chance in self.stories.items():
            if (words := [*story.split(), "<end>"])[: len(said)] == said:
                odds[0, self.words.index(words[len(said)])] += chance
        odds[0, 0] += 1e-9
        return (odds + 1e-20).log()

    def claims(self, text):
        nouns = list(nouns_in(text))
        return nouns + [word for word in lookalikes(text, nouns) if word.name == "orange"]

    def holds(self, names):
        return [name in self.present for _, name in names]

    def unsaid(self, _):
        return [self.words.index(word) for word in self.wanted]


@pytest.mark.parametrize(
    ("stories", "told"),
    [
        ({"A dog sleeps .": 1}, "A dog sleeps."),
        ({"A dog is on a bed .": 5, "A dog is on a rug .": 2}, "A dog is on a rug."),
        (
            {"A dog eats a pizza .": 90, "A dog eats a rug .": 1, "The dog runs .": 5},
            "The dog runs.",
        ),
        ({"A dog runs . A cat is near it .": 1}, "A dog runs."),
        ({"A dog is by a cat": 1}, ""),
        (
            {"The orange dog runs .": 5, "The red dog runs .": 4, "The dog runs .": 2},
            "The dog runs.",
        ),
    ],
    ids=["true", "next choice", "new sentence", "ends early", "last word", "no other colour"],
)
def test_what_fails_its_check_is_never_said(stories, told):
    assert Storyteller(stories, {"dog", "rug"}).run() == told


def test_the_word_at_the_token_limit_is_checked_too():
    stories = {"A dog is on a bed by it .": 5, "A dog is on a rug by it .": 2}
    assert Storyteller(stories, {"dog", "rug"}).run(limit=6) == "A dog is on a rug"


def test_what_is_there_but_unsaid_is_favoured_after_the_first_sentence():
    stories = {"A dog runs . A dog barks .": 5, "A dog runs . A rug lies .": 1, "A rug lies .": 2}
    assert Storyteller(stories, {"dog", "rug"}, ["rug"]).run() == "A dog runs. A rug lies."


def test_prose_does_not_announce_a_list():
    stories = {"A dog runs . Here it is :": 9, "A dog runs . It is big .": 1}
    assert Storyteller(stories, {"dog"}).run(prose=True) == "A dog runs. It is big."


def test_the_last_word_of_a_line_is_checked():
    teller = Storyteller({"A dog NL A cat NL A rug": 5, "A dog NL A rug": 2}, {"dog", "rug"})
    spelt = teller.text
    teller.text = lambda tokens: spelt(tokens).replace(" NL", "\n")
    assert teller.run() == "A dog\n A rug"
