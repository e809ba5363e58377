"""Commands that set a machine up, check it, or run one node on it."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from sae_perception.errors import UserFacingError
from sae_perception.terminal import Json, show
from vlm_nav.cli.options import Namespace, enter_ros, require_simulator, with_settings

if TYPE_CHECKING:
    from vlm_nav.settings import Settings

app = typer.Typer()


@app.command()
@with_settings
def setup(settings: "Settings", as_json: Json = False) -> None:
    """Fetch the models, Gazebo and its furniture, and build the ROS messages."""
    require_simulator()
    from vlm_nav.provision.furniture import furniture_libraries
    from vlm_nav.provision.gazebo import gazebo_prefix
    from vlm_nav.provision.messages import ros_environment
    from vlm_nav.provision.models import fetch_models
    from vlm_nav.resources import cache_dir

    fetch_models(settings.for_rendered_images())  # which include the base
    ros_environment()
    gazebo_prefix()
    furniture_libraries()
    show({"cache": str(cache_dir())}, [f"ready; the cache is {cache_dir()}"], as_json)


@app.command()
@with_settings
def doctor(
    settings: "Settings",
    robot: Annotated[
        bool, typer.Option("--robot", help="It is a fault if none is running.")
    ] = False,
    namespace: Namespace = "",
    as_json: Json = False,
) -> None:
    """Check the install, the models, the GPU and any running robot, with a fix for each fault."""
    from vlm_nav.checkup import FAULT, install_findings, ros_is_ready

    if live := ros_is_ready():
        enter_ros(settings)
    findings = list(install_findings(settings))
    if live:
        from vlm_nav.ros.checkup import robot_findings

        findings += robot_findings(settings, namespace, robot)
    elif robot:
        raise UserFacingError("a robot cannot be checked without ROS 2; run `vlm-nav setup` first")
    healthy = all(finding.status != FAULT for finding in findings)
    lines = [
        f"{f.status:5}  {f.check}: {f.detail}" + f"\n       fix: {f.fix}" * bool(f.fix)
        for f in findings
    ]
    show(
        {"healthy": healthy, "checks": [finding._asdict() for finding in findings]}, lines, as_json
    )
    sys.exit(0 if healthy else UserFacingError.exit_status)


@app.command()
@with_settings
def go1_driver(
    settings: "Settings",
    host: Annotated[str, typer.Option(help="The Go1's address.")],
    port: int = 8082,
    namespace: Namespace = "",
    as_json: Json = False,
) -> None:
    """Run the base driver alone: a ROS node that takes cmd_vel."""
    _become_node("driver", settings.updated({"base.host": host, "base.port": port}), namespace)


@app.command()
@with_settings
def perception(settings: "Settings", namespace: Namespace = "", as_json: Json = False) -> None:
    """Run the perception node alone, as on a machine with a GPU."""
    _become_node("perception", settings, namespace)


@app.command()
@with_settings
def view(settings: "Settings", namespace: Namespace = "", as_json: Json = False) -> None:
    """Watch a running robot in Rerun."""
    _become_node("viewer", settings, namespace)


def _become_node(name: str, settings: "Settings", namespace: str) -> None:
    from vlm_nav.dds import confined_environment
    from vlm_nav.provision.messages import require_ros, ros_environment
    from vlm_nav.stack import node_command, ros_arguments

    require_ros()
    env = os.environ if name == "driver" else ros_environment()
    command = node_command(name, ros_arguments(settings, namespace))
    os.execve(command[0], command, env | confined_environment(settings.network))
