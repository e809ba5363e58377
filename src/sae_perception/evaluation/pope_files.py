"""Reads POPE's question files."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from sae_perception.errors import InputError
from sae_perception.evaluation.coco import Coco, Sample, in_format
from sae_perception.evaluation.files import read_json_lines

SPLITS = ("random", "popular", "adversarial")


class Question(NamedTuple):
    split: int
    text: str
    label: bool


def read_questions(folder: Path, limit: int | None = None) -> dict[Sample, list[Question]]:
    """By image, from whichever of the three files are there."""
    coco, by_image = Coco(folder), defaultdict(list)
    for number, split in enumerate(SPLITS):
        names = (f"{split}.jsonl", f"coco_pope_{split}.json", f"coco_pope_{split}.jsonl")
        places = [place / name for place in (folder / "pope", folder) for name in names]
        if file := next((place for place in places if place.exists()), None):
            with in_format(file, "POPE's"):
                for entry in read_json_lines(file):
                    if (label := entry["label"].strip().lower()) not in ("yes", "no"):
                        raise InputError(f"{file} has the label {label!r}, not yes or no")
                    question = Question(number, entry["text"].strip(), label == "yes")
                    by_image[Path(entry.get("file_name") or entry["image"]).name].append(question)
    if not by_image:
        raise InputError(f"{folder} has no questions in pope/random.jsonl or coco_pope_random.json")
    chosen = sorted(by_image)[:limit]
    return {Sample(n, coco.image(name)): by_image[name] for n, name in enumerate(chosen)}
