"""The experts: pretrained encoders that each turn an image into a grid of features."""

from typing import Any

import timm
import torch
import transformers
from pydantic import BaseModel, ConfigDict, Field
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate

from sae_perception.errors import InputError, first_line
from sae_perception.hub import model_folder
from sae_perception.loading import load_pretrained

SMALLEST = 128
"""Pixels: however small the base encoder's image, an expert's is not shrunk below this."""


class ExpertSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(pattern=r"^\w+$")
    source: str = ""
    """A hub name or folder with its weights; without one they start at random."""
    timm: str = ""
    """The name of a timm architecture, or "vary". Otherwise it is a transformers model."""
    options: dict[str, Any] = {}
    """Arguments for timm; or, without a source, a transformers configuration."""
    layer: int = -1
    size: int = Field(gt=0)
    """Pixels across, when the base encoder gets its usual size."""
    stride: int = Field(default=32, gt=0)
    """Its image's side is a multiple of this."""
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)


class Expert(nn.Module):
    def __init__(self, spec: ExpertSpec, pretrained: bool = True) -> None:
        super().__init__()
        self.spec = spec
        try:
            self.encoder = (_timm_encoder if spec.timm else _transformers_encoder)(spec, pretrained)
        except (RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"cannot build the expert {spec.name}: {first_line(error)}") from None
        self.eval().requires_grad_(False)

    def forward(self, rgb: Tensor, scale: float = 1.0) -> Tensor:
        """From RGB in 0 to 1, `scale` times the usual size, to (images, channels, side, side)."""
        spec, like = self.spec, next(self.parameters())
        side = max(spec.size * scale, min(spec.size, SMALLEST))
        side = max(1, round(side / spec.stride)) * spec.stride
        mean, std = (rgb.new_tensor(values)[:, None, None] for values in (spec.mean, spec.std))
        pixels = interpolate(rgb, (side, side), mode="bilinear", antialias=True)
        pixels = ((pixels - mean) / std).to(like.dtype, memory_format=torch.channels_last)
        return self._through_timm(pixels) if spec.timm else self._through_transformers(pixels)

    def _through_timm(self, pixels: Tensor) -> Tensor:
        encoder = self.encoder
        if self.spec.timm == "vary":
            return torch.as_tensor(encoder.net_3(encoder.net_2(encoder.forward_features(pixels))))
        grids: list[Tensor] = encoder.forward_intermediates(
            pixels, [self.spec.layer], stop_early=True, intermediates_only=True
        )
        return grids[0]

    def _through_transformers(self, pixels: Tensor) -> Tensor:
        kind, layer = self.encoder.config.model_type, self.spec.layer
        if kind == "detr":
            return _objects_on_a_grid(self.encoder(pixels))
        any_size = {"interpolate_pos_encoding": True} if kind == "vit" else {}
        output = self.encoder(pixels, output_hidden_states=layer != -1, **any_size)
        states: Tensor = output.last_hidden_state if layer == -1 else output.hidden_states[layer]
        if states.ndim == 4:
            return states
        side = pixels.shape[-1] // self.encoder.config.patch_size
        return as_grid(states[:, -side * side :])  # class and register tokens come first


def as_grid(patches: Tensor) -> Tensor:
    """(images, patches, channels) to (images, channels, side, side)."""
    grid: Tensor = patches.mT.unflatten(2, (round(patches.shape[1] ** 0.5), -1))
    return grid


def _objects_on_a_grid(output: Any) -> Tensor:
    """DETR's encoder states, and each object's decoder state spread over its box."""
    grid = as_grid(output.encoder_last_hidden_state)
    side = grid.shape[-1]
    centres = (torch.arange(side, device=grid.device) + 0.5) / side
    middle, size = output.pred_boxes[..., None].float().split(2, dim=2)
    across, down = ((size / 2 - (centres - middle).abs()) * side + 0.5).clamp(0, 1).unbind(2)
    sureness = output.logits.float().softmax(dim=-1)[..., :-1].amax(dim=-1)
    # A small object in front of a large one must not be averaged away.
    weights = (sureness / size.prod(dim=2)[..., 0].sqrt().clamp(min=0.05))[..., None, None]
    cover = weights * sureness[..., None, None] * down[..., None] * across[:, :, None]
    cover = cover / cover.sum(dim=1, keepdim=True).clamp(min=1)
    objects = torch.einsum("bqc,bqyx->bcyx", output.last_hidden_state, cover.to(grid))
    return torch.cat([grid, objects], dim=1)


def _transformers_encoder(spec: ExpertSpec, pretrained: bool) -> Any:
    folder = model_folder(spec.source) if spec.source else None
    auto_config = transformers.AutoConfig
    config = (
        auto_config.from_pretrained(folder) if folder else auto_config.for_model(**spec.options)
    )
    detects, options = config.model_type == "detr", {}
    auto_class = transformers.AutoModelForObjectDetection if detects else transformers.AutoModel
    if config.model_type == "vision-encoder-decoder":  # TrOCR, of which the encoder is wanted
        config, auto_class = config.encoder, transformers.ViTModel
        options = {"config": config, "key_mapping": {r"^encoder\.": ""}, "add_pooling_layer": False}
    if folder and (pretrained or options):
        return load_pretrained(auto_class, folder, torch.device("cpu"), "float32", **options)
    return auto_class.from_config(config)


def _timm_encoder(spec: ExpertSpec, pretrained: bool) -> Any:
    if spec.timm != "vary":
        file = pretrained and spec.source and model_folder(spec.source) / "model.safetensors"
        weights = {"pretrained": True, "pretrained_cfg_overlay": {"file": file}} if file else {}
        return timm.create_model(spec.timm, num_classes=0, **weights, **spec.options)
    # Vary is SAM's base encoder, followed by two convolutions that each halve the grid.
    encoder: Any = timm.create_model("samvit_base_patch16", num_classes=0, **spec.options)
    width = encoder.num_features
    encoder.net_2 = nn.Conv2d(width, 2 * width, 3, stride=2, padding=1, bias=False)
    encoder.net_3 = nn.Conv2d(2 * width, 4 * width, 3, stride=2, padding=1, bias=False)
    if pretrained and spec.source:
        stored = load_file(model_folder(spec.source) / "model.safetensors")
        renamed = {name.replace("mlp.lin", "mlp.fc"): value for name, value in stored.items()}
        if missing := encoder.load_state_dict(renamed, strict=False).missing_keys:
            raise InputError(f"{spec.source} lacks {len(missing)} weights, first {missing[0]}")
    return encoder
