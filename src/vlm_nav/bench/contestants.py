"""The pipelines that the speed benchmark times. Each lives in a process of its own."""

import platform
import re
import time
from pathlib import Path
from typing import Any

import torch
import transformers

from sae_perception.attention import Guidance
from sae_perception.categories import paint_categories
from sae_perception.decoding.builtin import generate
from sae_perception.hub import DETR_MODEL, base_folder, model_folder
from sae_perception.loading import pick_device
from sae_perception.published import TOKENS, describing
from sae_perception.regions import Box
from sae_perception.saving import digest
from sae_perception.stages import stage, timed
from sae_perception.verdict import ACCEPT
from vlm_nav.camera import Frame
from vlm_nav.projection import NoDepth, object_surface
from vlm_nav.settings import Settings

DETECTED = 0.7
"""The threshold of DETR's own examples."""


class Ours:
    def __init__(self, settings: Settings) -> None:
        from vlm_nav.perception import Perception

        self._perception = Perception.load(settings)

    def identity(self) -> str:
        """What its results depend on, beside the code and the settings."""
        vlm, threads = self._perception.vlm, torch.get_num_threads()
        return digest(vlm.arithmetic, threads, platform.node(), self._perception.finder.calibration)

    def look(self, frame: Frame, instruction: str, _: str) -> dict[str, Any]:
        """The perception node's two calls."""
        with timed() as seconds:
            steps = self._perception.plan(instruction)
            look = self._perception.look(frame, [step.target for step in steps])
        boxes = [seen.box for seen in look.sightings if seen.verdict.confidence >= ACCEPT]
        return {"seconds": dict(seconds), "boxes": boxes} | _memory()

    def describe(self, frame: Frame, instruction: str, sae_first: bool) -> dict[str, float]:
        """The baseline's own description, with SAE; and its decoding again without."""
        vlm, finder, seconds = self._perception.vlm, self._perception.finder, {}
        regions = finder.grounder.propose(frame.color, [])
        start = time.perf_counter()
        seen = vlm.see([vlm.view(frame.color, paint_categories(frame.color.shape, regions))])
        seconds["image"] = time.perf_counter() - start
        question = [vlm.question(describing(instruction))]
        turns: list[tuple[str, Guidance | None]] = [("sae", finder.guidance), ("no_sae", None)]
        for name, guidance in turns if sae_first else turns[::-1]:
            start = time.perf_counter()
            generate(vlm, seen, question, TOKENS, guidance, min_new_tokens=TOKENS)
            seconds[name] = time.perf_counter() - start
        return seconds


class Published:
    """The paper's robot on stock transformers: describe, detect what was named, and place it."""

    def __init__(self, settings: Settings) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        device = pick_device(settings.perception.device)
        dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
        vlm, detr = (
            base_folder(model_folder(settings.perception.model_name)),
            model_folder(DETR_MODEL),
        )
        self._model = transformers.AutoModelForImageTextToText.from_pretrained(
            vlm, dtype=dtype, attn_implementation={"text_config": "eager"}
        ).to(device)
        self._processor = transformers.AutoProcessor.from_pretrained(vlm)
        self._detr = transformers.AutoModelForObjectDetection.from_pretrained(detr, dtype=dtype)
        self._detr.to(device)
        self._detr_processor = transformers.AutoImageProcessor.from_pretrained(detr)
        self._words: Any = None

    def look(self, frame: Frame, instruction: str, target: str) -> dict[str, Any]:
        with timed() as seconds, torch.inference_mode():
            text, found = self._describe(frame, instruction), self._detect(frame)
            label = self._label(target)
            named = any(name in text.lower() for name in {target, label} if name)
            boxes = [box for box, name in found if named and name == label and _placed(frame, box)]
        seconds["total"] -= seconds.pop("words")
        return {"seconds": dict(seconds), "boxes": boxes} | _memory()

    @stage("describe")
    def _describe(self, frame: Frame, instruction: str) -> str:
        content = [{"type": "image"}, {"type": "text", "text": describing(instruction)}]
        chat = self._processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        inputs = self._processor(
            text=chat,
            images=[frame.color],
            do_image_splitting=False,
            do_resize=False,
            return_tensors="pt",
        ).to(self._model.device, self._model.dtype)
        written = self._model.generate(
            **inputs,
            do_sample=False,
            min_new_tokens=TOKENS,
            max_new_tokens=TOKENS,
            output_attentions=True,
            return_dict_in_generate=True,
        )
        return str(self._processor.decode(written.sequences[0, -TOKENS:]))

    @stage("detect")
    def _detect(self, frame: Frame) -> list[tuple[Box, str]]:
        """The surest first."""
        inputs = self._detr_processor(frame.color, return_tensors="pt")
        output = self._detr(**inputs.to(self._detr.device, self._detr.dtype))
        [found] = self._detr_processor.post_process_object_detection(
            output, DETECTED, [frame.depth.shape]
        )
        names = self._detr.config.id2label
        return [
            (
                Box.clipped(found["boxes"][n].tolist(), frame.depth.shape),
                names[int(found["labels"][n])],
            )
            for n in found["scores"].argsort(descending=True)
        ]

    @stage("words")
    def _label(self, target: str) -> str:
        """DETR's name for the target. The baseline is given this for free, as it is the target."""
        from sae_perception.words import Words

        self._words = self._words or Words()
        return str(self._words.class_of(target, tuple(self._detr.config.id2label.values())))


@stage("projection")
def _placed(frame: Frame, box: Box) -> bool:
    try:
        return bool(len(object_surface(frame, box)))
    except NoDepth:
        return False


def _memory() -> dict[str, int]:
    status = Path("/proc/self/status").read_text()
    peak, now = (int(kb) >> 10 for kb in re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status))
    return {"peak_rss_mb": peak, "rss_mb": now}
