"""Child processes that cannot outlive the process that started them."""

import contextlib
import ctypes
import logging
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from sae_perception.errors import UserFacingError

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


class ProcessDied(UserFacingError):
    """A process that should have kept running has ended."""


def die_with_parent(parent: int) -> None:
    """Have the kernel kill this process when its parent ends, even by SIGKILL."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


class Supervisor:
    """Starts, watches and stops a set of processes, each with a log file.

    Start them from a thread that outlives them: the kernel ties a child to its parent thread.
    """

    GRACE = 4.0
    """Seconds between SIGINT and SIGKILL."""

    def __init__(self, log_dir: Path, env: Mapping[str, str]) -> None:
        log_dir.mkdir(parents=True, exist_ok=True)
        self.log_dir, self.env = log_dir, env
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self._vital: dict[str, bool] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(*self.children)

    def start(self, name: str, command: Sequence[str], vital: bool = True) -> None:
        self._vital[name], parent = vital, os.getpid()
        with (self.log_dir / f"{name}.log").open("ab") as log:
            self.children[name] = subprocess.Popen(
                command,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: die_with_parent(parent),
            )

    def check(self) -> None:
        """Raise ProcessDied, with its last words, if a vital child has ended."""
        for name, child in list(self.children.items()):
            if (status := child.poll()) is not None:
                log = self.log_dir / f"{name}.log"
                lines = log.read_text(errors="replace").strip().splitlines()
                cause = lines[-1] if lines and status > 0 else f"exit status {status}"
                error = ProcessDied(f"{name} stopped: {cause} (see {log})")
                if self._vital[name]:
                    raise error
                logging.warning("%s", error)
                self.stop(name)

    def hold(self, name: str, held: bool) -> None:
        _signal_groups([self.children[name]], signal.SIGSTOP if held else signal.SIGCONT)

    def stop(self, *names: str) -> None:
        children = [self.children.pop(name) for name in names]
        try:
            _signal_groups(children, signal.SIGINT)
            _signal_groups(children, signal.SIGCONT)
            deadline = time.monotonic() + self.GRACE
            while time.monotonic() < deadline and any(c.poll() is None for c in children):
                time.sleep(0.02)
        finally:
            _signal_groups(children, signal.SIGKILL)
            for child in children:
                child.wait()


def _signal_groups(children: Sequence[subprocess.Popen[bytes]], number: int) -> None:
    for child in children:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, number)
