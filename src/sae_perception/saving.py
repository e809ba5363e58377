"""Writes files whole or not at all, and names what they were made from."""

import hashlib
import os
from functools import cache
from pathlib import Path

from sae_perception.errors import InputError


def digest(*parts: object) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(part if isinstance(part, bytes) else repr(part).encode())
    return total.hexdigest()[:20]


@cache
def code_digest(package: Path = Path(__file__).parent) -> str:
    return digest(*(file.read_bytes() for file in sorted(package.rglob("*.py"))))


def write_whole(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
