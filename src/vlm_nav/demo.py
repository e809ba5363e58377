"""One instruction in Gazebo, from starting the processes to the scorer's judgement."""

import json
import os
import random
import sys
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vlm_nav.processes import Supervisor
from vlm_nav.record import FORMAT_VERSION, new_run_dir
from vlm_nav.ros.client import connected, summary
from vlm_nav.settings import Settings
from vlm_nav.sim.scorer import score_run
from vlm_nav.sim.world import demo_world
from vlm_nav.stack import build_stack


def run_demo(
    instruction: str, seed: int, expected: Sequence[str] | None, settings: Settings, out: Path
) -> dict[str, Any]:
    started = time.monotonic()

    def show(message: str) -> None:
        print(f"[{time.monotonic() - started:5.1f} s] {message}", file=sys.stderr, flush=True)

    folder = new_run_dir(out)
    show(f"starting Gazebo and the robot; logs are in {folder / 'logs'}")
    # Loopback keeps the demo off the network. A namespace of its own keeps it from other demos,
    # and from a real robot's nodes on this machine, even if their domains are the same.
    namespace = f"demo_{uuid.uuid4().hex[:12]}"
    alone = {"base.driver": "none", "navigation.navigator": "builtin"}
    topics = {
        name: value.lstrip("/")
        for name, value in settings.dotted().items()
        if name.endswith("topic")
    }
    stack = build_stack(
        settings.updated(alone | topics), folder, namespace=namespace, sim_seed=seed
    )
    os.environ.update(stack.env, ROS_DOMAIN_ID=str(random.randint(1, 100)))

    with Supervisor(folder / "logs", os.environ) as supervisor:
        for name, command in stack.commands.items():
            supervisor.start(name, command + ["-r", "/clock:=clock"] * ("--ros-args" in command))
        with connected(namespace, settings.mission.ready_timeout, supervisor.check) as client:
            result = summary(client.follow(instruction, show))
    result["truth"] = score_run(demo_world(seed), folder, expected)
    stored = {"version": FORMAT_VERSION, "instruction": instruction, "seed": seed} | result
    (folder / "result.json").write_text(json.dumps(stored, indent=2))
    return result
