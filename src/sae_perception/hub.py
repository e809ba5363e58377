"""Finds pretrained weights by hub name or folder. Imports no torch, so it is quick."""

from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, LocalEntryNotFoundError

from sae_perception.errors import InputError, SetupError, first_line

SMALL_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
DETR_MODEL = "facebook/detr-resnet-50"
WORDS_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MASK2FORMER_MODEL = "facebook/mask2former-swin-large-coco-panoptic"
_FILES = ["*.json", "*.txt", "*.jinja", "*.model", "model*.safetensors"]


def model_folder(name: str) -> Path:
    """A local folder as it is; a hub name from the cache, which is filled on first use."""
    name = SMALL_MODEL if name == "base" else name
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    try:
        try:
            folder = Path(snapshot_download(name, allow_patterns=_FILES, local_files_only=True))
            if any(folder.glob("model*.safetensors")):
                return folder
        except LocalEntryNotFoundError:
            pass
        return Path(snapshot_download(name, allow_patterns=_FILES))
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
