"""The processes that make up the robot, listed once for `vlm-nav demo` and for `ros2 launch`."""

import json
import socket
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from vlm_nav.dds import LOOPBACK, confined_environment, ros_namespace
from vlm_nav.settings import Network, Settings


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
    return settings.updated(alone | {"base": base, "safety.start_stopped": False})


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
    sim_seed: int | None = None,
) -> Stack:
    """Write what the processes need into the run's folder. A `sim_seed` adds the simulator."""
    if sim_seed is not None:
        settings, use_sim_time = simulated(settings), True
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
    }
    commands = {name: node_command(name, arguments) for name, wanted in nodes.items() if wanted}
    env = confined_environment(settings.network)
    # Idle worker threads must sleep, not spin: the nodes and the simulator share few cores.
    env |= {
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_WAIT_POLICY": "PASSIVE",
        "ROS_LOG_DIR": str(folder / "logs"),
    }
    if sim_seed is not None:
        from vlm_nav.description import robot_description
        from vlm_nav.sim import scorer, sdf, server, world

        urdf = robot_description(settings, gazebo=True)
        world_file = sdf.write_sdf(world.demo_world(sim_seed), urdf, config)
        commands["gazebo"] = server.server_command(world_file)
        bridge = server.client_command("bridge", folder / scorer.TRUTH_FILE, sim_seed)
        commands["bridge"] = [*bridge, *arguments, "-p", "use_sim_time:=false"]
        env |= server.isolated_transport()
    return Stack(settings, commands, env)
