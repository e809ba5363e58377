"""Judges a run by the simulator's truth. Of the robot's log it reads only times and outcome."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from vlm_nav import body
from vlm_nav.geometry import Points, Pose
from vlm_nav.reporting.events import EVENTS_FILE, read_lines
from vlm_nav.sim.world import STEP_HEIGHT, World

TRUTH_FILE = "truth.jsonl"
REACH, FACING = 1.0, math.radians(30)
STEP_LIMIT, ABSENT_LIMIT = 300.0, 600.0
Expected = Sequence[Collection[int]]
"""For each step, the indices of the right objects; none for an absent target."""


class Run(NamedTuple):
    """One mission."""

    track: Points
    """Rows of time, x, y and yaw."""
    declared: Sequence[float]
    """When it said that it had arrived."""
    durations: Sequence[float]
    """The seconds of each step. Thinking counts by the real clock, the rest by the simulator's."""
    outcome: str
    looks: Sequence[float] = ()
    number: int = 0

    @classmethod
    def latest(cls, folder: Path, after: int = 0) -> "Run":
        """`after` is the number of the mission before it, in case this one never began."""
        events = read_lines(folder / EVENTS_FILE)
        events = [event for event in events if event["mission"] == events[-1]["mission"] > after]
        start, declared, end, looks = (
            [e["time"] for e in events if e["event"] == kind]
            for kind in ("start", "arrival", "end", "look")
        )
        marks, thoughts = start + declared + end, [e for e in events if e["event"] == "thought"]
        durations = np.diff(marks)
        for thought in thoughts if end else ():
            step = min(int(np.searchsorted(marks, thought["since"], "right")), len(durations)) - 1
            durations[step] += thought["seconds"] - (thought["time"] - thought["since"])
        track = np.reshape(read_lines(folder / TRUTH_FILE), (-1, 4))
        track = track[track[:, 0] >= min([*start, *track[-1:, 0]], default=0)]
        outcome = next((e["outcome"] for e in events if e["event"] == "end"), "failed")
        return cls(
            track,
            declared,
            durations.tolist(),
            outcome,
            looks,
            events[-1]["mission"] if events else after,
        )

    @property
    def metres(self) -> float:
        return float(np.linalg.norm(np.diff(self.track[:, 1:3], axis=0), axis=1).sum())

    def pose_at(self, stamp: float) -> Pose:
        return Pose(*self.track[np.abs(self.track[:, 0] - stamp).argmin(), 1:])


def of_kinds(world: World, kinds: Sequence[str]) -> list[list[int]]:
    return [[n for n, thing in enumerate(world.objects) if thing.kind == kind] for kind in kinds]


def score(world: World, run: Run, expected: Expected | None) -> dict[str, Any]:
    wanted, arrivals, right = list(expected or []), list[dict[str, Any]](), 0
    for step, stamp in enumerate(run.declared):
        faced = _faced(world, run.pose_at(stamp))
        # A TV and its stand are faced at once; either is a true arrival.
        meant = [n for n in faced if step < len(wanted) and n in wanted[step]]
        right += bool(meant)
        arrivals.append({"kind": None, "distance": None})
        for n in (meant or list(faced))[:1]:
            arrivals[-1] = {"kind": world.objects[n].kind, "distance": round(faced[n], 3)}
    truth = {"arrivals": arrivals, "collisions": _collisions(world, run.track)}
    if expected is None:
        return truth | {"success": None, "false_arrivals": None}
    reachable = next((n for n, objects in enumerate(wanted) if not objects), len(wanted))
    limits = [STEP_LIMIT] * reachable + [ABSENT_LIMIT]
    success = (
        right == len(arrivals) == reachable
        and run.outcome == ("succeeded" if reachable == len(wanted) else "not_found")
        and all(taken <= limit for taken, limit in zip(run.durations, limits, strict=False))
    )
    return truth | {"success": success, "false_arrivals": len(arrivals) - right}


def in_plain_view(world: World, run: Run, index: int) -> bool:
    """Whether some look faced the object from a fair distance, with no wall between."""
    place = world.objects[index].pose.xy
    return any(
        1.2 < pose.distance_to(place) < 4
        and abs(pose.bearing_to(place)) < math.radians(25)
        and not world.wall_between(pose.xy, place)
        for pose in map(run.pose_at, run.looks)
    )


def _faced(world: World, pose: Pose) -> dict[int, float]:
    """The distance to each object that the robot is at, the one most squarely ahead first."""
    found = []
    for n, thing in enumerate(world.objects):
        ahead = pose.inverse().apply(thing.surface)
        distance, angle = np.hypot(*ahead[:, :2].T), np.abs(np.arctan2(ahead[:, 1], ahead[:, 0]))
        counts = np.flatnonzero((distance <= REACH) & (angle <= FACING))
        if len(counts) and not world.wall_between(
            pose.xy, thing.surface[counts[distance[counts].argmin()], :2]
        ):
            underfoot = thing.surface[:, 2].max() <= STEP_HEIGHT
            found.append((underfoot, round(angle[counts].min(), 1), float(distance.min()), n))
    return {n: nearest for *_, nearest, n in sorted(found)}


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
