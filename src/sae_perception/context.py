"""A batch of token sequences whose shared beginnings are computed only once."""

import copy
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from sae_perception.attention import Probe, attached
from sae_perception.errors import ModelError


@dataclass(frozen=True)
class Guidance:
    """Where SAE is read, and how hard it pushes. Strength 0 only reads."""

    layers: range
    strength: float = 0.5


@dataclass(frozen=True)
class Context:
    """What the model has read so far, one sequence a row. Methods return a new context."""

    model: Any
    cache: Any
    mask: Tensor
    membership: Tensor | None = None
    """SAE's categories of the image tokens; None for text alone."""
    log_probs: Tensor = torch.empty(0)  # noqa: RUF009 (never written to)
    """(rows, vocabulary), for the next token."""
    reliability: Tensor = torch.empty(0)  # noqa: RUF009
    """SAE reliability of the next token, if the last read had guidance."""

    @classmethod
    def empty(cls, model: Any, rows: int = 1) -> "Context":
        mask = torch.zeros(rows, 0, dtype=torch.long, device=model.device)
        return cls(model, DynamicCache(config=model.config), mask)

    def select(self, rows: Sequence[int]) -> "Context":
        """Keep or repeat rows."""
        index = torch.tensor(rows, device=self.mask.device)
        cache = self._forked_cache()
        cache.batch_select_indices(index)
        membership = None if self.membership is None else self.membership[index]
        return Context(self.model, cache, self.mask[index], membership)

    def read(self, rows: Sequence[Sequence[int]], guidance: Guidance | None = None) -> "Context":
        """Append tokens, at least one a row."""
        width = max(map(len, rows))
        # Padding goes first, so that every row's last token is at the last position.
        padded = [[-1] * (width - len(row)) + list(row) for row in rows]
        ids = torch.tensor(padded, device=self.mask.device)
        embedded = self.model.get_input_embeddings()(ids.clamp(min=0))
        return self.read_embedded(embedded, (ids >= 0).long(), guidance)

    @torch.inference_mode()
    def read_embedded(
        self, embedded: Tensor, present: Tensor, guidance: Guidance | None = None
    ) -> "Context":
        decoder = self.model.get_decoder()
        mask, cache = torch.cat([self.mask, present], dim=1), self._forked_cache()
        positions = (mask.cumsum(dim=1) - 1).clamp(min=0)[:, self.mask.shape[1] :]
        probe = None
        if guidance and self.membership is not None:
            heads = decoder.config.num_attention_heads
            probe = Probe(self.membership, guidance.layers, heads, guidance.strength)
        with attached(self.model, probe) if probe else nullcontext():
            hidden = decoder(
                inputs_embeds=embedded, attention_mask=mask, position_ids=positions, cache=cache
            ).last_hidden_state
        logits = self.model.get_output_embeddings()(hidden[:, -1]).float()
        reliability = probe.reliability() if probe else torch.empty(0)
        require_finite(logits, reliability)
        return replace(
            self,
            cache=cache,
            mask=mask,
            log_probs=logits.log_softmax(dim=-1),
            reliability=reliability,
        )

    def _forked_cache(self) -> Any:
        """A dynamic cache replaces its tensors as it grows, so forks can share them."""
        cache = copy.copy(self.cache)
        cache.layers = [copy.copy(layer) for layer in self.cache.layers]
        return cache


def require_finite(logits: Tensor, reliability: Tensor) -> None:
    if not (logits.isfinite().all() and reliability.isfinite().all()):
        raise ModelError("the model's logits or attention are not finite")
