"""Whether two short names mean the same thing, judged by a sentence encoder."""

import re
from functools import lru_cache

import torch
import transformers

from sae_perception.hub import WORDS_MODEL, model_folder
from sae_perception.loading import load_pretrained

COLOURS = (
    "black",
    "white",
    "gray",
    "red",
    "orange",
    "yellow",
    "green",
    "blue",
    "purple",
    "pink",
    "brown",
)
UNRELATED, SYNONYMS = 0.62, 0.8
"""Cosine similarities: sofa and chair are below the first, sofa and couch above the second."""
_AFTER_THE_HEAD = re.compile(
    r" (?:with|on|in|of|that|which|filled|full|sitting|standing|and a)\b.*"
)


def split_colour(phrase: str) -> tuple[str, str]:
    """ "red box" gives ("red", "box"); "box" and "orange" have no colour."""
    first, _, rest = phrase.lower().partition(" ")
    colour = "gray" if first == "grey" else first
    return (colour, rest) if rest and colour in COLOURS else ("", phrase)


class Words:
    def __init__(self, name: str = WORDS_MODEL) -> None:
        folder = model_folder(name)
        self._model = load_pretrained(transformers.AutoModel, folder, torch.device("cpu"))
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self._embed = lru_cache(maxsize=4096)(self._encode)

    def agreement(self, name: str, target: str) -> float:
        """1 if `name` is a kind of `target` or its synonym, falling to 0 if it is something else.

        English puts the head noun last: a "green watering can" is a can, a "TV stand" is no TV.
        """
        words = _AFTER_THE_HEAD.sub("", name.lower()).split()
        target = target.lower()
        if not words:
            return 0.0
        modifier_only = target in words[:-1] and self._similarity(words[-1], target) < UNRELATED
        endings = [words[-1]] if modifier_only else [" ".join(words[n:]) for n in range(len(words))]
        best = max(self._similarity(ending, target) for ending in endings)
        return min(max((best - UNRELATED) / (SYNONYMS - UNRELATED), 0.0), 1.0)

    def _similarity(self, first: str, second: str) -> float:
        return float(self._embed(first) @ self._embed(second))

    @torch.inference_mode()
    def _encode(self, phrase: str) -> torch.Tensor:
        hidden = self._model(**self._tokenizer(phrase, return_tensors="pt")).last_hidden_state
        return torch.nn.functional.normalize(hidden[0].float().mean(dim=0), dim=0)
