"""Decides which of the things in an instruction are goals, and in what order."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from vlm_nav.language.grammar import clauses_in_order, is_only_motion, refers_back, without_idioms
from vlm_nav.language.lexicon import BEYOND_A_ROBOT, FUNCTION_WORDS, MOTION
from vlm_nav.language.phrases import MARK, Mention, is_past, marked
from vlm_nav.language.qualifiers import qualified
from vlm_nav.language.step import Step

_GO = "|".join(MOTION)
_ORDER = re.compile(rf"\b(?:{_GO}|where(?:'s| is| are| did)|you)\b")
_WISH = re.compile(r"\b(?:want|need|like|looking|after|meant?|destination|target|goal|stops?)\b")
_SUBJECT = re.compile(
    r"\b(?:(?:i|we|he|she|they|it|there|someone|somebody)(?:'\w+)?|that's|(?:this|that) is)\b"
)
_QUESTION = re.compile(
    r"^(?:\w* ?, |so |and |hey )?(?:what(?! about)|who|when (?:is|was|did|do|does)|why"
    r"|how(?! about| do i get)"
    r"|is(?! there)|are|does|did|do you (?:ever|like|think|have|know (?!where)))\b"
)
_BEYOND = re.compile(
    rf"(?:^|, |\b(?:you|please|and|to) )(?:(?:{'|'.join(BEYOND_A_ROBOT)})"
    r"(?! (?:off|out|over|where|me where))"
    r"|make (?:me|us)|do$)\b"
)
_OWN_DOING = re.compile(
    rf"\bwhere (?:to|can i|i can|should i|do i)\b(?! find)"
    r"|\b(?:something|somewhere|anything)\b(?= to|$)"
    rf"|\bi(?:'d| would)?(?: \w+)? (?:need|want|like|have|got|better) to (?!you|{_GO})"
)
_IS_SAID_OF = re.compile(
    r" (?:is|are|was|were|has|have|had|keeps?|looks?|got|costs?|\w+n't)\b"
    r"(?! (?:your|next|first|last|the))"
)
_POINTING = re.compile(
    rf"\b(?:{_GO})\b[^.;!?]*\b(?:it|them|there|one)\b|\blead the way"
    r"|\byour (?:target|destination|goal)"
    rf"|\bwhere you|\b(?:have|take) a look|\b(?:go|come)(?: and)? (?:look|see|check|over)\b"
)
_CORRECTION = re.compile(
    r"\b(?:scratch that|no (?:, )?wait|wait (?:, )?no|i meant?|actually (?:, )?no"
    r"|make (?:it|that)(?= the| an?\b| my)|never ?mind(?! the| my)"
    r"|no (?:, )?(?:actually|sorry)|cancel that|on second thoughts?|change of plans?)\b"
)
_OOPS = "#"
_ORDINALS = ("first", "second", "third", "fourth")
_FIRST = (
    r"\b(?:start\w*|begin\w*|first stop)(?: \w+){{0,3}} {0}|{0}(?: \w+){{0,2}} first(?! , the| the)"
)
_LAST = (
    r"\b(?:finish|end|your last|last stop|final stop|last of all|finishing|ending)"
    r"(?: \w+){{0,3}} {0}"
    r"|{0}(?: (?:for|until|till|comes|is|goes))? last\b(?! , the| the)"
)


class Goal(NamedTuple):
    step: Step
    work: str = ""
    """The clause, if it asks for more than to go there."""


class Parsed(NamedTuple):
    goals: list[Goal]
    may_be_a_need: bool
    """False of a question, a prohibition, or an order that walking cannot carry out."""


def parsed(words: list[str], is_thing: Callable[[str, bool], bool]) -> Parsed:
    corrections = _CORRECTION.sub(f" {_OOPS} ", " ".join(words)).split()
    text, mentions = marked(corrections, is_thing)
    if mentions[2:]:  # on its own, "do the dishes" is work
        text = re.sub(rf"(?<!better )(?<!to )\b(?:do|save) (?={MARK})", "visit ", text)
    text = _corrected(qualified(without_idioms(text), mentions), mentions)
    clauses = clauses_in_order(text)
    allowed = _numbers(" ".join(clauses))
    roles = dict(_roles(text))
    wanted = [n for n in allowed if roles[n] == "goal" and not mentions[n].is_pronoun]
    if not any(wanted) and (_POINTING.search(text) or any(mentions[n].is_pronoun for n in allowed)):
        told_of = [n for n in allowed if roles[n] == "told" and not mentions[n].is_pronoun]
        wanted = told_of[-1:] + wanted
    for n in dict.fromkeys(_numbers(text)):
        if n not in wanted and (mentions[n].is_pronoun or n not in allowed):
            _narrow(mentions, n, wanted, is_excluded=n not in allowed)
    goals: list[tuple[int, str]] = []
    for clause in clauses:
        numbers = [n for n in _numbers(clause) if n in wanted]
        if goals and not numbers and refers_back(clause) and not is_only_motion(clause):
            numbers, clause = [goals[-1][0]], re.sub(r"\bit\b", f"the thing{goals[-1][0]}", clause)
        is_work = any(numbers) and not is_only_motion(re.sub(MARK, "it", clause))
        spelt = re.sub(MARK, lambda match: f"the {mentions[int(match[1])].noun}", clause)
        goals += [(n, spelt * (is_work and len(numbers) == 1)) for n in numbers]
    if goals:  # coming back stays last, if that is where it was
        goals.sort(
            key=lambda goal: (
                _rank(text, goal[0]) + 2 * (goal[0] == 0 == _numbers(text)[-1] == allowed[-1])
            )
        )
    goals = goals[::-1] if re.search(r"\breverse\b|\bbackwards\b", text) else goals
    refused = (
        _QUESTION.search(text)
        or _BEYOND.search(text)
        or re.match(r"(?:please )?(?:don't|do not|never|avoid|stay|keep|mind|watch|skip)\b", text)
        or re.search(rf"\b(?:can|could|would|will) you (?!please|help|{_GO})", text)
        or _OOPS in corrections
    )
    return Parsed(
        [Goal(_step(mentions[n]), work) for n, work in goals]
        if any(wanted)
        or not re.search(r"\b(?:i|we|he|she|they|it)(?:'\w+| \w+)? go to the thing0", text)
        else [],
        not refused or bool(_OWN_DOING.search(text)),
    )


def _corrected(text: str, mentions: list[Mention]) -> str:
    """Less each thing that the speaker takes back."""
    before, said, after = text.rpartition(_OOPS)
    if not said:
        return text
    if any(mentions[n].is_pronoun for n in _numbers(after)[:1]):  # "I mean the red one"
        return f"{_corrected(before, mentions)} , {after}"
    for retracted in _numbers(before := _corrected(before, mentions))[-1:]:
        before = re.sub(rf"the thing{retracted}\b", "", before)
    return f"{before} ; go to {after}"


def _numbers(text: str) -> list[int]:
    return [int(number) for number in re.findall(MARK, text)]


def _step(mention: Mention) -> Step:
    return Step(mention.noun, mention.relation, mention.anchor, mention.unlike)


def _roles(text: str) -> Iterator[tuple[int, str]]:
    """Each mention is a "goal", is "told" of in passing, or is part of something "other"."""
    role, start = "goal", 0
    for match in re.finditer(MARK, text):
        gap, start = text[start : match.start()], match.end()
        sentence = re.split(r"[.;!?]", text[: match.start()])[-1].strip()
        lead = re.split(r"[.;!?]|, (?=.*\w)|\b(?:so|but)\b", gap)[-1].strip()
        subject = max((m.end() for m in _SUBJECT.finditer(lead)), default=0)
        if narrated := re.search(r"\b(?:my|our|the|his|her) \w+ (?:just )?(\w+)", lead[subject:]):
            subject += narrated.end() * is_past(narrated[1])
        ordered = _ORDER.search(lead[subject:])
        if match[1] == "0":
            role = "goal"
        elif _OWN_DOING.search(lead) or (
            (beyond := _BEYOND.search(lead))
            and not re.search(rf"\b(?:{_GO}) \w", lead[beyond.end() :])
        ):
            role = "other"
        elif re.search(r"\b(?:guide|lead|take|show|escort|bring) $", gap) and text[
            start:
        ].startswith(" to the thing"):
            role = "goal"
        elif (
            (_QUESTION.search(sentence) and not re.search(rf"\b(?:{_GO}) (?:\w+ )?to\b", lead))
            or (_is_a_subject(text[start:]) and not (ordered or "where" in lead))
            or re.search(r"\b(?:home|back|came|got|in) from$", lead)
            or (subject and not (ordered or _WISH.search(lead)))
        ):
            role = "told"
        elif set(re.findall(r"[\w']+", lead)) - FUNCTION_WORDS or re.search(r"[.;!?]|\bto\b", gap):
            role = "goal"
        elif (
            lead.split()[-1:] in (["with"], ["of"], ["about"])
            and role == "goal"
            and gap != text[: match.start()]
        ):
            role = "goal" if re.search(r"\bfront of|\bthen\b", lead) else "told"
        yield int(match[1]), role


def _is_a_subject(rest: str) -> bool:
    """Judged by the text after a mention."""
    return bool(_IS_SAID_OF.match(rest)) or any(map(is_past, rest.split()[:1]))


def _narrow(mentions: list[Mention], n: int, wanted: list[int], is_excluded: bool) -> None:
    """ "The red one", or "not the lamp by the sofa", says more about a goal of the same kind."""
    mention = mentions[n]
    alike = [
        k
        for k in wanted
        if k and (mention.is_pronoun or mention.noun.endswith(mentions[k].noun.split()[-1]))
    ]
    if not alike:
        return
    goal = mentions[max((k for k in alike if k < n), default=alike[0])]
    adjectives = " ".join(word for word in mention.noun.split() if word not in goal.noun.split())
    if not is_excluded:
        goal.noun = f"{adjectives} {goal.noun}".strip()
        goal.unlike = mention.unlike or goal.unlike
        if mention.relation:
            goal.relation, goal.anchor = mention.relation, mention.anchor
    elif mention.relation and not goal.relation:
        opposite = {"left": "right", "right": "left", "farthest": "nearest", "nearest": "farthest"}
        goal.anchor = mention.anchor
        goal.relation = "not-near" if goal.anchor else opposite[mention.relation]
    elif (
        len(goal.noun.split()) <= len(mention.noun.split()) - (not mention.is_pronoun)
        or mention.is_pronoun
    ):
        goal.unlike = adjectives


def _rank(text: str, number: int) -> int:
    """Below zero for what is said to come first, and above for what comes last."""
    mark = rf"the thing{number}\b"
    if number == 0:
        return 0
    for rank, word in enumerate(_ORDINALS if re.search(r"\bsecond(?:ly)? ,", text) else ()):
        if re.search(rf"\b{word}(?:ly)? ,? ?(?:\w+ ){{0,3}}{mark}", text):
            return rank - len(_ORDINALS)
    return bool(re.search(_LAST.format(mark), text)) - bool(re.search(_FIRST.format(mark), text))
