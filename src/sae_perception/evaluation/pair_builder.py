"""Builds our own caption pairs in VHBench-10's categories. They are not the published items.

Labels settle what they can. For the rest, a masked language model that is not under test swaps one
word of a person's caption for the most plausible wrong one, so those pairs are model-labelled.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
import transformers

from sae_perception.evaluation.coco import Coco, Labelled, Sample
from sae_perception.evaluation.pairs import Pair
from sae_perception.hub import model_folder
from sae_perception.loading import load_pretrained
from sae_perception.questions import with_article
from sae_perception.saving import write_whole
from sae_perception.vocabulary import COLOURS

REWRITER = "distilbert/distilbert-base-uncased"
NUMBERS = ("one", "two", "three", "four", "five")
SWAPS = {
    "colour": COLOURS,
    "shape": "round square rectangular oval triangular curved flat long tall narrow wide".split(),
    "action": """sitting standing walking running flying jumping sleeping eating surfing skiing
        smiling swimming lying dancing reading cooking""".split(),
    "relative interaction": """holding riding throwing catching hitting kicking pulling pushing
        feeding watching carrying cutting chasing hugging washing""".split(),
}
MISREADINGS = ("SHOP", "STEP", "SLOW", "SPOT")


def build_pairs(
    file: Path, coco: Coco, limit: int | None, rendered: Sequence[Coco] = ()
) -> Counter[str]:
    """From `eval` images and rendered frames. Returns how many pairs each category got."""
    pairs = pairs_by_image(coco, coco.samples("eval", limit))
    for source in rendered:
        pairs |= pairs_by_image(source, source.samples("fit", limit, False))
    lines = [
        {"image": os.path.relpath(image, file.parent.resolve())} | pair._asdict()
        for image, own in pairs.items()
        for pair in own
    ]
    write_whole(file, "".join(json.dumps(line) + "\n" for line in lines).encode())
    return Counter(line["category"] for line in lines)


def pairs_by_image(coco: Coco, samples: Sequence[Sample]) -> dict[Path, list[Pair]]:
    """At most one of each category."""
    random, rewriter, found = np.random.default_rng(0), _Rewriter(), {}
    common = sorted(name for sample in samples for name, _ in sample.boxes)
    for sample in samples:
        pairs = [*_from_labels(coco, sample, common, random)]
        pairs += rewriter.pairs(coco.captions[sample.id]) if sample.truth else []
        found[sample.path.resolve()] = list({p.category: p for p in reversed(pairs)}.values())
    return found


def _from_labels(
    coco: Coco, sample: Sample, common: list[str], random: np.random.Generator
) -> Iterator[Pair]:
    """Either wording is as often the true one, so that wording alone gives nothing away."""
    size, counts = np.array(coco.sizes[sample.id]), Counter(t.name for t in coco.objects[sample.id])
    things = [t for t in coco.objects[sample.id] if min(t.bbox[2:]) >= 0.08 * size.max()]
    things = [things[n] for n in random.permutation(len(things))]
    absent = [name for name in common if name not in sample.truth | counts.keys()]

    def pair(category: str, form: str, real: str, false: str) -> Pair:
        return Pair(category, form.format(real), form.format(false))

    def either(category: str, form: str, words: Sequence[str], first: object) -> Pair:
        return pair(category, form, *(words if first else words[::-1]))

    def middle(thing: Labelled) -> float:
        return float((thing.bbox[0] + thing.bbox[2] / 2) / size[0])

    for thing in things:
        name, count = thing.name, counts[thing.name]
        if absent:
            yield pair(
                "category",
                "There is {} here.",
                with_article(name),
                with_article(random.choice(absent)),
            )
        if count < len(NUMBERS) and sum(other.name == name for other in things) == count:
            wrong = NUMBERS[count if count == 1 or random.random() < 0.4 else count - 2]
            yield pair("counting", f"The {name} count is {{}}.", NUMBERS[count - 1], wrong)
        if name == "stop sign":
            yield pair("text", 'A sign reads "{}".', "STOP", random.choice(MISREADINGS))
        if count > 1:
            continue
        cut = min(thing.box[:2]) < 2 or (size - thing.box[2:]).min() < 2
        if cut or thing.visible < 0.6 or len(counts) <= 2 or 0.95 < thing.visible < 1:
            yield either(
                "occlusion",
                f"{{}} of the {name} is in view.",
                ("Part", "All"),
                cut or thing.visible < 0.6,
            )
        if abs(middle(thing) - 0.5) > 0.15:
            yield either(
                "absolute position",
                f"The {name} is on the {{}}.",
                ("left", "right"),
                middle(thing) < 0.5,
            )
        if thing.colour:
            yield pair(
                "colour",
                f"The {name} is {{}}.",
                thing.colour,
                random.choice(sorted({*COLOURS} - {thing.colour})),
            )
        for other in things:
            if counts[other.name] == 1 and abs(middle(other) - middle(thing)) > 0.25:
                form = f"The {name} is to the {{}} of the {other.name}."
                yield either(
                    "relative position", form, ("left", "right"), middle(thing) < middle(other)
                )


class _Rewriter:
    def __init__(self) -> None:
        folder, cpu = model_folder(REWRITER), torch.device("cpu")
        self._model = load_pretrained(transformers.AutoModelForMaskedLM, folder, cpu, "float32")
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    @torch.inference_mode()
    def pairs(self, captions: list[str]) -> Iterator[Pair]:
        """A word that any caption of the image uses may be true, and is never swapped in."""
        said, tokenizer = set(re.findall(r"[a-z]+", " ".join(captions).lower())), self._tokenizer
        for category, words in SWAPS.items():
            matches = (re.search(rf"\b({'|'.join(words)})\b", caption) for caption in captions)
            options = [word for word in words if word not in said]
            if options and (match := next(filter(None, matches), None)):
                before, after = match.string[: match.start()], match.string[match.end() :]
                inputs = tokenizer(
                    before + tokenizer.mask_token + after, return_tensors="pt", truncation=True
                )
                logits = self._model(**inputs).logits[
                    inputs["input_ids"] == tokenizer.mask_token_id
                ]
                best = int(logits[0, tokenizer.convert_tokens_to_ids(options)].argmax())
                yield Pair(category, match.string, before + options[best] + after)
