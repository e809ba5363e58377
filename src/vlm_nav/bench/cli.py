"""The `vlm-nav bench` commands."""

import re
from pathlib import Path
from typing import Annotated

import typer

from sae_perception.errors import InputError
from sae_perception.terminal import Json, new_app, show, table

app = new_app("Measure the robot.")
MAX_HOMES = 1000


@app.command()
def speed(
    frames: Annotated[int, typer.Option(min=2, max=10_000, help="Each is seen once.")] = 24,
    seed: Annotated[int, typer.Option(min=0, help="That of the first home.")] = 1001,
    llama_cpp: Annotated[
        str, typer.Option(help="Also time llama-server, on these MODEL.gguf,MMPROJ.gguf.")
    ] = "",
    alone: Annotated[bool, typer.Option("--alone", help="Only our looks: no baseline.")] = False,
    out: Annotated[Path | None, typer.Option(help="Save each frame's result, to resume.")] = None,
    set_: Annotated[list[str] | None, typer.Option("--set", help="NAME=VALUE, for ours.")] = None,
    as_json: Json = False,
) -> None:
    """Time a look against the published pipeline on stock transformers, in turns."""
    from vlm_nav.bench.speed import compare, summary
    from vlm_nav.settings import load_settings

    result = compare(load_settings(None, set_ or []), frames, seed, llama_cpp, alone, out)
    show(result, [*table(result["seconds"], ["mean", "p95"]), *summary(result)], as_json)


@app.command()
def frames(
    out: Annotated[Path, typer.Option(help="A new folder.")],
    seeds: Annotated[str, typer.Option(help="The homes, as A-B or A,B,C.")] = "1-6",
    as_json: Json = False,
) -> None:
    """Render generated homes into a COCO data set, for `sae calibrate --regions`."""
    from vlm_nav.sim.frames import export_frames

    chosen = parse_seeds(seeds)
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise InputError(f"{out} exists, and is not overwritten")
    count = export_frames(chosen, out)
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
