"""Segmentation-based attention entropy (SAE), read and applied inside a model's attention.

Fused attention kernels return no weights, and SAE needs only the last query row. So the model
keeps SDPA, and that one row is computed again from the queries and keys.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from sae_perception.errors import InputError

IMPLEMENTATION = "sae"


def membership_of(input_ids: Tensor, image_token: int, categories: Sequence[Tensor]) -> Tensor:
    """One-hot category of each prompt position: (batch, positions, categories), zero for text.

    `categories` holds, for each row, the category of each of its image tokens in order.
    """
    compact = [row.flatten().unique(return_inverse=True)[1] for row in categories]
    is_image = input_ids == image_token
    found, given = is_image.sum(dim=1).tolist(), [len(row) for row in compact]
    if found != given:
        raise InputError(f"the prompts hold {found} image tokens, but {given} have a category")
    membership = torch.zeros(*input_ids.shape, max(int(row.max()) for row in compact) + 1)
    rows, positions = is_image.cpu().nonzero(as_tuple=True)
    membership[rows, positions, torch.cat(compact).cpu()] = 1
    return membership.to(input_ids.device)


class Probe:
    """Reads SAE in some layers, and pushes scattered heads back to the image by `strength`.

    All of its work is tensor operations on fixed buffers, so it can run inside a CUDA graph.
    After a forward pass, `entropy` and `mass` hold (layers, batch, heads) for the last position.
    """

    def __init__(self, membership: Tensor, layers: range, heads: int, strength: float) -> None:
        self.layers, self.strength = layers, strength
        self.membership = torch.empty_like(membership)
        self.visual = torch.empty_like(membership[:, None, :, 0], dtype=torch.bool)
        self.normaliser = torch.empty_like(membership[:, :1, 0])
        self.load(membership)
        shape = (len(membership), heads)
        self._entropy = [membership.new_full(shape, torch.nan) for _ in layers]
        self._mass = [membership.new_full(shape, torch.nan) for _ in layers]

    def load(self, membership: Tensor) -> None:
        """Switch to another prompt, of the same size or smaller, within the same buffers."""
        _, length, categories = membership.shape
        self.membership.zero_()[:, :length, :categories] = membership
        self.visual.copy_(self.membership.sum(dim=-1)[:, None] > 0)
        count = membership.any(dim=1).sum(dim=-1, keepdim=True).float()
        # With one category the entropy is 0/0; it is defined as 0, which also stops the push.
        self.normaliser.copy_(torch.where(count > 1, 1 / count.log(), 0))

    @property
    def entropy(self) -> Tensor:
        return torch.stack(self._entropy)

    @property
    def mass(self) -> Tensor:
        return torch.stack(self._mass)

    def reliability(self) -> Tensor:
        """For each row, how well the next token rests on one thing in the image, 0 to 1.

        NaN if the probe has not run, or the attention was not finite.
        """
        return (self.mass * (1 - self.entropy)).mean(dim=(0, 2))

    def observe(self, layer: int, logits: Tensor) -> Tensor:
        """Record a layer's (batch, heads, keys) logits, and return them with the push added."""
        length = self.membership.shape[1]
        prompt = logits[..., :length]
        on_image = prompt.masked_fill(~self.visual, -torch.inf)
        by_category = on_image.softmax(dim=-1) @ self.membership
        entropy = torch.special.entr(by_category).sum(dim=-1) * self.normaliser
        slot = layer - self.layers.start
        self._entropy[slot].copy_(entropy)
        self._mass[slot].copy_((on_image.logsumexp(dim=-1) - logits.logsumexp(dim=-1)).exp())
        consensus = prompt.masked_fill(~self.visual, 0).abs().mean(dim=1, keepdim=True)
        push = self.strength * entropy[..., None] * consensus
        return logits + torch.nn.functional.pad(push, (0, logits.shape[-1] - length))


@contextmanager
def attached(model: Any, probe: Probe) -> Iterator[Probe]:
    """Run the probe in every forward pass of a transformers model, `generate` included."""
    decoder = model.get_decoder()
    if not 0 <= probe.layers.start < probe.layers.stop <= len(decoder.layers):
        raise InputError(
            f"SAE's {probe.layers} does not fit the model's {len(decoder.layers)} layers"
        )
    modules = [decoder.layers[layer].self_attn for layer in probe.layers]
    previous, decoder.config._attn_implementation = (
        decoder.config._attn_implementation,
        IMPLEMENTATION,
    )
    for module in modules:
        module.sae_probe = probe
    try:
        yield probe
    finally:
        decoder.config._attn_implementation = previous
        for module in modules:
            del module.sae_probe


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    def fused() -> Tensor:
        output: Tensor = sdpa_attention_forward(module, query, key, value, mask, **options)[0]
        return output

    probe: Probe | None = getattr(module, "sae_probe", None)
    if probe is None:
        return fused(), None
    batch, heads, queries, size = query.shape
    # With no mask, SDPA aligns several queries to the first keys: the rest is an empty cache.
    seen = queries if mask is None and queries > 1 else key.shape[2]
    last = query[:, :, -1].reshape(batch, key.shape[1], -1, size).float()
    logits = (last @ key[:, :, :seen].float().mT).flatten(1, 2) * options["scaling"]
    if mask is not None:
        logits = logits.masked_fill(~mask[:, :, -1, :seen], -torch.inf)
    pushed = probe.observe(module.layer_idx, logits)
    if not probe.strength:
        return fused(), None
    weights = pushed.softmax(dim=-1).to(value.dtype).view(batch, key.shape[1], -1, seen)
    row = (weights @ value[:, :, :seen]).view(batch, 1, heads, size)
    return (row if queries == 1 else torch.cat([fused()[:, :-1], row], dim=1)), None


AttentionInterface.register(IMPLEMENTATION, _attention)
# Without this, transformers gives a custom attention function no mask at all.
AttentionMaskInterface.register(IMPLEMENTATION, sdpa_mask)
