"""Turns an instruction into the things to walk to, in order.

A named thing is always words of the instruction itself. Only a tool, or what a need calls for,
comes from the model.
"""

import re

from sae_perception.errors import InputError
from sae_perception.vlm import Vlm
from sae_perception.words import Words
from vlm_nav.language.instruction import cleaned
from vlm_nav.language.knowledge import Knowledge
from vlm_nav.language.lexicon import ROOMS
from vlm_nav.language.parsing import parsed
from vlm_nav.language.step import START, Step
from vlm_nav.language.tidying import tidied

MAX_STEPS = 12
_UNCLEAR = re.compile(
    r"\b(?:opposite|across from|(?<=the )(?:second|third|fourth)(?= (?!stop|thing|place|,))"
    r"|then (?:go to )?(?:the other|another))\b"
)
"""Walking to any one of the kind would be a guess."""


class Planner:
    def __init__(self, vlm: Vlm, words: Words, adviser: str) -> None:
        self._knowledge = Knowledge(vlm, words, adviser)

    def warm_up(self) -> None:
        """Load the dictionaries."""
        self.plan("go to the hammock")

    def plan(self, instruction: str) -> list[Step]:
        """Raises InputError, with the reason, if the instruction gives nowhere to go."""
        knowledge, text = self._knowledge, cleaned(instruction)
        words = tidied(text, knowledge.likeliest)
        goals, may_be_a_need = parsed(words, knowledge.is_thing)
        if all(goal.step.target == START for goal in goals) and re.search(
            r"\bto the\b", text, re.I
        ):
            # A room is a goal only where no thing is.
            goals = parsed(words, lambda noun, _: noun in ROOMS).goals
        if unclear := _UNCLEAR.search(" ".join(words)) if goals else None:
            raise InputError(
                f"{unclear[0]!r} does not tell the robot which; name a colour, or a neighbour"
            )
        steps: list[Step] = []
        for step, work in goals:
            tool = work and knowledge.tool_for(work, work.replace(f"the {step.target}", "it"))
            named = [other.step.target for other in goals] + [done.target for done in steps]
            steps += [Step(tool)] * bool(tool and not any(tool in name for name in named))
            steps += [step] * (steps[-1:] != [step])
        if len(steps) > MAX_STEPS:
            raise InputError(f"the instruction has more than {MAX_STEPS} steps")
        if steps:
            return steps
        if may_be_a_need and (thing := knowledge.help_for(text)):
            return [Step(thing)]
        why = "it is not a request to go anywhere" if not may_be_a_need else "say which thing"
        raise InputError(f"{instruction!r} names nothing to go to: {why}")
