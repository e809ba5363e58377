"""Loads weights onto a device, in the precision that it really has."""

import ctypes
import hashlib
import platform
from pathlib import Path
from typing import Any

import platformdirs
import torch
import transformers
from accelerate import init_empty_weights
from safetensors import safe_open
from safetensors.torch import save

from sae_perception import int8
from sae_perception.errors import InputError, first_line
from sae_perception.saving import digest, write_whole

PRECISIONS = ("auto", "int8", "bfloat16", "float32")


def pick_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"cannot use device {name!r}: {first_line(error)}") from None


def pick_dtype(device: torch.device, precision: str = "auto") -> torch.dtype:
    """bfloat16 only where the hardware has it: emulated, it is hundreds of times slower."""
    if precision not in PRECISIONS:
        raise InputError(f"unknown precision {precision!r}; use {', '.join(PRECISIONS)}")
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    if precision == "bfloat16" and not native:
        raise InputError(f"this machine's {device.type} has no bfloat16")
    return torch.bfloat16 if native and precision != "float32" else torch.float32


def load_pretrained(
    auto_class: Any,
    folder: Path,
    device: torch.device,
    precision: str = "auto",
    as_stored: bool = False,
    **options: Any,
) -> Any:
    """Load a model for inference. transformers would fill missing weights with random ones."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    dtype = "auto" if as_stored else pick_dtype(device, precision)
    try:
        model, report = auto_class.from_pretrained(
            folder, dtype=dtype, use_safetensors=True, output_loading_info=True, **options
        )
    except Exception as error:
        raise InputError(f"cannot load the model in {folder}: {first_line(error)}") from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"the model in {folder} lacks {len(missing)} weights, first {missing[0]}")
    return model.to(device).eval().requires_grad_(False)


def load_vision_language(folder: Path, device: torch.device, precision: str = "auto") -> Any:
    """On an x86 processor "auto" is int8. Its weights are made once, and kept in the cache."""
    auto_class, dtype = transformers.AutoModelForImageTextToText, pick_dtype(device, precision)
    possible = device.type == "cpu" and int8.is_supported()
    if precision == "int8" and not possible:
        raise InputError("int8 needs an x86 processor with AVX2, and device cpu")
    if precision not in ("auto", "int8") or not possible:
        return load_pretrained(auto_class, folder, device, precision)

    reuse_freed_memory()
    sources = [(file.resolve(), file.stat()) for file in sorted(folder.glob("*.safetensors"))]
    identity = [(file, stat.st_size, stat.st_mtime_ns) for file, stat in sources]
    recipe = digest(identity, int8.weight_limit(), dtype, int8.FORMAT)
    file = platformdirs.user_cache_path("vlm_nav") / "int8" / f"{recipe}.safetensors"
    if not file.exists():
        write_whole(file, _quantised(load_pretrained(auto_class, folder, device, "float32"), dtype))
    with init_empty_weights():
        model = auto_class.from_config(transformers.AutoConfig.from_pretrained(folder), dtype=dtype)
    if (folder / "generation_config.json").exists():
        model.generation_config = transformers.GenerationConfig.from_pretrained(folder)
    with safe_open(file, "pt") as stored:
        model.fingerprint_before_int8 = stored.metadata()["fingerprint"]
        rest = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    int8.convert(model, rest)
    # Copies, so that the file can be unmapped.
    model.load_state_dict({name: tensor.clone() for name, tensor in rest.items()}, assign=True)
    if model.config.model_type in ("smolvlm", "idefics3"):
        model.model.vision_model.config._attn_implementation = int8.BY_HEAD
    return model.eval().requires_grad_(False)


def fingerprint(model: Any, kind: str = "") -> str:
    """Tells models apart by the start of each weight, whatever their precision and device."""
    if known := getattr(model, "fingerprint_before_int8", ""):
        return known
    total = hashlib.sha256((kind or model.config.model_type).encode())
    for _, weight in sorted(model.named_parameters()):
        start = weight.detach()[:256].flatten()[:256].cpu().bfloat16()
        total.update(start.view(torch.int16).numpy().tobytes())
    return total.hexdigest()[:16]


def reuse_freed_memory() -> None:
    """By default glibc returns each large tensor to the kernel: a quarter of an encoder's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, libc = -1, -3, ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 512 << 20)


def _quantised(model: Any, dtype: torch.dtype) -> bytes:
    state = model.state_dict()
    whole = {}
    for name, _, rotate in int8.linear_layers(model):
        weight = state.pop(f"{name}.weight")
        whole[f"{name}.weight"], whole[f"{name}.scale"] = int8.quantised(weight, rotate)
    rest = {name: tensor.to(dtype).contiguous() for name, tensor in state.items()}
    return save(whole | rest, {"fingerprint": fingerprint(model)})
