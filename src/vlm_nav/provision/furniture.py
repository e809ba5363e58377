"""Sweet Home 3D's furniture libraries, from Debian's or Ubuntu's package."""

import shutil
from pathlib import Path

from vlm_nav.provision.cache import cached, require_program, run_logged

PACKAGE = "sweethome3d-furniture"


def furniture_libraries() -> list[Path]:
    """The `.sh3f` archives."""
    return sorted(cached("furniture", _download, "furniture (120 MB)").rglob("*.sh3f"))


def _download(folder: Path) -> None:
    require_program("apt-get", "apt")
    # Package lists of our own need no root, and are never stale or absent.
    state = folder / "apt"
    (state / "partial").mkdir(parents=True)
    apt = ["apt-get", f"-oDir::State::Lists={state}", f"-oDir::Cache={state}"]
    failure = f"cannot fetch {PACKAGE} with apt-get; is the network up, and Ubuntu's universe on?"
    # One unreachable source fails the update; only the download shows whether that matters.
    run_logged(["sh", "-c", '"$@" update; "$@" download ' + PACKAGE, "sh", *apt], folder, failure)
    [package] = folder.glob("*.deb")
    run_logged(["dpkg-deb", "-x", package.name, "."], folder, f"cannot unpack {package}")
    package.unlink()
    shutil.rmtree(state)
