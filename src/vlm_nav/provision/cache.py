"""Cache entries that are either whole or absent, whatever interrupts their making."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from filelock import FileLock

from sae_perception.errors import SetupError
from vlm_nav.resources import cache_dir

_DONE = ".complete"


def cached(name: str, make: Callable[[Path], None], announcement: str = "") -> Path:
    """Return the cache folder `name`, first filling it with `make` if that never finished."""
    folder = cache_dir() / name
    done = folder / _DONE
    if done.exists():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not done.exists():
                if announcement:
                    print(f"set-up: {announcement}", file=sys.stderr, flush=True)
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                done.touch()
    except OSError as error:
        raise SetupError(f"cannot write to the cache {folder}: {error}") from error
    return folder


def is_cached(name: str) -> bool:
    return (cache_dir() / name / _DONE).exists()


def require_program(program: str, package: str) -> None:
    if shutil.which(program) is None:
        raise SetupError(f"{program} is missing; install it with: sudo apt install {package}")


def run_logged(
    command: Sequence[str], folder: Path, failure: str, env: Mapping[str, str] | None = None
) -> None:
    """Run a set-up command in `folder`; if it fails, say `failure` and where its log is."""
    log = folder / "setup.log"
    with log.open("ab") as output:
        done = subprocess.run(command, cwd=folder, env=env, stdout=output, stderr=output)
    if done.returncode:
        raise SetupError(f"{failure} (see {log})")
