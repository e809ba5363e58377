"""The real nodes as real processes, with a mock Go1 walking in a scene of boxes."""

import contextlib
import json
import os
import signal
import sys
import threading
import time
import uuid
from pathlib import Path

import rclpy
from rclpy.action import ActionClient
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger
from vlm_nav_msgs.action import FollowInstruction

from scene import Scene, block, room
from vlm_nav.geometry import STILL, Pose
from vlm_nav.go1 import gait
from vlm_nav.go1.mock import MockGo1
from vlm_nav.processes import Supervisor
from vlm_nav.settings import Settings
from vlm_nav.stack import build_stack, nav2_command, ros_arguments

RED, BLUE = block(3.5, 0, colour="red"), block(-1.5, 0, colour="blue")
FAKES = str(Path(__file__).with_name("fake_nodes.py"))
Codes = FollowInstruction.Result


def until(condition, timeout=30):
    give_up = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < give_up, "the awaited condition never came"
        time.sleep(0.01)
    return value


@contextlib.contextmanager
def spinning_node(namespace):
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("test", namespace=namespace, context=context)
    executor, done = SingleThreadedExecutor(context=context), threading.Event()
    executor.add_node(node)

    def spin():
        while not done.is_set():
            executor.spin_once(timeout_sec=0.05)

    (thread := threading.Thread(target=spin)).start()
    try:
        yield node
    finally:
        done.set()
        thread.join()
        node.destroy_node()
        context.shutdown()


class Rig(contextlib.ExitStack):
    def __init__(self, folder, settings=None, only=None):
        super().__init__()
        self.folder, self.namespace = folder, f"test_{uuid.uuid4().hex[:8]}"
        self.scene, self.pose, self.clock_offset = Scene([*room(), RED, BLUE]), Pose(), 0.0
        self.least_gap = 9.0
        self.mock = MockGo1()
        self.callback(self.mock.close)
        local = {"base.host": "127.0.0.1", "base.port": self.mock.port, "mission.ready_timeout": 40}
        self.settings = Settings().updated(
            local | {"safety.start_stopped": False} | (settings or {})
        )
        stack = build_stack(self.settings, folder, namespace=self.namespace, use_sim_time=True)
        self.commands = dict(stack.commands)
        for name in ("perception", "camera", "lidar", "clock"):
            arguments = ros_arguments(self.settings, self.namespace)
            self.commands[name] = [
                sys.executable,
                FAKES,
                name,
                str(folder / "truth.json"),
                *arguments,
            ]
        if self.settings.navigation.navigator == "nav2":
            self.commands["nav2"] = nav2_command(self.settings, self.namespace, folder)
        self._publish_truth()
        self._ending = threading.Event()
        (walker := threading.Thread(target=self._walk)).start()
        self.callback(walker.join)
        self.callback(self._ending.set)
        self.node = self.enter_context(spinning_node(self.namespace))
        self.action = ActionClient(self.node, FollowInstruction, "follow_instruction")
        self.supervisor = self.enter_context(Supervisor(folder / "logs", os.environ | stack.env))
        self.start(*(only or self.commands))

    def start(self, *names):
        for name in names:
            self.supervisor.start(name, self.commands[name])

    def signal(self, name, number):
        os.killpg(self.supervisor.children[name].pid, number)

    def restart(self, name):
        with contextlib.suppress(ProcessLookupError):
            self.signal(name, signal.SIGKILL)
        self.supervisor.stop(name)
        self.start(name)

    def log(self, name):
        return (self.folder / f"logs/{name}.log").read_text()

    def call(self, service):
        client = self.node.create_client(Trigger, service)
        assert client.wait_for_service(30)
        return until(client.call_async(Trigger.Request()).result)

    def send(self, instruction, feedback=None):
        """Return the goal's handle and the future of its result."""
        for _ in range(15):  # a server that was killed still seems to be there for a while
            assert self.action.wait_for_server(40)
            sent = self.action.send_goal_async(
                FollowInstruction.Goal(instruction=instruction), feedback
            )
            with contextlib.suppress(AssertionError):
                handle = until(sent.result, 3)
                return handle, handle.get_result_async()
        raise AssertionError("the mission node never took the goal")

    def follow(self, instruction, timeout=120):
        return until(self.send(instruction)[1].result, timeout).result

    def walk(self):
        """Start toward the farther box; return once the robot is under way."""
        goal = self.send("red" if self.pose.x < 1 else "blue")
        until(lambda: self.mock.velocity.x > 0.25 or goal[1].done(), 90)
        assert not goal[1].done(), goal[1].result()
        return goal

    def stops_after(self, fault):
        """Cause a fault; return the seconds until the mock had only zeros, and how many came."""
        start = time.monotonic()
        fault()
        time.sleep(1.2)
        later = [(t, velocity) for t, _, velocity in self.mock.commands.copy() if t > start]
        last_moving = max((t for t, velocity in later if velocity != STILL), default=start)
        zeros = [t for t, _ in later if t > last_moving]
        return (zeros[0] - start if zeros else float("inf")), len(zeros)

    def _walk(self):
        velocity, last = STILL, time.monotonic()
        while not self._ending.wait(0.02):
            now = time.monotonic()
            velocity = gait.respond(velocity, self.mock.velocity, now - last)
            self.pose, last = self.pose.advanced(velocity, now - last), now
            self.mock.moved(self.pose, velocity)
            self._publish_truth()
            if velocity != STILL:
                self.least_gap = min(self.least_gap, self.scene.gap(self.pose))

    def _publish_truth(self):
        truth = vars(self.scene) | {"pose": self.pose, "clock_offset": self.clock_offset}
        (new := self.folder / "truth.new").write_text(
            json.dumps(truth | {"stamp": time.monotonic() + self.clock_offset - 0.02})
        )
        new.replace(self.folder / "truth.json")
