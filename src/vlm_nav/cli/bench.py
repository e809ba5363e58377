"""The `vlm-nav bench` commands."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sae_perception.errors import InputError
from sae_perception.terminal import Json, new_app, show, table
from vlm_nav.cli.options import enter_ros, require_simulator, say, with_settings

if TYPE_CHECKING:
    from vlm_nav.settings import Settings

app = new_app("Measure the robot.")
MAX_HOMES = 1000
Seeds = Annotated[str, typer.Option(help="The homes, as A-B or A,B,C.")]


@app.command()
@with_settings
def nav(
    settings: "Settings",
    seeds: Seeds = "1001-1040",
    pipeline: Annotated[str, typer.Option(help="full (the default), paper or paper-no-sae.")] = "",
    navigator: Annotated[str, typer.Option(help="builtin (the default) or nav2.")] = "",
    pace: Annotated[float, typer.Option(min=0.2, max=3, help="The most times real time.")] = 2.0,
    revisit: Annotated[
        bool, typer.Option("--revisit", help="Then ask for something seen on the way.")
    ] = False,
    out: Annotated[Path, typer.Option(help="Where episodes are saved, to resume.")] = Path(
        "runs/nav"
    ),
    as_json: Json = False,
) -> None:
    """Run seeded episodes in Gazebo, and sort the failures by cause."""
    chosen = parse_seeds(seeds)
    given = {"perception.pipeline": pipeline or None, "navigation.navigator": navigator or None}
    settings = settings.for_rendered_images().updated(given)
    require_simulator()
    enter_ros()
    from vlm_nav.bench.navigation import run_benchmark

    result = run_benchmark(chosen, settings, pace, revisit, out, say)
    columns = ["episodes", "success", "spl", "absent_correct", "false_arrivals", "collisions"]
    lines = table({result["pipeline"]: result}, columns + ["revisit_ratio"] * revisit)
    lines += [f"{cause}: {', '.join(map(str, some))}" for cause, some in result["failures"].items()]
    show(result, [*lines, f"episodes and pictures: {result['page']}"], as_json)


@app.command()
@with_settings
def perception(
    settings: "Settings",
    seeds: Seeds = "1001-1004",
    frames: Annotated[int, typer.Option(min=1, max=20, help="Of each home.")] = 20,
    out: Annotated[Path | None, typer.Option(help="Save each frame's result, to resume.")] = None,
    as_json: Json = False,
) -> None:
    """Score single rendered frames: what is found, and what is accepted wrongly."""
    chosen = parse_seeds(seeds)
    require_simulator()
    from vlm_nav.bench.looks import score_looks

    result = score_looks(chosen, frames, settings.for_rendered_images(), out)
    lines = table(result["kinds"], ["found", "of"]) + [f"false: {one}" for one in result["false"]]
    show(
        result, lines + table({"": result}, ["frames", "recall", "false_share", "seconds"]), as_json
    )


@app.command()
@with_settings
def plans(
    settings: "Settings",
    wordings: Annotated[
        Path | None, typer.Option(help="A YAML file; the held-out one by default.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Score the planner on instructions in varied wordings."""
    from vlm_nav.bench.wordings import score_plans
    from vlm_nav.resources import resource

    result = score_plans(wordings or resource("sim/wordings/eval.yaml"), settings)
    lines = ["{say!r}: {plan}, not {expected}".format(**one) for one in result["wrong"]]
    lines += table(result["kinds"], ["right", "of"]) + table({"": result}, ["wordings", "right"])
    show(result, lines, as_json)


@app.command()
@with_settings
def speed(
    settings: "Settings",
    frames: Annotated[int, typer.Option(min=2, max=10_000, help="Each is seen once.")] = 24,
    seed: Annotated[int, typer.Option(min=0, help="That of the first home.")] = 1001,
    llama_cpp: Annotated[
        str, typer.Option(help="Also time llama-server, on these MODEL.gguf,MMPROJ.gguf.")
    ] = "",
    alone: Annotated[bool, typer.Option("--alone", help="Only our looks: no baseline.")] = False,
    out: Annotated[Path | None, typer.Option(help="Save each frame's result, to resume.")] = None,
    as_json: Json = False,
) -> None:
    """Time a look against the published pipeline on stock transformers, in turns."""
    require_simulator()
    from vlm_nav.bench.speed import compare, summary

    result = compare(settings, frames, seed, llama_cpp, alone, out)
    show(result, [*table(result["seconds"], ["mean", "p95"]), *summary(result)], as_json)


@app.command()
def frames(
    out: Annotated[Path, typer.Option(help="A new folder.")],
    seeds: Seeds = "1-6",
    proposed: Annotated[
        bool, typer.Option("--proposed", help="Label the grounder's boxes in a search's views.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Render generated homes into a COCO data set, for `sae calibrate` and `sae weave data`."""
    require_simulator()
    from vlm_nav.sim.labels import export_frames

    chosen = parse_seeds(seeds)
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} exists, and is not overwritten")
    from sae_perception.grounding.detr import DetrGrounder

    count = export_frames(chosen, out, DetrGrounder() if proposed else None)
    show({"frames": count, "folder": str(out)}, [f"{count} frames are in {out}"], as_json)


def parse_seeds(text: str) -> list[int]:
    seeds: list[int] = []
    for part in text.split(","):
        if not (match := re.fullmatch(r" *(\d{1,9})(?: *- *(\d{1,9}))? *", part)):
            raise InputError(f"--seeds takes A-B or A,B,C, not {text!r}")
        span = range(int(match[1]), int(match[2] or match[1]) + 1)
        if not 0 < len(span) <= MAX_HOMES - len(seeds):
            raise InputError(f"--seeds must name 1 to {MAX_HOMES} homes in rising order")
        seeds += span
    return list(dict.fromkeys(seeds))
