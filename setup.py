"""Lists the data files. colcon needs this file to treat the project as a package."""

from pathlib import Path

from setuptools import setup

SHARED = ("launch", "urdf", "sim", "ros2_ws/src/vlm_nav_msgs")

setup(
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/vlm_nav"]),
        ("share/vlm_nav", ["package.xml"]),
        *(
            (f"share/vlm_nav/{file.parent}", [str(file)])
            for folder in SHARED
            for file in sorted(Path(folder).rglob("*.*"))
            if file.suffix != ".pyc"
        ),
    ]
)
