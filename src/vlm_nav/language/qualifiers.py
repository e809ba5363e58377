"""Ties relations and adjectives to the things that they describe, in a text with marks."""

import re

from sae_perception.vocabulary import MATERIALS
from vlm_nav.language.lexicon import CARRYING, DETERMINERS, FUNCTION_WORDS
from vlm_nav.language.phrases import MARK, Mention, classes

_SIDE = r"(?:(?:to|on|at) )?(?:(?:the|your|my) )?(?:far )?{0}(?:-hand)?(?: hand)?(?: side)?"
_WITH_ANCHOR = {
    "left": _SIDE.format("left") + " of",
    "right": _SIDE.format("right") + " of",
    "farthest": r"(?:the )?(?:f[au]rthe(?:st|r)|(?:as )?far(?: away)?(?: as possible)?)"
    r"(?: away)? from",
    "not-near": r"away from",
    "nearest": r"(?:the )?(?:neare(?:st|r)|close(?:st|r))(?: to)?",
    "near": r"next to|near(?:by)?(?: to)?|by|beside|alongside|close to|adjacent to|against"
    r"|in front of|behind|at the (?:foot|end|side) of",
    "on": r"on(?: top of)?|atop|upon|above|in|inside",
    "under": r"under(?:neath)?|beneath|below",
}
_ALONE = {
    "left": _SIDE.format("left"),
    "right": r"(?=to|on|at)" + _SIDE.format("right"),
    "nearest": r"(?:the )?(?:neare(?:st|r)|close(?:st|r))(?: to (?:you|me|us))?",
    "farthest": r"(?:the )?f[au]rthest(?: away)?(?: from (?:you|me|us|here))?",
}
_LINK = (
    r"(?: (?:,|that's|that|which|is|are|it's|its|has|i|you|should|be|was|\w+ing|\w+ed|stood"
    r"|left(?= on)|just|directly|immediately|somewhere|over|there|up|but|only|one"
    r"|right(?= (?!of|side|hand))))*"
)
_NOT = r"(?: (not|isn't|nowhere))?"
_SIGHTED = r"(?: ,)? (?:you'll find|you will find|you'll see|there's|there is|is|sits|stands)"


def _describes(word: str) -> bool:
    if any(re.fullmatch(words, word) for words in _ALONE.values()):
        return False
    return word in MATERIALS or (word not in FUNCTION_WORDS and "ADJ" in classes(word))


def qualified(text: str, mentions: list[Mention]) -> str:
    """Fills in the mentions, and returns the text less what only qualified them."""

    def relate(match: re.Match[str], relation: str) -> str:
        mention, anchor = mentions[int(match[1])], match[3] and mentions[int(match[3])]
        carried = re.search(rf"\b({'|'.join(CARRYING)})$", match.string[: match.start()].rstrip())
        if "0" in (match[1], match[3]) or (carried and anchor and relation in ("on", "under")):
            return match[0]
        if anchor and "," in match[0] and relation == "near" and re.search(r"ing by", match[0]):
            return match[0]  # "the sofa, stopping by the lamp"
        if not mention.relation or (mention.relation == relation and not mention.anchor):
            mention.relation = "not-near" if match[2] else relation
            mention.anchor = anchor.noun if anchor else ""
        return f"the thing{match[1]}"

    def describe(match: re.Match[str]) -> str:
        mention, words = mentions[int(match[1])], match[3].split(" and ")
        if not all(map(_describes, words)):
            return match[0]
        word = " ".join(words)
        if match[2]:
            mention.unlike = word
        else:
            mention.noun = f"{word} {mention.noun}".strip()
        return f"the thing{match[1]}"

    for words in _WITH_ANCHOR.values():  # "on the bench you'll find a bag"
        fronted = rf"(?:^|(?<=[.,;] ))({words}) (the thing\d+){_SIGHTED} (the thing\d+)"
        text = re.sub(fronted, r"find \3 \1 \2", text)
    text = re.sub(rf"\b(?:one|any|either|whichever|which) of (?={MARK})", "", text)
    is_so = r"(?: [,.;])? (?:that's|that is|which is|that"
    is_so += r"|(?:(?:but|as long as|provided) )?it's|it (?:is|should be)|but|just)"
    for words in (r"\w+ and \w+", r"\w+"):
        so = rf"{MARK}{is_so}{_NOT} ({words})(?= [,.;!?]|$| please| and| then)"
        text = re.sub(so, describe, text)
    for words in _WITH_ANCHOR.values():  # "there is a sofa; go to the lamp beside it"
        beside_it = rf"(the thing\d+)((?:(?!thing).)* the thing\d+{_LINK} (?:{words})) it\b"
        text = re.sub(beside_it, r"\1\2 \1", text)
    text = re.sub(r"between (the thing\d+) and the thing\d+", r"near \1", text)
    for relation, words in [*_WITH_ANCHOR.items()] * 2:  # "the cup on the desk by the door"
        pattern = rf"{MARK}{_LINK}{_NOT}{_LINK} (?:{words}) {MARK}"
        text = re.sub(pattern, lambda match: relate(match, relation), text)  # noqa: B023
    for relation, words in _ALONE.items():
        pattern = rf"{MARK}{_LINK}() (?:{words})\b(?! (?:of|{'|'.join(DETERMINERS)})\b)()"
        text = re.sub(pattern, lambda match: relate(match, relation), text)  # noqa: B023
    return text
