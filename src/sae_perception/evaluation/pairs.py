"""Reads pairs of a true and a false caption, and yes-or-no files in AutoHallusion's form."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from sae_perception.errors import InputError
from sae_perception.evaluation.coco import Coco, in_format
from sae_perception.evaluation.files import read_json_lines

GROUPS = {
    "detection": ("category", "counting", "occlusion"),
    "segmentation": ("text", "shape"),
    "localisation": ("absolute position", "relative position"),
    "classification": ("colour", "action", "relative interaction"),
}
"""VHBench-10's ten categories."""


class Pair(NamedTuple):
    category: str
    real: str
    hallucinated: str


class YesOrNo(NamedTuple):
    question: str
    label: bool


def read_pairs(file: Path, data: Path, fit: bool = False) -> dict[Path, list[Pair]]:
    """By image. Lines have our fields, or SugarCrepe's. Either the `fit` split, or all the rest."""
    pairs = defaultdict(list)
    with in_format(file, "the caption pairs'"):
        for entry in read_json_lines(file):
            ours = "real" in entry
            fields = Pair._fields if ours else ("type", "caption", "negative_caption")
            pair = Pair(*(entry[name].strip() for name in fields))
            if not all(pair):
                raise ValueError("a category or a caption is empty")
            if (entry.get("split") == "fit") == fit:
                pairs[_image(entry["image" if ours else "file_name"], file, data)].append(pair)
    return pairs


def read_yes_or_no(file: Path, data: Path) -> dict[Path, list[YesOrNo]]:
    questions = defaultdict(list)
    with in_format(file, "AutoHallusion's"):
        for entry in read_json_lines(file):
            truth = entry["ground_truth"].strip().lower()
            if not truth.startswith(("yes", "no")):
                raise InputError(f"{file} has the answer {truth!r}, which is not yes or no")
            name = entry["image_urls"][0] if "image_urls" in entry else entry["image"]
            questions[_image(name, file, data)].append(YesOrNo(entry["prompt"], truth[0] == "y"))
    return questions


def files_named(data: Path, name: str) -> list[Path]:
    """Those in the folder `name`, and those whose names begin with it."""
    found = [*data.glob(f"{name}/*.json*"), *data.glob(f"{name}*.json*")]
    return sorted(file for file in found if file.suffix in (".json", ".jsonl"))


def _image(name: str, file: Path, data: Path) -> Path:
    beside = file.parent / name
    return (beside if beside.exists() else Coco(data).image(Path(name).name)).resolve()
