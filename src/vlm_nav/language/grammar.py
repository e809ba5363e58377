"""The little English grammar that a small model gets wrong: time order, negation and motion.

It knows function words and verbs of motion, and nothing about objects or tasks.
"""

import re

from vlm_nav.language import lexicon

_DETERMINERS = "|".join(sorted(lexicon.DETERMINERS))
_MOTION = re.compile(
    r"to|towards?|near|at|by|for|beside|behind|of|on|is|are|was|\w+'s|s|found|locat\w+|want|need"
    rf"|like|know|({'|'.join(lexicon.MOTION)})(s|n|.?ed|.?ing)?"
)
_TOWARD = lexicon.PREPOSITIONS - {"up", "down", "off"}
_GO = "go|walk|head|move|come|find|visit|look|navigate|approach"
_NEXT_ORDER = (
    rf"(?:(?:please|just|instead) )*(?:{_GO}|(?!(?:n?or|and|to|near)\b)\w+ (?:{_DETERMINERS}))\b"
)
# A prohibition runs on through a list of things, up to the next order.
_END = r"[;.!?]|$|\b(?:but|then)\b"
_END += rf"|(?:,|\band|\bso) +(?:and |so )?{_NEXT_ORDER}|, +(?:i|it's|just)\b|\bjust\b"
_END += r"|\b(?:as|when) you\b"
_NEGATED = re.compile(
    rf"\bwithout\b.*?(?={_END}|\b(?:{_GO})\b)"
    r"|\b(?:rather than|instead of|forget|never mind|other than)\b.*?(?=,|" + _END + r")"
    r"|\b(?:\w+n't|dont|cannot|not|neither|never|no need|avoid\w*|ignor\w+|skip\w*|except|bypass"
    r"|(?:stay|keep)\w* (?:off|out)|watch out|careful|beware|mind(?= the)"
    r"|(?:away|apart|aside) from|clear of|leave(?= \w+ \w+ (?:well )?(?:alone|out)))"
    rf"\b.*?(?={_END})"
)
# Idioms that only look like prohibitions or words of time, and what they mean.
_IDIOMS = {
    r"(?:don'?t|do not) forget(?: to)?|why (?:don't you|not)|at once|once (?:more|again)": "",
    r"(?:if )?(?:you )?(?:wouldn't|don't) mind|if it's not too much \w+": "",
    r"i (?:can't|cannot|couldn't|don't) (?:seem to )?(?:find|see|\w+ where)": "find",
    r"where (?:did|have) (?:i|we) (?:leave|left|put)": "find",
    r"it's (the thing\d+) (?:that )?(?:you|i|we) (?:want|need)": r"go to \1",
    r"(the thing\d+) is where (?:i|we) (?:want|need) you": r"go to \1",
    r"^(?:(?:do|can) )?(?:you )?(?:see|know) (the thing\d+) \?(?= .*thing)": r"there is \1 .",
    r"^not (the thing\d+) , (the thing\d+)(?= [.!]|$| please)": r"not \1 ; go to \2",
    r"(?:but )?first of all(?: ,)?": "; start by",
    r"with (the thing\d+) in between": r"; visit \1",
    r"(the thing\d+) after (?:both|those|them)": r"then \1",
    r"(?:don't|do not) (\w+ [^,;.]+) (?:until|till|before)": r"\1 after",
    r"(?:but )?not (?:before|until)|(?:but )?only (?:after|once|when)|via|by way of": "after",
    r"prior to|ahead of|en route to|(?:on|along) (?:the|your) way(?: over)? to": "before",
    r"as soon as|having|following|when(?= you(?:'ve|'re| have| are| get| finish| reach))": "after",
    r"followed by|from there|(?:once|after) (?:that's|you'? ?a?re) (?:done|there)(?! \w)": "then",
    r"([^,;.]*thing\d+) after ([^,;.]+?) ?,? (?:and|but) before ([^,;.]+)": r"\2 then \1 then \3",
    r"([^,;.]*thing\d+) before ([^,;.]+?) ?,? (?:and|but) after ([^,;.]+)": r"\3 then \1 then \2",
    r"(?:a )?(?:round|return) trip ([^,;.]+)": r"go \1 then the thing0",
    r"after ([^,;.]+?) ?,? (?:and|but) before ([^,;.]+), ([^;.]+)": r"\1 then \3 then \2",
    r"(\w+ing (?:\w+ ){1,4})(?:on|along) the way": r"but first \1",
    r"(any (?:\w+ ){1,3}|thing\d+ )but(?= the \w+(?: [,.;!]| ?$))": r"\1 not",
    r"and after(?= (?:go|walk|head|find|visit)\b)|after (?:this|that)|afterwards?": "then",
    r"before (?:that|this|you do(?: that| so)?|doing (?:that|so))": "but first",
    r"but ([^,;.]+) first": r"but first \1",
}
_THEN = re.compile(r"[;!?]|\.(?!\S)|\b(?:(?:and )?(?:then|finally|lastly))\b")
_EARLIER = re.compile(r"\b(?:but|and) first\b")
_SUBORDINATE = re.compile(r"(?<!look )\b(before|after|once)\b")


def without_idioms(text: str) -> str:
    for idiom, meaning in _IDIOMS.items():
        text = re.sub(rf"\b(?:{idiom})(?!(?<=\w)\w)", meaning, text)
    return text


def clauses_in_order(text: str) -> list[str]:
    """Split lower-case text at words of time, in the order asked for, less what it forbids."""
    text = _NEGATED.sub("", without_idioms(text))
    later, *earlier = _EARLIER.split(text, maxsplit=1)
    if earlier:
        *done, last = clauses_in_order(re.sub(r"(?:\b(?:oh|and|ah|wait)\b|\W)+$", "", later)) or [
            ""
        ]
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


def is_only_motion(action: str) -> bool:
    """Whether all that is done to "it" is to go there: true of "walk to it", not of "mop it"."""
    governor, ungoverned = "", False
    for word in re.findall(r"[\w'-]+", action):
        if word in ("it", "them"):
            if governor and not (_MOTION.fullmatch(governor) or governor in _TOWARD):
                return False
            ungoverned = not governor
        elif word in _TOWARD or word not in lexicon.FUNCTION_WORDS:
            if ungoverned:  # "it needs mopping"
                return not re.search(r"\b(?:needs?|wants?|do with|use)\b", action)
            governor = word
    return True
