"""Runs the episodes of sim/episodes.yaml through `vlm-nav demo`, one after another."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import typer

from vlm_nav.resources import resource
from vlm_nav.settings import read_yaml


def run_episode(instruction, expect, seed, out):
    command = [sys.executable, "-m", "vlm_nav", "demo", instruction, "--seed", str(seed), "--json"]
    start, peak = time.monotonic(), 0
    demo = psutil.Popen(
        [*command, "--expect", ",".join(expect), "--out", out], stdout=subprocess.PIPE
    )
    while demo.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(
                peak, sum(p.memory_info().rss for p in [demo, *demo.children(recursive=True)])
            )
        time.sleep(0.5)
    result = json.loads(demo.stdout.read() or '{"outcome": "crashed"}')
    cost = {"seconds": round(time.monotonic() - start), "peak_gb": round(peak / 1e9, 2)}
    return {"instruction": instruction, "seed": seed} | cost | result


def main(episodes: Path | None = None, out: Path = Path("runs/episodes")):
    """Prints a line of JSON for each episode. Memory is the sum of all processes' resident sets."""
    for instruction, episode in read_yaml(episodes or resource("sim/episodes.yaml")).items():
        for seed in episode["seeds"]:
            print(json.dumps(run_episode(instruction, episode["expect"], seed, out)), flush=True)


if __name__ == "__main__":
    typer.run(main)
