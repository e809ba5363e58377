"""Talks to a running robot: sends an instruction, or calls a service."""

import contextlib
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import rclpy
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Bool, Empty
from std_srvs.srv import Trigger
from vlm_nav_msgs.action import FollowInstruction
from vlm_nav_msgs.msg import GateStatus

from sae_perception.errors import UserFacingError
from vlm_nav.dds import ros_namespace
from vlm_nav.failures import Code
from vlm_nav.ros.runtime import LATCHED, LATEST, Pulse, noting_interrupts

MISSION_SILENCE = 10.0


class Client:
    """`check` is called during every wait, and may raise to end it."""

    def __init__(self, node: Node, timeout: float, check: Callable[[], None]) -> None:
        self.node, self._timeout, self._check = node, timeout, check

    def trigger(self, service: str) -> tuple[bool, str]:
        client = self.node.create_client(Trigger, service)
        self._until(
            client.service_is_ready, f"the service {self.node.resolve_service_name(service)}"
        )
        future = client.call_async(Trigger.Request())
        self._until(future.done, f"the service {service}")
        return future.result().success, future.result().message

    def await_release(self) -> None:
        """Wait, however long it takes, for a gate that is not stopped."""
        states: list[GateStatus] = []
        listener = self.node.create_subscription(
            GateStatus, "gate/status", lambda s: states.append(s), LATEST
        )
        while not states or states.pop().latched:
            self._spin()
        self.node.destroy_subscription(listener)

    def follow(self, instruction: str, show: Callable[[str], None]) -> Any:
        """Run a mission to its result. A first Ctrl-C cancels it, and a second one leaves."""
        action, alive = self._mission
        name = f"the action {self.node.resolve_topic_name('follow_instruction')}"
        self._until(lambda: action.server_is_ready() and alive.silence < 1, name)
        goal = FollowInstruction.Goal(instruction=instruction)
        with noting_interrupts() as interrupts:
            sent = action.send_goal_async(goal, lambda update: show(update.feedback.message))
            self._until(sent.done, name)
            result, cancelled = sent.result().get_result_async(), False
            while not result.done():
                self._spin()
                if alive.silence > MISSION_SILENCE:
                    raise UserFacingError(
                        "the mission node has gone silent; the gate stops the robot"
                    )
                if interrupts and not cancelled:
                    cancelled = bool(sent.result().cancel_goal_async())
                if len(interrupts) > 1:
                    raise KeyboardInterrupt
        return result.result().result

    def while_thinking(self, callback: Callable[[bool], None]) -> None:
        """Is told, during any wait, when the models start and stop working."""
        self.node.create_subscription(
            Bool, "perception/busy", lambda busy: callback(busy.data), LATCHED
        )

    @cached_property
    def _mission(self) -> tuple[ActionClient, Pulse]:
        alive = Pulse()
        self.node.create_subscription(Empty, "mission/alive", alive.beat, LATEST)
        return ActionClient(self.node, FollowInstruction, "follow_instruction"), alive

    def _until(self, done: Callable[[], bool], awaited: str) -> None:
        give_up = time.monotonic() + self._timeout
        while not done():
            if time.monotonic() > give_up:
                raise UserFacingError(
                    f"no answer from {awaited} in {self._timeout:g} s; is it running?"
                )
            self._spin()

    def _spin(self) -> None:
        self._check()
        rclpy.spin_once(self.node, timeout_sec=0.1)


@contextlib.contextmanager
def connected(
    namespace: str, timeout: float = 15.0, check: Callable[[], None] = lambda: None
) -> Iterator[Client]:
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    node = Node(
        "vlm_nav_client", namespace=ros_namespace(namespace), start_parameter_services=False
    )
    try:
        yield Client(node, timeout, check)
    finally:
        node.destroy_node()
        rclpy.shutdown()


def summary(result: Any) -> dict[str, Any]:
    """A FollowInstruction result as the commands print it."""
    steps = zip(result.targets, result.step_outcomes, strict=True)
    return {
        "outcome": result.outcome,
        "code": next(code.name for code in Code if getattr(result, code.name) == result.error_code),
        "message": result.error_msg,
        "steps": [{"target": target, "outcome": outcome} for target, outcome in steps],
        "run_dir": result.run_dir,
    }
