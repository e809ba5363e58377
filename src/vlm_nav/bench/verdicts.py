"""What the navigation benchmark makes of its episodes: figures, causes of failure and pictures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sae_perception.evaluation.intervals import share_interval, with_intervals
from vlm_nav.sim.episodes import Episode
from vlm_nav.sim.homes import kinds
from vlm_nav.sim.scorer import REACH, Run, in_plain_view, of_kinds, score
from vlm_nav.sim.shortest import shortest_path

LEAST_REVISIT = 3.0
"""Metres: over a shorter way, the ratio of lengths says little."""


def judged(episode: Episode, run: Run, result: dict[str, Any]) -> dict[str, Any]:
    truth, shortest, spl = score(episode.world, run, episode.expected), None, None
    if all(episode.expected):
        start = run.track[0, 1:3] if len(run.track) else episode.world.start.pose.xy
        length, spl = shortest_path(episode.world, start, episode.expected, REACH), 0.0
        if np.isfinite(length):  # one that cannot be done stays in, as a failure
            shortest = round(length, 2)
            spl = round(truth["success"] * min(1, (length + 1e-6) / (run.metres + 1e-6)), 4)
    return (
        {"seed": episode.seed, "sort": episode.sort, "instruction": episode.instruction}
        | {name: result[name] for name in ("outcome", "message")}
        | truth
        | {
            "seconds": round(sum(run.durations), 1),
            "metres": round(run.metres, 2),
            "looks": len(run.looks),
        }
        | {"shortest": shortest, "spl": spl, "cause": _cause(episode, run, result, truth)}
    )


def _cause(episode: Episode, run: Run, result: dict[str, Any], truth: dict[str, Any]) -> str:
    if truth["success"]:
        return ""
    if truth["false_arrivals"]:
        return "false arrival"
    names = [{episode.world.objects[n].kind for n in step} for step in episode.expected]
    if len(result["steps"]) != len(names) or any(
        right and not step["target"].endswith(tuple(right))
        for step, right in zip(result["steps"], names, strict=True)
    ):
        return "wrong plan"
    if result["outcome"] == "not_found" and all(episode.expected):
        missed = episode.expected[len(run.declared)]
        faced = any(in_plain_view(episode.world, run, index) for index in missed)
        return "in view but not confirmed" if faced else "never in view"
    if result["outcome"] in ("succeeded", "not_found") or result["code"] == "TIMEOUT":
        return "too slow"
    return str(result["code"].lower().replace("_", " "))


def revisiting(episode: Episode, run: Run) -> Episode | None:
    """A second instruction: to the only one of some kind, that a look has faced and left behind."""
    world = episode.world
    names = sorted(name for name, kind in kinds().items() if kind.rooms)
    for name in np.random.default_rng(episode.seed).permutation(names).tolist():
        [objects] = of_kinds(world, [name])
        if (
            len(objects) == 1
            and in_plain_view(world, run, objects[0])
            and LEAST_REVISIT <= shortest_path(world, run.track[-1, 1:3], [objects], REACH) < np.inf
        ):
            return replace(
                episode, sort="revisit", instruction=f"go to the {name}", expected=[objects]
            )
    return None


def summarised(rows: Sequence[dict[str, Any]]) -> dict[str, Any]:
    present, absent = (
        [row for row in rows if (row["spl"] is None) == gone] for gone in (False, True)
    )
    again = [row["revisit"] for row in rows if row.get("revisit")]
    ratios = [row["metres"] / row["shortest"] for row in again if row["success"]]
    figures: dict[str, Any] = {"episodes": len(rows), "intervals": {}}
    for name, some in (
        ("success", present),
        ("absent_correct", absent),
        ("revisit_success", again),
    ):
        right = sum(row["success"] for row in some)
        figures[name], figures[f"{name}_of"] = right / len(some) if some else None, len(some)
        figures["intervals"] |= {name: share_interval(right, len(some))} if some else {}
    for name, values in (
        ("spl", [row["spl"] for row in present]),
        ("seconds_to_goal", [row["seconds"] for row in present if row["success"]]),
        ("revisit_ratio", ratios),
    ):
        mean = with_intervals({name: lambda sample: float(sample.mean())}, values) if values else {}
        figures[name] = mean.get(name)
        figures["intervals"] |= mean.get("intervals", {})
    causes = defaultdict(list)
    for row in rows:
        causes[row["cause"]].append(row["seed"])
    failures = sorted(
        ((c, seeds) for c, seeds in causes.items() if c), key=lambda pair: -len(pair[1])
    )
    totals = {
        name: sum(row[name] for row in [*rows, *again]) for name in ("false_arrivals", "collisions")
    }
    return figures | totals | {"failures": dict(failures)}


def picture(episode: Episode, run: Run) -> bytes:
    """The true home and the true path, as a PNG. The right objects are green."""
    world, axes = episode.world, (figure := Figure((7, 7), layout="constrained")).subplots()
    right = {index for step in episode.expected for index in step}
    for x0, y0, x1, y1 in world.walls:
        axes.plot((x0, x1), (y0, y1), color="0.2", linewidth=3)
    for n, thing in enumerate(world.objects):
        shade = "tab:green" if n in right else "0.75"
        axes.plot(*thing.surface[::12, :2].T, ".", color=shade, markersize=1)
        axes.text(
            thing.x, thing.y, f"{thing.colour} {thing.kind}", size=7, ha="center", va="center"
        )
    axes.plot(
        *run.track[:, 1:3].T, color="tab:blue", marker="o", markevery=[0] * bool(len(run.track))
    )
    for pose in map(run.pose_at, run.looks):
        axes.arrow(
            pose.x,
            pose.y,
            0.3 * np.cos(pose.yaw),
            0.3 * np.sin(pose.yaw),
            head_width=0.07,
            color="0.4",
        )
    for pose in map(run.pose_at, run.declared):
        axes.plot(pose.x, pose.y, "*", color="tab:red", markersize=14)
    axes.set(aspect="equal", title=f"{episode.instruction}: {run.outcome}")
    figure.savefig(content := BytesIO(), format="png")
    return content.getvalue()
