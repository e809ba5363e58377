"""The `sae weave` commands."""

import math
from pathlib import Path
from typing import Annotated

import typer

from sae_perception.errors import InputError
from sae_perception.terminal import Json, new_app, show
from sae_perception.weave import FUSIONS, STAGES

app = new_app("Weave vision experts into a model, and train it.")


@app.command()
def data(
    data: Annotated[Path, typer.Option(help="The folder of COCO, with CHAIR's word list.")],
    out: Annotated[Path, typer.Option(help="A new .jsonl file.")],
    regions: Annotated[
        list[Path] | None, typer.Option(help="Frames from `vlm-nav bench frames`.")
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="Whole `fit` images to ask about.")] = 280,
    per_class: Annotated[int, typer.Option(min=1, help="Regions of each rendered class.")] = 40,
    as_json: Json = False,
) -> None:
    """Make training data, in LLaVA's format, from labelled images."""
    from sae_perception.evaluation.coco import Coco
    from sae_perception.evaluation.pairs import files_named, read_pairs
    from sae_perception.weave.syllabus import write_syllabus

    if out.exists():
        raise InputError(f"{out} exists, and is not overwritten")
    files = files_named(data, "caption_pairs")
    pairs = {image: own for file in files for image, own in read_pairs(file, data, True).items()}
    counts = write_syllabus(
        out, Coco(data), pairs, limit, list(map(Coco, regions or [])), per_class
    )
    show(dict(counts), [f"{counts.total()} items are in {out}"], as_json)


@app.command()
def train(
    data: Annotated[Path, typer.Option(help="Conversations in LLaVA's format.")],
    out: Annotated[Path, typer.Option(help="The model's folder. A run there is resumed.")],
    images: Annotated[Path | None, typer.Option(help="The data's folder of images.")] = None,
    recipe: Annotated[
        str, typer.Option(help="small, paper-llama, paper-qwen or a file.")
    ] = "small",
    start: Annotated[str, typer.Option(help="A woven model to go on from.")] = "",
    stage: Annotated[str, typer.Option(help=", ".join(STAGES))] = "adapters",
    fusion: Annotated[str, typer.Option(help=", ".join(FUSIONS))] = "routed",
    experts: Annotated[str, typer.Option(help="Keep only these, as NAME,NAME.")] = "",
    top_k: Annotated[int | None, typer.Option(min=0, help="Experts an image; 0 is all.")] = None,
    rate: Annotated[float | None, typer.Option(min=0, help="The peak learning rate.")] = None,
    batch: Annotated[int, typer.Option(min=1, help="Items a step, over all processes.")] = 8,
    epochs: Annotated[int, typer.Option(min=1)] = 1,
    steps: Annotated[int | None, typer.Option(min=1, help="In place of --epochs.")] = None,
    validate: Annotated[Path | None, typer.Option(help="Data to score at the end.")] = None,
    cache: Annotated[
        Path | None, typer.Option(help="For frozen features; OUT/features by default.")
    ] = None,
    no_cache: Annotated[bool, typer.Option("--no-cache", help="Compute them each time.")] = False,
    as_json: Json = False,
) -> None:
    """Train a woven model. For several GPUs: accelerate launch -m sae_perception weave train."""
    from sae_perception.weave.lessons import read_lessons

    for name, value, known in (("stage", stage, STAGES), ("fusion", fusion, FUSIONS)):
        if value not in known:
            raise InputError(f"unknown {name} {value!r}; use {', '.join(known)}")
    if start and (recipe, fusion, experts, top_k) != ("small", "routed", "", None):
        raise InputError(
            "--start keeps its model's recipe, fusion, experts and top k; leave them out"
        )
    if not math.isfinite(rate or 0):
        raise InputError(f"--rate must be a number, not {rate}")
    taken = any((out / name).exists() for name in ("config.json", "model.safetensors", "base"))
    if taken and not (out / "training.safetensors").exists():
        raise InputError(f"{out} holds a model, which is not overwritten")
    lessons, held_out = read_lessons(data, images), validate and read_lessons(validate, images)
    import torch

    from sae_perception.weave.model import WeaveModel
    from sae_perception.weave.recipe import read_recipe, untrained
    from sae_perception.weave.training import Schedule, Trainer

    torch.manual_seed(0)
    only = [name.strip() for name in experts.split(",") if name.strip()]
    model = (
        WeaveModel.from_pretrained(start)
        if start
        else untrained(read_recipe(recipe), fusion, only, top_k)
    )
    schedule = Schedule(stage, STAGES[stage] if rate is None else rate, batch, epochs, steps)
    trainer = Trainer(model, schedule, None if no_cache else cache or out / "features")
    result = trainer.train(lessons, out) | {"model": str(out)}
    if trainer.is_main:
        result |= {"validation": trainer.validate(held_out)} if held_out else {}
        show(result, [f"{name}: {value}" for name, value in result.items()], as_json)
