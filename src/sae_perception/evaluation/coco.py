"""Finds COCO's images and labels in a folder, as published or as a subset with `splits.json`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sae_perception.errors import InputError, first_line
from sae_perception.evaluation.chair import PUBLISHED_AT, WordList
from sae_perception.evaluation.files import read_json

YEARS = ("val2014", "val2017")
EVAL_IMAGES = 1000
"""With no `splits.json`, this many random images are `eval`, as in the paper; the rest, `fit`."""


class Sample(NamedTuple):
    id: int
    path: Path
    truth: frozenset[str] = frozenset()
    """CHAIR's: the classes with a box, and those that people named in its captions."""
    boxes: tuple[tuple[str, tuple[float, ...]], ...] = ()
    """Each class with x, y, width and height."""


class Labelled(NamedTuple):
    """One object. Only rendered frames have the last three fields."""

    name: str
    bbox: tuple[float, ...]
    """x, y, width and height."""
    synonyms: Sequence[str]
    visible: float
    colour: str

    @property
    def box(self) -> tuple[float, ...]:
        x, y, width, height = self.bbox
        return x, y, x + width, y + height


@contextmanager
def in_format(path: Path, name: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path} is not in {name} format: it lacks {error}") from None
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} is not in {name} format: {first_line(error)}") from None


class Coco:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise InputError(f"there is no data folder {folder}")
        self._folder = folder
        self._roots = [folder, folder / "coco"]

    @cached_property
    def words(self) -> WordList:
        places = [self._folder / "chair", self._folder, self._folder.parent / "chair"]
        if file := next(
            (p / "synonyms.txt" for p in places if (p / "synonyms.txt").exists()), None
        ):
            return WordList(file)
        raise InputError(f"{self._folder} lacks chair/synonyms.txt, which is {PUBLISHED_AT}")

    @property
    def has_labels(self) -> bool:
        with suppress(InputError):
            return bool(self._annotations("instances") and self._annotations("captions"))
        return False

    def image(self, name: str) -> Path:
        folders = ["images", *YEARS, *(f"images/{year}" for year in YEARS)]
        places = [root / folder / name for root in self._roots for folder in folders]
        return next((place for place in places if place.exists()), places[0])

    def samples(self, split: str, limit: int | None = None, truth: bool = True) -> list[Sample]:
        """In a fixed random order, so that a shorter run is the start of a longer one."""
        with in_format(file := self._annotations("instances"), "COCO's"):
            images = {image["id"]: image for image in self._instances["images"]}
            # A detector is too sure of the images that it was trained on to be calibrated on them.
            trained_on = {n for n in images if images[n].get("coco_split") == "train2017"}
            chosen = self._split(set(images), split, trained_on if split == "fit" else set())
            paths = {n: self.image(images[n]["file_name"]) for n in chosen[:limit]}
        if not paths or not self.objects:
            raise InputError(
                f"{file} has no {f'{split} images' if self.objects else 'annotations'}"
            )
        samples = []
        for n, path in paths.items():
            boxes = tuple((thing.name, thing.bbox) for thing in self.objects[n])
            named = self.words.categories(self.captions[n]) | dict(boxes).keys() if truth else ()
            samples.append(Sample(n, path, frozenset(named), boxes))
        return samples

    @cached_property
    def objects(self) -> defaultdict[int, list[Labelled]]:
        """By image."""
        found = defaultdict(list)
        with in_format(self._annotations("instances"), "COCO's"):
            classes = {category["id"]: category for category in self._instances["categories"]}
            for entry in self._instances["annotations"]:
                kind = classes[entry["category_id"]]
                more = kind.get("synonyms", ()), entry.get("visible", 1.0), entry.get("color", "")
                found[entry["image_id"]].append(Labelled(kind["name"], tuple(entry["bbox"]), *more))
        return found

    @cached_property
    def captions(self) -> defaultdict[int, list[str]]:
        found = defaultdict(list)
        with in_format(file := self._annotations("captions"), "COCO's"):
            for entry in read_json(file)["annotations"]:
                found[entry["image_id"]].append(entry["caption"].strip())
        return found

    @cached_property
    def sizes(self) -> dict[int, tuple[int, int]]:
        """Width and height."""
        with in_format(self._annotations("instances"), "COCO's"):
            return {i["id"]: (i["width"], i["height"]) for i in self._instances["images"]}

    @cached_property
    def _instances(self) -> Any:
        return read_json(self._annotations("instances"))

    def _annotations(self, kind: str) -> Path:
        names = [f"{kind}.json", *(f"annotations/{kind}_{year}.json" for year in YEARS)]
        places = [root / name for root in self._roots for name in names]
        if file := next((place for place in places if place.exists()), None):
            return file
        raise InputError(f"{self._folder} lacks COCO's {names[1]} or {names[0]}")

    def _split(self, ids: set[int], split: str, unusable: set[int]) -> list[int]:
        for file in (root / "splits.json" for root in self._roots):
            if file.exists():
                with in_format(file, "the splits'"):
                    return _shuffled(set(read_json(file)[split]) & ids - unusable)
        order = _shuffled(ids)
        part = order[:EVAL_IMAGES] if split == "eval" else order[EVAL_IMAGES:]
        return [n for n in part if n not in unusable]


def _shuffled(ids: set[int]) -> list[int]:
    return list(np.random.default_rng(0).permutation(sorted(ids)).tolist())
