"""Loads weights onto a device, in the precision that it really has."""

from pathlib import Path
from typing import Any

import torch
import transformers

from sae_perception.errors import InputError, first_line


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"cannot use device {name!r}: {first_line(error)}") from None


def pick_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is hundreds of times slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def load_pretrained(auto_class: Any, folder: Path, device: torch.device) -> Any:
    """Load a model for inference. transformers would fill missing weights with random ones."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        model, report = auto_class.from_pretrained(
            folder, dtype=pick_dtype(device), use_safetensors=True, output_loading_info=True
        )
    except Exception as error:
        raise InputError(f"cannot load the model in {folder}: {first_line(error)}") from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"the model in {folder} lacks {len(missing)} weights, first {missing[0]}")
    return model.to(device).eval().requires_grad_(False)
