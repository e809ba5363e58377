"""Training data in LLaVA's format. Imports no torch, so a wrong file is refused at once.

Beyond that format, an item may have a `box` and a `closeup` ("glance" or "crop") to be seen as the
robot sees a region, and `independent` turns that do not see one another. An answer with `given`
goes on from those words, which are not trained, and has no end mark. An answer with a `rejected`
one is only trained to be the likelier of the two.
"""

from pathlib import Path
from typing import Any, NamedTuple

from sae_perception.errors import InputError
from sae_perception.evaluation.coco import in_format
from sae_perception.evaluation.files import read_json_lines

CLOSEUPS = ("", "glance", "crop")


class Turn(NamedTuple):
    question: str
    answer: str
    given: str | None = None
    rejected: str = ""


class Lesson(NamedTuple):
    image: Path | None
    turns: tuple[Turn, ...]
    independent: bool = False
    closeup: str = ""
    box: tuple[float, ...] = ()


def read_lessons(file: Path, images: Path | None = None) -> list[Lesson]:
    """Image names are relative to `images`, or else to the file's folder."""
    with in_format(file, "LLaVA's"):
        lessons = [_lesson(item, images or file.parent) for item in read_json_lines(file)]
    if not any(lesson.image for lesson in lessons):
        raise InputError(f"{file} has no conversation about an image")
    for image in {lesson.image for lesson in lessons if lesson.image}:
        if not image.is_file():
            raise InputError(f"there is no image {image}; name the images' folder with --images")
    return lessons


def _lesson(item: dict[str, Any], images: Path) -> Lesson:
    said = item["conversations"]
    if not said or [turn["from"] for turn in said] != ["human", "gpt"] * (len(said) // 2):
        raise ValueError("a conversation must alternate from human to gpt")
    closeup, box = item.get("closeup", ""), tuple(map(float, item.get("box", ())))
    if closeup not in CLOSEUPS or len(box) != 4 * bool(closeup):
        raise ValueError("a closeup is glance or crop, and has a box of four numbers")
    turns = tuple(
        Turn(
            q["value"].replace("<image>", "").strip(),
            a["value"].strip(),
            a.get("given"),
            a.get("rejected", "").strip(),
        )
        for q, a in zip(said[::2], said[1::2], strict=True)
    )
    if not all(turn.answer for turn in turns):
        raise ValueError("an answer is empty")
    if any(turn.rejected for turn in turns) and not item.get("independent"):
        raise ValueError("only independent turns can have a rejected answer")
    image = images / item["image"] if item.get("image") else None
    return Lesson(image, turns, bool(item.get("independent")), closeup, box)
