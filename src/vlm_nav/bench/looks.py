"""The perception benchmark: rendered frames, each asked about what is there and what is not."""

import json
import platform
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

import vlm_nav
from sae_perception.evaluation.intervals import share_interval
from sae_perception.saving import code_digest, digest, write_whole
from sae_perception.verdict import ACCEPT
from vlm_nav.bench.trials import SAME_BOX
from vlm_nav.perception import Perception
from vlm_nav.settings import Settings
from vlm_nav.sim.frames import ROBOT_HEIGHT, Shot, shots_of_home
from vlm_nav.sim.homes import kinds

ABSENT_A_FRAME = 3


def score_looks(
    seeds: Sequence[int], frames: int, settings: Settings, out: Path | None
) -> dict[str, Any]:
    """`frames` of each home."""
    perception, rows = Perception.load(settings), []
    code = code_digest(), code_digest(Path(vlm_nav.__file__).parent)
    identity = digest(*code, settings.perception, perception.finder.calibration, platform.node())
    for seed in seeds:
        for n, shot in enumerate(tqdm(shots_of_home(seed, ROBOT_HEIGHT)[:frames], f"home {seed}")):
            saved = out and out / "saved" / identity / f"{seed}-{n}.json"
            if saved and saved.exists():
                rows.append(json.loads(saved.read_text()))
                continue
            rows.append(_scored(perception, shot, np.random.default_rng([seed, n])))
            if saved:
                write_whole(saved, json.dumps(rows[-1]).encode())
    by_kind, routing = defaultdict(list), [weights for row in rows for weights in row["routing"]]
    for kind, found in (pair for row in rows for pair in row["present"].items()):
        by_kind[kind].append(found)
    found, present = sum(map(sum, by_kind.values())), sum(map(len, by_kind.values()))
    false, asked = (
        [name for row in rows for name in row["false"]],
        sum(row["asked"] for row in rows),
    )
    return {
        "frames": len(rows),
        "recall": found / present if present else None,
        "false_share": len(false) / asked,
        "intervals": {
            "recall": share_interval(found, present),
            "false_share": share_interval(len(false), asked),
        },
        "present": present,
        "asked": asked,
        "false": false,
        "seconds": round(float(np.mean([row["seconds"] for row in rows])), 3),
        "kinds": {
            kind: {"found": sum(each), "of": len(each)} for kind, each in sorted(by_kind.items())
        },
        "experts": {
            name: {"chosen": np.mean(weights > 0), "mean": weights.mean(), "spread": weights.std()}
            for name in sorted({name for one in routing for name in one})
            for weights in [np.array([one.get(name, 0.0) for one in routing])]
        },
    }


def _scored(perception: Perception, shot: Shot, random: np.random.Generator) -> dict[str, Any]:
    targets = {name for name, kind in kinds().items() if kind.rooms}
    plain = sorted({seen.kind for seen in shot.visible if seen.is_plain} & targets)
    absent = sorted(targets - {seen.kind for seen in shot.visible})
    asked, start = (
        plain + random.choice(absent, ABSENT_A_FRAME, replace=False).tolist(),
        time.perf_counter(),
    )
    look = perception.look(shot.frame, asked)
    seconds, right, false = time.perf_counter() - start, set(), []
    for sighting in (seen for seen in look.sightings if seen.verdict.confidence >= ACCEPT):
        overlaps = {seen: seen.box.iou(sighting.box) for seen in shot.visible}
        if any(
            seen.kind == sighting.verdict.target and iou >= SAME_BOX
            for seen, iou in overlaps.items()
        ):
            right.add(sighting.verdict.target)
        else:
            really = (
                max(overlaps, key=overlaps.__getitem__).kind
                if any(overlaps.values())
                else "nothing"
            )
            false.append(f"{really} for {sighting.verdict.target}")
    routing = {seen.box: dict(seen.verdict.routing) for seen in look.sightings}
    facts = {
        "false": false,
        "asked": len(asked),
        "seconds": seconds,
        "routing": list(routing.values()),
    }
    return {"present": {kind: kind in right for kind in plain}} | facts
