"""Eight-bit matrix products for x86 processors, on the oneDNN kernels that torch ships.

Only linear layers are replaced, so the model stays a transformers model and SAE is unchanged.
Each token is scaled on its own, so a row's result does not depend on the rest of its batch.
"""

import platform
import threading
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
_latest = threading.local()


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


class Int8Linear(nn.Module):
    def __init__(self, weight: Tensor, scale: Tensor, bias: Tensor | None, rotate: bool) -> None:
        super().__init__()
        self.out_features, self.in_features = weight.shape
        self._packed = torch.ops.onednn.qlinear_prepack(weight, [BLOCK, self.in_features])
        self._scale, self._zeros = scale, torch.zeros(len(weight), dtype=torch.long)
        self._rotate = rotate
        self.bias = None if bias is None else nn.Parameter(bias, requires_grad=False)

    def forward(self, inputs: Tensor) -> Tensor:
        # Queries, keys and values share their input, which is then quantised only once.
        if getattr(_latest, "inputs", None) is not inputs or _latest.rotated != self._rotate:
            _latest.inputs, _latest.rotated = inputs, self._rotate
            _latest.quantised = self._quantised(inputs)
        levels, step = _latest.quantised
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            *(levels, 1.0, 128, self._packed, self._scale, self._zeros),
            *(None, 1.0, 0, inputs.dtype, "none", [], ""),
        )
        if self.bias is None:
            return product.mul_(step)
        return torch.addcmul(self.bias, product, step, out=product)

    def _quantised(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        values = _rotated(inputs) if self._rotate else inputs
        step = (values.abs().amax(dim=-1, keepdim=True) / 126 + 1e-12).to(inputs.dtype)
        return torch.addcdiv(_ROUNDING, values, step).to(torch.uint8), step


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
