"""The Nav2 servers that vlm_nav needs, with slam_toolbox or a saved map."""

from ament_index_python import get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

# Package, executable and node name, in the order of activation.
LOCALIZATION = {
    "slam": [("slam_toolbox", "async_slam_toolbox_node", "slam_toolbox")],
    "amcl": [("nav2_map_server", "map_server", "map_server"), ("nav2_amcl", "amcl", "amcl")],
}
SERVERS = [
    ("nav2_controller", "controller_server", None),
    ("nav2_planner", "planner_server", None),
    ("nav2_behaviors", "behavior_server", None),
    ("nav2_bt_navigator", "bt_navigator", None),
]
# Commands go to the safety gate, never to the base.
REMAPPINGS = [("cmd_vel", "cmd_vel_nav"), ("/tf", "tf"), ("/tf_static", "tf_static")]


def bring_up(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    servers = LOCALIZATION[given["localization"]] + SERVERS
    installed = get_packages_with_prefixes()
    if missing := [package for package, _, _ in servers if package not in installed]:
        raise RuntimeError(
            f"Nav2 is missing ({', '.join(missing)}); install it with: "
            "sudo apt install ros-jazzy-navigation2 ros-jazzy-slam-toolbox"
        )
    shared = {"namespace": given["namespace"], "output": "screen", "on_exit": Shutdown()}
    shared |= {
        "ros_arguments": ["--log-level", "warn"],
        "sigterm_timeout": "2",
        "sigkill_timeout": "1",
    }
    nodes = [
        Node(
            package=package,
            executable=executable,
            name=name,
            exec_name=name or executable,
            parameters=[given["nav2_params"]],
            remappings=REMAPPINGS,
            **shared,
        )
        for package, executable, name in servers
    ]
    # No bonds: the mission notices a silent server sooner, and a busy machine breaks them.
    managed = {"node_names": [name or executable for _, executable, name in servers]}
    managed |= {"autostart": True, "bond_timeout": 0.0}
    manager = Node(
        package="nav2_lifecycle_manager",
        executable="lifecycle_manager",
        exec_name="lifecycle_manager",
        parameters=[managed],
        **shared,
    )
    return [*nodes, manager]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("namespace", default_value=""),
            DeclareLaunchArgument("nav2_params", description="nav2.yaml, filled in."),
            DeclareLaunchArgument("localization", default_value="slam", choices=list(LOCALIZATION)),
            OpaqueFunction(function=bring_up),
        ]
    )
