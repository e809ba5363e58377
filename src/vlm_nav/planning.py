"""Turns an instruction into the things to walk to, in order.

A small model cannot do this in one go, so it gets three easy questions about each clause: which
things are named, whether the action needs a tool, and which tool. Its answers are constrained, so
they always parse, and a named thing is always words of the instruction itself.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from sae_perception.context import Context
from sae_perception.errors import InputError
from sae_perception.vlm import Vlm
from vlm_nav.grammar import (
    FUNCTION_WORDS,
    clauses_in_order,
    is_only_motion,
    refers_back,
    with_pronouns,
)
from vlm_nav.instruction import cleaned

MAX_STEPS = 12
MAX_NAME_WORDS = 4
MAX_TOOL_TOKENS = 5
NOTHING = "nothing"

_THINGS = (
    "List the things or places that each instruction sends the robot to.\n\n",
    "Instruction: {}\nThings:",
)
_THING_EXAMPLES = (
    ("go to the door", "door"),
    ("paint the fence", "fence"),
    ("walk over to the blue bench and the piano", "blue bench, piano"),
    ("hello there", NOTHING),
    ("could you unlock my filing cabinet please", "filing cabinet"),
    ("where is the umbrella", "umbrella"),
    ("find the kettle on the counter", "kettle"),
    ("what is the time", NOTHING),
    ("visit the bed, the mirror and the stairs", "bed, mirror, stairs"),
    ("do not go near the oven", NOTHING),
    ("you have been to the window", "window"),
    ("tell me a joke", NOTHING),
    ("the coat rack", "coat rack"),
    ("thank you robot", NOTHING),
    ("give the rabbit some food", "rabbit"),
    ("go to the ladder next to the shed", "ladder"),
)
_KINDS = "Say whether each task is only to go somewhere, or is work.\n\n", "Task: {}\nKind:"
_KIND_EXAMPLES = (
    ("go to it", "go"),
    ("paint it", "work"),
    ("find it", "go"),
    ("have a look at it", "go"),
    ("please iron it", "work"),
    ("where is it", "go"),
    ("it", "go"),
    ("go and mop it", "work"),
    ("take me to it", "go"),
    ("unlock it", "work"),
    ("stop by it", "go"),
    ("give it some food", "work"),
    ("check on it", "go"),
    ("fetch it", "go"),
)
_TOOLS = "Name the tool that is needed for each task.\n\n", "Task: {}\nTool:"
_TOOL_EXAMPLES = (
    ("paint the fence", "paintbrush"),
    ("unlock the cabinet", "key"),
    ("open the window", NOTHING),
    ("please iron my shirt", "iron"),
    ("mop the hallway", "mop"),
    ("sit on the bench", NOTHING),
    ("light the candle", "lighter"),
    ("pump up the tyre", "bicycle pump"),
)


class _Question:
    """A few-shot prompt whose examples are read only once."""

    def __init__(
        self, vlm: Vlm, form: tuple[str, str], examples: tuple[tuple[str, str], ...]
    ) -> None:
        self._vlm, (heading, self._line) = vlm, form
        self._shots = heading + "".join(f"{self._line.format(q)} {a}\n\n" for q, a in examples)

    @cached_property
    def _prefix(self) -> Context:
        return Context.empty(self._vlm.model).read([self._vlm.tokens(self._shots)])

    def about(self, text: str) -> Context:
        return self._prefix.read([self._vlm.tokens(self._line.format(text))])


class Planner:
    def __init__(self, vlm: Vlm) -> None:
        self._vlm = vlm
        self._things = _Question(vlm, _THINGS, _THING_EXAMPLES)
        self._kinds = _Question(vlm, _KINDS, _KIND_EXAMPLES)
        self._tools = _Question(vlm, _TOOLS, _TOOL_EXAMPLES)

    def warm_up(self) -> None:
        """Read the examples that every plan needs."""
        self._things.about("")

    def plan(self, instruction: str) -> list[str]:
        """Raises InputError if the instruction names nothing to go to."""
        steps: list[str] = []
        for clause in clauses_in_order(cleaned(instruction).lower()):
            if steps and refers_back(clause):
                things, clause = steps[-1:], re.sub(r"\bit\b", f"the {steps[-1]}", clause)
            else:
                things = list(self._named_things(clause))
            tool = self._tool(clause, things) if things else None
            for thing in [tool, *things] if tool and tool not in steps + things else things:
                steps += [thing] * (steps[-1:] != [thing])
            if len(steps) > MAX_STEPS:
                raise InputError(f"the instruction has more than {MAX_STEPS} steps")
        if not steps:
            raise InputError(f"{instruction!r} names nothing to go to")
        return steps

    def _named_things(self, clause: str) -> Iterator[str]:
        words = re.findall(r"[\w'-]+", clause)
        context, options = self._things.about(clause), {f"{NOTHING}\n": len(words)}
        start = 0
        while start < len(words):
            for first in range(start, len(words)):
                for end in range(first + 1, min(first + MAX_NAME_WORDS, len(words)) + 1):
                    if words[first] not in FUNCTION_WORDS and not words[first].isdigit():
                        name = " ".join(words[first:end])
                        if end < len(words):
                            options.setdefault(f"{name},", end)
                        options.setdefault(f"{name}\n", len(words))
            if not options:
                return
            choice, context = self._choose(context, list(options))
            if choice != f"{NOTHING}\n":
                yield choice[:-1]
            start, options = options[choice], {}

    def _tool(self, clause: str, things: list[str]) -> str | None:
        # Without the noun: shown "go to the plant", the model offers a watering can.
        action = with_pronouns(clause, things)
        if (
            is_only_motion(action)
            or self._choose(self._kinds.about(action), ["go", "work"])[0] == "go"
        ):
            return None
        context, tool = self._tools.about(clause), ""
        for _ in range(MAX_TOOL_TOKENS):
            pieces = {
                t: self._vlm.tokenizer.decode(t) for t in context.logits()[0].topk(50)[1].tolist()
            }
            allowed = r" ?[a-z]+|\s*\n\s*" if tool else r" ?[a-z]+"
            token = next((t for t, piece in pieces.items() if re.fullmatch(allowed, piece)), None)
            if token is None or "\n" in pieces[token]:
                break
            tool, context = tool + pieces[token], context.read([[token]])
        return None if tool.strip() in (NOTHING, "") else tool.strip()

    def _choose(self, context: Context, options: list[str]) -> tuple[str, Context]:
        """Decode greedily, allowing only tokens that go on to spell one of the options."""
        spellings = {option: self._vlm.continuation(option) for option in options}
        unread: list[int] = []
        while all(spellings.values()):
            allowed = sorted({tokens[0] for tokens in spellings.values()})
            if len(allowed) > 1 and unread:
                context, unread = context.read([unread]), []
            token = allowed[int(context.logits()[0, allowed].argmax())]
            spellings = {o: tokens[1:] for o, tokens in spellings.items() if tokens[0] == token}
            unread.append(token)
        choice = min(spellings, key=lambda option: len(spellings[option]))
        return choice, context.read([unread]) if choice.endswith(",") else context
