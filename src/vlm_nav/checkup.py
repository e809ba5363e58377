"""What `vlm-nav doctor` checks of the install. It downloads and builds nothing."""

import shutil
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from sae_perception import hub
from sae_perception.errors import UserFacingError, first_line
from vlm_nav.provision import gazebo, messages
from vlm_nav.provision.cache import is_cached
from vlm_nav.provision.models import model_names
from vlm_nav.resources import cache_dir
from vlm_nav.settings import Settings

OK, NOTE, FAULT = "ok", "note", "fault"
SET_UP = "run `vlm-nav setup`"
LEAST_FREE_GB = 1


class Finding(NamedTuple):
    check: str
    status: str
    detail: str
    fix: str = ""


def finding(check: str, problem: str, fix: str, detail: str = "", status: str = FAULT) -> Finding:
    """It is OK if there is no problem."""
    return Finding(check, status, problem, fix) if problem else Finding(check, OK, detail)


def ros_is_ready() -> bool:
    return bool(find_spec("rclpy")) and messages.are_built()


def install_findings(settings: Settings) -> Iterator[Finding]:
    version = "{}.{}".format(*sys.version_info)
    yield finding(
        "python",
        f"{version} is untested" * (version not in ("3.11", "3.12")),
        "use 3.11 or 3.12",
        version,
    )
    free = (
        shutil.disk_usage(next(p for p in (cache_dir(), *cache_dir().parents) if p.exists())).free
        >> 30
    )
    low = f"under {LEAST_FREE_GB} GB is free at {cache_dir()}" * (free < LEAST_FREE_GB)
    yield finding("disk", low, "free some, or set VLM_NAV_CACHE", f"{free} GB free")
    yield from _models(settings)
    yield _device(settings)
    if not find_spec("rclpy"):
        fix = 'source Jazzy\'s setup.bash, or pip install "vlm-nav[sim]"'
        yield Finding("ros", NOTE, "missing; plan, locate and replay work without it", fix)
        return
    origin = "the sourced one" if messages.ros_is_sourced() else "unofficial PyPI builds of Jazzy"
    tools = (
        [] if messages.are_built() else [t for t in ("c++", "make", "cmake") if not shutil.which(t)]
    )
    fix = "sudo apt install build-essential cmake python3-dev, then " * bool(tools) + SET_UP
    yield finding("ros", "vlm_nav_msgs is not built" * (not messages.are_built()), fix, origin)
    yield finding(
        "gazebo", "not installed" * (not is_cached(gazebo.CACHE_NAME)), SET_UP, "installed", NOTE
    )
    yield finding(
        "live view",
        "Rerun is missing" * (not find_spec("rerun")),
        "pip install rerun-sdk",
        "Rerun",
        NOTE,
    )


def _models(settings: Settings) -> Iterator[Finding]:
    chosen = settings.perception
    if missing := next((name for name in model_names(settings) if not hub.local_folder(name)), ""):
        yield Finding("models", FAULT, f"{missing} is not on this machine", SET_UP)
        return
    yield Finding("models", OK, chosen.model_name)
    if chosen.calibration:
        from sae_perception.calibration import Calibration

        try:
            yield Finding("calibration", OK, Calibration.read(Path(chosen.calibration)).name)
        except UserFacingError as error:
            yield Finding("calibration", FAULT, str(error), "make one with `sae calibrate`")


def _device(settings: Settings) -> Finding:
    try:
        import torch

        from sae_perception.loading import pick_device, pick_dtype
        from sae_perception.point_clouds import open3d

        _ = open3d.__version__
        pick_dtype(device := pick_device(settings.perception.device), settings.perception.precision)
    except UserFacingError as error:
        return Finding(
            "device", FAULT, str(error), "do as that says, or use auto for device and precision"
        )
    except ImportError as error:
        return Finding("device", FAULT, first_line(error), "reinstall vlm_nav in a new environment")
    if device.type == "cuda":
        free = torch.cuda.mem_get_info(device)[0] / 2**30
        name = torch.cuda.get_device_name(device)
        return finding(
            "device", f"{name} has {free:.1f} GB free" * (free < 3), "free 3 GB of it", name
        )
    unused = shutil.which("nvidia-smi") and not torch.cuda.is_available()
    fix = f"update the driver for CUDA {torch.version.cuda}; `nvidia-smi` shows its version"
    return finding("device", "torch cannot use the GPU" * bool(unused), fix, "the processor", NOTE)
