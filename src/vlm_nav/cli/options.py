"""What the commands share: their options, and the way into ROS."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sae_perception.errors import SetupError
from sae_perception.terminal import sharing

if TYPE_CHECKING:
    from vlm_nav.settings import Settings

Instruction = Annotated[str, typer.Argument(help="What to do, in English.", show_default=False)]
Namespace = Annotated[str, typer.Option(help="The robot's ROS namespace.")]
Runs = Annotated[Path, typer.Option(help="Where to make the run's folder.")]


def _settings(
    model: Annotated[str, typer.Option(help="base, weave, a hub name or a folder.")] = "",
    config: Annotated[Path | None, typer.Option(help="A YAML file of settings.")] = None,
    set_: Annotated[
        list[str] | None, typer.Option("--set", help="One setting, as NAME=VALUE.")
    ] = None,
) -> "Settings":
    from vlm_nav.settings import load_settings

    return load_settings(config, [*(set_ or []), *[f"perception.model={model}"] * bool(model)])


with_settings = sharing("settings", _settings)


def say(message: str) -> None:
    print("".join(filter(str.isprintable, message)), file=sys.stderr, flush=True)


def require_simulator() -> None:
    if not all(map(find_spec, ("trimesh", "rattler", "xacro"))):
        raise SetupError(
            'the simulator is missing; pip install "vlm-nav[sim]", or [gazebo] beside a ROS 2'
        )


def enter_ros(settings: "Settings | None" = None) -> None:
    """Start again with `vlm_nav_msgs` on the library path if need be, and confine DDS."""
    from vlm_nav.dds import confined_environment
    from vlm_nav.provision.messages import ros_environment

    if (env := ros_environment()) != dict(os.environ):
        os.execve(sys.executable, sys.orig_argv, env)
    if settings:
        os.environ.update(confined_environment(settings.network))
