"""The planning benchmark: instructions with the plans that they should give."""

from pathlib import Path
from typing import Any

from sae_perception.errors import InputError
from sae_perception.evaluation.coco import in_format
from sae_perception.evaluation.intervals import share_interval
from vlm_nav.language.step import START, Step
from vlm_nav.perception import Perception
from vlm_nav.settings import Settings, load_yaml


def score_plans(file: Path, settings: Settings) -> dict[str, Any]:
    with in_format(file, "the wordings'"):
        items = [(one["kind"], one["say"], list(one["plan"])) for one in load_yaml(file)]
    perception, wrong = Perception(settings), []
    kinds = {kind: {"right": 0, "of": 0} for kind, _, _ in items}
    for kind, instruction, expected in items:
        try:
            plan = list(map(_notation, perception.plan(instruction)))
        except InputError:
            plan = []
        right = len(plan) == len(expected) and all(map(_matches, plan, expected))
        wrong += [] if right else [{"say": instruction, "plan": plan, "expected": expected}]
        kinds[kind] = {"right": kinds[kind]["right"] + right, "of": kinds[kind]["of"] + 1}
    count = len(items) - len(wrong)
    return {
        "wordings": len(items),
        "right": count / max(len(items), 1),
        "intervals": {"right": share_interval(count, len(items))},
        "kinds": kinds,
        "wrong": wrong,
    }


def _notation(step: Step) -> str:
    """As the files write a step: "chair @near sofa", "chair @not red", "@start"."""
    short = {"nearest": "near", "farthest": "far"} if step.anchor else {}
    relation = (
        step.relation and f" @{short.get(step.relation, step.relation)} {step.anchor}".rstrip()
    )
    return (
        "@start"
        if step.target == START
        else step.target + relation + (step.unlike and f" @not {step.unlike}")
    )


def _matches(step: str, expected: str) -> bool:
    """Any of "a|b" will do, for the target and for its anchor."""
    mine, theirs = (text.split(" @") for text in (step, expected))
    relation = [part.partition(" ") for part in theirs[1:]]
    options = [
        theirs[0].split("|"),
        *([f"{word} {rest}".strip() for rest in rests.split("|")] for word, _, rests in relation),
    ]
    return len(mine) == len(options) and all(
        part in some for part, some in zip(mine, options, strict=True)
    )
