"""Decoding that checks each object as it is named, and takes back those that fail.

A failed name gives way to the model's next choice, if that was nearly as likely. Otherwise the
sentence needed the missing object, and is begun again. So every kept token is one that the model
chose, and nothing is cut out of the text or added to it.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import torch
from torch import Tensor

from sae_perception.attention import Guidance
from sae_perception.context import Context
from sae_perception.nouns import Noun
from sae_perception.vlm import Vlm
from sae_perception.vocabulary import COLOURS

CHOICES = 12
"""Tokens that are remembered at each step, to fall back on."""
NEARLY_AS_LIKELY, POSSIBLE = math.log(0.15), math.log(0.04)
FAVOUR = 3.0
"""Added to the logit of a name that deserves to be said, and of a way to bring it up."""
TRIES_PER_SENTENCE, RESTARTS = 3, 4
SPARE_STEPS = 64
"""The least that may be taken back. When steps run out, an answer ends at its last sentence."""
NO_REPEAT = 5
"""Tokens in a row that may not come twice."""
_SENTENCE_END = re.compile(r"(?<!\d)[.!?\u3002\uff01\uff1f]\W*$|\n\s*$")
_NOT_PROSE = re.compile(r"[:*#]|^ ?(Here|Let|Certainly|Sure)\b|\n *[-\d]")


class Judge(Protocol):
    def claims(self, text: str) -> list[Noun]:
        """What a text says is there."""
        ...

    def holds(self, names: list[tuple[int, str]]) -> list[bool]:
        """Whether each is in its row's image."""
        ...

    def unsaid(self, row: int) -> Collection[int]:
        """The first tokens of things that are surely there, and have not been named."""
        ...


@dataclass
class _Draft:
    vlm: Vlm
    tokens: list[int] = field(default_factory=list)
    choices: list[dict[int, float]] = field(default_factory=list)
    """For each step, the tokens that are not yet ruled out, with how far behind the best."""
    sentences: list[int] = field(default_factory=lambda: [0])
    """The step at which each begins."""
    failures: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))
    restarts: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))
    verdicts: dict[str, bool] = field(default_factory=dict)
    tolerated: set[str] = field(default_factory=set)
    """Lookalikes that the answer could not do without."""
    ended: bool = False

    def favoured(self, unsaid: Collection[int]) -> tuple[list[int], float]:
        """Tokens, and by how much. None in the first sentence, which is about the main subject."""
        if not unsaid or not self.sentences[1:]:
            return [], 0
        if self._after_a_sentence():
            spell = self.vlm.tokens if self._line_is_new() else self.vlm.continuation
            return spell("There")[:1], FAVOUR
        # Anything that is there makes "There is ..." true; other sentences say more than that.
        return list(unsaid), FAVOUR * (2 if self._sentence().lstrip().startswith("There") else 1)

    def in_prose(self, choices: dict[int, float]) -> dict[int, float]:
        line = "\n" * self._line_is_new()
        pieces = {token: self.vlm.text([token]) for token in choices}
        kept = {
            token: score
            for token, score in choices.items()
            if not (_NOT_PROSE.search(pieces[token]) or _NOT_PROSE.search(line + pieces[token]))
        } or choices
        return {token: score - max(kept.values()) for token, score in kept.items()}

    def extend(self, choices: dict[int, float], limit: int) -> None:
        if self._after_a_sentence():
            self.sentences.append(len(self.tokens))
        tail = self.tokens[1 - NO_REPEAT :]
        repeats = {
            self.tokens[n]
            for n in range(NO_REPEAT - 1, len(self.tokens))
            if self.tokens[n + 1 - NO_REPEAT : n] == tail
        }
        # A word that is begun, or one that nothing else can stand for, must still be written.
        others = {t: s for t, s in choices.items() if t not in repeats and s > POSSIBLE}
        self.choices.append(choices)
        self._write(next(iter(others or choices)), limit)

    def settled(self, judge: Judge) -> list[Noun]:
        """The things of the last sentence whose names can no longer grow."""
        text = self._sentence()
        unsettled = re.search(r"[\w'-]+ *[\w'-]*\Z" if not self.ended else r"\Z", text)
        nouns = [
            noun for noun in judge.claims(text) if noun.certain or noun.name not in self.tolerated
        ]
        return [noun for noun in nouns if not unsettled or noun.end <= unsettled.start()]

    def take_back(self, noun: Noun, limit: int) -> None:
        start = self.sentences[-1]
        step = start + self.vlm.step_at(self.tokens[start:], noun.start)
        self.failures[start] += 1
        if not noun.certain:  # another colour would be a new invention
            self.choices[step] = {
                token: score
                for token, score in self.choices[step].items()
                if token == self.tokens[step] or self.vlm.text([token]).strip() not in COLOURS
            }
        if self.failures[start] < TRIES_PER_SENTENCE and self._redo(step, NEARLY_AS_LIKELY, limit):
            return
        self.failures[start] = 0
        self.restarts[start] += 1
        if self.restarts[start] <= RESTARTS and self._redo(start, -math.inf, limit):
            return
        if noun.certain:
            self.abandon()
        else:
            self.tolerated.add(noun.name)

    def abandon(self) -> None:
        del self.tokens[self.sentences[-1] :]
        self.ended = True

    def _redo(self, step: int, least: float, limit: int) -> bool:
        choices = self.choices[step]
        choices.pop(self.tokens[step], None)
        token = next((token for token, score in choices.items() if score > least), None)
        if token is not None:
            del self.tokens[step:], self.choices[step + 1 :]
            self._write(token, limit)
        return token is not None

    def _write(self, token: int, limit: int) -> None:
        self.tokens.append(token)
        self.ended = token in self.vlm.stops or len(self.tokens) >= limit

    def _after_a_sentence(self) -> bool:
        return bool(_SENTENCE_END.search(self.vlm.text(self.tokens[-2:])))

    def _line_is_new(self) -> bool:
        return self.vlm.text(self.tokens[-1:]).endswith("\n")

    def _sentence(self) -> str:
        return self.vlm.text(self.tokens[self.sentences[-1] :])


@torch.inference_mode()
def decode_checked(
    vlm: Vlm,
    seen: Context,
    questions: Sequence[list[int]],
    limit: int,
    guidance: Guidance,
    judge: Judge,
    prose: bool = False,
) -> list[list[int]]:
    """With `prose`, the answer has no lists, headings or announcements of either."""
    drafts = [_Draft(vlm) for _ in questions]
    context = seen.read(questions, seen.probing(guidance))
    rows = list(range(len(drafts)))
    for _ in range(limit + max(limit, SPARE_STEPS)):
        read = [len(drafts[row].tokens) for row in rows]
        logits = context.logits()
        for n, row in enumerate(rows):
            tokens, favour = drafts[row].favoured(judge.unsaid(row))
            logits[n, tokens] += favour
        for row, choices in zip(rows, _best(logits), strict=True):
            drafts[row].extend(drafts[row].in_prose(choices) if prose else choices, limit)
        _vet(drafts, rows, judge, limit)
        going = [n for n, row in enumerate(rows) if not drafts[row].ended]
        if not (rows := [rows[n] for n in going]):
            break
        taken_back = [read[n] + 1 - len(drafts[r].tokens) for n, r in zip(going, rows, strict=True)]
        context = context.select(going).forgetting(taken_back)
        context = context.read([drafts[row].tokens[-1:] for row in rows], context.probing(guidance))
    for row in rows:
        drafts[row].abandon()
    return [[token for token in draft.tokens if token not in vlm.stops] for draft in drafts]


def _best(logits: Tensor) -> list[dict[int, float]]:
    scores, tokens = logits.topk(CHOICES)
    rows = zip(tokens.tolist(), (scores - scores[:, :1]).tolist(), strict=True)
    return [dict(zip(*row, strict=True)) for row in rows]


def _vet(drafts: list[_Draft], rows: list[int], judge: Judge, limit: int) -> None:
    """Check the names that have just been finished, and again in rows that had to change."""
    while rows:
        named = {row: drafts[row].settled(judge) for row in rows}
        new = {(r, n.name) for r in rows for n in named[r] if n.name not in drafts[r].verdicts}
        for (row, name), verdict in zip(sorted(new), judge.holds(sorted(new)), strict=True):
            drafts[row].verdicts[name] = verdict
        rows = []
        for row, nouns in named.items():
            if failed := [noun for noun in nouns if not drafts[row].verdicts[noun.name]]:
                drafts[row].take_back(failed[0], limit)
                rows.append(row)
