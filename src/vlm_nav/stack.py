"""The processes that make up the robot, listed once for `vlm-nav demo` and for `ros2 launch`."""

import json
import shutil
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import yaml

from sae_perception.errors import SetupError
from vlm_nav import body
from vlm_nav.dds import LOOPBACK, confined_environment, ros_namespace
from vlm_nav.resources import resource
from vlm_nav.settings import Network, Settings, read_yaml

if TYPE_CHECKING:
    from vlm_nav.sim.world import World

BYSTANDERS = ("recorder", "viewer")
"""The robot goes on without these."""
QUIET_THREADS = {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "PASSIVE"}
"""Idle worker threads must sleep, not spin: the nodes and the simulator share few cores."""


class Simulation(NamedTuple):
    world: "World"
    seed: int
    """Of the sensors' noise."""
    pace: float = 1.0
    """The most simulated seconds in a real one."""
    pauses: bool = False
    """Whether it leaves the processor to the models while they work, and the robot stands."""


@dataclass(frozen=True)
class Stack:
    settings: Settings
    commands: dict[str, list[str]]
    env: dict[str, str]
    """Added to the environment of every process."""


def simulated(settings: Settings) -> Settings:
    """The settings with every way to real hardware closed."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind((LOOPBACK, 0))
        base = {"host": LOOPBACK, "port": probe.getsockname()[1], "cmd_vel_topic": "sim/cmd_vel"}
    alone = {"network": Network().model_dump(), "perception.remote": False, "camera.driver": "none"}
    return settings.for_rendered_images().updated(
        alone | {"base": base, "safety.start_stopped": False}
    )


def node_command(name: str, arguments: list[str]) -> list[str]:
    return [sys.executable, "-m", f"vlm_nav.ros.{name}_node", *arguments]


def ros_arguments(settings: Settings, namespace: str, use_sim_time: bool = False) -> list[str]:
    """The namespace, and the settings that are not at their defaults as parameters."""
    changed = dict(settings.dotted().items() - Settings().dotted().items())
    arguments = ["--ros-args", "-r", f"__ns:={ros_namespace(namespace)}"]
    arguments += ["-r", "/tf:=tf", "-r", "/tf_static:=tf_static"]
    for name, value in sorted((changed | {"use_sim_time": use_sim_time}).items()):
        arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    return arguments


def build_stack(
    settings: Settings,
    folder: Path,
    *,
    namespace: str = "",
    use_sim_time: bool = False,
    simulation: Simulation | None = None,
) -> Stack:
    """Write what the processes need into the run's folder."""
    if simulation:
        settings, use_sim_time = simulated(settings), True
    settings.view.check_file()
    settings = settings.updated({"mission.run_dir": str(folder)})
    config = folder / "config"
    config.mkdir(exist_ok=True)
    (config / "settings.yaml").write_text(yaml.safe_dump(settings.model_dump()))
    arguments = ros_arguments(settings, namespace, use_sim_time)

    nodes = {
        "perception": not settings.perception.remote,
        "mission": True,
        "navigator": settings.navigation.navigator == "builtin",
        "obstacles": True,
        "gate": True,
        "driver": settings.base.driver == "go1",
        "recorder": settings.record.bag,
        "viewer": settings.view.window or bool(settings.view.file),
    }
    commands = {name: node_command(name, arguments) for name, wanted in nodes.items() if wanted}
    env = confined_environment(settings.network) | QUIET_THREADS
    env["ROS_LOG_DIR"] = str(folder / "logs")
    if simulation:
        from vlm_nav.description import robot_description
        from vlm_nav.sim import scorer, sdf, server

        urdf = robot_description(settings, gazebo=True)
        world_file = sdf.write_sdf(simulation.world, urdf, config, simulation.pace)
        commands["gazebo"] = server.server_command(world_file)
        bridge = server.client_command("bridge", folder / scorer.TRUTH_FILE, simulation.seed)
        commands["bridge"] = [*bridge, *arguments, "-p", "use_sim_time:=false"]
        env |= server.isolated_transport()
    return Stack(settings, commands, env)


def nav2_command(settings: Settings, namespace: str, folder: Path) -> list[str]:
    """Nav2 alone, in simulated time, with its parameters written into `folder`."""
    if not shutil.which("ros2"):
        raise SetupError("Nav2 needs ROS 2 Jazzy; source its setup.bash")
    parameters = write_nav2_parameters(settings, ros_namespace(namespace), True, folder)
    return [
        *("ros2", "launch", str(resource("launch/nav2.launch.py"))),
        *(f"namespace:={namespace}", f"nav2_params:={parameters}"),
        f"localization:={'amcl' if settings.navigation.map else 'slam'}",
    ]


def write_nav2_parameters(
    settings: Settings, namespace: str, use_sim_time: bool, folder: Path
) -> Path:
    """Fill in `launch/nav2.yaml`, whose `$name` values come from the one configuration."""
    prefix, x, y = namespace.rstrip("/"), body.HALF_LENGTH, body.HALF_WIDTH
    values = {f"${name}": value for name, value in settings.dotted().items()} | {
        "$footprint": str([[x, y], [x, -y], [-x, -y], [-x, y]]),
        "$behavior_tree": str(resource("launch/navigate.xml")),
        "$map_file": str(Path(settings.navigation.map).expanduser().absolute()),
        **{
            f"${topic}": f"{prefix}/{topic}"
            for topic in ("base_scan", "hazard_scan", "map", "keep_out/info")
        },
    }

    def filled(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: filled(value) for key, value in item.items()}
        if isinstance(item, list):
            return list(item)  # ROS cannot read the aliases that YAML writes for shared lists
        return values[item] if isinstance(item, str) and item.startswith("$") else item

    shared = {"use_sim_time": use_sim_time, "enable_stamped_cmd_vel": settings.base.stamped_cmd_vel}
    nodes = {
        f"{prefix}/{name}": {"ros__parameters": shared | filled(parameters)}
        for name, parameters in read_yaml(resource("launch/nav2.yaml")).items()
    }
    (file := folder / "nav2.yaml").write_text(yaml.safe_dump(nodes, width=1000))
    return file
