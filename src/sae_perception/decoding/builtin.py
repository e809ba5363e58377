"""Decoding through the model's own `generate`: greedy, beam, nucleus, and guided attention."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch
from torch import Tensor

from sae_perception.attention import Guidance, attached
from sae_perception.context import Context, require_finite
from sae_perception.kv_cache import forked
from sae_perception.vlm import Vlm

Rows = list[list[int]]
"""Tokens, for each row of a batch."""


@torch.inference_mode()
def generate(
    vlm: Vlm,
    seen: Context,
    questions: Rows,
    max_new_tokens: int,
    guidance: Guidance | None = None,
    processors: Sequence[Any] = (),
    **options: Any,
) -> Rows:
    """Answer one question a row, greedily unless `options` for `generate` say otherwise."""
    width, device = max(map(len, questions)), seen.mask.device
    ids = torch.tensor([[-1] * (width - len(row)) + row for row in questions], device=device)
    mask = torch.cat([seen.mask, ids >= 0], dim=1)
    # `generate` repeats its inputs for each beam, but not a cache that it is given.
    beams = seen.select([n for n in range(len(seen)) for _ in range(options.get("num_beams", 1))])
    plain = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0}
    with attached(vlm.model, beams.probing(guidance) if guidance and guidance.strength else None):
        written = vlm.model.generate(
            input_ids=torch.cat([torch.zeros_like(seen.mask), ids.clamp(min=0)], dim=1),
            attention_mask=mask,
            position_ids=seen.positions(mask),
            cache=forked(beams.cache),
            max_new_tokens=max_new_tokens,
            logits_processor=[_checked, *processors],
            **{"eos_token_id": vlm.stops, "pad_token_id": vlm.stops[0]} | plain | options,
        )[:, mask.shape[1] :]
    return [list(takewhile(lambda token: token not in vlm.stops, row)) for row in written.tolist()]


def _checked(_: Tensor, scores: Tensor) -> Tensor:
    require_finite(scores.amax(dim=-1))
    return scores
