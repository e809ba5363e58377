"""The frames and instructions of the speed benchmark, and how an answer to one is scored."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from sae_perception.regions import Box
from vlm_nav.camera import Frame
from vlm_nav.sim.frames import shots_of_home
from vlm_nav.sim.homes import kinds

WORDINGS = ("go to the {}", "find the {}", "walk over to the {}", "take me to the {}")
SAME_BOX = 0.3


class Trial(NamedTuple):
    frame: Frame
    instruction: str
    target: str
    truth: list[Box]
    """Where the target shows; empty if not a pixel of it does."""

    def score(self, boxes: Sequence[Box]) -> tuple[bool, bool]:
        """Whether the best accepted box is the target, and whether it is something else."""
        right = bool(boxes) and any(boxes[0].iou(true) >= SAME_BOX for true in self.truth)
        return right, bool(boxes) and not right


def trials(first_seed: int, per_home: int) -> Iterator[Trial]:
    """Without end. Every other frame holds its target; a third of targets are not COCO's."""
    random, made = np.random.default_rng(first_seed), 0
    for seed in count(first_seed):
        stop = made + per_home
        for shot in shots_of_home(seed):
            present, coco = made % 2 == 0, made % 3 != 2
            plain = {seen.kind for seen in shot.visible if seen.is_plain}
            absent = kinds().keys() - {seen.kind for seen in shot.visible}
            options = sorted(plain if present else absent)
            options = [
                name for name in options if kinds()[name].coco == coco and kinds()[name].rooms
            ]
            if options and made < stop:
                target = str(random.choice(options))
                truth = [seen.box for seen in shot.visible if seen.kind == target]
                yield Trial(shot.frame, str(random.choice(WORDINGS)).format(target), target, truth)
                made += 1
