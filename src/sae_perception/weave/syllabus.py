"""Makes training data from labelled images: questions, captions, and regions to name."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sae_perception.evaluation.coco import Coco, Labelled, Sample
from sae_perception.evaluation.pair_builder import pairs_by_image
from sae_perception.evaluation.pairs import Pair
from sae_perception.questions import DESCRIBING, GLANCING, NAMING, is_there
from sae_perception.saving import write_whole
from sae_perception.vocabulary import FLOOR, PART, WALL
from sae_perception.weave.lessons import Turn

SMALLEST, LEAST_VISIBLE = 14, 0.2
"""Pixels across, and the share of its outline, that an object needs in order to be named."""
CROP_SHARE, BACKGROUND_SHARE = 0.22, 0.25
PROPOSED_CROP_SHARE = 0.8
"""It is the crop of a proposal on which the robot decides, so most of those are taught."""
AS_MANY_AS = {WALL: 7, PART: 4, FLOOR: 1}
"""What is no object is commoner than any class, and gets the regions of this many."""
QUESTIONS, BUILT_PAIRS, GIVEN_PAIRS = 2, 3, 4
"""The most for one image: of each answer, and of pairs from labels and from a file."""
SPARED = 60
"""The first `fit` images are left for `sae calibrate`."""
Item = dict[str, Any]


def write_syllabus(
    file: Path,
    coco: Coco,
    pairs: Mapping[Path, list[Pair]],
    limit: int,
    regions: Sequence[Coco],
    per_class: int,
) -> Counter[str]:
    """Returns how many items there are of each sort."""
    samples, random = coco.samples("fit")[SPARED:], np.random.default_rng(0)
    richest = sorted(samples, key=lambda s: (s.path.resolve() not in pairs, -len(s.truth)))[:limit]
    items = [
        *_whole_images(coco, richest, samples, pairs, random),
        *_regions(coco, richest, max(1, per_class // 10), random),
    ]
    for rendered in regions:
        frames = rendered.samples("fit", truth=False)
        if any(name == WALL for frame in frames for name, _ in frame.boxes):
            items += _regions(rendered, frames, per_class, random, proposed=True)
        else:
            items += _regions(rendered, frames, per_class, random)
            items += _walls(rendered, frames, random)
    for item in items:
        item["image"] = os.path.relpath(item["image"].resolve(), file.parent.resolve())
    write_whole(file, "".join(json.dumps(item) + "\n" for item in items).encode())
    return Counter(item.get("closeup", "image") for item in items)


def _item(sample: Sample, turns: list[Turn], **more: Any) -> Item:
    said = [
        message
        for question, answer, given, rejected in turns
        for message in (
            {"from": "human", "value": question},
            {"from": "gpt", "given": (given or "").strip(), "value": answer}
            | ({"rejected": rejected} if rejected else {}),
        )
    ]
    return {"image": sample.path, "independent": True, "conversations": said} | more


def _naming(prompt: tuple[str, str], name: str) -> Turn:
    return Turn(prompt[0], name, given=prompt[1])


def _whole_images(
    coco: Coco,
    asked: list[Sample],
    samples: list[Sample],
    pairs: Mapping[Path, list[Pair]],
    random: np.random.Generator,
) -> Iterator[Item]:
    """Absent things are those that often go with what is there, as those are what get invented."""
    together: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for sample in samples:
        for name in sample.truth:
            together[name].update(sample.truth)
    built = pairs_by_image(coco, asked)
    for sample in asked:
        present = random.permutation(sorted({name for name, _ in sample.boxes}))[
            :QUESTIONS
        ].tolist()
        absent = sorted(together.keys() - sample.truth)
        odds = np.array([0.5 + sum(together[n][other] for n in sample.truth) for other in absent])
        chosen = random.choice(
            absent, min(QUESTIONS, len(absent)), False, odds / odds.sum()
        ).tolist()
        turns = [
            Turn(is_there(name), "Yes" if name in present else "No") for name in present + chosen
        ]
        turns += [Turn(DESCRIBING, caption) for caption in coco.captions[sample.id][:1]]
        for source, most in ((built, BUILT_PAIRS), (pairs, GIVEN_PAIRS)):
            own = source.get(sample.path.resolve(), [])
            some = (own[n] for n in random.permutation(len(own))[:most])
            turns += [Turn(DESCRIBING, pair.real, rejected=pair.hallucinated) for pair in some]
        yield _item(sample, turns)


def _regions(
    coco: Coco,
    samples: list[Sample],
    per_class: int,
    random: np.random.Generator,
    proposed: bool = False,
) -> Iterator[Item]:
    """As many of each class, with boxes as loose as a grounder's; rare ones are used twice."""
    crop_share, slack = (PROPOSED_CROP_SHARE, 0.02) if proposed else (CROP_SHARE, 0.05)
    by_class: defaultdict[str, list[tuple[Sample, Labelled]]] = defaultdict(list)
    for sample in samples:
        for thing in coco.objects[sample.id]:
            sides = np.subtract(thing.box[2:], thing.box[:2])
            if sides.min() >= SMALLEST and thing.visible >= LEAST_VISIBLE:
                by_class[thing.name].append((sample, thing))
    for name, found in sorted(by_class.items()):
        if len(found) < per_class:
            found = found * 2
        for n in random.permutation(len(found))[: per_class * AS_MANY_AS.get(name, 1)]:
            sample, thing = found[n]
            sides = np.tile(np.subtract(thing.box[2:], thing.box[:2]), 2)
            box = (thing.box + sides * random.normal(0, slack, 4)).round().tolist()
            word = str(random.choice([name, name, *thing.synonyms]))
            yield _item(sample, [_naming(GLANCING, word)], closeup="glance", box=box)
            if random.random() < crop_share * (1 + bool(thing.colour)):
                other = str(random.choice(sorted(by_class.keys() - {name, *AS_MANY_AS} or {WALL})))
                turns = [_naming(NAMING, f"{word}.")]
                turns += [Turn(is_there(word), "Yes")] * (name not in AS_MANY_AS)
                turns.append(Turn(is_there(other), "No"))
                if thing.colour:
                    turns.append(Turn(f"What color is the {word}?", thing.colour, f"The {word} is"))
                yield _item(sample, turns, closeup="crop", box=box)


def _walls(coco: Coco, frames: list[Sample], random: np.random.Generator) -> Iterator[Item]:
    """Every object of a rendered frame has a box, so what lies outside them all is bare room."""
    names = sorted({name for frame in frames for name, _ in frame.boxes})
    for frame in frames[::2]:
        low, high = np.sort(random.uniform(size=(2, 2)), axis=0) * coco.sizes[frame.id]
        boxes = np.reshape([thing.box for thing in coco.objects[frame.id]], (-1, 4))
        shared = (np.minimum(high, boxes[:, 2:]) - np.maximum(low, boxes[:, :2])).clip(0).prod(1)
        if (high - low).min() >= SMALLEST and shared.sum() < 0.02 * (high - low).prod():
            word = WALL if low[1] < coco.sizes[frame.id][1] / 2 else FLOOR
            box = [*low.round(), *high.round()]
            yield _item(frame, [_naming(GLANCING, word)], closeup="glance", box=box)
            if random.random() < BACKGROUND_SHARE:
                turns = [
                    _naming(NAMING, f"{word}."),
                    Turn(is_there(str(random.choice(names))), "No"),
                ]
                yield _item(frame, turns, closeup="crop", box=box)
