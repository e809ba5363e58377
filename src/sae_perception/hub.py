"""Finds pretrained weights by hub name or folder. Imports no torch, so it is quick."""

import json
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalEntryNotFoundError

from sae_perception.errors import InputError, SetupError, first_line

SMALL_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
DETR_MODEL = "facebook/detr-resnet-50"
WORDS_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MASK2FORMER_MODEL = "facebook/mask2former-swin-large-coco-panoptic"
_FILES = ["*.json", "*.txt", "*.jinja", "*.model", "model*.safetensors", "base/*"]
_ALIASES = {"base": SMALL_MODEL, "weave": str(Path(__file__).with_name("weave") / "small")}


def local_folder(name: str) -> Path | None:
    """A folder as it is, or a hub name's in the cache; None if it would have to be fetched."""
    name = _ALIASES.get(name, name)
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    try:
        folder = Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=True))
    except (LocalEntryNotFoundError, HFValidationError):
        return None
    return folder if any(folder.glob("model*.safetensors")) else None


def model_folder(name: str) -> Path:
    """As `local_folder`, filling the cache on first use."""
    try:
        return local_folder(name) or Path(
            snapshot_download(_ALIASES.get(name, name), allow_patterns=_FILES)
        )
    except Exception as error:
        cause = error.__cause__ if isinstance(error, LocalEntryNotFoundError) else error
        refused = isinstance(cause, HfHubHTTPError) and cause.response.status_code in (
            401,
            403,
            404,
        )
        if refused or isinstance(error, HFValidationError):
            raise InputError(f"unknown model {name!r}: not a folder, nor open on the hub") from None
        reason = first_line(cause or error)
        raise SetupError(f"cannot download {name}; is the network up? {reason}") from error


def model_config(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot load the model in {folder}: {first_line(error)}") from None


def base_folder(folder: Path) -> Path:
    """That of a woven model's base; of any other model, its own."""
    if (config := model_config(folder)).get("model_type") != "weave":
        return folder
    return model_folder(config["base"]) if config.get("base") else folder / "base"
