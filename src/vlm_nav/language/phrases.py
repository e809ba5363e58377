"""Finds the phrases that name things, and puts a numbered mark in the place of each."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import lemminflect

from sae_perception.nouns import singular
from sae_perception.vocabulary import MATERIALS
from vlm_nav.language.lexicon import (
    BELONGINGS,
    DETERMINERS,
    FUNCTION_WORDS,
    HUES,
    MOTION,
    PREPOSITIONS,
)
from vlm_nav.language.step import START

MARK = r"the thing(\d+)\b"
_PLACINGS = {
    **dict.fromkeys(("nearest", "closest", "nearer"), "nearest"),
    **dict.fromkeys(("farthest", "furthest", "farther", "further", "distant", "far"), "farthest"),
    **dict.fromkeys(("left", "leftmost", "left-hand", "left-most"), "left"),
    **dict.fromkeys(("right", "rightmost", "right-hand", "right-most"), "right"),
}
_IDLE = frozenset("most other same very own ol damn bloody stupid two three four".split())
_BEFORE_NO_NOUN = frozenset("you i i'm is isn't are be it's that's not".split())
"""These are followed by a verb, or by what is said of something."""
_HERE = (
    r"(?:to )?(?:me|us|here|base|home|where (?:you|we|i)(?:'\w+)?(?: (?:are|were|am|started|began"
    r"|set|came|from|off|out|standing|right|now|currently))*"
    r"|(?:the|your|this|my) (?:\w+ )?(?:start|beginning|position|spot|point|place|location|side))"
)
_RETURN = re.compile(
    rf"\b(?:(?:come|coming|came|go|going|head\w*|hurry|get\w*|walk\w*|run|report\w*|way|circle|trot"
    rf"|be|then|and|,)(?: (?:straight|right|on|all the way))? back(?! (?:door|of|up|down)\b)"
    rf"|return\w*|retrace your steps|(?:finish|end)(?: up)?(?: back)?(?= where)|resume(?= your)"
    rf"|come(?= to me))(?: (?:over |at )?{_HERE}| to (?=where))?(?![\w']| (?:to|at|the|my|a|it)\b)"
)


@dataclass
class Mention:
    noun: str
    """With its adjectives. For "the red one" it is just "red", and `is_pronoun` is set."""
    is_pronoun: bool = False
    relation: str = ""
    anchor: str = ""
    unlike: str = ""


def marked(words: list[str], is_thing: Callable[[str, bool], bool]) -> tuple[str, list[Mention]]:
    """`is_thing` judges a noun, and is told whether a determiner vouches for it."""
    mentions = [Mention(START)]

    def going_back(match: re.Match[str]) -> str:
        return f"{match[0].split()[0] if re.match('then|and|,', match[0]) else ''} go to thing0"

    words = _RETURN.sub(going_back, " ".join(words)).split()
    out: list[str] = []
    n = 0
    while n < len(words):
        determined = words[n] in DETERMINERS
        end = _phrase_end(words, n + determined, determined)
        mention = _mention(words[n + determined : end], determined, is_thing)
        if words[n] == "thing0" or mention:
            mentions += [_resolved(mention, mentions[-1])] if mention else []
            out += ["the", f"thing{len(mentions) - 1}" if mention else "thing0"]
            n = end if mention else n + 1
            if mention and words[end - 1].endswith("'s"):
                out.append("is")
        else:
            out += words[n : (end := max(end, n + 1) if determined else n + 1)]
            n = end
    return " ".join(out), mentions


def _resolved(mention: Mention, last: Mention) -> Mention:
    """After "the blue bin", "the grey one" is a second bin."""
    *_, noun = words = last.noun.split() or [""]
    if mention.is_pronoun and mention.noun in HUES and set(words[:-1]) & HUES:
        return Mention(f"{mention.noun} {noun}", False, mention.relation)
    return mention


def _mention(
    words: list[str], determined: bool, is_thing: Callable[[str, bool], bool]
) -> Mention | None:
    words = [word for word in words if word not in _IDLE and word != ","]
    relation = next((_PLACINGS[word] for word in words[:-1] if word in _PLACINGS), "")
    words = [word for word in words[:-1] if word not in _PLACINGS] + words[-1:]
    while words[1:] and words[0].endswith("'s") and not words[1].endswith("ing"):
        words.pop(0)
    if not words:
        return None
    if words[-1] in ("one", "ones"):
        return Mention(" ".join(words[:-1]), True, relation) if determined or words[1:] else None
    head = words.index("of") - 1 if "of" in words else -1
    word = words[head].removesuffix("'s")
    words[head] = word if word in classes(word).get("NOUN", ()) else singular(word)
    noun = " ".join(words)
    return Mention(noun, False, relation) if is_thing(noun, determined) else None


def _phrase_end(words: list[str], start: int, determined: bool) -> int:
    """Just past the last noun of the run of adjectives and nouns that begins at `start`."""
    padded, end = [*words, ".", "."], start
    for n in range(start, min(len(words), start + 8)):
        before, word, after = padded[n - 1], padded[n], padded[n + 1]
        if word == "of" and end == n > start and after not in FUNCTION_WORDS and after.isalpha():
            continue
        if (
            word in (",", "and")
            and determined
            and n > start
            and _is_adjective(before)
            and _is_adjective(after)
        ):
            end = start  # "the big, black and white box"
            continue
        opening = n == start or (end == start and determined)
        if not _belongs(before, word, after, opening, determined):
            break
        if word in ("one", "ones") or (_is_noun(word) and word not in _PLACINGS):
            end = n + 1
        if word in ("one", "ones") or (word.endswith("'s") and not _is_noun(after)):
            break
    return end


def _belongs(before: str, word: str, after: str, opening: bool, determined: bool) -> bool:
    kinds = classes(word)
    modifies = after not in FUNCTION_WORDS and after[0].isalnum()
    if not word[0].isalpha() or word == "thing0" or re.search(r"'(?!s$)", word):
        return False
    if word.removesuffix("'s") in FUNCTION_WORDS or set(kinds) == {"ADV"}:
        return word in ("back", "near", "outside") and opening and determined and modifies
    if word in _PLACINGS or word in _IDLE:
        return opening and modifies
    if word == "can":
        return (determined or not opening) and after not in ("you", "i", "we", "be", "wait")
    if opening and not determined:
        if before in _BEFORE_NO_NOUN or (before == "and" and word in MATERIALS and not modifies):
            return before == "not" and modifies
        if (word in MOTION or after in DETERMINERS) and not kinds:
            return False  # a verb that the dictionary lacks
    if "VERB" not in kinds or (opening and determined):
        return True
    if after in DETERMINERS or after in ("me", "it", "us", "them", "yourself"):
        return False
    base = kinds["VERB"][0]
    if opening:  # with no determiner, "check fridge" and "head over" begin with verbs
        is_order = (
            before in (".", ",", "and", "then", "you", "please", "to", "i", "me") and base == word
        )
        governs = after in PREPOSITIONS and is_order and before != "to"
        return not ((base in MOTION and word != "walking") or governs) and (
            "NOUN" in kinds or modifies
        )
    if is_past(word) and _is_noun(before) and not _is_adjective(before):
        return False
    if word.endswith(("ing", "ed")) and base != word:
        return (modifies and word != "saying") or ("NOUN" in kinds and not _is_noun(before))
    if base in MOTION:  # "the coat stand", but not "the bed go to" or "the lamp comes first"
        return base == "stand" and after not in ("by", "next", "there", "still")
    return "NOUN" in kinds and base not in ("need", "keep", "want", "turn", "leave", "mind")


def _is_adjective(word: str) -> bool:
    return "ADJ" in classes(word) and word not in FUNCTION_WORDS and word not in ("light", "safe")


def _is_noun(word: str) -> bool:
    kinds = classes(word.removesuffix("'s"))
    known = not kinds or "NOUN" in kinds or word in BELONGINGS
    return word not in FUNCTION_WORDS and word[0].isalpha() and known


def is_past(word: str) -> bool:
    """Whether it can be a verb's past form, and no noun or verb in the present."""
    kinds = classes(word)
    bases = kinds.get("VERB", (word,))
    return word not in bases and "NOUN" not in kinds and not word.endswith(("s", "ing"))


@lru_cache(maxsize=4096)
def classes(word: str) -> dict[str, tuple[str, ...]]:
    """Its base forms, by word class; empty if the dictionary lacks it."""
    return dict(lemminflect.getAllLemmas(word))
