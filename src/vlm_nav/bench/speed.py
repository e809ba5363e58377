"""`vlm-nav bench speed`: our look and the baseline's, in turns, on frames that neither has seen."""

import json
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from sae_perception.evaluation.intervals import Statistic, with_intervals
from sae_perception.saving import code_digest, digest, write_whole
from vlm_nav.bench.llama_cpp import llama_server
from vlm_nav.bench.trials import Trial, trials
from vlm_nav.processes import die_with_parent
from vlm_nav.provision.models import fetch_models
from vlm_nav.settings import Settings
from vlm_nav.sim.homes import kinds

HOMES = 3
"""The least that the frames are spread over."""
PEER_EVERY = 6
"""Frames. The peer is slow, and takes as long over any frame."""
_here: dict[str, Any] = {}
"""In a contestant's process, that contestant."""


def compare(
    settings: Settings, frames: int, seed: int, llama_cpp: str, alone: bool, out: Path | None
) -> dict[str, Any]:
    fetch_models(settings)
    code = code_digest(), code_digest(Path(__file__).parents[1])
    stream, rows = trials(seed, max(6, frames // HOMES + 1)), []
    with ExitStack() as stack:
        peer = stack.enter_context(llama_server(llama_cpp)) if llama_cpp else None
        ours = _in_a_process(stack, "Ours", settings)
        identity = digest(code, settings, llama_cpp, alone, ours("identity"))
        turns = {"ours": lambda trial, _: ours("look", *trial[:3])}
        if not alone:
            published = _in_a_process(stack, "Published", settings)
            turns["baseline"] = lambda trial, _: published("look", *trial[:3])
            turns["same_tokens"] = lambda trial, odd: ours("describe", *trial[:2], odd)
        # Everyone warms up on two frames of their own, one with its target and one without.
        for n, trial in enumerate(tqdm(islice(stream, frames + 2), total=frames + 2), -2):
            name = digest(identity, trial.frame.color.tobytes(), trial.instruction, trial.truth)
            saved = out and out / f"{name}.json"
            if n >= 0 and saved and saved.exists():
                rows.append(json.loads(saved.read_text()))
                continue
            row = _round(trial, turns, reverse=n // 2 % 2 == 1)
            if peer and (n == -1 or n % PEER_EVERY == 0):
                row["llama_cpp"] = peer(trial.frame, trial.instruction)
            if n >= 0:
                rows.append(row)
                if saved:
                    write_whole(saved, json.dumps(row).encode())
    return _figures(rows)


def summary(result: dict[str, Any]) -> list[str]:
    lines = [f"{result['frames']} frames, {result['with_target']} with their target"]
    lines += [
        f"{name}: found {recall:.0%}, {result['look_false'][name]} false"
        for name, recall in result["look_recall"].items()
    ]
    forms = {
        "look_speedup": "a look: {:.1f} times the baseline's speed",
        "same_tokens_speedup": "the same description: {:.1f} times the baseline's speed",
        "llama_cpp_speedup": "a look: {:.1f} times the speed of llama.cpp's description",
        "sae_overhead": "SAE adds {:.1%} to decoding",
        "peak_rss_mb": "our peak memory: {} MB",
    }
    return lines + [form.format(result[name]) for name, form in forms.items() if name in result]


def _round(trial: Trial, turns: dict[str, Any], reverse: bool) -> dict[str, Any]:
    row: dict[str, Any] = {"target": trial.target, "present": bool(trial.truth)}
    for name in list(turns)[:: -1 if reverse else 1]:
        row[name] = turns[name](trial, reverse)
        if "boxes" in row[name]:
            row[name]["right"], row[name]["false"] = trial.score(row[name]["boxes"])
    return row


def _figures(rows: list[dict[str, Any]]) -> dict[str, Any]:
    times: dict[str, list[float]] = {}
    for name in (name for name in ("ours", "baseline", "llama_cpp") if name in rows[0]):
        for part in dict.fromkeys(
            ["total", *(p for row in rows if name in row for p in row[name]["seconds"])]
        ):
            times[f"{name} {part}"] = [
                row[name]["seconds"].get(part, 0) for row in rows if name in row
            ]
    lookers, present = (
        [n for n in ("ours", "baseline") if n in rows[0]],
        sum(r["present"] for r in rows),
    )
    in_coco = [row for row in rows if row["present"] and kinds()[row["target"]].coco]
    resident = [row["ours"]["rss_mb"] for row in rows]
    result = {
        "frames": len(rows),
        "with_target": present,
        "look_recall": {n: sum(row[n]["right"] for row in rows) / present for n in lookers},
        "look_false": {n: sum(row[n]["false"] for row in rows) for n in lookers},
        # The baseline's detector knows no other classes.
        "found_of_coco_classes": {
            n: [sum(r[n]["right"] for r in in_coco), len(in_coco)] for n in lookers
        },
        "peak_rss_mb": max(row["ours"]["peak_rss_mb"] for row in rows),
        "rss_mb_by_quarter": [int(max(q)) for q in np.array_split(resident, min(4, len(rows)))],
    }
    ratios = {}
    if "baseline" in lookers:
        same = {
            part: np.array([row["same_tokens"][part] for row in rows])
            for part in rows[0]["same_tokens"]
        }
        times["ours same tokens"] = list(same["image"] + same["sae"])
        ratios["look_speedup"] = times["baseline total"], times["ours total"]
        ratios["same_tokens_speedup"] = times["baseline describe"], times["ours same tokens"]
        ratios["sae_overhead"] = list(same["sae"] - same["no_sae"]), list(same["no_sae"])
    if "llama_cpp" in rows[0]:
        means = (float(np.mean(times[f"{name} total"])) for name in ("llama_cpp", "ours"))
        result["llama_cpp_speedup"] = round(next(means) / next(means), 2)
    figures = {name: _ratio_of(n) for n, name in enumerate(ratios)}
    columns = np.transpose([column for pair in ratios.values() for column in pair])
    seconds = {
        name: {"mean": round(float(np.mean(s)), 4), "p95": round(float(np.percentile(s, 95)), 4)}
        for name, s in times.items()
    }
    return (
        result | (with_intervals(figures, list(columns)) if ratios else {}) | {"seconds": seconds}
    )


def _ratio_of(pair: int) -> Statistic:
    return lambda rows: float(rows[:, 2 * pair].sum() / rows[:, 2 * pair + 1].sum())


def _in_a_process(stack: ExitStack, name: str, settings: Settings) -> Callable[..., Any]:
    """So that its memory is its own. Returns a way to call its methods."""
    pool = ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), die_with_parent, (os.getpid(),)
    )
    stack.enter_context(pool).submit(_start, name, settings).result()
    return lambda *call: pool.submit(_call, *call).result()


def _start(name: str, settings: Settings) -> None:
    from vlm_nav.bench import contestants

    _here["contestant"] = getattr(contestants, name)(settings)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_here["contestant"], method)(*arguments)
