"""Real Gazebo, real nodes and real weights."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from rig import until


class Demo:
    def __init__(self, folder, *arguments):
        self._progress = folder / "progress"
        command = [sys.executable, "-m", "vlm_nav", "demo", *arguments, "--out", folder, "--json"]
        with self._progress.open("w") as progress:
            self.process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=progress)
        until(lambda: "waiting" in self.progress() or self.process.poll() is not None, 120)
        self.children = self.process.children(recursive=True)

    def progress(self):
        return self._progress.read_text()

    def finish(self, timeout=800):
        """The exit status and the printed result, once nothing is left running."""
        try:
            output = self.process.communicate(timeout=timeout)[0]
        finally:
            if self.process.poll() is None:
                self.process.kill()
        until(lambda: not any(map(alive, self.children)), 5)
        return self.process.returncode, output and json.loads(output)

    def sockets(self):
        return [c for p in [self.process, *self.children] for c in p.net_connections("inet")]


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_water_the_plant(tmp_path):
    demo = Demo(tmp_path)
    status, result = demo.finish()
    assert status == 0, demo.progress()
    truth = result["truth"]
    assert [arrival["kind"] for arrival in truth["arrivals"]] == ["watering can", "plant"]
    assert (truth["success"], truth["false_arrivals"], truth["collisions"]) == (True, 0, 0)
    assert {"events.jsonl", "mission-1.png"} <= {
        file.name for file in Path(result["run_dir"]).iterdir()
    }


def test_an_absent_target_is_not_found(tmp_path):
    demo = Demo(tmp_path, "go to the teapot", "--expect", "teapot")
    status, result = demo.finish()
    assert (status, result["outcome"]) == (1, "not_found"), demo.progress()
    assert result["truth"] == {
        "arrivals": [],
        "collisions": 0,
        "success": True,
        "false_arrivals": 0,
    }


def test_two_demos_keep_apart_stay_on_loopback_and_leave_nothing_behind(tmp_path_factory):
    first, second = (
        Demo(tmp_path_factory.mktemp("demo"), text) for text in ("find a sofa", "find a bed")
    )
    until(lambda: "plan: " in first.progress() and "plan: " in second.progress(), 300)
    assert ("bed" in first.progress(), "sofa" in second.progress()) == (False, False)
    # Gazebo's discovery socket is the one exception: it takes multicast, on loopback alone.
    listening = {c.laddr.ip for c in first.sockets() if c.laddr.port not in (10317, 10318)}
    assert listening == {"127.0.0.1"}
    second.process.kill()
    assert second.finish()[0] == -signal.SIGKILL
    first.process.send_signal(signal.SIGINT)
    status, result = first.finish(60)
    assert (status, result["outcome"]) == (1, "cancelled")


@pytest.mark.parametrize("victim", ["gz sim", "gate_node"])
def test_a_crash_ends_the_demo_with_one_line(tmp_path, victim):
    demo = Demo(tmp_path)
    next(child for child in demo.children if victim in " ".join(child.cmdline())).kill()
    assert demo.finish(30)[0] == 3
    assert "stopped" in demo.progress().splitlines()[-1]
    assert "Traceback" not in demo.progress()
