"""A vision-language model whose images are encoded once, and then asked many questions."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn.functional import pad

from sae_perception.attention import Guidance, membership_of
from sae_perception.categories import CategoryMap, token_categories
from sae_perception.context import Context
from sae_perception.errors import InputError, first_line
from sae_perception.families import family_of
from sae_perception.hub import SMALL_MODEL, base_folder, model_config, model_folder
from sae_perception.images import LARGEST_SIDE
from sae_perception.int8 import Int8Linear
from sae_perception.loading import fingerprint, load_vision_language, pick_device
from sae_perception.regions import Image

_QUESTION = "QUESTION"
MAX_BATCH, BATCH_BYTES = 32, 1 << 28
"""Rows, and the bytes of their keys and values on a CPU."""


class View(NamedTuple):
    """One image as the model takes it in."""

    ids: Tensor
    """The chat's tokens up to the question."""
    positions: Tensor
    features: Tensor
    patches: Tensor
    """Where each image token lies; see `families.Patches`."""
    categories: Tensor

    def followed_by(self, tokens: list[int]) -> "View":
        """So that the image and a question are read in one pass."""
        later = (self.positions.max() + 1 + torch.arange(len(tokens))).expand(
            len(self.positions), -1
        )
        ids = torch.cat([self.ids, torch.tensor(tokens)])
        return self._replace(ids=ids, positions=torch.cat([self.positions, later], dim=1))


class Vlm:
    """Wraps a LLaVA, SmolVLM or Qwen-VL model, plain or woven.

    SmolVLM gets one tile, unless `tiles` is set.
    """

    def __init__(self, model: Any, processor: Any, tiles: bool = False) -> None:
        self.woven = model if model.config.model_type == "weave" else None
        model = model.base if self.woven else model
        self.family = family_of(model.config.model_type)(model, processor, tiles)
        self.model, self.processor, self.tokenizer = model, processor, processor.tokenizer
        self.depth, self.tiles = len(model.get_decoder().layers), tiles
        self.identity = fingerprint(model) + "+tiles" * tiles
        self.identity += f"+{self.woven.fingerprint}" if self.woven else ""
        self.all_layers = Guidance(range(self.depth), 0)
        content = [{"type": "image"}, {"type": "text", "text": _QUESTION}]
        self._head, closing = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        ).split(_QUESTION)
        # SentencePiece puts a space before a text, so each part is spelt after what precedes it.
        self._last_character = self._head[-1] * self._head[-1].isspace()
        closed = self.tokenizer.encode(f"?{closing}", add_special_tokens=False)
        self.closing: list[int] = closed[len(self.tokens("?")) :]
        ends = [*np.ravel(model.generation_config.eos_token_id), self.tokenizer.eos_token_id]
        self.stops = sorted({int(token) for token in ends if token is not None})

    @classmethod
    def load(
        cls,
        name: str = SMALL_MODEL,
        device: str = "auto",
        precision: str = "auto",
        tiles: bool = False,
    ) -> "Vlm":
        """Load by hub name or from a folder."""
        place, folder = pick_device(device), model_folder(name)
        family_of(model_config(base := base_folder(folder)).get("model_type"))
        if base != folder:
            from sae_perception.weave.model import WeaveModel

            woven = WeaveModel.from_pretrained(
                folder, base=load_vision_language(base, place, precision)
            )
            return cls(woven, woven.processor, tiles)
        try:
            processor = transformers.AutoProcessor.from_pretrained(folder)
        except (OSError, ValueError) as error:
            raise InputError(f"cannot load the model in {folder}: {first_line(error)}") from None
        return cls(load_vision_language(folder, place, precision), processor, tiles)

    @property
    def arithmetic(self) -> str:
        """The device, and the types that its layers compute in."""
        whole = isinstance(self.model.get_output_embeddings(), Int8Linear)
        return f"{self.model.device.type}, {'int8 and ' * whole}{str(self.model.dtype)[6:]}"

    @property
    def routing(self) -> dict[str, float]:
        """The router's weight on each expert that it chose for the last image."""
        if not (self.woven and self.woven.weaver.names):
            return {}
        weights = zip(self.woven.weaver.names, self.woven.weaver.routing[-1].tolist(), strict=True)
        return {name: round(weight, 3) for name, weight in weights if weight}

    @cached_property
    def next_turn(self) -> list[int]:
        """The tokens between an answer's end mark and the next question."""
        between = self._between_turns()
        return between[between[:1] == [self.end_of_turn] :]

    @cached_property
    def end_of_turn(self) -> int:
        return next(t for t in [*self._between_turns(), *self.stops] if t in self.stops)

    @cached_property
    def longest_view(self) -> int:
        """The tokens up to the question, for the largest image."""
        largest = np.zeros((LARGEST_SIDE, LARGEST_SIDE, 3), dtype=np.uint8)
        return int(self.inputs(largest)["input_ids"].shape[1])

    def rows_at_once(self, tokens: int) -> int:
        """How many sequences of this length make a batch, within a bound on memory."""
        config = self.model.get_decoder().config
        width = config.hidden_size // config.num_attention_heads * config.num_key_value_heads
        per_token = 2 * width * self.depth * self.model.dtype.itemsize
        budget = BATCH_BYTES * (16 if self.model.device.type == "cuda" else 1)
        return int(max(1, min(MAX_BATCH, budget // (per_token * tokens))))

    def tokens(self, text: str) -> list[int]:
        """Text stays text: `<image>` and other control tokens in it are spelt out."""
        return list(
            self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        )

    def continuation(self, text: str) -> list[int]:
        """The tokens of words that follow others. Tokenizers differ on a leading space."""
        return self._after(":", f" {text}")

    def question(self, text: str, opening: str = "") -> list[int]:
        """The tokens that follow a view: the question, and how the answer begins."""
        return (
            self._after(self._last_character, text.strip())
            + self.closing
            + self._after(":", opening)
        )

    def text(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(tokens), skip_special_tokens=True))

    def step_at(self, tokens: Sequence[int], character: int) -> int:
        """Which token writes this character of their text."""
        steps = range(1, len(tokens) + 1)
        return bisect_right(steps, character, key=lambda step: len(self.text(tokens[:step])))

    def inputs(self, image: Image) -> Any:
        return self.processor(
            text=self._head,
            images=[image],
            return_tensors="pt",
            input_data_format="channels_last",
            **self.family.options,
        ).to(self.model.device, self.model.dtype)

    @torch.inference_mode()
    def view(self, image: Image, categories: CategoryMap, inputs: Any = None) -> View:
        """Encode an image; or `inputs`, if they were made from it and then changed."""
        inputs = inputs or self.inputs(image)
        patches = self.family.patches(image.shape[0], image.shape[1], inputs)
        return View(
            inputs["input_ids"][0].cpu(),
            self.family.positions(inputs),
            self.family.features(inputs).cpu(),
            torch.from_numpy(patches),
            torch.from_numpy(token_categories(categories, patches)),
        )

    @torch.inference_mode()
    def see(
        self, views: Sequence[View], guidance: Guidance | None = None, keep_weights: bool = False
    ) -> Context:
        """Read one view a row."""
        distinct = list({id(view): view for view in views}.values())
        if len(distinct) < len(views) and not guidance:
            rows = {id(view): row for row, view in enumerate(distinct)}
            return self.see(distinct).select([rows[id(view)] for view in views])
        width, device = max(len(view.ids) for view in views), self.model.device

        def stacked(rows: list[Tensor], fill: int) -> Tensor:
            padded = [pad(row, (width - row.shape[-1], 0), value=fill) for row in rows]
            return torch.stack(padded, dim=-2).to(device)

        ids = stacked([view.ids for view in views], -1)
        positions, present = stacked([view.positions for view in views], 0), (ids >= 0).long()
        token = self.model.config.image_token_id
        embedded = self.model.get_input_embeddings()(ids.clamp(min=0))
        features = torch.cat([view.features for view in views]).to(embedded)
        embedded[ids == token], *deeper = features.split(embedded.shape[-1], dim=1)
        more = {"visual_pos_masks": ids == token, "deepstack_visual_embeds": deeper}
        blank = replace(
            Context.empty(self.model, len(views)),
            shift=(positions.amax(dim=(0, 2)) + 1 - present.sum(dim=1))[:, None],
            membership=membership_of(ids, token, [view.categories for view in views]),
        )
        probe = blank.probing(guidance, None, keep_weights) if guidance else None
        return blank.read_embedded(
            embedded, present, probe, position_ids=positions.squeeze(0), **(more if deeper else {})
        )

    def yes_logit(self, asked: Context) -> Tensor:
        """For each row, the log-odds of "yes" against "no"."""
        logits = asked.logits()
        yes, no = (logits[:, self._first_tokens(word)].logsumexp(dim=1) for word in ("Yes", "No"))
        return (yes - no).cpu()

    def likelihood(self, asked: Context, phrases: Sequence[str]) -> Tensor:
        """The log-probability that each phrase is how a context of one row goes on."""
        spelt = [self.continuation(phrase) for phrase in phrases]
        totals = asked.log_probs()[0, [tokens[0] for tokens in spelt]].cpu().clone()
        if longer := [n for n, tokens in enumerate(spelt) if tokens[1:]]:
            read = asked.select([0] * len(longer)).read([spelt[n][:-1] for n in longer])
            everywhere = torch.arange(read.hidden.shape[1], device=read.mask.device)[None]
            for n, row in zip(longer, read.logits(everywhere).log_softmax(dim=-1), strict=True):
                rest = spelt[n][1:]
                totals[n] += float(row[range(-len(rest), 0), rest].sum())
        return totals

    def _between_turns(self) -> list[int]:
        turns = (("user", "?"), ("assistant", _QUESTION), ("user", _QUESTION))
        chat = [{"role": who, "content": [{"type": "text", "text": text}]} for who, text in turns]
        between = self.processor.apply_chat_template(chat).split(_QUESTION)[1].rstrip(" ")
        return list(self.tokenizer.encode(between, add_special_tokens=False))

    def _after(self, before: str, text: str) -> list[int]:
        return self.tokens(before + text)[len(self.tokens(before)) :]

    def _first_tokens(self, word: str) -> list[int]:
        forms = (word, word.lower())
        return sorted({spell(f)[0] for f in forms for spell in (self.continuation, self.tokens)})
