"""Whether two short names mean the same thing, judged by a sentence encoder."""

import re
from functools import lru_cache

import torch
import transformers

from sae_perception.hub import WORDS_MODEL, model_folder
from sae_perception.loading import load_pretrained
from sae_perception.vocabulary import COLOURS, MATERIALS, NOT_THINGS, OTHER_NAMES, PEOPLE, THINGS

_SPELLINGS = {"grey": "gray", "wooden": "wood", "steel": "metal", "metallic": "metal"}
UNRELATED, SYNONYMS = 0.62, 0.8
"""Cosine similarities: sofa and chair are below the first, sofa and couch above the second."""
RELATED, SAME_CLASS, NEAR_WORD, SAME_WORD = 0.45, 0.66, 0.75, 0.9
_AFTER_THE_HEAD = re.compile(
    r" (?:with|on|in|of|that|which|filled|full|sitting|standing|and a)\b.*"
)


def split_attributes(phrase: str) -> tuple[tuple[str, ...], str]:
    """The colours and materials that are checked on their own, and the rest of the phrase.

    "red wooden box" gives (("red", "wood"), "box"). In "orange" and "wine glass" there are none.
    """
    *modifiers, head = phrase.lower().split() or [""]
    meant = [_SPELLINGS.get(word, word) for word in modifiers]
    attributes = tuple(word for word in meant if word in COLOURS + MATERIALS)
    shades = ("dark", "light", "pale", "bright") if attributes else ()
    rest = [w for w, m in zip(modifiers, meant, strict=True) if m not in attributes + shades]
    return (attributes, " ".join([*rest, head])) if attributes else ((), phrase)


class Words:
    def __init__(self, name: str = WORDS_MODEL) -> None:
        folder = model_folder(name)
        self._model = load_pretrained(
            transformers.AutoModel, folder, torch.device("cpu"), "float32"
        )
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self._embed = lru_cache(maxsize=4096)(lambda phrase: self._encode((phrase,))[0])
        self._table = lru_cache(maxsize=16)(self._encode)
        self._nearest = lru_cache(maxsize=4096)(self._find_nearest)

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
        if set(endings) & set(OTHER_NAMES.get(target, ())):
            return 1.0
        best = max(self._similarity(ending, target) for ending in endings)
        return min(max((best - UNRELATED) / (SYNONYMS - UNRELATED), 0.0), 1.0)

    def class_of(self, noun: str, classes: tuple[str, ...]) -> str:
        """Which of a detector's classes the noun means, if any.

        Ordinary nouns compete with the classes, so that a "sign" is not taken for a stop sign.
        """
        word, similarity = self._nearest(noun, classes)
        if word in PEOPLE and similarity >= RELATED:
            word, similarity = "person", 1.0
        return word if word in classes and similarity >= SAME_CLASS else ""

    def likeness(self, text: str, others: tuple[str, ...]) -> torch.Tensor:
        """The cosine similarity to each of the others."""
        return self._table(others) @ self._embed(text)

    def could_name(self, word: str, classes: tuple[str, ...]) -> bool:
        """Whether a word, read as a noun on its own, is a class: "bus" is, and "tennis" is not."""
        nearest, similarity = self._nearest(word, classes)
        return nearest in classes and similarity >= NEAR_WORD and word not in nearest.split()[:-1]

    def is_thing(self, noun: str, classes: tuple[str, ...]) -> bool:
        """False of what cannot be pointed at, such as "background" or "atmosphere"."""
        return self._nearest(noun, classes)[0] not in NOT_THINGS

    def _find_nearest(self, noun: str, classes: tuple[str, ...]) -> tuple[str, float]:
        known = (*classes, *PEOPLE, *THINGS, *NOT_THINGS)
        if noun in known:
            return noun, 1.0
        table = self._table(known)
        similarities = table @ self._embed(noun)
        # A compound is a kind of its head, unless it is another name for a class as a whole.
        if " " in noun and similarities[: len(classes)].max() < SYNONYMS:
            modifier, head = (self._nearest(word, classes) for word in noun.rsplit(" ", 1))
            # But a "television set" is a television.
            return modifier if head[0] in NOT_THINGS and modifier[1] >= SAME_WORD else head
        return known[int(similarities.argmax())], float(similarities.max())

    def _similarity(self, first: str, second: str) -> float:
        return float(self._embed(first) @ self._embed(second))

    @torch.inference_mode()
    def _encode(self, phrases: tuple[str, ...]) -> torch.Tensor:
        inputs = self._tokenizer(list(phrases), return_tensors="pt", padding=True, truncation=True)
        hidden = self._model(**inputs).last_hidden_state * inputs["attention_mask"][..., None]
        return torch.nn.functional.normalize(hidden.sum(dim=1), dim=1)
