"""The little English grammar that a small model gets wrong: time order, negation and motion.

It knows function words and verbs of motion, and nothing about objects or tasks.
"""

import re

_DETERMINERS = "a|an|the|my|your|our|his|her|their|some|that|this|these|those"
_FILLERS = (
    "please|and|or|now|first|next|also|just|you|me|us|it|them|over|up|back|straight|there|here"
)
FUNCTION_WORDS = frozenset(f"{_DETERMINERS}|{_FILLERS}|to".split("|"))
_MOTION = re.compile(
    r"to|towards?|near|at|by|for|beside|behind|of|on|is|are|was|where's|s|go|going|get|find|finding|found"
    r"|(visit|approach|reach|seek|fetch|bring|show|inspect|check|see|spot|want|need)(s|n|ed|ing)?|locat\w+"
)
_NEGATED = re.compile(
    r"\b(?:don'?t|not|never|avoid\w*|ignore|without|away from|instead of)\b.*?(?=[,;.!?]|\b(?:but|then)\b|$)"
)
_THEN = re.compile(r"[;!?]|\.(?!\S)|\b(?:(?:and )?(?:then|after that|afterwards|finally|lastly))\b")
_EARLIER = re.compile(r"\b(?:(?:but|and) first|(?:but )?before that)\b")
_SUBORDINATE = re.compile(r"(?<!look )\b(before|after|once)\b")


def clauses_in_order(text: str) -> list[str]:
    """Split lower-case text at words of time, in the order asked for, less what it forbids."""
    text = _NEGATED.sub("", text)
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


def with_pronouns(clause: str, things: list[str]) -> str:
    """ "water the plant" becomes "water it"."""
    for thing in things:
        clause = re.sub(rf"\b(({_DETERMINERS}) )?{re.escape(thing)}\b", "it", clause)
    return clause


def is_only_motion(action: str) -> bool:
    """Whether all that is done to "it" is to go there: true of "walk to it", not of "mop it"."""
    governor, ungoverned = "", False
    for word in re.findall(r"[\w'-]+", action):
        if word in ("it", "them"):
            if governor and not _MOTION.fullmatch(governor):
                return False
            ungoverned = not governor
        elif word == "to" or word not in FUNCTION_WORDS:
            if ungoverned:  # "it needs mopping"
                return False
            governor = word
    return True
