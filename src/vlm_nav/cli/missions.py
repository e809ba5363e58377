"""Commands that move a robot or stop it, in Gazebo or for real."""

import os
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sae_perception.errors import InputError
from sae_perception.terminal import Json, show
from vlm_nav.cli.options import (
    Instruction,
    Namespace,
    Runs,
    enter_ros,
    require_simulator,
    say,
    with_settings,
)
from vlm_nav.language.instruction import cleaned

if TYPE_CHECKING:
    from vlm_nav.settings import Settings

app = typer.Typer()
DEMO_INSTRUCTION, DEMO_EXPECTS = "water the plant", "watering can,plant"


@app.command()
@with_settings
def demo(
    settings: "Settings",
    instruction: Annotated[
        str | None,
        typer.Argument(help=f'In English. By default "{DEMO_INSTRUCTION}", or the home\'s own.'),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Picks the start pose and sensor noise.")] = 0,
    home: Annotated[
        int | None, typer.Option(min=0, help="The seed of a whole home to run in.")
    ] = None,
    expect: Annotated[str, typer.Option(help="The right objects in order, as KIND,KIND.")] = "",
    stay: Annotated[bool, typer.Option("--stay", help="Then take an instruction a line.")] = False,
    record: Annotated[bool, typer.Option("--record", help="Record a ROS 2 bag too.")] = False,
    headless: Annotated[bool, typer.Option("--headless", help="Open no window.")] = False,
    out: Runs = Path("runs"),
    as_json: Json = False,
) -> None:
    """Follow instructions in Gazebo, and score them against the simulator's truth."""
    started_at = time.monotonic()
    if instruction is not None:
        instruction = cleaned(instruction)
    elif home is None and not stay:
        instruction = DEMO_INSTRUCTION
    expect = expect or DEMO_EXPECTS * (str(instruction).lower() == DEMO_INSTRUCTION)
    kinds = [" ".join(kind.lower().replace("_", " ").split()) for kind in expect.split(",")]
    if expect and not all(kinds):
        raise InputError(f"--expect takes KIND,KIND,..., not {expect!r}")
    screen = bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    window = not headless and (settings.view.window or (screen and bool(find_spec("rerun"))))
    settings = settings.updated(
        {
            "view.window": window,
            "record.bag": record or settings.record.bag,
            "navigation.navigator": "builtin",
        }
    )
    settings = settings.for_rendered_images()
    require_simulator()
    enter_ros()
    from vlm_nav.demo import private_namespace, started
    from vlm_nav.provision.models import fetch_models
    from vlm_nav.reporting.record import new_run_dir
    from vlm_nav.sim.episodes import generate_episode
    from vlm_nav.sim.scorer import of_kinds
    from vlm_nav.sim.world import demo_world
    from vlm_nav.stack import Simulation

    def progress(message: str) -> None:
        say(f"[{time.monotonic() - started_at:5.1f} s] {message}")

    fetch_models(settings)
    episode = None if home is None else generate_episode(home)
    simulation = Simulation(episode.world if episode else demo_world(seed), seed)
    expected = of_kinds(simulation.world, kinds) if expect else None
    if episode and instruction is None and not stay:
        instruction, expected = episode.instruction, expected or episode.expected
    folder, status = new_run_dir(out), 0
    progress(f"starting Gazebo and the robot; logs are in {folder / 'logs'}")
    with started(simulation, settings, folder, private_namespace()) as robot:
        if instruction:
            status = _conclude(robot.follow(instruction, expected, progress), as_json, stay)
        for line in _typed_lines() if stay else ():
            status = _conclude(robot.follow(line, None, progress), as_json, stay)
    sys.exit(status)


@app.command()
@with_settings
def send(
    settings: "Settings",
    instruction: Instruction,
    when_ready: Annotated[
        bool, typer.Option("--when-ready", help="Wait until the robot is up and released.")
    ] = False,
    namespace: Namespace = "",
    as_json: Json = False,
) -> None:
    """Give a running robot an instruction and show its progress. Ctrl-C cancels it."""
    instruction = cleaned(instruction)
    enter_ros(settings)
    from vlm_nav.ros.client import connected, summary

    with connected(namespace, settings.mission.ready_timeout if when_ready else 15) as client:
        if when_ready:
            client.await_release()
        result = client.follow(instruction, say)
    sys.exit(_conclude(summary(result), as_json))


@app.command()
@with_settings
def stop(settings: "Settings", namespace: Namespace = "", as_json: Json = False) -> None:
    """Stop a running robot until `release`."""
    _trigger("stop", namespace, settings, as_json)


@app.command()
@with_settings
def release(settings: "Settings", namespace: Namespace = "", as_json: Json = False) -> None:
    """Let a stopped robot take instructions again."""
    _trigger("release", namespace, settings, as_json)


def _typed_lines() -> Iterator[str]:
    while True:
        print(
            "instruction (Ctrl-D ends): " * sys.stdin.isatty(), end="", file=sys.stderr, flush=True
        )
        if not (line := sys.stdin.buffer.readline().decode(errors="replace")):
            return
        if line.strip():
            yield line.replace("\0", " ")


def _trigger(service: str, namespace: str, settings: "Settings", as_json: bool) -> None:
    enter_ros(settings)
    from vlm_nav.ros.client import connected

    with connected(namespace) as client:
        success, message = client.trigger(service)
    show({"success": success, "message": message}, [message], as_json)
    sys.exit(0 if success else 1)


def _conclude(result: dict[str, Any], as_json: bool, conversing: bool = False) -> int:
    """Show a mission's result, and return its exit status."""
    if (refused := result["code"] == "BAD_INSTRUCTION") and not conversing:
        raise InputError(result["message"])
    lines = [f"{step['target']}: {step['outcome']}" for step in result["steps"]]
    lines.append(
        f"outcome: {result['outcome']}" + f" ({result['message']})" * bool(result["message"])
    )
    if truth := result.get("truth"):
        lines += [
            f"truth: arrived at the {a['kind']}, {a['distance']} m away" for a in truth["arrivals"]
        ]
        lines.append(f"truth: {truth['collisions']} collisions")
        if truth["success"] is not None:
            lines[-1] += f", {truth['false_arrivals']} false arrivals, success: {truth['success']}"
    show(result, [*lines, f"report: {result['run_dir']}/report.html"], as_json)
    fault = result["outcome"] == "failed" and result["code"] not in ("TIMEOUT", "STOPPED")
    return (
        InputError.exit_status if refused else 3 if fault else int(result["outcome"] != "succeeded")
    )
