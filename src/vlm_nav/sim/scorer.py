"""Judges a run by the simulator's truth. Of the robot's log it reads only times and outcome."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from vlm_nav import body
from vlm_nav.geometry import Points, Pose
from vlm_nav.record import EVENTS_FILE
from vlm_nav.sim.world import STEP_HEIGHT, World

TRUTH_FILE = "truth.jsonl"
REACH, FACING = 1.0, math.radians(30)
STEP_LIMIT, ABSENT_LIMIT = 300.0, 600.0


def score_run(world: World, folder: Path, expected: Sequence[str] | None) -> dict[str, Any]:
    events = _lines(folder / EVENTS_FILE)
    times = {
        kind: [e["time"] for e in events if e["event"] == kind]
        for kind in ("start", "arrival", "end")
    }
    outcome = next((event["outcome"] for event in events if event["event"] == "end"), "failed")
    marks = times["start"] + times["arrival"] + times["end"]
    track = np.reshape(_lines(folder / TRUTH_FILE), (-1, 4))
    return score(world, track, times["arrival"], np.diff(marks).tolist(), outcome, expected)


def score(
    world: World,
    track: Points,
    declared: Sequence[float],
    durations: Sequence[float],
    outcome: str,
    expected: Sequence[str] | None,
) -> dict[str, Any]:
    """`track` has rows of time, x, y and yaw; `durations` the seconds that each step took."""
    wanted = list(expected or [])
    arrivals = []
    for step, stamp in enumerate(declared):
        faced = _faced(world, Pose(*track[np.abs(track[:, 0] - stamp).argmin(), 1:]))
        # A TV and its stand are faced at once; either is a true arrival.
        kind = next((k for k in wanted[step : step + 1] if k in faced), next(iter(faced), None))
        arrivals.append({"kind": kind, "distance": round(faced[kind], 3) if kind else None})
    truth = {"arrivals": arrivals, "collisions": _collisions(world, track)}
    if expected is None:
        return truth | {"success": None, "false_arrivals": None}
    kinds = {thing.kind for thing in world.objects}
    reachable = next((n for n, kind in enumerate(wanted) if kind not in kinds), len(wanted))
    right = sum(a["kind"] == kind for a, kind in zip(arrivals, wanted, strict=False))
    limits = [STEP_LIMIT] * reachable + [ABSENT_LIMIT]
    success = (
        right == len(arrivals) == reachable
        and outcome == ("succeeded" if reachable == len(wanted) else "not_found")
        and all(taken <= limit for taken, limit in zip(durations, limits, strict=False))
    )
    return truth | {"success": success, "false_arrivals": len(arrivals) - right}


def _faced(world: World, pose: Pose) -> dict[str, float]:
    """The distance to each kind that the robot is at, the one most squarely ahead first."""
    found = []
    for thing in world.objects:
        ahead = pose.inverse().apply(thing.surface)
        distance, angle = np.hypot(*ahead[:, :2].T), np.abs(np.arctan2(ahead[:, 1], ahead[:, 0]))
        counts = np.flatnonzero((distance <= REACH) & (angle <= FACING))
        if len(counts) and not world.wall_between(
            pose.xy, thing.surface[counts[distance[counts].argmin()], :2]
        ):
            underfoot = thing.surface[:, 2].max() <= STEP_HEIGHT
            found.append(
                (underfoot, round(angle[counts].min(), 1), float(distance.min()), thing.kind)
            )
    faced: dict[str, float] = {}
    for *_, nearest, kind in sorted(found):
        faced.setdefault(kind, nearest)
    return faced


def _collisions(world: World, track: Points) -> int:
    """How many times the footprint came to touch something."""
    touching = [False]
    for row, near in zip(
        track, world.obstacles.query_ball_point(track[:, 1:3], body.TURNING_RADIUS), strict=True
    ):
        points = world.obstacles.data[near]
        touching.append(
            bool(near) and body.clearance(Pose(*row[1:]).inverse().apply(points)).min() <= 0
        )
    return int((np.diff(np.array(touching, dtype=int)) > 0).sum())


def _lines(file: Path) -> list[Any]:
    """Without a last line that a killed writer left unfinished."""
    text = file.read_text() if file.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]
