"""What grammar cannot tell: what is a thing, which word was meant, and what a task or need takes.

The model's answers are scored or constrained, never parsed, so none can be malformed.
"""

import re
from collections.abc import Sequence
from functools import cached_property

import torch

from sae_perception.context import Context
from sae_perception.vlm import Vlm
from sae_perception.words import Words
from vlm_nav.language.adviser import likelihoods
from vlm_nav.language.lexicon import BELONGINGS, FURNISHINGS, NOT_THINGS, OTHER_THINGS, ROOMS
from vlm_nav.language.tidying import is_spelt

MAX_TOOL_TOKENS = 5
NOTHING = "nothing"
TYPO_ODDS = 2.0
"""The log of how much likelier another word must be for a typed one to count as a slip."""
FURNITURE_ODDS = 2.0
_THINGS = (*FURNISHINGS, *BELONGINGS, *OTHER_THINGS)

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
_HELPS = (
    "Each person is at home. Name the furniture or appliance that they go to.\n\n",
    '"{}"\nThey go to the',
)
_HELP_EXAMPLES = (
    ("I want to bake a cake.", "oven"),
    ("I have to get dressed.", "wardrobe"),
    ("How does my hair look?", "mirror"),
    ("I can't reach the top shelf.", "ladder"),
    ("These plates are all dirty.", "dishwasher"),
    ("My soup has gone cold.", "microwave"),
    ("It's sweltering.", "fan"),
    ("I knocked my tea over.", "mop"),
    ("I can't stop shivering.", "heater"),
)
_NEEDS = """I am starving|I feel cold|my hands are dirty|I need to sit down|I want to relax|it is
    too dark in here|I have a headache|my battery is almost dead|I could use a drink|I made a mess|
    help, something is burning|I have to wash these|I need to get rid of this|I feel like some
    entertainment|I am worn out|I hurt myself|I need the bathroom|where can I put this|my clothes
    are wet|I would like to practise|time to get ready for bed|I am bored"""
_REMARKS = """hello, how are you|thank you very much|you are a good robot|I had a nice day|I used to
    own one as a child|the weather is lovely|my sister is visiting next week|I love you|good night|
    that was funny|go over there|move along|turn around|do something|never mind|I like that colour|
    the match was great yesterday|I bought it last year|testing one two three|do a trick|stop|
    I think robots are interesting|my favourite is the old one|go ahead, you know where|
    I went to town this morning|it was expensive"""


def _shots(form: tuple[str, str], examples: tuple[tuple[str, str], ...]) -> str:
    return form[0] + "".join(f"{form[1].format(asked)} {answer}\n\n" for asked, answer in examples)


class _Question:
    """A few-shot prompt whose examples are read only once."""

    def __init__(
        self, vlm: Vlm, form: tuple[str, str], examples: tuple[tuple[str, str], ...]
    ) -> None:
        self._vlm, self._line, self._shots = vlm, form[1], _shots(form, examples)

    @cached_property
    def _prefix(self) -> Context:
        return Context.empty(self._vlm.model).read([self._vlm.tokens(self._shots)])

    def about(self, text: str) -> Context:
        return self._prefix.read([self._vlm.tokens(self._line.format(text))])


class Knowledge:
    def __init__(self, vlm: Vlm, words: Words, adviser: str) -> None:
        self._vlm, self._words, self._adviser = vlm, words, adviser
        self._kinds = _Question(vlm, _KINDS, _KIND_EXAMPLES)
        self._tools = _Question(vlm, _TOOLS, _TOOL_EXAMPLES)

    def is_thing(self, noun: str, vouched_for: bool) -> bool:
        """One that can be walked to. A word with no determiner must be more plainly one."""
        head = noun.split(" of ")[0].split()[-1]
        if {noun, head, noun.replace(" ", "")} & set(_THINGS):
            return True
        if head in NOT_THINGS + ROOMS:
            return False
        if not vouched_for and not is_spelt(head):
            return False
        thing = max(float(self._words.likeness(text, _THINGS).max()) for text in {noun, head})
        # A sideboard is like a side only in its spelling.
        unlike = [not (head.startswith(word) and head[len(word) + 1 :]) for word in NOT_THINGS]
        other = float(self._words.likeness(head, NOT_THINGS)[unlike].max())
        return thing > other + (-0.15 if vouched_for else 0.03)

    def likeliest(self, before: str, spellings: Sequence[str]) -> str:
        start = self._vlm.tokens(f"At home, she told the robot: {before}".rstrip())
        odds = self._vlm.likelihood(Context.empty(self._vlm.model).read([start]), spellings)
        odds += 2 * torch.tensor([word in _THINGS for word in spellings])
        odds[0] += TYPO_ODDS
        return spellings[int(odds.argmax())]

    def tool_for(self, clause: str, action: str) -> str:
        """`action` is the clause with "it" for its noun: shown a plant, the model offers a can."""
        going, working = self._vlm.likelihood(self._kinds.about(action), ["go", "work"])
        if going > working:
            return ""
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
        return "" if tool.strip() == NOTHING else tool.strip()

    def help_for(self, remark: str) -> str:
        """The thing that a need calls for; nothing if the remark is no need."""
        need, chatter = (
            float(self._words.likeness(remark, _sentences(sort)).topk(2).values.mean())
            for sort in (_NEEDS, _REMARKS)
        )
        if need < chatter:
            return ""
        options = FURNISHINGS + BELONGINGS
        prompt = _shots(_HELPS, _HELP_EXAMPLES) + _HELPS[1].format(remark)
        odds = likelihoods(self._adviser, prompt, options)
        # A robot this low sees furniture more surely than what lies on it or in it.
        odds = odds + FURNITURE_ODDS * torch.tensor([option in FURNISHINGS for option in options])
        return options[int(odds.argmax())]


def _sentences(text: str) -> tuple[str, ...]:
    return tuple(" ".join(sentence.split()) for sentence in text.split("|"))
