"""The library's front door: descriptions and answers in which each object has a reliability."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sae_perception.attention import Guidance, Probe, attached, membership_of, reliability_of
from sae_perception.calibration import SHIPPED, Calibration
from sae_perception.categories import token_categories
from sae_perception.context import Context
from sae_perception.decoding import PROMPT, TOKENS, check_request
from sae_perception.decoding.baselines import BASELINES, ROWS_PER_IMAGE, plain
from sae_perception.decoding.checked import decode_checked
from sae_perception.decoding.judge import ObjectJudge
from sae_perception.graphed import GraphedDecoder
from sae_perception.hub import SMALL_MODEL
from sae_perception.images import ImageLike, as_rgb
from sae_perception.models import Models
from sae_perception.questions import asks_for_description, is_yes_or_no, required, thing_sought
from sae_perception.scene import Scene
from sae_perception.signals import Signals, when_named
from sae_perception.vlm import Vlm

GRAPH_SIZES = 256
"""Graphs are made for multiples of this many tokens, so that few are needed."""
NOTHING_TO_SAY = "I cannot tell from this image."


class Thing(NamedTuple):
    name: str
    reliability: float
    """The probability that it is in the image."""
    sae: float
    """The paper's score, at the calibrated layers."""
    attention: Tensor
    """The weight on each image token when it was named."""


@dataclass(frozen=True)
class Description:
    text: str
    objects: list[Thing]
    scene: Scene = field(repr=False)


class Answer(NamedTuple):
    answer: str
    confidence: float
    """The probability that the answer is right."""
    calibrated: bool
    """True of questions on whether a thing is there; other confidences are the model's own."""
    objects: list[Thing]
    scene: Scene


class Guard:
    """With no calibration for its models it uses the paper's layers and a portable fusion."""

    def __init__(self, models: Models, calibration: str | Path | None = None) -> None:
        self.models, self.vlm = models, models.vlm
        found = Calibration.find(models.identity, Path(calibration) if calibration else None)
        self.calibrated = found is not None
        self.guidance = found.guidance if found else Guidance.published(self.vlm.depth)
        self.fitted_on = frozenset(found.images if found else ())
        self._graphs: dict[tuple[Guidance | None, int], GraphedDecoder] | None = None
        self.fusions = found.fusions if found else Calibration.read(SHIPPED).portable

    @classmethod
    def load(
        cls, model: str = SMALL_MODEL, calibration: str | Path | None = None, **options: Any
    ) -> "Guard":
        """From a hub name or a folder. `options` are those of `Models.load`."""
        return cls(Models.load(model, **options), calibration)

    @classmethod
    def around(
        cls, model: Any, processor: Any, calibration: str | Path | None = None, **options: Any
    ) -> "Guard":
        """For a transformers model that is already loaded. It is left as it is."""
        vlm = Vlm(model, processor, options.pop("tiles", False))
        return cls(Models.load(vlm, **options), calibration)

    def compile(self) -> "Guard":
        """Decode greedy, sae and sae-tuned one image at a time, as a graph that a GPU replays.

        That is the quickest answer to a single image. The first takes about a minute to compile.
        """
        self._graphs = {}
        return self

    def describe(
        self,
        image: ImageLike,
        prompt: str = PROMPT,
        method: str = "checked",
        max_new_tokens: int = TOKENS,
    ) -> Description:
        return next(self.describe_all([image], prompt, method, max_new_tokens))

    def describe_all(
        self,
        images: Iterable[ImageLike],
        prompt: str = PROMPT,
        method: str = "checked",
        max_new_tokens: int = TOKENS,
    ) -> Iterator[Description]:
        """In order, decoding in batches, which is several times as fast as one by one."""
        check_request(prompt, [method], max_new_tokens)
        waiting, size = iter(images), self.batch_size(method, max_new_tokens)
        while scenes := [self.models.scene(as_rgb(image)) for image in islice(waiting, size)]:
            answers = self.write(scenes, [prompt] * len(scenes), method, max_new_tokens)
            for scene, tokens in zip(scenes, answers, strict=True):
                objects = self._scored(scene, prompt, tokens)
                yield Description(self.vlm.text(tokens).strip() or NOTHING_TO_SAY, objects, scene)

    def ask(self, image: ImageLike, question: str, max_new_tokens: int = 48) -> Answer:
        """Whether a thing is there is answered by the fusion, as "yes" or "no"."""
        check_request(question, [], max_new_tokens)
        scene = self.models.scene(as_rgb(image))
        return self.answers(scene, [question], max_new_tokens)[0]

    def answers(self, scene: Scene, questions: Sequence[str], limit: int = 48) -> list[Answer]:
        seen, nouns = self.vlm.see([scene.view]), [self._asked_about(q) for q in questions]
        asked = [(0, noun) for noun in nouns if noun]
        things = iter(self._things("asked", [scene], seen, asked) if asked else [])
        answers = []
        for question, noun in zip(questions, nouns, strict=True):
            if noun:
                thing = next(things)
                answers.append(
                    Answer(*_yes_or_no(thing.reliability), self.calibrated, [thing], scene)
                )
            else:
                answers.append(self._open_answer(scene, seen, question, limit))
        return answers

    def batch_size(self, method: str, limit: int) -> int:
        return self.models.batch_size(limit, ROWS_PER_IMAGE.get(method, 1))

    def write(
        self, scenes: Sequence[Scene], prompts: Sequence[str], method: str, limit: int
    ) -> list[list[int]]:
        """Each scene's answer, as tokens."""
        if method == "checked":
            seen = self.vlm.see([scene.view for scene in scenes])
            describing = all(map(asks_for_description, prompts))
            judge = ObjectJudge(self.models, self.fusions, scenes, seen, describing)
            questions = list(map(self.vlm.question, judge.hinted(prompts)))
            # A hint tempts the model to write a list, which a description should not be.
            return decode_checked(
                self.vlm, seen, questions, limit, self.guidance, judge, describing
            )
        questions = [self.vlm.question(prompt) for prompt in prompts]
        ways = {
            "greedy": None,
            "sae": Guidance.published(self.vlm.depth),
            "sae-tuned": self.guidance,
        }
        if self._graphs is not None and method in ways:
            asking = (s.view.followed_by(q) for s, q in zip(scenes, questions, strict=True))
            return [
                self._graphed(self.vlm.see([view], ways[method]), ways[method], limit)
                for view in asking
            ]
        if method == "sae-tuned":
            return plain(self.vlm, scenes, questions, limit, guidance=self.guidance)
        return BASELINES[method](self.vlm, scenes, questions, limit)

    @contextmanager
    def steering(
        self, images: Sequence[ImageLike], input_ids: Tensor, guidance: Guidance | None = None
    ) -> Iterator[Probe]:
        """Guide the caller's own `model.generate`, on a batch with one of `images` in each row.

        Pad on the left. After each step the probe's `reliability()` is that of the new token.
        """
        categories = []
        for image in map(as_rgb, images):
            segments = self.models.segmenter(image, self.models.detector.detect(image).regions)
            patches = self.vlm.family.patches(*image.shape[:2], self.vlm.inputs(image))  # type: ignore[call-arg]
            categories.append(torch.from_numpy(token_categories(segments, patches)))
        model = self.vlm.model
        membership = membership_of(input_ids, model.config.image_token_id, categories)
        heads = model.get_decoder().config.num_attention_heads
        probe = Probe(membership.to(model.device), guidance or self.guidance, heads)
        with attached(model, probe):
            yield probe

    def _graphed(self, asked: Context, guidance: Guidance | None, limit: int) -> list[int]:
        assert self._graphs is not None
        key = guidance, -(-(asked.mask.shape[1] + limit) // GRAPH_SIZES) * GRAPH_SIZES
        if key not in self._graphs:
            self._graphs[key] = GraphedDecoder(self.vlm.model, *key)
        return self._graphs[key].decode(asked, limit, self.vlm.stops)[0]

    def _things(
        self,
        stage: str,
        scenes: Sequence[Scene],
        seen: Context,
        nouns: Sequence[tuple[int, str]],
        named: Signals | None = None,
    ) -> list[Thing]:
        layers = self.guidance.layers
        signals = self.models.asked(scenes, seen, nouns, None if named else layers) | (named or {})
        entropy, mass = (
            (named[part] if named else signals[f"asked_{part}"][:, 0])[
                :, layers.start : layers.stop
            ]
            for part in ("entropy", "mass")
        )
        scores = self.fusions.probability(stage, signals), reliability_of(entropy, mass)
        names = (name for _, name in nouns)
        return list(map(Thing, names, *(score.tolist() for score in scores), signals["attention"]))

    def _scored(self, scene: Scene, prompt: str, tokens: list[int]) -> list[Thing]:
        """The things that an answer names, each judged where it first comes."""
        starts: dict[str, int] = {}
        for noun in self.models.things_in(self.vlm.text(tokens)):
            starts.setdefault(noun.name, noun.start)
        if not starts:
            return []
        seen, question = self.vlm.see([scene.view]), self.vlm.question(prompt)
        steps = [self.vlm.step_at(tokens, start) for start in starts.values()]
        named = when_named(self.vlm, seen, question, tokens, steps, self.guidance.layers)
        return self._things("named", [scene], seen, [(0, name) for name in starts], named)

    def _asked_about(self, question: str) -> str:
        """The thing, if only its presence is asked: not "a red car" or "two cars"."""
        if (sought := thing_sought(question)) in self.models.detector.classes:
            return sought
        things = self.models.things_in(phrase := f"a {sought}")
        return next((noun.name for noun in things if noun[1:3] == (2, len(phrase))), "")

    def _open_answer(self, scene: Scene, seen: Context, question: str, limit: int) -> Answer:
        if is_yes_or_no(question):
            asked = seen.read([self.vlm.question(question)], seen.probing(self.guidance))
            yes = float(self.vlm.yes_logit(asked).sigmoid())
            # "Is there a dog on the sofa?" can be no likelier than a dog, or than a sofa.
            nouns = [(0, noun.name) for noun in self.models.things_in(f"a {required(question)}")]
            things = self._things("asked", [scene], seen, nouns) if nouns else []
            yes = min([yes, *(thing.reliability for thing in things)])
            return Answer(*_yes_or_no(yes), False, things, scene)
        judge, asking = (
            ObjectJudge(self.models, self.fusions, [scene], seen),
            self.vlm.question(question),
        )
        [tokens] = decode_checked(self.vlm, seen, [asking], limit, self.guidance, judge)
        if not (text := self.vlm.text(tokens).strip()):
            return Answer(NOTHING_TO_SAY, 0.0, False, [], scene)
        likelihood = self.vlm.likelihood(seen.read([asking]), [text])
        things = self._scored(scene, question, tokens)
        fluency = float((likelihood / len(tokens)).exp())
        return Answer(text, min([fluency, *(t.reliability for t in things)]), False, things, scene)


def _yes_or_no(probability: float) -> tuple[str, float]:
    return ("yes", probability) if probability >= 0.5 else ("no", 1 - probability)
