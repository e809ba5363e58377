"""Command timing while inference fills the cores, stopping times, and memory over many missions."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from geometry_msgs.msg import Twist

from rig import Rig, until
from vlm_nav.dds import confined_environment
from vlm_nav.settings import Network

INFERENCE = """
import numpy as np
from sae_perception.vlm import Vlm
vlm, image = Vlm.load(device="cpu"), np.zeros((480, 640, 3), np.uint8)
print(flush=True)
while True:
    vlm.answer(vlm.ask(vlm.see([image], [image[..., 0]]), [(0, "What is this?")]), 8)
"""


def gaps_under_load(rig):
    heard = []
    rig.node.create_subscription(Twist, "cmd_vel", lambda _: heard.append(time.monotonic()), 50)
    with subprocess.Popen([sys.executable, "-c", INFERENCE], stdout=subprocess.PIPE) as load:
        load.stdout.readline()
        start = time.monotonic()
        outcome = rig.follow("red blue").outcome
        load.kill()
    packets = [stamp for stamp, _, _ in rig.mock.commands.copy() if stamp > start]
    return {
        "outcome": outcome,
        "seconds": round(packets[-1] - packets[0]),
        "worst_packet_gap_ms": round(1000 * np.diff(packets).max()),
        "worst_cmd_vel_gap_ms": round(1000 * np.diff([t for t in heard if t > start]).max()),
    }


def stopping_times(rig):
    times = {}
    for part in ("perception", "mission", "navigator", "gate", "camera", "lidar", "driver"):
        rig.walk()
        times[part] = round(rig.stops_after(lambda p=part: rig.signal(p, signal.SIGKILL))[0], 2)
        rig.restart(part)
        time.sleep(5)
    return times


def memory_over_missions(rig):
    """Each mission gets as far as driving, and is then cancelled or pre-empted."""
    processes = [psutil.Process(child.pid) for child in rig.supervisor.children.values()]
    megabytes = {}
    for count in range(1, 201):
        states = []
        handle, outcome = rig.send(
            "green", lambda update, s=states: s.append(update.feedback.state)
        )
        until(lambda s=states: "searching" in s)
        time.sleep(0.1 * (count % 6))
        if count % 2 == 0:
            handle.cancel_goal_async()
            until(outcome.result)
        if count % 50 == 0:
            megabytes[count] = round(sum(p.memory_info().rss for p in processes) / 1e6)
    return megabytes


if __name__ == "__main__":
    os.environ.update(confined_environment(Network()))
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        for measure in (gaps_under_load, stopping_times, memory_over_missions):
            print(json.dumps({measure.__name__: measure(rig)}), flush=True)
