"""The `vlm-nav` command. Each command imports what it needs, so that `--help` is instant."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sae_perception.errors import InputError
from sae_perception.terminal import Json, new_app, run_app, show
from vlm_nav.bench.cli import app as bench

if TYPE_CHECKING:
    from vlm_nav.perception import Perception
    from vlm_nav.settings import Settings

app = new_app("Tell a Unitree Go1 where to go.")
app.add_typer(bench, name="bench")

DEMO_INSTRUCTION, DEMO_EXPECTS = "water the plant", "watering can,plant"
Instruction = Annotated[str, typer.Argument(help="What to do, in English.", show_default=False)]
Config = Annotated[Path | None, typer.Option(help="A YAML file of settings.")]
Set = Annotated[list[str] | None, typer.Option("--set", help="One setting, as NAME=VALUE.")]
Model = Annotated[str, typer.Option(help="A vision-language model's hub name or folder.")]
Namespace = Annotated[str, typer.Option(help="The robot's ROS namespace.")]


@app.command()
def demo(
    instruction: Annotated[str, typer.Argument(help="What to do, in English.")] = DEMO_INSTRUCTION,
    seed: Annotated[int, typer.Option(min=0, help="Picks the start pose and sensor noise.")] = 0,
    expect: Annotated[str, typer.Option(help="The right objects in order, as KIND,KIND.")] = "",
    headless: Annotated[bool, typer.Option("--headless", help="Open no window.")] = True,
    out: Annotated[Path, typer.Option(help="Where to make the run's folder.")] = Path("runs"),
    model: Model = "",
    config: Config = None,
    set_: Set = None,
    as_json: Json = False,
) -> None:
    """Follow one instruction in Gazebo, and score it against the simulator's truth."""
    from vlm_nav.instruction import cleaned

    instruction, settings = cleaned(instruction), _settings(config, set_, model)
    expect = expect or (DEMO_EXPECTS if instruction.lower() == DEMO_INSTRUCTION else "")
    kinds = [" ".join(kind.lower().replace("_", " ").split()) for kind in expect.split(",")]
    if expect and not all(kinds):
        raise InputError(f"--expect takes KIND,KIND,..., not {expect!r}")
    _enter_ros()
    from vlm_nav.demo import run_demo
    from vlm_nav.provision.models import fetch_models

    fetch_models(settings)
    result = run_demo(instruction, seed, kinds if expect else None, settings, out)
    truth = result["truth"]
    lines = [
        f"truth: arrived at the {a['kind']}, {a['distance']} m away" for a in truth["arrivals"]
    ]
    lines.append(f"truth: {truth['collisions']} collisions")
    if expect:
        lines[-1] += f", {truth['false_arrivals']} false arrivals, success: {truth['success']}"
    _finish_mission(result, lines, as_json)


@app.command()
def plan(
    instruction: Instruction,
    model: Model = "",
    config: Config = None,
    set_: Set = None,
    as_json: Json = False,
) -> None:
    """Show the things that the robot would walk to, in order."""
    from vlm_nav.instruction import cleaned

    instruction, settings = cleaned(instruction), _settings(config, set_, model)
    targets = _perception(settings).plan(instruction)
    lines = [f"{n}. {target}" for n, target in enumerate(targets, 1)]
    show({"steps": [{"target": target} for target in targets]}, lines, as_json)


@app.command()
def locate(
    instruction: Instruction,
    rgb: Annotated[Path, typer.Option(help="The colour image.")],
    depth: Annotated[Path, typer.Option(help="16-bit PNG in mm, or float TIFF or .npy in m.")],
    intrinsics: Annotated[str, typer.Option(help="FX,FY,CX,CY or a camera_info YAML file.")],
    picture: Annotated[Path | None, typer.Option(help="Save the image with its boxes.")] = None,
    model: Model = "",
    config: Config = None,
    set_: Set = None,
    as_json: Json = False,
) -> None:
    """Find an instruction's targets in one RGB-D frame. Needs neither ROS nor Gazebo."""
    from sae_perception.images import check_new_picture, write_picture
    from vlm_nav.files import read_frame
    from vlm_nav.instruction import cleaned

    instruction, settings = cleaned(instruction), _settings(config, set_, model)
    frame = read_frame(rgb, depth, intrinsics)
    if picture:
        check_new_picture(picture)
    from vlm_nav.pictures import annotated

    perception = _perception(settings)
    steps = perception.plan(instruction)
    look = perception.look(frame, list(dict.fromkeys(steps)))
    targets = [look.answer(step) for step in steps]
    if picture:
        write_picture(picture, annotated(frame.color, look.sightings))
    lines = [
        f"{t['label']}: "
        + (f"at {t['position']} m" if t["found"] else "not found")
        + f" ({t['reason']})"
        for t in targets
    ]
    show({"targets": targets}, lines, as_json)


@app.command()
def setup(
    model: Model = "", config: Config = None, set_: Set = None, as_json: Json = False
) -> None:
    """Fetch the models, Gazebo and its furniture, and build the ROS messages."""
    from vlm_nav.provision.gazebo import gazebo_prefix
    from vlm_nav.provision.messages import ros_environment
    from vlm_nav.provision.models import fetch_models
    from vlm_nav.resources import cache_dir

    fetch_models(_settings(config, set_, model))
    ros_environment()
    gazebo_prefix()
    from vlm_nav.sim.meshes import model_folder
    from vlm_nav.sim.world import demo_world

    for thing in demo_world().objects:
        model_folder(thing.model)
    show({"cache": str(cache_dir())}, [f"ready; the cache is {cache_dir()}"], as_json)


@app.command()
def send(
    instruction: Instruction,
    when_ready: Annotated[
        bool, typer.Option("--when-ready", help="Wait until the robot is up and released.")
    ] = False,
    namespace: Namespace = "",
    config: Config = None,
    as_json: Json = False,
) -> None:
    """Give a running robot an instruction and show its progress. Ctrl-C cancels it."""
    from vlm_nav.instruction import cleaned

    instruction = cleaned(instruction)
    _enter_ros(settings := _settings(config))
    from vlm_nav.ros.client import connected, summary

    with connected(namespace, settings.mission.ready_timeout if when_ready else 15) as client:
        if when_ready:
            client.await_release()
        result = client.follow(instruction, lambda message: print(message, file=sys.stderr))
    _finish_mission(summary(result), [], as_json)


@app.command()
def stop(namespace: Namespace = "", config: Config = None, as_json: Json = False) -> None:
    """Stop a running robot until `release`."""
    _trigger("stop", namespace, config, as_json)


@app.command()
def release(namespace: Namespace = "", config: Config = None, as_json: Json = False) -> None:
    """Let a stopped robot take instructions again."""
    _trigger("release", namespace, config, as_json)


@app.command()
def go1_driver(
    host: Annotated[str, typer.Option(help="The Go1's address.")],
    port: int = 8082,
    namespace: Namespace = "",
    config: Config = None,
    set_: Set = None,
    as_json: Json = False,
) -> None:
    """Run the base driver alone: a ROS node that takes cmd_vel."""
    _become_node(
        "driver", _settings(config, set_).updated({"base.host": host, "base.port": port}), namespace
    )


@app.command()
def perception(
    namespace: Namespace = "",
    model: Model = "",
    config: Config = None,
    set_: Set = None,
    as_json: Json = False,
) -> None:
    """Run the perception node alone, as on a machine with a GPU."""
    _become_node("perception", _settings(config, set_, model), namespace)


def _settings(
    config: Path | None, assignments: list[str] | None = None, model: str = ""
) -> "Settings":
    from vlm_nav.settings import load_settings

    return load_settings(
        config, [*(assignments or []), *[f"perception.model={model}"] * bool(model)]
    )


def _perception(settings: "Settings") -> "Perception":
    from sae_perception import hub

    hub.model_folder(
        settings.perception.model or hub.SMALL_MODEL
    )  # fails before torch's slow import
    from vlm_nav.perception import Perception

    return Perception(settings)


def _enter_ros(settings: "Settings | None" = None) -> None:
    """Start again with `vlm_nav_msgs` on the library path if need be, and confine DDS."""
    from vlm_nav.dds import confined_environment
    from vlm_nav.provision.messages import ros_environment

    if (env := ros_environment()) != dict(os.environ):
        os.execve(sys.executable, sys.orig_argv, env)
    if settings:
        os.environ.update(confined_environment(settings.network))


def _become_node(name: str, settings: "Settings", namespace: str) -> None:
    from vlm_nav.dds import confined_environment
    from vlm_nav.provision.messages import require_ros, ros_environment
    from vlm_nav.stack import node_command, ros_arguments

    require_ros()
    env = os.environ if name == "driver" else ros_environment()
    command = node_command(name, ros_arguments(settings, namespace))
    os.execve(command[0], command, env | confined_environment(settings.network))


def _trigger(service: str, namespace: str, config: Path | None, as_json: bool) -> None:
    _enter_ros(_settings(config))
    from vlm_nav.ros.client import connected

    with connected(namespace) as client:
        success, message = client.trigger(service)
    show({"success": success, "message": message}, [message], as_json)
    sys.exit(0 if success else 1)


def _finish_mission(result: dict[str, Any], more: list[str], as_json: bool) -> None:
    lines = [f"{step['target']}: {step['outcome']}" for step in result["steps"]]
    lines.append(
        f"outcome: {result['outcome']}" + f" ({result['message']})" * bool(result["message"])
    )
    show(result, [*lines, *more, f"events and pictures: {result['run_dir']}"], as_json)
    fault = result["outcome"] == "failed" and result["code"] not in ("TIMEOUT", "STOPPED")
    sys.exit(3 if fault else int(result["outcome"] != "succeeded"))


def main() -> None:
    run_app(app, "vlm-nav")
