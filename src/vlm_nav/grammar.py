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
_GO = "go|walk|head|move|come|find|visit|look|navigate|approach"
_NEXT_ORDER = (
    rf"(?:(?:please|just|instead) )*(?:{_GO}|(?!(?:n?or|and|to|near)\b)\w+ (?:{_DETERMINERS}))\b"
)
# A prohibition runs on through a list of things, up to the next order.
_END = rf"[;.!?]|$|\b(?:but|then)\b|(?:,|\band) +(?:and )?{_NEXT_ORDER}"
_NEGATED = re.compile(
    rf"\bwithout\b.*?(?={_END}|\b(?:{_GO})\b)"
    r"|\b(?:\w+n't|dont|cannot|not|never|no need|avoid\w*|ignor\w+|skip\w*|except|rather than"
    rf"|(?:away|apart) from|(?:instead|clear) of)\b.*?(?={_END})"
)
# Idioms that only look like prohibitions or words of time, and what they mean.
_IDIOMS = {
    r"(?:don'?t|do not) forget(?: to)?|why (?:don't you|not)|at once|once (?:more|again)": "",
    r"(?:but )?not (?:before|until)": "after",
    r"and after(?= (?:go|walk|head|find|visit)\b)|after (?:this|that)|afterwards?": "then",
    r"before (?:that|this|you do(?: that| so)?|doing (?:that|so))": "but first",
    r"but ([^,;.]+) first": r"but first \1",
}
_THEN = re.compile(r"[;!?]|\.(?!\S)|\b(?:(?:and )?(?:then|finally|lastly))\b")
_EARLIER = re.compile(r"\b(?:but|and) first\b")
_SUBORDINATE = re.compile(r"(?<!look )\b(before|after|once)\b")


def clauses_in_order(text: str) -> list[str]:
    """Split lower-case text at words of time, in the order asked for, less what it forbids."""
    for idiom, meaning in _IDIOMS.items():
        text = re.sub(rf"\b(?:{idiom})\b", meaning, text)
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


def refers_back(clause: str) -> bool:
    """Whether the clause is about "it" and nothing else, as "mop it" is."""
    others = re.search(rf"\b(?!some)({_DETERMINERS}|to(?! it))\b", clause)
    return bool(re.search(r"\bit\b", clause)) and not others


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
