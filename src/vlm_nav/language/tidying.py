"""Undoes what people do to words in a hurry: shorthand, fillers, stutters and typos."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from spellchecker import SpellChecker

from vlm_nav.language.lexicon import FUNCTION_WORDS, SHORTHAND

_TOKEN = re.compile(r"[^\W_]+(?:['-][^\W_]+)*|[,;:.!?&]")
_REWRITES = {
    r"<[^<>]*>": " ",
    r"(?:^|(?<= ))\d\d?[.)](?= )": " then ",
    r"\.{2,}|,{2,}| [-\u2013\u2014]+ |[()\u2014]": ", ",
    r"-+>|\u2192": " then ",
    r"\bt\.v\.?": "tv",
    r"(?<=[a-z]) (?:2|too|two) (?=(?:the|teh|da|my)\b)": " to ",
    r"(?<=[a-z]) (?:4|four) (?=(?:the|my|me)\b)": " for ",
    r"\band than\b": "and then",
    r"\b([a-z]+)(?: \1\b)+": r"\1",
    r"([a-z])\1{2,}": r"\1",
    r"\bfull stop\b|\b(?:period|question mark)$": ".",
    r"\bnext two\b": "next to",
    r"\breal (?:quick|fast)\b|\bi (?:suppose|guess|reckon)\b": "",
    r"\bcall (?:in|by|round)\b": "stop",
    r"-?\bcolou?red\b": "",
    r"(?:(?:that|which)(?:'s| is| are)? )?(?:(?:i|we) )?\b(?:made (?:out of|of|from)|painted)"
    r"(?= \w+(?: and \w+)?(?:[,.;!?]|$| please| then))": " that is",
    r"\bwhichever (\w+) is\b": r"the \1 that is",
}
Likeliest = Callable[[str, Sequence[str]], str]
"""Which of some words goes on from a text. The first is the one that was typed."""


def tidied(text: str, likeliest: Likeliest) -> list[str]:
    """Lower-case words and marks."""
    text = text.lower()
    for pattern, meaning in _REWRITES.items():
        text = re.sub(pattern, meaning, text)
    words: list[str] = []
    for token in _TOKEN.findall(text):
        for word in SHORTHAND.get(token, token).split():
            if word not in FUNCTION_WORDS and len(options := _spellings(word)) > 1:
                word = likeliest(" ".join(words[-6:]), options)
            words += [word] * (words[-1:] != [word])
    return words


def is_spelt(word: str) -> bool:
    return word in _dictionary()


def _spellings(word: str) -> list[str]:
    """The word, and if no dictionary has it, the commonest ones that are one slip away."""
    if not (word.isalpha() and 2 < len(word) < 20) or is_spelt(word):
        return [word]
    near = _dictionary().known(_dictionary().edit_distance_1(word))
    if not near and len(word) > 6:
        near = _dictionary().known(_dictionary().edit_distance_2(word))
    return [word, *sorted(near, key=lambda other: (-_dictionary()[other], other))[:6]]


@cache
def _dictionary() -> SpellChecker:
    return SpellChecker()
