"""Gazebo from conda-forge, installed without root."""

import asyncio
import multiprocessing
import os
import sys
from multiprocessing.connection import Connection
from pathlib import Path

from sae_perception.errors import SetupError, first_line
from vlm_nav.provision.cache import cached

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
CACHE_NAME = f"gazebo-9.5-py{PYTHON}"
PACKAGES = (
    "gz-sim9=9.5.0",
    "gz-transport14-python=14.1.0",
    "gz-msgs11-python=11.1.0",
    "mesalib",  # renders without a GPU or a screen
    "sqlite>=3.46",  # with an older one the physics and sensor plugins do not load
    f"python={PYTHON}",  # the bridge imports these bindings into our own interpreter
)


def gazebo_prefix() -> Path:
    return cached(CACHE_NAME, _install, "Gazebo (830 MB to fetch, 3.1 GB on disk)")


def _install(prefix: Path) -> None:
    # rattler's threads can crash an interpreter that is shutting down, so it gets its own process.
    receiver, sender = multiprocessing.Pipe(duplex=False)
    worker = multiprocessing.get_context("fork").Process(
        target=_solve_and_install, args=(prefix, sender), daemon=True
    )
    worker.start()
    worker.join()
    problem = receiver.recv() if receiver.poll() else "the installer crashed"
    if problem:
        raise SetupError(f"cannot fetch Gazebo from conda-forge; is the network up? {problem}")


def _solve_and_install(prefix: Path, report: Connection) -> None:
    import rattler

    async def install() -> None:
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], PACKAGES, virtual_packages=virtual)
        await rattler.install(records, prefix, show_progress=True)

    os.dup2(2, 1)  # standard output is kept for results
    try:
        asyncio.run(install())
        report.send("")
    except (Exception, KeyboardInterrupt) as error:
        report.send(first_line(error))
