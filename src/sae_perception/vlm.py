"""A vision-language model that answers short questions under SAE guidance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
import transformers

from sae_perception.attention import membership_of
from sae_perception.categories import CategoryMap, TokenGrid
from sae_perception.context import Context, Guidance
from sae_perception.errors import InputError
from sae_perception.hub import SMALL_MODEL, model_folder
from sae_perception.loading import load_pretrained, pick_device
from sae_perception.regions import Image

_TILED, _CROPPED = ("smolvlm", "idefics3"), ("llava",)
_QUESTION = "QUESTION"


@dataclass(frozen=True)
class Answer:
    text: str
    log_prob: float
    reliability: float
    """SAE reliability of its first token."""


class Vlm:
    """Wraps a SmolVLM or LLaVA model. Each image is one tile, and is encoded once."""

    def __init__(self, model: Any, processor: Any, strength: float = 0.5) -> None:
        kind = model.config.model_type
        if kind not in _TILED + _CROPPED:
            raise InputError(f"unsupported model type {kind!r}; use {', '.join(_TILED + _CROPPED)}")
        self.model, self.processor, self.tokenizer = model, processor, processor.tokenizer
        self._tiled = kind in _TILED
        # The published layers 5 to 18 of 32, scaled to this model's depth.
        depth = len(model.get_decoder().layers)
        self.guidance = Guidance(range(depth * 5 // 32, max(depth * 19 // 32, 1)), strength)
        self._before, self._after, self._closing = self._template()
        self._stops = set(np.ravel(model.generation_config.eos_token_id).tolist())

    @classmethod
    def load(cls, name: str = SMALL_MODEL, device: str = "auto", strength: float = 0.5) -> "Vlm":
        """Load by hub name or from a folder."""
        place, folder = pick_device(device), model_folder(name)
        model = load_pretrained(transformers.AutoModelForImageTextToText, folder, place)
        return cls(model, transformers.AutoProcessor.from_pretrained(folder), strength)

    def tokens(self, text: str) -> list[int]:
        """Text stays text: `<image>` and other control tokens in it are spelt out."""
        return list(
            self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        )

    def continuation(self, text: str) -> list[int]:
        """The tokens of words that follow others. Tokenizers differ on a leading space."""
        return self.tokens(f": {text}")[len(self.tokens(":")) :]

    @torch.inference_mode()
    def see(
        self, images: Sequence[Image], categories: Sequence[CategoryMap], size: int | None = None
    ) -> Context:
        """Read one image a row. A smaller `size` in pixels is quicker, with SmolVLM."""
        pixels = self.processor.image_processor(
            [[image] for image in images] if self._tiled else list(images),
            return_tensors="pt",
            input_data_format="channels_last",
            **self._one_tile(size),
        )["pixel_values"].to(self.model.device, self.model.dtype)
        features = torch.stack(list(self.model.get_image_features(pixels).pooler_output))
        count, image_token = features.shape[1], self.model.config.image_token_id
        prompt = self._before + [image_token] * count + self._after
        ids = torch.tensor([prompt] * len(images), device=self.model.device)
        embedded = self.model.get_input_embeddings()(ids)
        embedded[ids == image_token] = features.flatten(0, 1)
        grid = TokenGrid(round(count**0.5), centre_crop=not self._tiled)
        by_token = [torch.from_numpy(grid.categories(pixels)) for pixels in categories]
        context = Context.empty(self.model, len(images))
        context = replace(context, membership=membership_of(ids, image_token, by_token))
        return context.read_embedded(embedded, torch.ones_like(ids))

    def ask(
        self, seen: Context, questions: Sequence[tuple[int, str]], opening: str = ""
    ) -> Context:
        """Put each question to its row of `seen`, and begin the answers with `opening`."""
        ending = self._closing + self.tokens(opening)
        rows = [self.tokens(question) + ending for _, question in questions]
        return seen.select([row for row, _ in questions]).read(rows, self.guidance)

    def yes_probability(self, asked: Context) -> list[float]:
        """For each row, the probability of "yes" as against "no"."""
        yes, no = (
            asked.log_probs[:, self._first_tokens(word)].logsumexp(dim=1) for word in ("Yes", "No")
        )
        return list((yes - no).sigmoid().tolist())

    def likelihood(self, asked: Context, phrases: Sequence[tuple[int, str]]) -> list[float]:
        """The log-probability that each phrase is how its row of `asked` goes on."""
        rows = [row for row, _ in phrases]
        tokens = [self.continuation(phrase) for _, phrase in phrases]
        log_probs, context = asked.log_probs[rows], asked.select(rows)
        totals = [0.0] * len(rows)
        for step in range(longest := max(map(len, tokens))):
            for n, phrase in enumerate(tokens):
                totals[n] += float(log_probs[n, phrase[step]]) if step < len(phrase) else 0
            if step < longest - 1:
                context = context.read(
                    [t[step : step + 1] or t[-1:] for t in tokens], self.guidance
                )
                log_probs = context.log_probs
        return totals

    def answer(self, asked: Context, max_tokens: int, stop: str = "") -> list[Answer]:
        """Decode greedily under guidance, until the end or any of the characters in `stop`."""
        reliability = asked.reliability.tolist()
        written: list[list[int]] = [[] for _ in reliability]
        totals = [0.0] * len(written)
        running = set(range(len(written)))
        for step in range(max_tokens):
            best, chosen = (part.tolist() for part in asked.log_probs.max(dim=-1))
            for row in sorted(running):
                if chosen[row] in self._stops or set(stop) & set(
                    self.tokenizer.decode(chosen[row])
                ):
                    running.remove(row)
                else:
                    written[row].append(chosen[row])
                    totals[row] += best[row]
            if not running or step == max_tokens - 1:
                break
            asked = asked.read([[token] for token in chosen], self.guidance)
        texts = self.tokenizer.batch_decode(written, skip_special_tokens=True)
        return list(map(Answer, map(str.strip, texts), totals, reliability))

    def _first_tokens(self, word: str) -> list[int]:
        return sorted({self.continuation(form)[0] for form in (word, word.lower())})

    def _one_tile(self, size: int | None = None) -> dict[str, Any]:
        if not self._tiled:
            return {}
        edge = {
            "longest_edge": size or self.processor.image_processor.max_image_size["longest_edge"]
        }
        return {
            "do_image_splitting": False,
            "do_resize": False,
            "size": edge,
            "max_image_size": edge,
        }

    def _template(self) -> tuple[list[int], list[int], list[int]]:
        """The chat's tokens before the image, between it and the question, and after that."""
        content = [{"type": "image"}, {"type": "text", "text": _QUESTION}]
        chat = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        head, closing = chat.split(_QUESTION)
        blank = np.zeros((32, 32, 3), dtype=np.uint8)
        ids = list(self.processor(text=head, images=[blank], **self._one_tile())["input_ids"][0])
        places = np.flatnonzero(np.array(ids) == self.model.config.image_token_id)
        closing_ids = self.tokenizer.encode(closing, add_special_tokens=False)
        return ids[: places[0]], ids[places[-1] + 1 :], closing_ids
