"""A batch of token sequences whose shared beginnings are computed only once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from sae_perception.attention import Guidance, Probe, attached
from sae_perception.errors import ModelError
from sae_perception.kv_cache import forked, new_cache

_NONE = torch.empty(0)


@dataclass(frozen=True)
class Context:
    """What the model has read so far, one sequence a row. Methods return a new context."""

    model: Any
    cache: Any
    mask: Tensor
    shift: Tensor
    """(rows, 1): a token's position less its index. Qwen-VL's images use up few positions."""
    membership: Tensor | None = None
    """SAE's categories of the image tokens; None for text alone."""
    hidden: Tensor = _NONE
    """(rows, positions, width): the last layer's states in the last read."""
    probe: Probe | None = None
    """That of the last read."""

    @classmethod
    def empty(cls, model: Any, rows: int = 1) -> "Context":
        zeros = torch.zeros(rows, 1, dtype=torch.long, device=model.device)
        return cls(model, new_cache(model.config), zeros[:, :0], zeros)

    def __len__(self) -> int:
        return len(self.mask)

    @torch.inference_mode()
    def logits(self, positions: Tensor | None = None) -> Tensor:
        """(rows, vocabulary) for the next token, or (rows, n, vocabulary) after `positions`."""
        index = None if positions is None else positions[..., None]
        hidden = self.hidden[:, -1] if index is None else self.hidden.take_along_dim(index, dim=1)
        logits: Tensor = self.model.get_output_embeddings()(hidden).float()
        require_finite(logits)
        return logits

    def log_probs(self) -> Tensor:
        return self.logits().log_softmax(dim=-1)

    def select(self, rows: Sequence[int]) -> "Context":
        """Keep or repeat rows."""
        if list(rows) == list(range(len(self))):
            return self
        index = torch.tensor(rows, device=self.mask.device)
        cache = forked(self.cache)
        cache.batch_select_indices(index)
        membership = None if self.membership is None else self.membership[index]
        hidden = self.hidden[index, -1:] if self.hidden.numel() else _NONE
        return Context(self.model, cache, self.mask[index], self.shift[index], membership, hidden)

    def forgetting(self, counts: Sequence[int]) -> "Context":
        """As if each row had never read its last so many tokens. Read again before going on."""
        from_end = self.mask.flip(1).cumsum(dim=1).flip(1)
        kept = from_end > torch.tensor(counts, device=self.mask.device)[:, None]
        return replace(self, mask=self.mask * kept, hidden=_NONE)

    def probing(
        self, guidance: Guidance, positions: Tensor | None = None, keep_weights: bool = False
    ) -> Probe:
        """A probe for the next read; see `Probe`."""
        assert self.membership is not None, "there is no image to attend to"
        heads = self.model.get_decoder().config.num_attention_heads
        return Probe(self.membership, guidance, heads, positions, keep_weights)

    def read(self, rows: Sequence[Sequence[int]], probe: Probe | None = None) -> "Context":
        """Append tokens. Padding goes first, so every row's last token is at the last position."""
        width = max(map(len, rows))
        padded = [[-1] * (width - len(row)) + list(row) for row in rows]
        ids = torch.tensor(padded, device=self.mask.device)
        embedded = self.model.get_input_embeddings()(ids.clamp(min=0))
        return self.read_embedded(embedded, (ids >= 0).long(), probe)

    @torch.inference_mode()
    def read_embedded(
        self, embedded: Tensor, present: Tensor, probe: Probe | None = None, **inputs: Any
    ) -> "Context":
        """`inputs` go to the decoder as they are."""
        mask, cache = torch.cat([self.mask, present], dim=1), forked(self.cache)
        inputs.setdefault("position_ids", self.positions(mask)[:, self.mask.shape[1] :])
        with attached(self.model, probe):
            hidden = self.model.get_decoder()(
                inputs_embeds=embedded, attention_mask=mask, cache=cache, **inputs
            ).last_hidden_state
        require_finite(hidden[:, -1])
        return replace(self, cache=cache, mask=mask, hidden=hidden, probe=probe)

    def positions(self, mask: Tensor) -> Tensor:
        return (mask.cumsum(dim=1) - 1 + self.shift).clamp(min=0)


def require_finite(values: Tensor) -> None:
    if not values.sum(dtype=torch.float32).isfinite():
        raise ModelError("the model's logits or attention are not finite")
