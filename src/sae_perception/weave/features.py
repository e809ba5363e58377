"""What the encoders make of a lesson's image. While they are frozen, it is kept on disk."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor
from tqdm import tqdm

from sae_perception.closeups import QuickCloseups, closeups_for, regridded
from sae_perception.errors import InputError, ModelError
from sae_perception.images import as_rgb, opened
from sae_perception.loading import fingerprint
from sae_perception.regions import Box
from sae_perception.saving import digest, write_whole
from sae_perception.vlm import Vlm
from sae_perception.weave.experts import as_grid
from sae_perception.weave.lessons import Lesson
from sae_perception.weave.model import WeaveModel

BATCH = {"glance": 16, "crop": 2, "": 1}


class Features:
    """`cache` is None while the encoders are being trained."""

    def __init__(self, model: WeaveModel, vlm: Vlm, cache: Path | None) -> None:
        self._model, self._vlm, self._cache = model, vlm, cache
        self._closeups: Any = closeups_for(vlm)
        self._blank = vlm.inputs(np.zeros((8, 8, 3), dtype=np.uint8))["input_ids"][0].tolist()
        self._encoders = {"base": fingerprint(model.seam.encoder)} | {
            expert.spec.name: digest(expert.spec, fingerprint(expert.encoder, expert.spec.name))
            for expert in model.weaver.experts
        }
        self._image = lru_cache(32)(as_rgb)
        self._overview = lru_cache(32)(lambda path: self._closeups.overview(self._image(path)))
        self._content = lru_cache(None)(lambda path: digest(path.read_bytes()))

    def ids(self, lesson: Lesson) -> list[int]:
        """The chat's tokens up to the first question."""
        if lesson.image is None:
            return [n for n in self._blank if n != self._vlm.model.config.image_token_id]
        return list(self._closeups.ids(lesson.closeup) if lesson.closeup else self._blank)

    def prepare(self, lessons: Sequence[Lesson], show: bool = True) -> None:
        """Fill the cache, in batches."""
        if any(one.closeup for one in lessons) and not isinstance(self._closeups, QuickCloseups):
            raise InputError("only a SmolVLM base can be trained on closeups")
        if not self._cache:
            return
        missing = {
            (one.closeup, str(one.image), one.box): one
            for one in lessons
            if one.image and not all(self._file(one, name).exists() for name in self._encoders)
        }
        with tqdm(desc="features", total=len(missing), disable=not (show and missing)) as progress:
            for closeup, size in BATCH.items():
                alike = [missing[key] for key in sorted(missing) if key[0] == closeup]
                for start in range(0, len(alike), size):
                    some = alike[start : start + size]
                    for lesson, parts in zip(some, self._encoded(some), strict=True):
                        for name, tensors in parts.items():
                            stored = {
                                k: v.bfloat16().cpu().contiguous() for k, v in tensors.items()
                            }
                            write_whole(self._file(lesson, name), save(stored))
                    progress.update(len(some))

    def of(self, lesson: Lesson) -> dict[str, dict[str, Tensor]]:
        """By encoder: its `grid`, and for the base its `summary`."""
        if not self._cache:
            return self._encoded([lesson])[0]
        device = str(self._model.base.device)
        return {name: load_file(self._file(lesson, name), device) for name in self._encoders}

    def tokens(self, lesson: Lesson) -> Tensor:
        """The woven image tokens, as the language model gets them."""
        parts, weaver = self.of(lesson), self._model.weaver
        grid, summary = parts["base"]["grid"].float(), parts["base"]["summary"].float()
        side = self._closeups.grid_side(lesson.closeup) if lesson.closeup else grid.shape[-1]
        woven = weaver(regridded(grid, side), summary, lambda n, _: parts[weaver.names[n]]["grid"])
        return torch.as_tensor(self._model.seam.connector(woven.contiguous())[0])

    def _file(self, lesson: Lesson, encoder: str) -> Path:
        assert self._cache
        key = digest(self._content(lesson.image), lesson.closeup, lesson.box)
        return self._cache / f"{encoder}-{self._encoders[encoder]}" / key[:2] / f"{key}.safetensors"

    def _encoded(self, lessons: list[Lesson]) -> list[dict[str, dict[str, Tensor]]]:
        bases, pixels = zip(*map(self._through_the_base, lessons), strict=True)
        rgb, scale = self._model.rgb(torch.cat(pixels))
        grids = {expert.spec.name: expert(rgb, scale) for expert in self._model.weaver.experts}
        return [
            {"base": base} | {name: {"grid": grid[n : n + 1]} for name, grid in grids.items()}
            for n, base in enumerate(bases)
        ]

    def _through_the_base(self, lesson: Lesson) -> tuple[dict[str, Tensor], Tensor]:
        assert lesson.image
        image = self._image(lesson.image)
        if not lesson.closeup:
            pixels = self._vlm.inputs(image)["pixel_values"].flatten(0, -4)
            patches, summary = self._model.seam.encode(pixels)
            return {"grid": as_grid(patches), "summary": summary}, pixels
        with opened(lesson.image) as stored:
            shrunk = max(image.shape) / max(stored.size)
        try:
            box = Box.clipped([shrunk * edge for edge in lesson.box], image.shape)
        except ModelError as error:
            raise InputError(f"{lesson.image}: {error}") from None
        if lesson.closeup == "crop":
            grid, pixels = self._closeups.crop_grid(image, box)
        else:
            overview = (self._overview if self._cache else self._overview.__wrapped__)(lesson.image)
            grid, pixels = self._closeups.glance_grid(image, box, overview)
        return {"grid": grid, "summary": grid.mean(dim=(2, 3))}, pixels
