"""Vision-language answers with few invented objects, each with a calibrated reliability."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sae_perception.guard import Guard

__all__ = ["Guard"]


def __getattr__(name: str) -> Any:
    """Import torch only when the guard is asked for."""
    if name != "Guard":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from sae_perception.guard import Guard

    return Guard
