"""Names the stages of a look, so that a benchmark can time the real call from inside."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_seconds: ContextVar[dict[str, float] | None] = ContextVar("seconds", default=None)


@contextmanager
def stage(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    if (seconds := _seconds.get()) is not None:
        seconds[name] += time.perf_counter() - start


@contextmanager
def timed() -> Iterator[dict[str, float]]:
    """Collects each stage's seconds, and the "total"."""
    seconds: dict[str, float] = defaultdict(float)
    token = _seconds.set(seconds)
    try:
        with stage("total"):
            yield seconds
    finally:
        _seconds.reset(token)
