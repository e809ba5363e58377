"""Lists the data files. colcon needs this file to treat the project as a package."""

import os
from pathlib import Path

from setuptools import setup

SHARED = ("launch", "urdf", "sim", "ros2_ws/src/vlm_nav_msgs")

# colcon would tie the command to ROS's Python, which lacks our libraries; `./run` has them.
COMMANDS = (
    []
    if "COLCON" in os.environ
    else ["vlm-nav = vlm_nav.cli:main", "sae = sae_perception.cli:main"]
)

setup(
    python_requires=">=3.11",  # colcon cannot read this one from setup.cfg
    entry_points={"console_scripts": COMMANDS},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/vlm_nav"]),
        ("share/vlm_nav", ["package.xml"]),
        *(
            (f"share/vlm_nav/{file.parent}", [str(file)])
            for folder in SHARED
            for file in sorted(Path(folder).rglob("*.*"))
            if file.suffix != ".pyc"
        ),
    ],
)
