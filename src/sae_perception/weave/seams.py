"""Where a base model is opened: after its vision encoder, and before its connector."""

from typing import Any

import torch
from torch import Tensor

from sae_perception.errors import InputError


class SmolVlmSeam:
    """Its encoder has no class token, so the mean of the patches stands in."""

    def __init__(self, base: Any) -> None:
        self.encoder, self.connector = base.model.vision_model, base.model.connector

    def encode(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The patches and the class token, with no experts: `forward` runs no hooks."""
        return self.read(self.encoder.forward(pixels))

    def read(self, output: Any) -> tuple[Tensor, Tensor]:
        return output.last_hidden_state, output.last_hidden_state.mean(dim=1)

    def write(self, output: Any, patches: Tensor) -> None:
        output.last_hidden_state = patches


class LlavaSeam(SmolVlmSeam):
    def __init__(self, base: Any) -> None:
        self.encoder, self.connector = base.model.vision_tower, base.model.multi_modal_projector
        self._layer = base.config.vision_feature_layer
        if base.config.vision_feature_select_strategy != "default" or isinstance(self._layer, list):
            raise InputError("a LLaVA base must read one layer of an encoder with a class token")

    def encode(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        return self.read(self.encoder.forward(pixels, output_hidden_states=True))

    def read(self, output: Any) -> tuple[Tensor, Tensor]:
        states = output.hidden_states[self._layer]
        return states[:, 1:], states[:, 0]

    def write(self, output: Any, patches: Tensor) -> None:
        layers = list(output.hidden_states)
        layers[self._layer] = torch.cat([layers[self._layer][:, :1], patches], dim=1)
        output.hidden_states = tuple(layers)


def seam_of(base: Any) -> SmolVlmSeam:
    seams = {"smolvlm": SmolVlmSeam, "idefics3": SmolVlmSeam, "llava": LlavaSeam}
    if (kind := base.config.model_type) not in seams:
        raise InputError(f"experts cannot be woven into a {kind} model; use {', '.join(seams)}")
    return seams[kind](base)
