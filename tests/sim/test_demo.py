"""How a demo ends, with real Gazebo and real nodes. `test_wheel` runs one to its goal."""

import json
import signal
import subprocess
import sys

import psutil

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


def test_two_demos_keep_apart_stay_on_loopback_and_leave_nothing_behind(tmp_path_factory):
    first, second = (
        Demo(tmp_path_factory.mktemp("demo"), text) for text in ("find a sofa", "find a bed")
    )
    first_names, second_names = (
        {word for child in demo.children for word in child.cmdline() if word.startswith("__ns")}
        for demo in (first, second)
    )
    assert len(first_names) == len(second_names - first_names) == 1
    # Gazebo's discovery socket is the one exception: it takes multicast, on loopback alone.
    listening = {c.laddr.ip for c in first.sockets() if c.laddr.port not in (10317, 10318)}
    assert listening == {"127.0.0.1"}
    second.process.kill()
    assert second.finish()[0] == -signal.SIGKILL
    first.process.send_signal(signal.SIGINT)
    status, result = first.finish(60)
    assert (status, result["outcome"]) == (1, "cancelled")


def test_a_crash_ends_the_demo_with_one_line(tmp_path):
    demo = Demo(tmp_path)
    next(child for child in demo.children if "gz sim" in " ".join(child.cmdline())).kill()
    assert demo.finish(30)[0] == 3
    assert "stopped" in demo.progress().splitlines()[-1]
    assert "Traceback" not in demo.progress()
