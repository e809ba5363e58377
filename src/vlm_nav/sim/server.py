"""How to run the Gazebo server so that nothing outside this machine, or this run, sees it."""

import os
import sys
import uuid
from pathlib import Path

from vlm_nav.provision.gazebo import PYTHON, gazebo_prefix


def isolated_transport() -> dict[str, str]:
    """Variables for the server and the bridge: loopback only, in a partition of their own."""
    return {"GZ_IP": "127.0.0.1", "GZ_PARTITION": f"vlm_nav_{uuid.uuid4().hex}", "GZ_RELAY": ""}


def server_command(world_file: Path) -> list[str]:
    """Run Gazebo headless, with none of a sourced ROS's or another Gazebo's paths."""
    prefix = gazebo_prefix()
    foreign = [
        name
        for name in os.environ
        if name.startswith(("GZ_", "RUBY", "GEM_")) and name not in isolated_transport()
    ]
    own = {
        "PATH": f"{prefix}/bin:/usr/bin:/bin",
        "GZ_CONFIG_PATH": f"{prefix}/share/gz",
        "GZ_HOMEDIR": world_file.parent,
        "HOME": world_file.parent,
        "MESA_SHADER_CACHE_DIR": prefix / "shader-cache",
        "OGRE2_RESOURCE_PATH": f"{prefix}/lib/OGRE-Next",
        "__EGL_VENDOR_LIBRARY_DIRS": f"{prefix}/share/glvnd/egl_vendor.d",
        "LP_NUM_THREADS": 0 if (os.cpu_count() or 1) <= 2 else 4,
    }
    return [
        "env",
        *(f"--unset={name}" for name in ["LD_LIBRARY_PATH", "DISPLAY", *foreign]),
        *(f"{name}={value}" for name, value in own.items()),
        *(f"{prefix}/bin/gz", "sim", "-s", "-r", "--headless-rendering", str(world_file)),
    ]


def client_command(module: str, *arguments: object) -> list[str]:
    """Run a module of `sim` that uses Gazebo's bindings; their folder is its first argument."""
    prefix = gazebo_prefix()
    return [
        "env",
        # The bindings need the newer C++ library that came with them, and ROS works with it too.
        f"LD_PRELOAD={prefix}/lib/libstdc++.so.6",
        *(sys.executable, "-m", f"vlm_nav.sim.{module}"),
        *(f"{prefix}/lib/python{PYTHON}/site-packages", *map(str, arguments)),
    ]
