"""Works through a data set in batches, saving each image's result so that a run resumes."""

import io
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch
from tqdm import tqdm

from sae_perception.errors import InputError
from sae_perception.evaluation.coco import Sample
from sae_perception.images import as_rgb
from sae_perception.models import Models
from sae_perception.regions import Image
from sae_perception.saving import code_digest, digest, write_whole
from sae_perception.scene import Scene
from sae_perception.vlm import View

_T = TypeVar("_T")


class Run:
    """A saved result is used only with the same code, models, settings and input."""

    def __init__(self, models: Models, out: Path) -> None:
        self.models, self.out = models, out
        self.skipped: dict[str, str] = {}
        """Why, for each image that could not be read."""
        identity = digest(code_digest(), models.identity, models.vlm.arithmetic)
        self._folder = out / "saved" / identity

    def each(
        self,
        stage: str,
        samples: Sequence[Sample],
        work: Callable[[list[Sample], list[Scene]], Sequence[_T]],
        batch: int,
        settings: Callable[[Sample], object],
    ) -> dict[Sample, _T]:
        """The result of `work` for each sample that has a readable image, in their order."""

        def on_scenes(some: list[Sample], images: list[Image]) -> Sequence[_T]:
            return work(some, list(map(self._scene, some, images)))

        return self.each_image(stage, samples, on_scenes, batch, settings)

    def each_image(
        self,
        stage: str,
        samples: Sequence[Sample],
        work: Callable[[list[Sample], list[Image]], Sequence[_T]],
        batch: int,
        settings: Callable[[Sample], object],
    ) -> dict[Sample, _T]:
        """As `each`, for work that needs no more than the pixels."""
        files = {sample: self._file(stage, sample, settings(sample)) for sample in samples}
        missing = [sample for sample, file in files.items() if not file.exists()]
        with tqdm(desc=stage, total=len(files), initial=len(files) - len(missing)) as progress:
            for start in range(0, len(missing), batch):
                some = missing[start : start + batch]
                if images := dict(self._readable(some)):
                    done = work(list(images), list(images.values()))
                    for sample, result in zip(images, done, strict=True):
                        _save(files[sample], result)
                progress.update(len(some))
        results = {sample: torch.load(file) for sample, file in files.items() if file.exists()}
        if not results:
            raise InputError(f"no image could be read; {next(iter(self.skipped.values()))}")
        return results

    def _readable(self, samples: Sequence[Sample]) -> Iterator[tuple[Sample, Image]]:
        for sample in samples:
            try:
                yield sample, as_rgb(sample.path)
            except InputError as error:
                if sample.path.name not in self.skipped:
                    self.skipped[sample.path.name] = str(error)
                    tqdm.write(f"skipped: {error}", file=sys.stderr)

    def _scene(self, sample: Sample, image: Image) -> Scene:
        if (file := self._file("scene", sample, None)).exists():
            view, detected = torch.load(file)
            return Scene(View(*view), detected, image)
        scene = self.models.scene(image)
        _save(file, (list(scene.view), scene.detected))
        return scene

    def _file(self, stage: str, sample: Sample, settings: object) -> Path:
        try:
            content = sample.path.read_bytes()
        except OSError:
            content = b""  # `_readable` says why
        return self._folder / stage / f"{sample.id}-{digest(content, settings)}.pt"


def _save(file: Path, value: Any) -> None:
    torch.save(value, content := io.BytesIO())
    write_whole(file, content.getvalue())
