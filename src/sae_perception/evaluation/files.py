"""Reads the text and JSON files of a data set."""

import json
from pathlib import Path
from typing import Any

from sae_perception.errors import InputError

MAX_BYTES = 1 << 30


def read_text(path: Path) -> str:
    try:
        return _read(path).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text") from None


def read_json(path: Path) -> Any:
    try:
        return json.loads(_read(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None


def read_json_lines(path: Path) -> list[Any]:
    """One value a line, or one array of them."""
    if (text := read_text(path)).lstrip().startswith("["):
        return list(read_json(path))
    values = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            values += [json.loads(line)] if line.strip() else []
        except (ValueError, RecursionError):
            raise InputError(f"{path}, line {number}, is not JSON") from None
    return values


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES >> 30} GB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
