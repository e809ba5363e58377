"""Gathers the evidence on whether a region of an image shows a given thing."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sae_perception.attention import Guidance
from sae_perception.calibration import Fusions, features
from sae_perception.categories import CategoryMap
from sae_perception.closeups import GREY, closeups_for
from sae_perception.context import Context
from sae_perception.questions import GLANCING, NAMING
from sae_perception.regions import Box, Image, Region
from sae_perception.signals import Signals, on_image, when_asked
from sae_perception.vlm import View, Vlm
from sae_perception.vocabulary import COLOURS, MATERIALS, OTHER_NAMES
from sae_perception.words import Words, split_attributes

NAME_TOKENS, WORDS_A_GLANCE = 4, 6
WOVEN_MARGIN = 2.5
"""A model trained on glances lifts every noun, but keeps the right one this near its best guess."""
UNLIKELY = -9.0
"""The log-probability below which differences are noise."""


class Examined(NamedTuple):
    name: str
    """What the model calls the region, decoding under SAE guidance and not told any target."""
    signals: Signals
    """One row for each target."""
    seen: Context
    attention: tuple[float, ...]
    """On each image token, as the name began."""


def evidence(signals: Signals) -> Signals:
    """The inputs of the calibration's fusion for regions.

    DETR is often sure of what is not there, so it counts only as far as the model's name agrees.
    """
    names = "lift", "agreement", "sureness", "rival", "check", "reliability"
    inputs = {name: signals[name] for name in names}
    return features(inputs | {"backed": signals["detected"] ** 8 * signals["agreement"]})


class Examiner:
    def __init__(self, vlm: Vlm, words: Words, guidance: Guidance, fusions: Fusions) -> None:
        self._vlm, self._words, self._guidance, self._fusions = vlm, words, guidance, fusions
        self._closeups, self._naming = closeups_for(vlm), vlm.question(*NAMING)
        grey, whole = np.full((64, 64, 3), GREY, dtype=np.uint8), Box(0, 0, 64, 64)
        blank = self._asked_to_name(self._closeups.crop(grey, np.zeros((64, 64), "i4"), whole))
        self._prior = self._at_a_glance(grey, [whole])[0]
        self._when_blank = lru_cache(1024)(lambda noun: float(vlm.likelihood(blank, [noun])))

    def glance(
        self, image: Image, boxes: Sequence[Box], nouns: Sequence[str]
    ) -> tuple[Tensor, list[str]]:
        """(nouns, boxes): the lift of the first token of each noun's likeliest name, from one pass.

        Also the likeliest first tokens of all the boxes' names.
        """
        log_probs = self._at_a_glance(image, boxes)
        # Colours are likely for any region; half the lift keeps them from crowding out names.
        likeliest = (log_probs - self._prior / 2).topk(WORDS_A_GLANCE)
        ranked = likeliest.indices.flatten()[likeliest.values.flatten().argsort(descending=True)]
        words = dict.fromkeys(self._vlm.text([token]).strip().lower() for token in ranked.tolist())
        lifts = log_probs - self._prior
        if self._vlm.woven:
            lifts *= log_probs > log_probs.amax(dim=1, keepdim=True) - WOVEN_MARGIN
        rows = []
        for noun in nouns:
            first = self._first_tokens(noun)
            rows.append(lifts[:, first].gather(1, log_probs[:, first].argmax(1, keepdim=True)))
        return torch.cat(rows, dim=1).T, [word for word in words if word[1:]]

    def examine(
        self,
        image: Image,
        categories: CategoryMap,
        region: Region,
        classes: tuple[str, ...],
        targets: Sequence[str] | Callable[[Tensor], Sequence[str]],
        in_full: bool = False,
    ) -> Examined:
        """`targets` may depend on the log-probabilities of the name's first token."""
        vlm, crop = self._vlm, self._closeups.crop(image, categories, region.box, in_full)
        asked = self._asked_to_name(crop, self._guidance)
        assert asked.probe
        targets = targets(asked.log_probs()[0]) if callable(targets) else targets
        nouns = [split_attributes(target)[1] for target in targets]
        name, own = self._name(asked)
        seen = asked.forgetting([len(self._naming)])
        # Of two names for one thing, the model is tried on its own.
        said = [name if name in OTHER_NAMES.get(noun, ()) else noun for noun in nouns]
        question = when_asked(vlm, seen, [(0, noun) for noun in said])
        # The model likes to name a colour first, so "red box" may be likelier than "box".
        phrases = said if nouns == list(targets) else [*said, *targets]
        likelihood, blank = (
            values.clamp(min=UNLIKELY).view(-1, len(nouns))
            for values in (
                vlm.likelihood(asked, phrases),
                torch.tensor(list(map(self._when_blank, phrases))),
            )
        )
        agreement = torch.tensor([self._agreement(name, noun, classes) for noun in nouns])
        detected = torch.tensor([self.detected(region, noun, classes) for noun in nouns])
        return Examined(
            name,
            {
                "lift": (likelihood - blank).amax(dim=0),
                "agreement": agreement,
                "sureness": agreement * self._first_token_mass(asked, nouns),
                # How much likelier the model's own, different name is.
                "rival": (1 - agreement) * (own - likelihood.amax(dim=0)).clamp(0, 6),
                "check": self._fusions.probability("asked", question, detector=False).logit(1e-4),
                "reliability": asked.probe.reliability().cpu().expand(len(nouns)),
                "detected": detected,
            },
            seen,
            tuple(on_image(asked.probe, self._guidance.layers)[0].flatten().tolist()),
        )

    def detected(self, region: Region, noun: str, classes: tuple[str, ...]) -> float:
        """The detector's score, if its label means the noun."""
        meant = region.label and self._words.class_of(noun, classes) == region.label
        return region.score if meant else 0.0

    def attribute_fit(self, seen: Context, attribute: str, noun: str) -> float:
        """The probability of a colour or a material, against that of the likeliest one."""
        words, asked = COLOURS, (f"What color is the {noun}?", f" The {noun} is")
        if attribute not in COLOURS:
            words, asked = MATERIALS, (f"What is the {noun} made of?", f" The {noun} is made of")
        question = self._vlm.question(*asked)
        scores = self._vlm.likelihood(seen.read([question], seen.probing(self._guidance)), words)
        return float((scores[words.index(attribute)] - scores.max()).exp())

    def _agreement(self, name: str, noun: str, classes: tuple[str, ...]) -> float:
        """A "man" is a person, though the two words are not alike."""
        of_that_class = name and self._words.class_of(name.lower(), classes) == noun
        return 1.0 if of_that_class else self._words.agreement(name, noun)

    def _first_tokens(self, noun: str) -> list[int]:
        return [self._vlm.continuation(name)[0] for name in OTHER_NAMES.get(noun, [noun])]

    def _first_token_mass(self, asked: Context, nouns: Sequence[str]) -> Tensor:
        """The probability that the name begins as it did, or as any of each noun's names does."""
        probs = asked.log_probs()[0].exp().cpu()
        own = int(probs.argmax())
        return torch.stack([probs[list({own, *self._first_tokens(noun)})].sum() for noun in nouns])

    def _at_a_glance(self, image: Image, boxes: Sequence[Box]) -> Tensor:
        question = self._vlm.question(*GLANCING)
        views = [view.followed_by(question) for view in self._closeups.glances(image, boxes)]
        size = self._vlm.rows_at_once(max(len(view.ids) for view in views))
        batches = (views[start : start + size] for start in range(0, len(views), size))
        return torch.cat([self._vlm.see(batch).log_probs().cpu() for batch in batches])

    def _asked_to_name(self, view: View, guidance: Guidance | None = None) -> Context:
        return self._vlm.see([view.followed_by(self._naming)], guidance, keep_weights=True)

    def _name(self, asked: Context) -> tuple[str, float]:
        """With its log-probability."""
        tokens, total = [], 0.0
        while True:
            log_prob, token = asked.log_probs()[0].max(dim=0)
            if token.item() in self._vlm.stops or set(self._vlm.text([int(token)])) & set(".,\n"):
                break
            tokens.append(int(token))
            total += float(log_prob)
            if len(tokens) == NAME_TOKENS:
                break
            asked = asked.read([tokens[-1:]], asked.probing(self._guidance))
        return self._vlm.text(tokens).strip(" *"), total
