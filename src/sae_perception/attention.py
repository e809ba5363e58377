"""Segmentation-based attention entropy (SAE), read and applied inside a model's attention.

Fused attention kernels return no weights, and SAE needs only a few query rows. So the model
keeps SDPA, and those rows are computed again from the queries and keys.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from sae_perception.errors import InputError

IMPLEMENTATION = "sae"


@dataclass(frozen=True)
class Guidance:
    """Where attention is read, and how hard it is pushed to the image. Strength 0 only reads."""

    layers: range
    strength: float = 0.5
    rule: Literal["sae", "var", "pai"] = "sae"
    """SAE pushes a head by its entropy, VAR pushes all alike, and PAI each by its own logits."""

    @classmethod
    def published(cls, depth: int) -> "Guidance":
        """The paper's layers 5 to 18 of 32, scaled to another depth."""
        return cls(range(depth * 5 // 32, max(depth * 19 // 32, 1)))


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


def reliability_of(entropy: Tensor, mass: Tensor) -> Tensor:
    """The paper's score from (..., layers, heads): how well a token rests on one thing, 0 to 1."""
    return (mass * (1 - entropy)).mean(dim=(-2, -1))


class Probe:
    """Reads SAE in some layers, and pushes heads back to the image as its guidance says.

    All of its work is tensor operations on fixed buffers, so it can run inside a CUDA graph.
    It reads the last position of each pass or, without pushing, the (batch, n) `positions`.
    """

    def __init__(
        self,
        membership: Tensor,
        guidance: Guidance,
        heads: int,
        positions: Tensor | None = None,
        keep_weights: bool = False,
    ) -> None:
        self.guidance, self.positions = guidance, positions
        self.membership = torch.empty_like(membership)
        self._visual = torch.empty_like(membership[:, None, :, 0])
        self._text_bias = torch.empty_like(self._visual)
        self._normaliser = torch.empty_like(membership[:, :1, 0])
        self.load(membership)
        self._shape = (len(membership), heads, 1 if positions is None else positions.shape[1])
        blank = membership.new_full((len(membership), heads * self._shape[2]), torch.nan)
        self._entropy = [blank.clone() for _ in guidance.layers]
        self._mass = [blank.clone() for _ in guidance.layers]
        self.weights: dict[int, Tensor] | None = {} if keep_weights else None
        """By layer, the unpushed attention: (batch, heads, positions, keys)."""

    def load(self, membership: Tensor) -> None:
        """Switch to another prompt, of the same size or smaller, within the same buffers."""
        _, length, categories = membership.shape
        self.membership.zero_()[:, :length, :categories] = membership
        self._visual.copy_(self.membership.sum(dim=-1)[:, None])
        self._text_bias.copy_(self._visual.log())
        count = membership.any(dim=1).sum(dim=-1, keepdim=True).float()
        # With one category the entropy is 0/0; it is defined as 0, which also stops the push.
        self._normaliser.copy_(torch.where(count > 1, 1 / count.log(), 0))

    @property
    def entropy(self) -> Tensor:
        """(batch, positions, layers, heads), from the last pass; NaN before the first."""
        return self._stacked(self._entropy)

    @property
    def mass(self) -> Tensor:
        """The share of attention that is on the image, shaped as `entropy` is."""
        return self._stacked(self._mass)

    def reliability(self) -> Tensor:
        """For each row, that of the token after the last position read."""
        return reliability_of(self.entropy, self.mass)[:, -1]

    def observe(self, layer: int, logits: Tensor) -> Tensor:
        """Record a layer's (batch, heads x positions, keys) logits; return them with the push."""
        length, slot = self.membership.shape[1], layer - self.guidance.layers.start
        prompt, weights = logits[..., :length], logits.softmax(dim=-1)
        by_category = (prompt + self._text_bias).softmax(dim=-1) @ self.membership
        entropy = torch.special.entr(by_category).sum(dim=-1) * self._normaliser
        self._entropy[slot].copy_(entropy)
        self._mass[slot].copy_((weights[..., :length] * self._visual).sum(dim=-1))
        if self.weights is not None:
            self.weights[layer] = weights.view(*self._shape, -1)
        if not self.guidance.strength:
            return logits
        push = prompt.abs() * self._visual
        if self.guidance.rule != "pai":
            push = push.mean(dim=1, keepdim=True)
        if self.guidance.rule == "sae":
            push = push * entropy[..., None]
        push = torch.nn.functional.pad(push, (0, logits.shape[-1] - length))
        return logits.add(push, alpha=self.guidance.strength)

    def _stacked(self, layers: list[Tensor]) -> Tensor:
        return torch.stack(layers).view(-1, *self._shape).permute(1, 3, 0, 2)


@contextmanager
def attached(model: Any, probe: Probe | None) -> Iterator[None]:
    """Run the probe in every forward pass of a transformers model, `generate` included."""
    decoder, layers = model.get_decoder(), probe.guidance.layers if probe else range(0)
    if probe and not 0 <= layers.start < layers.stop <= len(decoder.layers):
        raise InputError(f"SAE's {layers} does not fit the model's {len(decoder.layers)} layers")
    modules, config = [layer.self_attn for layer in decoder.layers], decoder.config
    # Uses nest: a contrastive decoder reads a second context in the midst of `generate`.
    outer = config._attn_implementation, [vars(module).get("sae_probe") for module in modules]

    def use(implementation: str, probes: Sequence[Probe | None]) -> None:
        config._attn_implementation = implementation
        for module, one in zip(modules, probes, strict=True):
            vars(module)["sae_probe"] = one

    use(IMPLEMENTATION, [probe if n in layers else None for n in range(len(modules))])
    try:
        yield
    finally:
        use(*outer)


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    batch, heads, queries, size = query.shape

    def fused() -> Tensor:
        if queries == 1 and (batch > 1 or mask is not None):
            # Heads that share keys become rows of one query, so the cache is read only once.
            grouped = query.reshape(batch, key.shape[1], -1, size)
            return torch.nn.functional.scaled_dot_product_attention(
                grouped, key, value, mask, scale=options["scaling"]
            ).reshape(batch, 1, heads, size)
        output: Tensor = sdpa_attention_forward(module, query, key, value, mask, **options)[0]
        return output

    probe: Probe | None = getattr(module, "sae_probe", None)
    if probe is None:
        return fused(), None
    # With no mask, SDPA aligns several queries to the first keys: the rest is an empty cache.
    seen = queries if mask is None and queries > 1 else key.shape[2]
    if probe.positions is None:
        rows, allowed = query[:, :, -1:], None if mask is None else mask[:, :, -1:, :seen]
    else:
        index = probe.positions[:, None, :, None]
        rows = query.take_along_dim(index, dim=2)
        allowed = torch.arange(seen, device=key.device) <= index + seen - queries
        allowed = allowed if mask is None else allowed & mask[:, :, -1:, :seen]
    grouped = rows.reshape(batch, key.shape[1], -1, size).float() * options["scaling"]
    logits = (grouped @ key[:, :, :seen].float().mT).view(batch, heads, -1, seen)
    if allowed is not None:
        logits = logits.where(allowed, -1e30)
    pushed = probe.observe(module.layer_idx, logits.flatten(1, 2))
    if not probe.guidance.strength:
        return fused(), None
    weights = pushed.softmax(dim=-1).view(batch, key.shape[1], -1, seen)
    row = (weights @ value[:, :, :seen].float()).to(value.dtype).view(batch, 1, heads, size)
    return (row if queries == 1 else torch.cat([fused()[:, :-1], row], dim=1)), None


AttentionInterface.register(IMPLEMENTATION, _attention)
# Without this, transformers gives a custom attention function no mask at all.
AttentionMaskInterface.register(IMPLEMENTATION, sdpa_mask)
