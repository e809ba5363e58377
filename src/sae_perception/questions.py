"""The questions that the model is asked, and what sort of thing an English prompt asks for."""

import re

NAMING = "What is the main object?", " The main object is a"
GLANCING = "Name the object.", " A photo of a"
"""Each is a question, and how its answer begins."""
DESCRIBING = "Describe the image:"
AFTER_THE_NOUN = " in the image?"

_HOW_TO_ANSWER = re.compile(r"[?.!,]+ *(?:please )?(?:answer|reply|respond)\b.*|[?.! ]+$")
_EXISTENCE = re.compile(
    r"(?:(?:is|are) there|(?:do|can) you see|does (?:the|this) (?:image|picture|photo|scene) \w+)"
    r" (?:(?:an?|any|some) )?(.+?)(?: (?:visible|present))?"
    r"(?: in (?:the|this) (?:iman?ge|picture|photo|scene)| here)?"  # POPE has "imange"
)
_CLOSED = re.compile(
    r"(?!\w+ (?:i|you|we)\b)(?:is|are|was|were|do|does|did|can|could|has|have|will|would)\b"
)
_DESCRIPTION = re.compile(r"\b(?:describe|description|caption)\b|what (?:do you see|is in th)")


def with_article(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def is_there(noun: str) -> str:
    return f"Is there {with_article(noun)}{AFTER_THE_NOUN}"


def _bare(question: str) -> str:
    return _HOW_TO_ANSWER.sub("", " ".join(question.lower().replace("\u2019", "'").split()))


def thing_sought(question: str) -> str:
    """ "Is there a dog on the sofa?" gives "dog on the sofa"; another sort of question, nothing."""
    return match[1] if (match := _EXISTENCE.fullmatch(_bare(question))) else ""


def required(question: str) -> str:
    """The words whose things must all be in the image for the answer to be yes."""
    return re.split(r"\b(?:than|like|for|that|which|missing|instead)\b", thing_sought(question))[0]


def is_yes_or_no(question: str) -> bool:
    bare = _bare(question)
    return bool(thing_sought(question) or _CLOSED.match(bare)) and " or " not in bare


def asks_for_description(prompt: str) -> bool:
    """In prose, and with no format of the user's own."""
    formatted = re.search(r"\b(?:list|json|bullets?|table of|markdown)\b", prompt.lower())
    return bool(_DESCRIPTION.search(prompt.lower())) and not formatted
