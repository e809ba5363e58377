"""Lays lessons end to end in one sequence, with a mask that keeps them apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from sae_perception.vlm import Vlm
from sae_perception.weave.lessons import Lesson

ROW_TOKENS, MAX_TOKENS = 420, 2048
"""A row is filled up to the first; one lesson is cut off at the second."""


@dataclass
class Row:
    lessons: list[Lesson] = field(default_factory=list)
    tokens: list[tuple[int, int, int, int, int]] = field(default_factory=list)
    """Each one's id, position, lesson, branch (0 is seen by all others) and answer (0 is none)."""

    rejected: set[int] = field(default_factory=set)
    """Answers that should be less likely than the one before them."""

    def columns(self, device: torch.device) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Ids, positions, which token may attend to which, and the answer that each is part of."""
        ids, positions, lesson, branch, answer = torch.tensor(self.tokens, device=device).T
        related = (lesson[:, None] == lesson) & ((branch[:, None] == branch) | (branch == 0))
        return ids, positions, related.tril(), answer


def packed(vlm: Vlm, lessons: Sequence[tuple[Lesson, list[int]]]) -> Iterator[Row]:
    """Each lesson comes with its tokens up to the first question."""
    row, answers = Row(), 0
    for number, (lesson, start) in enumerate(lessons):
        tokens = [(token, n, number, 0, 0) for n, token in enumerate(start)]
        turns, rejected = [], set()
        for turn in lesson.turns:
            turns.append(turn)
            if turn.rejected:
                turns.append(turn._replace(answer=turn.rejected))
                rejected.add(answers + len(turns))
        for n, (question, answer, given, _) in enumerate(turns):
            branch = (n + 1) * lesson.independent
            asked = vlm.question(question, f" {given}" if given else "")
            asked = vlm.next_turn * (n > 0 and not branch) + asked
            said = vlm.continuation(answer) + [vlm.end_of_turn] * (given is None)
            first, answers = len(start) if branch else len(tokens), answers + 1
            marks = [0] * len(asked) + [answers] * len(said)
            for k, (token, mark) in enumerate(zip(asked + said, marks, strict=True)):
                tokens.append((token, first + k, number, branch, mark))
        if row.tokens and len(row.tokens) + len(tokens) > ROW_TOKENS:
            yield row
            row = Row()
        row.lessons.append(lesson)
        row.rejected |= rejected
        row.tokens += tokens[: max(MAX_TOKENS, len(start))]
    if row.tokens:
        yield row
