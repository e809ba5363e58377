"""An instruction's text: its limits, and the order in time of its clauses."""

import re
import unicodedata

from sae_perception.errors import InputError

MAX_LENGTH = 500
_THEN = re.compile(r"[;!?]|\.(?!\S)|\b(?:(?:and )?(?:then|after that|afterwards|finally|lastly))\b")
_EARLIER = re.compile(r"\b(?:(?:but|and) first|(?:but )?before that)\b")
_SUBORDINATE = re.compile(r"(?<!look )\b(before|after|once)\b")


def cleaned(instruction: str) -> str:
    """The instruction as one line of plain text. Raises InputError if it cannot be one."""
    if len(instruction) > MAX_LENGTH:
        raise InputError(
            f"the instruction has {len(instruction)} characters; the limit is {MAX_LENGTH}"
        )
    text = unicodedata.normalize("NFKC", instruction)
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if not any(character.isalpha() for character in text):
        raise InputError('the instruction is empty; say where to go, such as "go to the sofa"')
    return text


def clauses_in_order(text: str) -> list[str]:
    """Split lower-case text at words of time, and put the parts in the order that they ask for."""
    later, *earlier = _EARLIER.split(text, maxsplit=1)
    if earlier:
        *done, last = clauses_in_order(later) or [""]
        first, *rest = clauses_in_order(earlier[0]) or [""]
        return [clause for clause in (*done, first, last, *rest) if clause]
    parts = [clause for sentence in _THEN.split(text) for clause in _subordinated(sentence)]
    return [part.strip(" ,") for part in parts if any(map(str.isalpha, part))]


def _subordinated(sentence: str) -> list[str]:
    main, *rest = _SUBORDINATE.split(sentence, maxsplit=1)
    if not rest:
        return [sentence]
    word, tail = rest
    side, comma, more = tail.partition(",")
    if not comma and not any(map(str.isalpha, main)):
        # "before the sofa visit the lamp": with no comma, part them at the second noun phrase.
        articles = list(re.finditer(r"(\w+ )?(to )?\b(the|an?|my)\b", tail))
        side, more = (
            (tail[: articles[1].start()], tail[articles[1].start() :])
            if articles[1:]
            else (tail, "")
        )
    sides, mains = _subordinated(side), [main, *_subordinated(more)]
    return mains + sides if word == "before" else sides + mains
