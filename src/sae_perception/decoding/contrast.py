"""VCD and PAI: decode from what the image adds to a second, impoverished reading."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from sae_perception.attention import Guidance
from sae_perception.context import Context
from sae_perception.decoding.builtin import Rows, generate
from sae_perception.scene import Scene
from sae_perception.vlm import View, Vlm

PLAUSIBLE = 0.1
"""Only tokens with this share of the best one's probability may be chosen."""
_STEPS = 1e-5 + (5e-3 - 1e-5) * torch.linspace(-6, 6, 1000).sigmoid()
SIGNAL_KEPT = float((1 - _STEPS[:501]).prod())
"""Of the pixels' variance, after VCD's 500 steps of diffusion."""


class Contrast:
    """A logits processor: (1 + weight) log P - weight log P', where `other` gives P'."""

    def __init__(self, other: Context, weight: float) -> None:
        self._other, self._weight, self._started = other, weight, False

    def __call__(self, ids: Tensor, scores: Tensor) -> Tensor:
        if self._started:
            self._other = self._other.read(ids[:, -1:].tolist())
        self._started, own = True, scores.log_softmax(dim=-1)
        implausible = own < own.amax(dim=-1, keepdim=True) + math.log(PLAUSIBLE)
        contrasted = (1 + self._weight) * own - self._weight * self._other.log_probs()
        return contrasted.masked_fill(implausible, -torch.inf)


def vcd(vlm: Vlm, scenes: Sequence[Scene], questions: Rows, limit: int) -> Rows:
    noisy = vlm.see([_noisy(vlm, scene) for scene in scenes]).read(questions)
    seen = vlm.see([scene.view for scene in scenes])
    return generate(vlm, seen, questions, limit, processors=[Contrast(noisy, 1.0)])


def pai(
    vlm: Vlm, scenes: Sequence[Scene], questions: Rows, limit: int, strength: float = 0.2
) -> Rows:
    token = vlm.model.config.image_token_id
    texts = [
        s.view.ids[s.view.ids != token].tolist() + q for s, q in zip(scenes, questions, strict=True)
    ]
    blind = Contrast(Context.empty(vlm.model, len(scenes)).read(texts), 0.1)
    guidance = Guidance(range(min(2, vlm.depth - 1), vlm.depth), strength, "pai")
    seen = vlm.see([scene.view for scene in scenes])
    return generate(vlm, seen, questions, limit, guidance, [blind])


@torch.inference_mode()
def _noisy(vlm: Vlm, scene: Scene) -> View:
    inputs = vlm.inputs(scene.image)
    pixels = inputs["pixel_values"]
    noise = torch.randn(pixels.shape, generator=torch.Generator().manual_seed(0)).to(pixels)
    inputs["pixel_values"] = SIGNAL_KEPT**0.5 * pixels + (1 - SIGNAL_KEPT) ** 0.5 * noise
    return scene.view._replace(features=vlm.family.features(inputs).cpu())
