"""The robot's URDF, with the sensors where the settings put them."""

import xacro

from vlm_nav.resources import resource
from vlm_nav.settings import Settings


def robot_description(settings: Settings, *, gazebo: bool, moving_legs: bool = False) -> str:
    arguments = {
        "gazebo": str(gazebo).lower(),
        "moving_legs": str(moving_legs).lower(),
        "lidar_frame": settings.lidar.frame,
    }
    for name, mount in (("camera", settings.camera.mount), ("lidar", settings.lidar.mount)):
        arguments[f"{name}_xyz"] = f"{mount.x} {mount.y} {mount.z}"
        arguments[f"{name}_rpy"] = f"{mount.roll} {mount.pitch} {mount.yaw}"
    return str(xacro.process_file(resource("urdf/go1.urdf.xacro"), mappings=arguments).toxml())
