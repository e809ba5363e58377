"""Eight-bit matrix products for x86 processors, on the oneDNN kernels that torch ships.

Only linear layers are replaced, so the model stays a transformers model and SAE is unchanged.
Each token is scaled on its own, so no row's precision depends on the rest of its batch.
"""

import platform
import threading
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

FORMAT = 1
"""Of cached weights. Raise it when `quantised` or `linear_layers` would give other results."""
BY_HEAD = "by_head"
BLOCK = 64
_HADAMARD = torch.ones(1, 1)
while len(_HADAMARD) < BLOCK:
    _HADAMARD = torch.kron(_HADAMARD, torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / 2**0.5)
_ROUNDING = torch.tensor([128.5])
_SAME_INPUT = {"k_proj": "q_proj", "v_proj": "q_proj", "up_proj": "gate_proj"}


def is_supported() -> bool:
    return platform.machine() in ("x86_64", "AMD64") and torch.cpu._is_avx2_supported()


def weight_limit() -> int:
    """Without VNNI, pairs of products are summed in 16 bits, which full weights would overflow."""
    return 127 if torch.cpu._is_vnni_supported() else 63


def linear_layers(model: Any) -> Iterator[tuple[str, nn.Linear, bool]]:
    """Each linear layer's name, and whether its inputs are rotated.

    A language model has a few channels far larger than the rest, which would use up the eight
    bits. A Hadamard rotation spreads them out. The vision encoder does not need it.
    """
    in_text = {*model.get_decoder().modules(), model.get_output_embeddings()}
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear):
            yield name, layer, layer in in_text and layer.in_features % BLOCK == 0


def quantised(weight: Tensor, rotate: bool) -> tuple[Tensor, Tensor]:
    """Whole-number weights, and the scale of each row."""
    weight = _rotated(weight) if rotate else weight.float()
    scale = weight.abs().amax(dim=1).clamp(min=1e-12) / weight_limit()
    return (weight / scale[:, None]).round().to(torch.int8), scale


def convert(model: Any, weights: dict[str, Tensor]) -> None:
    """Replace a model's linear layers, taking their weights, scales and biases out of `weights`."""
    groups: defaultdict[tuple[str, bool], list[str]] = defaultdict(list)
    for name, _, rotate in linear_layers(model):
        parent, _, own = name.rpartition(".")
        groups[f"{parent}.{_SAME_INPUT.get(own, own)}", rotate].append(name)
    for (_, rotate), names in groups.items():
        matrices, scales, biases = (
            [weights.pop(key) for name in names if (key := f"{name}.{part}") in weights]
            for part in ("weight", "scale", "bias")
        )
        bias = torch.cat(biases) if biases else None
        layer = Int8Linear(torch.cat(matrices), torch.cat(scales), bias, rotate)
        shared = _Shared(layer, [len(matrix) for matrix in matrices])
        for n, name in enumerate(names):
            model.set_submodule(name, _Part(shared, n) if names[1:] else layer)


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, scale: Tensor, bias: Tensor | None, rotate: bool) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        packed = torch.ops.onednn.qlinear_prepack(weight, [BLOCK, self.in_features])
        self._weights = packed, scale, torch.zeros(len(weight), dtype=torch.long)
        self._bias, self._rotate = bias, rotate

    def forward(self, inputs: Tensor) -> Tensor:
        values = _rotated(inputs) if self._rotate else inputs
        if values.numel() == self.in_features:  # one token: the kernel can apply its step
            size = float(values.abs().max()) / 126 + 1e-12
            product = self._product(torch.add(_ROUNDING, values, alpha=1 / size), size, inputs)
            return product if self._bias is None else product.add_(self._bias)
        step = values.abs().amax(dim=-1, keepdim=True).div_(126).add_(1e-12).to(inputs.dtype)
        product = self._product(torch.addcdiv(_ROUNDING, values, step), 1.0, inputs)
        if self._bias is None:
            return product.mul_(step)
        return torch.addcmul(self._bias, product, step, out=product)

    def _product(self, levels: Tensor, step: float, like: Tensor) -> Tensor:
        product: Tensor = torch.ops.onednn.qlinear_pointwise.default(
            levels.byte(), step, 128, *self._weights, None, 1.0, 0, like.dtype, "none", [], ""
        )
        return product


class _Shared(threading.local):
    """One product for layers that take the same input, such as queries, keys and values."""

    def __init__(self, layer: Int8Linear, widths: list[int]) -> None:
        self._layer, self._widths = layer, widths
        self._inputs: Tensor | None = None
        self._waiting: dict[int, Tensor] = {}

    def output(self, part: int, inputs: Tensor) -> Tensor:
        if inputs is not self._inputs or part not in self._waiting:
            outputs = self._layer.forward(inputs).split_with_sizes(self._widths, -1)
            self._waiting = dict(enumerate(outputs))
        output = self._waiting.pop(part)
        self._inputs = inputs if self._waiting else None
        return output


class _Part(nn.Module):
    def __init__(self, shared: _Shared, part: int) -> None:
        super().__init__()
        self._shared, self._part = shared, part

    def forward(self, inputs: Tensor) -> Tensor:
        return self._shared.output(self._part, inputs)


def _rotated(values: Tensor) -> Tensor:
    return (values.float().reshape(-1, BLOCK) @ _HADAMARD).view(values.shape)


def _by_head(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """An encoder's attention. In bfloat16, plain products on one head are twice SDPA's speed."""
    if mask is not None or query.dtype != torch.bfloat16 or query.shape[2] < 400:
        return sdpa_attention_forward(module, query, key, value, mask, **options)[0], None
    heads = zip(*(t.flatten(0, 1) for t in (query * options["scaling"], key, value)), strict=True)
    output = torch.stack([(q @ k.contiguous().T).softmax(dim=-1) @ v for q, k, v in heads])
    return output.view(query.shape).transpose(1, 2).contiguous(), None


AttentionInterface.register(BY_HEAD, _by_head)
AttentionMaskInterface.register(BY_HEAD, sdpa_mask)
