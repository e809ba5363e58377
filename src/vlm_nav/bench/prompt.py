"""What every contestant that describes a frame is asked."""

TOKENS = 32


def describing(instruction: str) -> str:
    return f"A robot is told: {instruction}. Describe what you see, naming any target."
