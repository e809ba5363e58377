"""Brings up the whole robot, or with sim:=true the same stack in Gazebo."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from ament_index_python import get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    IncludeLaunchDescription,
    OpaqueFunction,
    SetEnvironmentVariable,
    SetLaunchConfiguration,
    Shutdown,
)
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

HERE = Path(__file__).resolve().parent
ARGUMENTS = {
    "sim": ("false", "Run in Gazebo's demo room; implies use_sim_time."),
    "seed": ("0", "The simulated start pose."),
    "instruction": ("", "Followed once the robot is up and released."),
    "profile": ("", "The model profile; small by default."),
    "params_file": ("", "A YAML file of settings."),
    "map": ("", "A saved map's YAML file; without one, slam_toolbox builds the map."),
    "namespace": ("", "The namespace of all nodes and topics."),
    "use_sim_time": ("false", "Take the time from /clock."),
    "rviz": ("false", "Open RViz."),
    "python": (
        "",
        "The Python that has torch; by default the checkout's .venv, or the active one.",
    ),
}
TF = [("/tf", "tf"), ("/tf_static", "tf_static")]


def find_python(given: str) -> str:
    environments = [
        parent / ".venv" for parent in HERE.parents if (parent / "package.xml").exists()
    ]
    environments += [Path(os.environ["VIRTUAL_ENV"])] if "VIRTUAL_ENV" in os.environ else []
    for python in [Path(given)] if given else [env / "bin/python" for env in environments]:
        if python.exists():
            return str(python)
    raise RuntimeError(
        "the nodes' Python is missing; run `./run setup` in the checkout, "
        "and outside its ros2_ws pass python:=<checkout>/.venv/bin/python"
    )


def require(package: str) -> str:
    if package not in get_packages_with_prefixes():
        name = f"ros-{os.environ.get('ROS_DISTRO', 'jazzy')}-{package.replace('_', '-')}"
        raise RuntimeError(f"{package} is missing; install it with: sudo apt install {name}")
    return package


def bring_up(context: LaunchContext) -> list[Action]:
    arguments = {name: context.launch_configurations[name] for name in ARGUMENTS}
    # Keeps ROS wheels in the nodes' environment, if it has any, off the library path.
    os.environ["_ROS_WHEELS_BOOTSTRAP_COMPLETE"] = "1"
    ask = [find_python(arguments["python"]), "-m", "vlm_nav.launch_plan", json.dumps(arguments)]
    plan = json.loads(subprocess.run(ask, stdout=subprocess.PIPE, check=True).stdout)
    if "error" in plan:
        raise RuntimeError(plan["error"])
    namespace, clock = plan["namespace"], {"use_sim_time": plan["use_sim_time"]}

    def node(package: str, executable: str, parameters: dict[str, Any], **options: Any) -> Node:
        options = {"namespace": namespace, "on_exit": Shutdown(), "output": "screen"} | options
        options["exec_name"] = package
        return Node(
            package=require(package),
            executable=executable,
            parameters=[clock, parameters],
            **options,
        )

    actions = [SetEnvironmentVariable(name, value) for name, value in plan["env"].items()]
    # No process may outlive the launch, even if that is killed.
    actions.append(SetLaunchConfiguration("launch-prefix", "setpriv --pdeathsig KILL"))
    if plan["nav2_params"]:
        nav2 = {
            "namespace": namespace,
            "nav2_params": plan["nav2_params"],
            "localization": plan["localization"],
        }
        actions.append(
            IncludeLaunchDescription(str(HERE / "nav2.launch.py"), launch_arguments=nav2.items())
        )
    description = {"robot_description": ParameterValue(plan["urdf"], value_type=str)}
    actions.append(
        node("robot_state_publisher", "robot_state_publisher", description, remappings=TF)
    )
    if plan["realsense"]:
        streams = {
            "rgb_camera.color_profile": "640x360x15",
            "depth_module.depth_profile": "640x360x15",
        }
        streams |= {"align_depth.enable": True, "enable_sync": True}
        tf = [(name, f"{namespace.rstrip('/')}{name}") for name, _ in TF]
        place = {"name": "camera", "namespace": f"{namespace.rstrip('/')}/camera", "remappings": tf}
        actions.append(node("realsense2_camera", "realsense2_camera_node", streams, **place))
    if plan["rviz"]:
        view = {"arguments": ["-d", str(HERE / "go1.rviz")], "remappings": TF, "on_exit": None}
        actions.append(node("rviz2", "rviz2", {}, **view))
    for name, command in plan["commands"].items():
        ends_all = None if name in plan["bystanders"] else Shutdown(reason=f"{name} ended")
        output = {"both": "log"} if name == "send" else "screen"  # the mission logs the same
        actions.append(ExecuteProcess(cmd=command, name=name, output=output, on_exit=ends_all))
    return actions


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=bring_up)])
