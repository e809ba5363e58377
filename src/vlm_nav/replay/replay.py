"""One instruction on a recording: what the robot would have believed, and where."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from sae_perception.verdict import ACCEPT
from vlm_nav.failures import Code
from vlm_nav.language.step import START, labels_of
from vlm_nav.memory.memory import Memory
from vlm_nav.memory.objects import MapObject
from vlm_nav.mission.choice import choose
from vlm_nav.navigation.costmap import UNKNOWN, Costmap
from vlm_nav.replay.frames import Recording
from vlm_nav.reporting.record import Record, new_run_dir
from vlm_nav.settings import Settings


def replay(
    bag: Path, instruction: str, settings: Settings, out: Path, say: Callable[[str], None]
) -> dict[str, Any]:
    recording = Recording(bag, settings)
    first = next(views := recording.views())  # a bag that is of no use is refused before the wait
    from vlm_nav.perception import Perception

    perception, memory, start = Perception(settings), Memory(), first[2].pose
    steps = [step for step in perception.plan(instruction) if step.target != START]
    labels = labels_of(steps)
    places = [start.xy]

    def blank_map() -> Costmap:
        points = np.vstack([*places, *(thing.extent[:, :2] for thing in memory.objects)])
        one = Costmap(np.full((1, 1), UNKNOWN, np.int8), (start.x, start.y), 0.05)
        return one.widened(np.vstack([points - 1, points + 1]))

    record = Record(new_run_dir(out), blank_map, settings.record.max_megabytes)
    record.begin(first[0], instruction)
    record.event(
        first[0], "planning", message=f"plan: {', then '.join(map(str, steps))}", labels=labels
    )
    best: dict[int, MapObject] = {}
    for count, (stamp, frame, viewpoint) in enumerate(chain([first], views), 1):
        look = perception.look(frame, labels, thorough=True)
        memory.observe(viewpoint, frame, labels, look)
        for thing in memory.objects:  # the camera moves on, and may leave it behind
            if thing.belief >= ACCEPT and (not recording.poses or thing.is_confirmed()):
                best[thing.number] = thing
        places.append(viewpoint.pose.xy)
        record.moved(viewpoint.pose)
        record.look(stamp, viewpoint.pose, viewpoint, frame, look.sightings, memory.objects)
        seen = {s.verdict.target for s in look.sightings if s.verdict.confidence >= ACCEPT}
        say(f"look {count}, at {stamp - first[0]:.1f} s: {', '.join(sorted(seen)) or 'nothing'}")
    targets: list[dict[str, Any]] = []
    for step in steps:
        borne_out = [t for t in best.values() if t.label == step.target and t.belief >= ACCEPT]
        things = borne_out or memory.labelled(step.target)
        chosen = choose(step, things, memory, start, lambda thing: -thing.belief).thing
        facts = chosen.summary() if chosen else {"belief": 0.0, "position": None, "spots": 0}
        targets.append(facts | {"label": step.target, "found": chosen in borne_out})
    missing = ", ".join(target["label"] for target in targets if not target["found"])
    message = f"no {missing} confirmed in {count} looks" if missing else "all targets found"
    record.end(stamp, Code.NOT_FOUND if missing else Code.NONE, message, memory.objects)
    return {
        "targets": targets,
        "looks": count,
        "topics": recording.topics,
        "poses": recording.poses or None,
        "run_dir": str(record.folder),
    }
