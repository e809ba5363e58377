"""The woven model, as transformers sees it.

Its folder holds only what differs from the published base and experts: `config.json`, the weaver
in `model.safetensors`, and a `base` folder if the base was trained too.
"""

from pathlib import Path
from typing import Any, Self

import torch
import transformers
from safetensors.torch import load_file, save
from torch import Tensor

from sae_perception.errors import InputError, first_line
from sae_perception.hub import base_folder, model_folder
from sae_perception.loading import load_pretrained
from sae_perception.saving import digest, write_whole
from sae_perception.weave.experts import Expert, ExpertSpec
from sae_perception.weave.seams import seam_of
from sae_perception.weave.weaver import Weaver

FORMAT_VERSION = 1


class WeaveConfig(transformers.PreTrainedConfig):
    model_type = "weave"

    version: int = FORMAT_VERSION
    base: str = ""
    """A hub name or folder; empty if the model's folder has its own."""
    experts: list[dict[str, Any]] | None = None
    """Each is an ExpertSpec."""
    channels: list[int] | None = None
    experts_stored: bool = False
    fusion: str = "routed"
    top_k: int = 0
    """How many experts run on an image; 0 for all."""


class WeaveModel(transformers.PreTrainedModel):
    """The base's vision encoder is hooked, so `base` alone already behaves as the woven model."""

    config_class = WeaveConfig
    main_input_name = "input_ids"

    def __init__(self, config: WeaveConfig, base: Any, processor: Any) -> None:
        super().__init__(config)
        specs = [ExpertSpec(**spec) for spec in config.experts or []]
        wanted = specs if config.fusion != "control" or not config.channels else []
        experts = [Expert(spec, pretrained=not config.experts_stored) for spec in wanted]
        grey = torch.full((1, 3, 8, 8), 0.5)
        config.channels = config.channels or [expert(grey).shape[1] for expert in experts]
        vision, like = base.config.vision_config, base.get_input_embeddings().weight
        self.base, self.processor, self.seam = base, processor, seam_of(base)
        self.weaver = Weaver(
            experts, config.channels, vision.hidden_size, config.fusion, config.top_k
        ).to(like.device, like.dtype)
        self.weaver.experts.to(memory_format=torch.channels_last)
        self.eval().requires_grad_(False)
        self.seam.encoder.register_forward_hook(self._weave, with_kwargs=True)

    @classmethod
    def from_pretrained(
        cls, name: str | Path, *, base: Any = None, dtype: Any = None, **_: Any
    ) -> Self:
        """From "weave" (the shipped one), a hub name or a folder. `base` is one already loaded."""
        folder = model_folder(str(name))
        config, source = WeaveConfig.from_pretrained(folder), base_folder(folder)
        if config.version > FORMAT_VERSION:
            raise InputError(f"{folder} is in format {config.version}; upgrade vlm_nav to read it")
        if base is None:
            auto_class = transformers.AutoModelForImageTextToText
            base = load_pretrained(auto_class, source, torch.device("cpu"), "float32")
            base = base.to(dtype) if isinstance(dtype, torch.dtype) else base
        model = cls(config, base, transformers.AutoProcessor.from_pretrained(source))
        try:
            stored = load_file(folder / "model.safetensors")
            missing = model._to_store().keys() - stored.keys()
            model.weaver.load_state_dict(stored, strict=False)
        except Exception as error:
            raise InputError(f"cannot load the model in {folder}: {first_line(error)}") from error
        if missing:
            raise InputError(f"the model in {folder} lacks {len(missing)} weights")
        return model

    def save_pretrained(self, folder: str | Path, **_: Any) -> None:
        folder, config = Path(folder), self.config
        config.experts_stored |= not all(spec.get("source") for spec in config.experts)
        if not config.base:
            self.base.save_pretrained(folder / "base")
            self.processor.save_pretrained(folder / "base")
        stored = {name: value.cpu().contiguous() for name, value in self._to_store().items()}
        write_whole(folder / "model.safetensors", save(stored, {"format": "pt"}))
        write_whole(folder / "config.json", config.to_json_string().encode())

    def forward(self, *inputs: Any, **named: Any) -> Any:
        return self.base(*inputs, **named)

    def generate(self, *inputs: Any, **named: Any) -> Any:
        return self.base.generate(*inputs, **named)

    @property
    def fingerprint(self) -> str:
        """Of the weaver, whatever its precision and device."""
        weights = sorted(self.weaver.own_weights().items())
        starts = [value.flatten()[:256].bfloat16().tolist() for _, value in weights]
        return digest(self.weaver.names, self.weaver.top_k, starts)[:16]

    def rgb(self, pixels: Tensor) -> tuple[Tensor, float]:
        """What the base encoder was given, as the experts take it."""
        images = self.processor.image_processor
        mean, std = (
            torch.tensor(values, device=pixels.device)[:, None, None]
            for values in (images.image_mean, images.image_std)
        )
        return pixels.float() * std + mean, pixels.shape[-1] / self.seam.encoder.config.image_size

    def _to_store(self) -> dict[str, Tensor]:
        return self.weaver.state_dict() if self.config.experts_stored else self.weaver.own_weights()

    def _weave(self, _: Any, inputs: tuple[Tensor], named: dict[str, Any], output: Any) -> Any:
        consult = self.weaver.live(*self.rgb(inputs[0] if inputs else named["pixel_values"]))
        self.seam.write(output, self.weaver(*self.seam.read(output), consult))
        return output


transformers.AutoConfig.register(WeaveConfig.model_type, WeaveConfig)
transformers.AutoModelForImageTextToText.register(WeaveConfig, WeaveModel)
