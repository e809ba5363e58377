"""CHAIR (Rohrbach et al., 2018): which COCO objects a caption names, and which are not there."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import lemminflect
import numpy as np
from numpy.typing import NDArray

from sae_perception.errors import InputError
from sae_perception.evaluation.files import read_text
from sae_perception.evaluation.intervals import Statistic
from sae_perception.nouns import singular

PUBLISHED_AT = "data/synonyms.txt of github.com/LisaAnne/Hallucination"
_YOUNG = "bird cat dog horse sheep cow elephant bear zebra giraffe animal cub"
# The reference scorer's own rewrites, beside the word list's two-word entries.
_PAIRS = {f"{age} {kind}": kind for age in ("baby", "adult") for kind in _YOUNG.split()} | {
    "bow tie": "tie",
    "toilet seat": "toilet",
    "passenger jet": "jet",
    "passenger train": "train",
    "home plate": "",
    "train track": "",
}
# Listed, but never merged by the reference scorer: "dining table" is found as "table", and
# "sports" has become "sport" by then.
_UNMERGED = ("dining table", "sports ball")
_TOKEN = re.compile(r"\w+(?:[-/]\w+)*|'\w+|\S")


class Mention(NamedTuple):
    category: str
    word: str
    start: int
    """Its first character in the caption."""


class WordList:
    def __init__(self, path: Path) -> None:
        lines = [line.strip().split(", ") for line in read_text(path).splitlines() if line.strip()]
        # Entries with a stray space or a capital never match, as in the reference scorer.
        self._categories = {word: line[0] for line in lines for word in line}
        if len(lines) < 2 or len(self._categories) == len(lines):
            raise InputError(f"{path} is not CHAIR's word list, which is {PUBLISHED_AT}")
        pairs = (word.strip() for word in self._categories if len(word.split()) == 2)
        self._pairs = {pair: pair for pair in pairs if pair not in _UNMERGED} | _PAIRS

    def mentions(self, caption: str) -> list[Mention]:
        return self.among(
            [(_lemma(t.group().lower()), t.start()) for t in _TOKEN.finditer(caption)]
        )

    def among(self, lemmas: Iterable[tuple[str, int]]) -> list[Mention]:
        """The mentions among a caption's base forms, each given with its first character."""
        tokens, words = list(lemmas), []
        while tokens:
            word, start = tokens.pop(0)
            if tokens and (pair := f"{word} {tokens[0][0]}") in self._pairs:
                word = self._pairs[pair]
                del tokens[0]
            words.append((word, start))
        has_toilet = any(word == "toilet" for word, _ in words)
        return [
            Mention(self._categories[word], word, start)
            for word, start in words
            if word in self._categories and not (has_toilet and word == "seat")
        ]

    def first_mentions(self, caption: str) -> list[Mention]:
        """Each word where it first occurs."""
        return list({m.word: m for m in reversed(self.mentions(caption))}.values())[::-1]

    def categories(self, captions: Iterable[str]) -> set[str]:
        return {mention.category for caption in captions for mention in self.mentions(caption)}


def _lemma(word: str) -> str:
    """As the reference's WordNet does, which also turns "skiing" into "ski" and keeps "men"."""
    if word.endswith(("ing", "ed")) and word not in ("potted", "parking"):
        return str(lemminflect.getAllLemmas(word).get("VERB", [word])[0])
    return word if word == "men" else singular(word)


_COUNTS = ("one", "bad", "mentions", "false", "named", "right", "true", "words", "repeats")


def counts(words: WordList, caption: str, truth: Collection[str]) -> list[float]:
    """One caption's share of every figure."""
    named = [mention.category for mention in words.mentions(caption)]
    false, plain = sum(category not in truth for category in named), re.findall(r"\w+", caption)
    phrases = [" ".join(plain[n : n + 5]).lower() for n in range(len(plain) - 4)]
    right, repeats = len(set(named) & set(truth)), len(set(phrases)) < len(phrases)
    return [
        1,
        false > 0,
        len(named),
        false,
        len(set(named)),
        right,
        len(truth),
        len(plain),
        repeats,
    ]


def _ratio(above: Sequence[str], below: Sequence[str]) -> Statistic:
    def statistic(rows: NDArray[np.float64]) -> float:
        top, bottom = (sum(rows[:, _COUNTS.index(n)].sum() for n in ns) for ns in (above, below))
        return float(top / bottom) if bottom else 0.0

    return statistic


FIGURES = {
    "chair_s": _ratio(["bad"], ["one"]),
    "chair_i": _ratio(["false"], ["mentions"]),
    "recall": _ratio(["right"], ["true"]),
    "precision": _ratio(["right"], ["named"]),
    "f1": _ratio(["right", "right"], ["named", "true"]),
    "length": _ratio(["words"], ["one"]),
    "repetition": _ratio(["repeats"], ["one"]),
}
"""Length is in words. Repetition is the share of captions that repeat a five-word phrase."""
