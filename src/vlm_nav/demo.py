"""A robot in Gazebo, from starting its processes to the scorer's judgement of each instruction."""

import json
import os
import random
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sae_perception.errors import InputError
from sae_perception.saving import write_whole
from vlm_nav.processes import Supervisor
from vlm_nav.reporting.events import FORMAT_VERSION
from vlm_nav.reporting.report import write_report
from vlm_nav.ros.client import Client, connected, summary
from vlm_nav.settings import Settings
from vlm_nav.sim.scorer import Expected, Run, score
from vlm_nav.stack import BYSTANDERS, Simulation, build_stack, nav2_command


@dataclass
class Demo:
    client: Client
    simulation: Simulation
    folder: Path
    run: Run | None = None
    """The last one."""

    def follow(
        self, instruction: str, expected: Expected | None, show: Callable[[str], None]
    ) -> dict[str, Any]:
        result = summary(self.client.follow(instruction, show))
        self.run = Run.latest(self.folder, self.run.number if self.run else 0)
        result["truth"] = score(self.simulation.world, self.run, expected)
        stored = {
            "version": FORMAT_VERSION,
            "instruction": instruction,
            "seed": self.simulation.seed,
            "mission": self.run.number,
        }
        with suppress(InputError):  # a full disk has already been reported, and ends no mission
            write_whole(self.folder / "result.json", json.dumps(stored | result, indent=2).encode())
            write_report(self.folder)
        return result


def private_namespace() -> str:
    """Loopback keeps a demo off the network. This keeps it from other demos and robots here."""
    os.environ["ROS_DOMAIN_ID"] = str(random.randint(1, 100))
    return f"demo_{uuid.uuid4().hex[:12]}"


@contextmanager
def started(
    simulation: Simulation,
    settings: Settings,
    folder: Path,
    namespace: str,
    shared: Supervisor | None = None,
) -> Iterator[Demo]:
    """`shared` already runs some of the nodes, in this namespace."""
    topics = {
        name: value.lstrip("/")
        for name, value in settings.dotted().items()
        if name.endswith("topic")
    }
    settings = settings.updated({"base.driver": "none"} | topics)
    stack = build_stack(settings, folder, namespace=namespace, simulation=simulation)
    os.environ.update(stack.env)
    if settings.navigation.navigator == "nav2":
        commands = stack.commands | {
            "nav2": nav2_command(stack.settings, namespace, folder / "config")
        }
    else:  # a clock of its own, too
        commands = {
            n: c + ["-r", "/clock:=clock"] * ("--ros-args" in c) for n, c in stack.commands.items()
        }

    with Supervisor(folder / "logs", os.environ) as supervisor:

        def check() -> None:
            for one in filter(None, (supervisor, shared)):
                one.check()

        for name, command in commands.items():
            if not (shared and name in shared.children):
                supervisor.start(name, command, vital=name not in BYSTANDERS)
        with connected(namespace, settings.mission.ready_timeout, check) as client:
            if simulation.pauses:
                client.while_thinking(partial(supervisor.hold, "gazebo"))
            yield Demo(client, simulation, folder)
