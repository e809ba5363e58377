"""The router and the adapters, which add the experts' features to the base encoder's patches."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, layer_norm

from sae_perception.weave.experts import Expert, as_grid

Consult = Callable[[int, Tensor], Tensor]
"""Gives one expert's grids, for some of the images."""


class Adapter(nn.Module):
    """A linear map that starts at zero, so that training begins from the base model.

    Its inputs are standardised and divided by their number, which keeps it linear and lets one
    learning rate suit experts of any width.
    """

    mean: Tensor
    scale: Tensor
    GAIN = 128

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(channels, width)
        nn.init.zeros_(self.linear.weight)
        nn.init.zeros_(self.linear.bias)
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.full((channels,), self.GAIN / channels))

    @torch.no_grad()
    def standardise(self, features: Tensor) -> None:
        """For features like these, one a row; unless training has already begun."""
        if not self.linear.weight.any():
            spread = features.float().std(dim=0)
            self.mean.copy_(features.float().mean(dim=0))
            self.scale.copy_(self.GAIN / len(spread) / (spread + 0.2 * spread.mean() + 1e-6))

    def forward(self, grid: Tensor, side: int) -> Tensor:
        # Interpolating after a linear layer equals interpolating before it, at less cost.
        mapped = self.linear((grid.movedim(1, -1) - self.mean) * self.scale).movedim(-1, 1)
        aligned = interpolate(mapped.float(), (side, side), mode="bilinear", align_corners=True)
        return aligned.flatten(2).mT


class Weaver(nn.Module):
    def __init__(
        self,
        experts: Sequence[Expert],
        channels: Sequence[int],
        width: int,
        fusion: str,
        top_k: int,
    ) -> None:
        super().__init__()
        self.fusion, self.top_k = fusion, min(top_k or len(experts), len(experts))
        self.experts: Any = nn.ModuleList(experts)
        self.names = [expert.spec.name for expert in experts]
        self.adapters: Any = nn.ModuleList(Adapter(count, width) for count in channels)
        self.routing = torch.empty(0, len(experts))
        """(images, experts): the weights of the last call."""
        if fusion == "routed":
            self.router = nn.Linear(width, len(experts))
            nn.init.zeros_(self.router.weight)
            nn.init.zeros_(self.router.bias)
        if fusion == "concat":
            self.mixer = nn.Linear(width * (len(experts) + 1), width, bias=False)
            self.mixer.weight.data = torch.eye(width).repeat(1, len(experts) + 1)
        if fusion == "control":
            hidden = sum(channels) // 2
            self.experts, self.names = nn.ModuleList(), []
            self.adapters = nn.ModuleList([Adapter(hidden, width)])
            self.widen = nn.Sequential(nn.Linear(width, hidden), nn.GELU())

    def forward(self, patches: Tensor, summary: Tensor, consult: Consult) -> Tensor:
        """`patches` are (images, patches, width), and `summary` is each class token."""
        side = round(patches.shape[1] ** 0.5)
        if self.fusion == "control":
            hidden = self.widen(layer_norm(patches, patches.shape[-1:]))
            added: Tensor = self.adapters[0](as_grid(hidden), side)
            return patches + added.to(patches)
        weights = self._weights(summary)
        self.routing, parts = weights.detach(), []
        for n, adapter in enumerate(self.adapters):
            parts.append(torch.zeros_like(patches))
            if len(rows := weights[:, n].nonzero()[:, 0]):
                added = weights[rows, n, None, None] * adapter(consult(n, rows), side)
                parts[-1] = parts[-1].index_copy(0, rows, added.to(patches))
        if self.fusion == "concat":
            return torch.as_tensor(self.mixer(torch.cat([patches, *parts], dim=-1)))
        return torch.as_tensor(sum(parts, patches))

    def live(self, rgb: Tensor, scale: float) -> Consult:
        """Runs an expert only when it is consulted. See `Expert.forward`."""
        return lambda n, rows: self.experts[n](rgb[rows], scale)

    def own_weights(self) -> dict[str, Tensor]:
        return {k: v for k, v in self.state_dict().items() if not k.startswith("experts.")}

    def _weights(self, summary: Tensor) -> Tensor:
        if self.fusion != "routed":
            return torch.ones(len(summary), len(self.experts), device=summary.device)
        # Scaled as the adapters' inputs are, and less, as a router that moves fast starves experts.
        inputs = layer_norm(summary, summary.shape[-1:]) * (Adapter.GAIN / 2 / summary.shape[-1])
        logits = self.router(inputs).float()
        top = logits.topk(self.top_k)
        return torch.zeros_like(logits).scatter(1, top.indices, top.values.softmax(dim=-1))
