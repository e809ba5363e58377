"""What all nodes share: settings, steady timers, tolerant subscriptions and a clean exit."""

import logging
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import rclpy
from rclpy.action import ActionServer
from rclpy.clock import Clock, ClockType
from rclpy.experimental import EventsExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from sae_perception.errors import UserFacingError
from vlm_nav.messages import seconds
from vlm_nav.settings import Settings

_T = TypeVar("_T")
LATEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class StackNode(Node):
    """A node whose parameters are the dotted names of `Settings`."""

    def __init__(self, name: str) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        given = {key: p.value for key, p in self.get_parameters_by_prefix("").items()}
        own = {k: v for k, v in given.items() if k.split(".")[0] not in _ROS_PARAMETERS}
        self.settings = Settings().updated(own)
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)

    def now(self) -> float:
        """ROS time, which may be simulated."""
        return float(self.get_clock().now().nanoseconds / 1e9)

    def every(self, period: float, callback: Callable[[], None]) -> Any:
        """A timer that keeps running when the simulated clock does not."""
        return self.create_timer(period, callback, clock=self._steady)

    def listen(self, topic: str, callbacks: Mapping[type, Callable[[Any], None]]) -> "Listener":
        return Listener(self, topic, callbacks)

    def wind_down(self) -> bool:
        """Called between spins after a signal, for up to two seconds; True while work remains."""
        return False

    def close(self) -> None:
        """Called once when the node ends."""


_ROS_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")


def type_name(kind: type) -> str:
    return f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}"


class Listener:
    """Subscribes with whichever of several types, and whichever reliability, a topic has.

    A reliable subscriber gets nothing from a best-effort publisher, and a best-effort one loses
    most large images from a reliable publisher.
    """

    def __init__(
        self, node: StackNode, topic: str, callbacks: Mapping[type, Callable[[Any], None]]
    ) -> None:
        self._node, self.topic = node, node.resolve_topic_name(topic)
        self._callbacks = {
            type_name(kind): (kind, callback) for kind, callback in callbacks.items()
        }
        self._matched: tuple[str, bool] | None = None
        self._subscription = None
        self.problem = ""
        self._match()
        node.every(0.5, self._match)

    def _match(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(self.topic)
        usable = [p for p in publishers if p.topic_type in self._callbacks]
        self.problem = "" if usable else f"nothing publishes {self.topic}"
        if not usable:
            if publishers:
                wanted = " or ".join(self._callbacks)
                self.problem = f"{self.topic} is {publishers[0].topic_type}, not {wanted}"
                self._node.get_logger().error(self.problem, throttle_duration_sec=10)
            return
        reliable = all(p.qos_profile.reliability == ReliabilityPolicy.RELIABLE for p in usable)
        if (usable[0].topic_type, reliable) != self._matched:
            self._matched = usable[0].topic_type, reliable
            if self._subscription:
                self._node.destroy_subscription(self._subscription)
            kind, callback = self._callbacks[usable[0].topic_type]
            self._subscription = self._node.create_subscription(
                kind, self.topic, lambda message: callback(message), 1 if reliable else LATEST
            )


class Freshness:
    """Tells a sensor's new readings from repeated and late ones."""

    MAX_AGE = 1.0

    def __init__(self, node: StackNode) -> None:
        self._node = node
        self._stamps: dict[str, float] = {}

    def is_new(self, source: str, message: Any) -> bool:
        stamp, last = seconds(message.header.stamp), self._stamps.get(source)
        self._stamps[source] = stamp
        age = self._node.now() - stamp
        if abs(age) > self.MAX_AGE and self._node.now():
            self._node.get_logger().warning(
                f"{source} is stamped {age:+.1f} s ago: check the clocks and use_sim_time",
                throttle_duration_sec=10,
            )
        return stamp != last and abs(age) <= self.MAX_AGE


class DeferredServer(ActionServer):
    """Its goals end by `finish`, from any thread. An executor would poll a callback that waits."""

    def __init__(
        self, node: Node, kind: type, name: str, start: Callable[[Any], None], **options: Any
    ) -> None:
        def accept(goal: Any) -> None:
            goal.execute()
            start(goal)

        super().__init__(
            node, kind, name, lambda _: None, handle_accepted_callback=accept, **options
        )

    def notify_execute(self, goal_handle: Any, execute_callback: Any) -> None:
        """Nothing is scheduled as a goal starts."""

    def finish(self, goal: Any, conclude: Callable[[Any], Any]) -> None:
        """`conclude` gets the goal in the executor's thread, and returns its result."""
        super().notify_execute(goal, conclude)


@contextmanager
def noting_interrupts() -> Iterator[list[int]]:
    """Collect SIGINT and SIGTERM, where they would otherwise break into any line of code."""
    received: list[int] = []
    before = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def run(make_node: Callable[[], StackNode], executor_type: type = EventsExecutor) -> None:
    """Spin a node until a signal ends it. An error that the user can act on is one line.

    The events executor takes a fraction of the usual one's time, but cannot await in a service.
    """
    logging.basicConfig(format="%(levelname)s: %(message)s")
    # rclpy's own handlers would end the context before a node has sent its last messages.
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    status, node, executor = 0, None, executor_type()
    with noting_interrupts() as interrupts:
        try:
            executor.add_node(node := make_node())
            while not interrupts:
                executor.spin_once(timeout_sec=0.1)
            give_up = time.monotonic() + 2
            while node.wind_down() and time.monotonic() < give_up:
                executor.spin_once(timeout_sec=0.02)
        except UserFacingError as error:
            print(error, file=sys.stderr)
            status = error.exit_status
        except Exception:
            traceback.print_exc()
            status = UserFacingError.exit_status
        if node:
            node.close()
            node.destroy_node()
        rclpy.shutdown()
        sys.stdout.flush()
        os._exit(status)  # without waiting for a model that is still at work in another thread


class Pulse:
    """When another process was last heard from."""

    def __init__(self) -> None:
        self._last = -float("inf")

    def beat(self, _message: object = None) -> None:
        self._last = time.monotonic()

    @property
    def silence(self) -> float:
        return time.monotonic() - self._last
