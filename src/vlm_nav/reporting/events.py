"""Reads a run's log."""

import json
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1
EVENTS_FILE = "events.jsonl"


def read_lines(file: Path) -> list[Any]:
    """Without a last line that a killed writer left unfinished."""
    text = file.read_text() if file.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]
