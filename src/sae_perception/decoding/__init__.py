"""Ways to write an answer. `baselines` are the published ones, and `checked` is ours."""

from collections.abc import Iterable

from sae_perception.errors import InputError

METHODS = ("checked", "greedy", "beam", "nucleus", "opera", "vcd", "pai", "var", "sae", "sae-tuned")
TRUNCATION = "truncation"
"""Not a decoder, but a yardstick: greedy's captions cut short."""
PROMPT = "Please help me describe the image in detail."
TOKENS = 128
MAX_PROMPT, MAX_TOKENS = 2000, 2048


def check_request(prompt: str, methods: Iterable[str], new_tokens: int) -> None:
    """Raises InputError. It needs no model, so a mistake costs no wait."""
    if not prompt.strip():
        raise InputError("the prompt or question is empty")
    if len(prompt) > MAX_PROMPT:
        raise InputError(f"the prompt has {len(prompt)} characters; the limit is {MAX_PROMPT}")
    if any("\ud800" <= character <= "\udfff" for character in prompt):
        raise InputError("the prompt is not UTF-8 text")
    if unknown := [method for method in methods if method not in METHODS]:
        raise InputError(f"unknown method {unknown[0]!r}; use {', '.join(METHODS)}")
    if not 1 <= new_tokens <= MAX_TOKENS:
        raise InputError(f"the number of new tokens must be 1 to {MAX_TOKENS}, not {new_tokens}")
