"""OPERA: beam search that penalises, and backs out of, attention that piles up on one token."""

from collections import Counter, defaultdict
from statistics import mode
from typing import NamedTuple

import torch
from torch import Tensor

from sae_perception.attention import Guidance
from sae_perception.context import Context
from sae_perception.vlm import Vlm

BEAMS = CANDIDATES = 5
SCALE, WEIGHT = 50, 1e-7
WARM_UP, PATIENCE, ROLLBACKS = 10, 15, 5
EFFORT = 2
"""Rolling back stops after this many times the token limit in steps; the original has no bound."""


class Beams(NamedTuple):
    tokens: list[list[int]]
    scores: Tensor
    products: Tensor
    """(beams, tokens): the product of all later attention on each written token."""
    columns: list[list[int]]
    """At each step, the token with the largest product."""


@torch.inference_mode()
def opera(vlm: Vlm, seen: Context, question: list[int], limit: int) -> list[int]:
    """Answer for a context of one row."""
    context = asked = seen.read([question])
    history = [Beams([[]], torch.zeros(1), torch.ones(1, 0, dtype=torch.double), [[]])]
    banned: defaultdict[int, set[int]] = defaultdict(set)
    rollbacks: Counter[int] = Counter()
    ended: list[tuple[float, list[int]]] = []
    steps = 0
    while len(history) <= limit and len(ended) < BEAMS:
        context, beams = _step(vlm, context, history[-1], banned[len(history) - 1], ended)
        history.append(beams)
        steps += 1
        anchor = mode(column for columns in beams.columns for column in columns)
        stuck = anchor >= WARM_UP and all(c.count(anchor) > PATIENCE for c in beams.columns)
        if stuck and steps < EFFORT * limit:
            back = anchor + 1
            while rollbacks[back] >= ROLLBACKS and back > 1:
                back -= 1
            rollbacks[back] += 1
            banned[back] |= {tokens[back] for tokens in beams.tokens}
            del history[back + 1 :]
            ended = [entry for entry in ended if len(entry[1]) < back]
            context = asked.select([0] * len(history[-1].tokens)).read(history[-1].tokens)
    if len(ended) < BEAMS:
        ended += zip((history[-1].scores / limit).tolist(), history[-1].tokens, strict=True)
    return max(ended)[1]


@torch.inference_mode()
def _step(
    vlm: Vlm, context: Context, beams: Beams, banned: set[int], ended: list[tuple[float, list[int]]]
) -> tuple[Context, Beams]:
    """Try each beam's candidates for one step, keep the best, and add to `ended` any that stop."""
    logits, written = context.logits().cpu(), len(beams.tokens[0])
    logits[:, list(banned)] = -torch.inf
    logits, tokens = (part.flatten() for part in logits.topk(CANDIDATES))
    parents = torch.arange(len(tokens)) // CANDIDATES
    tried = context.select(parents.tolist())
    probe = tried.probing(Guidance(range(vlm.depth - 1, vlm.depth), 0), keep_weights=True)
    tried = tried.read(tokens[:, None].tolist(), probe)
    assert probe.weights
    row = probe.weights[vlm.depth - 1][:, :, 0].amax(dim=1)
    row = row / row.sum(dim=-1, keepdim=True)
    products = torch.nn.functional.pad(beams.products[parents], (0, 1), value=1)
    products = products * SCALE * row[:, -written - 1 :].cpu()
    largest, columns = products.max(dim=1)
    if written < WARM_UP:
        visual = probe.membership.sum(dim=-1)
        logits = logits + (row[:, : visual.shape[1]] * visual).sum(dim=-1).cpu()
    else:
        logits = logits - (WEIGHT * largest).clamp(max=1e4).float()
    scores = beams.scores[parents] + logits.view(-1, CANDIDATES).log_softmax(dim=-1).flatten()
    kept: list[int] = []
    for rank, n in enumerate(scores.argsort(descending=True).tolist()):
        if int(tokens[n]) not in vlm.stops:
            kept += [n] * (len(kept) < BEAMS)
        elif rank < BEAMS:
            ended.append((float(scores[n]) / (written + 1), beams.tokens[n // CANDIDATES]))
    return tried.select(kept), Beams(
        [[*beams.tokens[n // CANDIDATES], int(tokens[n])] for n in kept],
        scores[kept],
        products[kept],
        [[*beams.columns[n // CANDIDATES], int(columns[n])] for n in kept],
    )
