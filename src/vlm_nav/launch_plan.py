"""Tells the launch files what to start.

They run in ROS's own Python, which has none of our libraries. So they run this module in the
nodes' Python, with their arguments as JSON, and read the plan as JSON from its output.
"""

import json
import sys
from pathlib import Path
from typing import Any

from sae_perception.errors import InputError, UserFacingError
from vlm_nav.dds import claim_namespace, ros_namespace
from vlm_nav.description import robot_description
from vlm_nav.language.instruction import cleaned
from vlm_nav.provision.models import fetch_models
from vlm_nav.reporting.record import default_run_dir
from vlm_nav.settings import Settings, load_settings
from vlm_nav.stack import BYSTANDERS, Simulation, build_stack, write_nav2_parameters

_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


def plan(arguments: dict[str, str]) -> dict[str, Any]:
    def flag(name: str) -> bool:
        if arguments[name].lower() not in _TRUTHS:
            raise InputError(f"{name} must be true or false, not {arguments[name]!r}")
        return _TRUTHS[arguments[name].lower()]

    sim, namespace = flag("sim"), ros_namespace(arguments["namespace"])
    file = Path(arguments["params_file"]).expanduser() if arguments["params_file"] else None
    given = {"profile": "profile", "navigation.map": "map"}
    settings = load_settings(
        file,
        [f"{name}={arguments[key]}" for name, key in given.items() if arguments[key]],
        Settings().updated({"navigation.navigator": "nav2"}),
    )
    instruction = arguments["instruction"] and cleaned(arguments["instruction"])
    if not arguments["seed"].isdecimal():
        raise InputError(f"seed must be a whole number, not {arguments['seed']!r}")
    if settings.navigation.map and not Path(settings.navigation.map).expanduser().is_file():
        raise InputError(f"there is no map file {settings.navigation.map}")
    use_sim_time, rviz = sim or flag("use_sim_time"), flag("rviz")
    claim_namespace(namespace).close()
    if sim or not settings.perception.remote:
        fetch_models(settings.for_rendered_images() if sim else settings)
    folder = default_run_dir(settings)
    simulation = None
    if sim:
        from vlm_nav.sim.world import demo_world

        simulation = Simulation(demo_world(seed := int(arguments["seed"])), seed)
    stack = build_stack(
        settings, folder, namespace=namespace, use_sim_time=use_sim_time, simulation=simulation
    )
    settings = stack.settings
    if instruction:
        config = str(folder / "config/settings.yaml")
        stack.commands["send"] = [sys.executable, "-m", "vlm_nav", "send", "--namespace", namespace]
        stack.commands["send"] += ["--config", config, "--when-ready", "--", instruction]
    return {
        "commands": stack.commands,
        "bystanders": [*BYSTANDERS, "send"],
        "env": stack.env,
        "namespace": namespace,
        "use_sim_time": use_sim_time,
        "rviz": rviz,
        "urdf": robot_description(settings, gazebo=sim, moving_legs=settings.base.driver == "go1"),
        "realsense": settings.camera.driver == "realsense",
        "nav2_params": settings.navigation.navigator == "nav2"
        and str(write_nav2_parameters(settings, namespace, use_sim_time, folder / "config")),
        "localization": "amcl" if settings.navigation.map else "slam",
    }


if __name__ == "__main__":
    try:
        print(json.dumps(plan(json.loads(sys.argv[1]))))
    except UserFacingError as error:
        print(json.dumps({"error": str(error)}))
