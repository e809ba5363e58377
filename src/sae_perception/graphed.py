"""Long greedy answers under SAE guidance, as one compiled step that a GPU replays as a graph."""

from collections.abc import Callable, Collection
from typing import Any

import torch
from transformers import StaticCache

from sae_perception.attention import Guidance, Probe, attached
from sae_perception.context import Context, require_finite
from sae_perception.errors import InputError

MAX_CATEGORIES = 64


class GraphedDecoder:
    """Compiles on first use, which takes about a minute for a 7B model; keep it for many answers.

    `capacity` bounds the prompt and the answer together, in tokens. `backend` is torch.compile's.
    """

    def __init__(
        self, model: Any, guidance: Guidance | None, capacity: int, backend: str = "inductor"
    ) -> None:
        self._model, self._capacity, self._backend = model, capacity, backend
        self._cache = StaticCache(config=model.config, max_cache_len=capacity)
        self._probe = None
        with torch.device(model.device):
            self._token, self._position = torch.zeros(1, 1).long(), torch.zeros(1, 1).long()
            self._slot = torch.zeros(1).long()
            self._mask = torch.zeros(1, 1, 1, capacity, dtype=torch.bool)
            self._report = torch.zeros(3)
            """The token, its logit and its reliability, for one copy to the host."""
            if guidance:
                heads = model.get_decoder().config.num_attention_heads
                empty = torch.zeros(1, capacity, MAX_CATEGORIES)
                self._probe = Probe(empty, guidance, heads)
        self._advance: Callable[[], None] | None = None

    @torch.inference_mode()
    def decode(
        self, asked: Context, max_tokens: int, stops: Collection[int] = ()
    ) -> tuple[list[int], list[float]]:
        """Go on from a one-row context; return the tokens, and each one's SAE reliability."""
        rows, length = asked.mask.shape
        if rows != 1 or length + max_tokens > self._capacity:
            raise InputError(
                f"graphed decoding takes one row of at most {self._capacity} tokens in all"
            )
        if self._probe and (asked.membership is None or asked.membership.shape[2] > MAX_CATEGORIES):
            raise InputError(
                f"guided decoding needs an image with at most {MAX_CATEGORIES} categories"
            )
        self._load(asked)
        if self._advance is None:
            self._advance = self._compile()
            self._load(asked)
        token, reliability = (
            int(self._token),
            float(asked.probe.reliability()) if asked.probe else 0.0,
        )
        tokens: list[int] = []
        reliabilities: list[float] = []
        while token not in stops and len(tokens) < max_tokens:
            tokens.append(token)
            reliabilities.append(reliability)
            if len(tokens) < max_tokens:
                self._advance()
                report = self._report.cpu()
                require_finite(report)
                token, reliability = int(report[0]), float(report[2])
        return tokens, reliabilities

    def _load(self, asked: Context) -> None:
        length = asked.mask.shape[1]
        self._cache.reset()
        for number, layer in enumerate(asked.cache.layers):
            self._cache.update(layer.keys, layer.values, number)
        self._mask.zero_()[..., :length] = asked.mask.bool()
        self._token.copy_(asked.logits().argmax())
        self._position.copy_(asked.mask.sum() + asked.shift)
        self._slot.fill_(length)
        if self._probe and asked.membership is not None:
            self._probe.load(asked.membership)

    def _step(self) -> None:
        self._mask.index_fill_(3, self._slot, True)
        hidden = self._model.get_decoder()(
            input_ids=self._token,
            attention_mask=self._mask,
            position_ids=self._position,
            cache=self._cache,
        ).last_hidden_state
        logit, token = self._model.get_output_embeddings()(hidden[0, -1]).float().max(dim=0)
        reliability = self._probe.reliability()[0] if self._probe else torch.zeros_like(logit)
        self._report.copy_(torch.stack([token.float(), logit, reliability]))
        self._token.copy_(token)
        self._position.add_(1)
        self._slot.add_(1)

    def _compile(self) -> Callable[[], None]:
        compiled = torch.compile(self._step, fullgraph=True, dynamic=False, backend=self._backend)

        def step() -> None:
            with attached(self._model, self._probe):
                return compiled()

        if self._model.device.type != "cuda":
            return step
        step()  # compiles and tunes, which a capture may not do
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        return graph.replay
