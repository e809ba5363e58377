"""The limits on an instruction's text, checked before any model is loaded."""

import unicodedata

from sae_perception.errors import InputError

MAX_LENGTH = 500


def cleaned(instruction: str) -> str:
    """The instruction as one line of plain text. Raises InputError if it cannot be one."""
    if len(instruction) > MAX_LENGTH:
        raise InputError(
            f"the instruction has {len(instruction)} characters; the limit is {MAX_LENGTH}"
        )
    text = unicodedata.normalize("NFKC", instruction).replace("\u2019", "'")
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    if not any(character.isalpha() for character in text):
        raise InputError('the instruction is empty; say where to go, such as "go to the sofa"')
    return text
