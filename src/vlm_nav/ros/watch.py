"""Watches the parts that a mission depends on. Every wait of the mission goes through here."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from std_msgs.msg import Bool
from vlm_nav_msgs.msg import GateStatus

from vlm_nav.failures import Code, MissionError
from vlm_nav.ros.runtime import LATEST, Pulse, StackNode

_T = TypeVar("_T")
PERMIT_SILENCE = 0.3
"""Seconds without word from a part after which the robot may not move."""
CLOCK_JUMP = 1.0
DISCOVERY_TIME = 10.0
"""Seconds that DDS may take to tell this node of a publisher that the gate already hears."""


class Interrupt:
    """A request to end one mission. The first cause given stands."""

    def __init__(self) -> None:
        self.error: MissionError | None = None

    def set(self, code: Code, message: str) -> None:
        self.error = self.error or MissionError(code, message)


class Watch:
    """The gate passes commands only while the mission's thread sends its permit from `wait`.

    So the robot stops if that thread hangs or dies, or if anything that it checks goes wrong.
    """

    def __init__(self, node: StackNode) -> None:
        self._node, self._limits = node, node.settings.mission
        self._gate, self._perception = Pulse(), Pulse()
        self._status, self._models_loaded = GateStatus(), False
        self._interrupt = Interrupt()
        self._deadline = math.inf
        self._permit = node.create_publisher(Bool, "gate/permit", 1)
        self._permitted = Pulse()
        self._navigator: Pulse | None = None
        self._sensors = Pulse()
        self._clock: tuple[float, float] | None = None
        self._parts: dict[str, set[bytes]] = {}
        self._discovering_until = -math.inf
        node.create_subscription(GateStatus, "gate/status", self._on_gate, LATEST)
        node.create_subscription(Bool, "perception/ready", self._on_perception, LATEST)

    def begin(
        self,
        interrupt: Interrupt,
        navigator_problem: Callable[[], str],
        waiting: Callable[[str], None],
    ) -> None:
        """Start watching for one mission, once all parts are up."""
        self._interrupt, self._clock, self._deadline = interrupt, None, math.inf
        give_up, told = time.monotonic() + self._limits.ready_timeout, Pulse()
        while error := self._not_ready(navigator_problem):
            if interrupt.error or error.code == Code.STOPPED or time.monotonic() > give_up:
                raise interrupt.error or error
            if told.silence > 5:
                told.beat()
                waiting(str(error))
            time.sleep(0.05)
        self._parts = self._publishers()
        self._discovering_until = time.monotonic() + DISCOVERY_TIME
        self.start_step()

    def start_step(self) -> None:
        self._deadline = self._node.now() + self._limits.step_timeout

    def wait(
        self, ready: Callable[[], _T | None], timeout: float, late: Callable[[], MissionError]
    ) -> _T:
        """Poll until `ready` gives something. Raises MissionError once the mission must end."""
        give_up = time.monotonic() + timeout
        while True:
            self._check()
            if (value := ready()) is not None:
                return value
            if time.monotonic() > give_up:
                raise late()
            time.sleep(0.02)

    def call(self, client: Any, request: Any, timeout: float, late: MissionError) -> Any:
        future = client.call_async(request)
        try:
            return self.wait(future.result, timeout, lambda: late)
        finally:
            client.remove_pending_request(future)

    def sensor_fault(self) -> MissionError | None:
        fault = self._status.fault
        return MissionError(Code.SENSOR_LOST, fault) if fault else None

    @contextmanager
    def driving(self, navigator: Pulse) -> Iterator[None]:
        """Let the robot move during waits, for as long as the navigator is heard from."""
        self._navigator = navigator
        self._sensors.beat()
        self._permitted.beat()
        try:
            yield
        finally:
            self._navigator = None
            self._permit.publish(Bool(data=False))

    def _check(self) -> None:
        if self._interrupt.error:
            raise self._interrupt.error
        self._check_clock()
        patience = self._limits.fault_timeout
        if self._gate.silence > patience:
            raise MissionError(Code.GATE_LOST, "the safety gate has gone silent")
        if self._status.latched:
            raise MissionError(Code.STOPPED, self._status.latched)
        if self._perception.silence > patience:
            raise MissionError(Code.PERCEPTION_FAILED, "perception has gone silent")
        if time.monotonic() < self._discovering_until:
            self._parts = self._publishers()
        if self._navigator is None:
            return
        if self._permitted.silence > patience:
            raise MissionError(Code.INTERNAL_ERROR, "the mission node stalled")
        if self._sensors.silence > patience and (error := self.sensor_fault()):
            raise error
        if self._navigator.silence > patience and not self._status.fault:
            raise MissionError(Code.NAVIGATOR_FAILED, "the navigator has gone silent")
        allowed = max(self._perception.silence, self._navigator.silence) < PERMIT_SILENCE
        if not allowed or self._permitted.silence > 0.08:
            self._check_restarts()
            self._permitted.beat()
            self._permit.publish(Bool(data=allowed))

    def _check_clock(self) -> None:
        """ROS time may lag, as a simulator's does, but it may not go back or leap ahead."""
        now = self._node.now()
        lead = now - time.monotonic()
        last, most_lead = self._clock or (now, lead)
        if now < last - 0.1 or lead > most_lead + CLOCK_JUMP:
            raise MissionError(Code.CLOCK_FAULT, f"the clock jumped by {now - last:+.1f} s")
        self._clock = now, max(lead, most_lead)
        if now > self._deadline:
            raise MissionError(Code.TIMEOUT, f"the step took over {self._limits.step_timeout:g} s")

    def _check_restarts(self) -> None:
        """A part that comes back quickly has lost its state all the same."""
        # During a fault the gate holds the robot, and the fault is the cause to name.
        if time.monotonic() < self._discovering_until or self._status.fault:
            return
        for topic, publishers in self._publishers().items():
            if publishers - self._parts[topic]:
                code = Code.GATE_LOST if topic == "gate/status" else Code.SENSOR_LOST
                raise MissionError(code, f"the publisher of {topic} restarted")

    def _publishers(self) -> dict[str, set[bytes]]:
        node, settings = self._node, self._node.settings
        topics = (settings.base.odom_topic, settings.lidar.topic, settings.camera.depth_topic)
        return {
            topic: {
                bytes(publisher.endpoint_gid)
                for publisher in node.get_publishers_info_by_topic(node.resolve_topic_name(topic))
            }
            for topic in (*topics, "hazard_scan", "gate/status")
        }

    def _not_ready(self, navigator_problem: Callable[[], str]) -> MissionError | None:
        if self._gate.silence > PERMIT_SILENCE:
            return MissionError(Code.GATE_LOST, "the safety gate is not running")
        if self._status.latched:
            return MissionError(Code.STOPPED, f"stopped ({self._status.latched}); call `release`")
        if error := self.sensor_fault():
            return error
        if self._perception.silence > PERMIT_SILENCE:
            return MissionError(Code.PERCEPTION_FAILED, "perception is not running")
        if not self._models_loaded:
            return MissionError(Code.PERCEPTION_FAILED, "perception is loading its models")
        problem = navigator_problem()
        return MissionError(Code.NAVIGATOR_FAILED, problem) if problem else None

    def _on_gate(self, status: GateStatus) -> None:
        if (status.fault and self._navigator) or self._gate.silence > PERMIT_SILENCE:
            self._discovering_until = -math.inf  # after a gap, a new publisher is a restart
        self._gate.beat()
        self._status = status
        if not status.fault:
            self._sensors.beat()
        if status.latched and self._deadline < math.inf:  # even if released before the next check
            self._interrupt.set(Code.STOPPED, status.latched)

    def _on_perception(self, ready: Bool) -> None:
        self._perception.beat()
        self._models_loaded = ready.data
