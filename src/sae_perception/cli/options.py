"""The options that the commands share."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sae_perception.terminal import sharing

if TYPE_CHECKING:
    from sae_perception.evaluation.coco import Sample
    from sae_perception.guard import Guard
    from sae_perception.models import Models

Calibration = Annotated[Path | None, typer.Option(help="A file from `sae calibrate`.")]
Tokens = Annotated[int, typer.Option("--max-new-tokens", help="The longest answer.")]


@dataclass(frozen=True)
class Loader:
    """Loads the chosen models when it is called, which is after the inputs have been checked."""

    model: Annotated[
        str, typer.Option(help="base (SmolVLM2-500M), weave, a hub name or a folder.")
    ] = "base"
    segmenter: Annotated[
        str, typer.Option(help="boxes, mask2former[:NAME] or mmseg:CONFIG,CHECKPOINT.")
    ] = "boxes"
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto"
    precision: Annotated[str, typer.Option(help="auto, int8, bfloat16 or float32.")] = "auto"
    tiles: Annotated[
        bool, typer.Option("--tiles", help="Give SmolVLM up to 17 tiles, not one.")
    ] = False

    @property
    def name(self) -> str:
        return Path(self.model).name

    def __call__(self) -> "Models":
        from sae_perception.hub import model_folder

        model_folder(self.model)  # fails before torch's slow import
        from sae_perception.models import Models

        return Models.load(**vars(self))


with_models = sharing("load", Loader)


def guard_of(
    models: "Models", calibration: Path | None, samples: Iterable["Sample"] = ()
) -> "Guard":
    from sae_perception.guard import Guard

    if not (guard := Guard(models, calibration)).calibrated:
        print("sae: these models are not calibrated; `sae calibrate` does that", file=sys.stderr)
    if seen := len(guard.fitted_on & {sample.id for sample in samples}):
        print(
            f"sae: {seen} of these images were used to calibrate, which flatters it",
            file=sys.stderr,
        )
    return guard
