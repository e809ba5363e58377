"""Where the project's data files and the user's cache are."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from sae_perception.errors import SetupError

_PACKAGE = Path(__file__).resolve().parent


def resource(relative: str) -> Path:
    """Find a file such as `urdf/go1.urdf.xacro` in a checkout, a wheel or a colcon install."""
    # Wheels and colcon both put data files in <prefix>/share/vlm_nav, above the package.
    roots = [_PACKAGE.parents[1], *(parent / "share/vlm_nav" for parent in _PACKAGE.parents)]
    for root in roots:
        if (root / relative).exists():
            return root / relative
    raise SetupError(f"{relative} is missing from this installation of vlm_nav; reinstall it")


def cache_dir() -> Path:
    return Path(os.environ.get("VLM_NAV_CACHE") or user_cache_path("vlm_nav")).absolute()
