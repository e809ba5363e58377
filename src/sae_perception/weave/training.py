"""Trains a woven model: the same loop on one processor or, under `accelerate launch`, on many."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import peft
import torch
from accelerate import Accelerator
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus
from tqdm import tqdm

from sae_perception import int8
from sae_perception.errors import ModelError
from sae_perception.loading import pick_dtype, reuse_freed_memory
from sae_perception.saving import code_digest, digest
from sae_perception.vlm import Vlm
from sae_perception.weave.checkpoints import Checkpoint
from sae_perception.weave.features import Features
from sae_perception.weave.lessons import Lesson
from sae_perception.weave.model import WeaveModel
from sae_perception.weave.packing import packed

WARM_UP, ALL_EXPERTS = 0.03, 0.3
"""Shares of the steps. At first no expert is skipped, or those not chosen could never learn."""
SHARPNESS = 5
"""Scales the gap in mean loss between an answer and its rejected one, which is a few tenths."""
SAVING_SHARE = 0.03
"""Of the time, the most that checkpoints may take."""


@dataclass(frozen=True)
class Schedule:
    stage: str
    rate: float
    batch: int
    epochs: int = 1
    steps: int | None = None
    """In place of `epochs`."""


class Trainer:
    def __init__(self, model: WeaveModel, schedule: Schedule, cache: Path | None) -> None:
        self._accelerator = Accelerator(cpu=not torch.cuda.is_available())
        self._model, self._schedule, self._device = model, schedule, self._accelerator.device
        self._dtype, self._vlm = pick_dtype(self._device), Vlm(model.base, model.processor)
        self._start = self._vlm.identity, model.fingerprint
        self._lora = choose_weights(model, schedule.stage)
        for weight in model.to(self._device).parameters():
            weight.data = weight.data.to(torch.float32 if weight.requires_grad else self._dtype)
        if schedule.stage != "2":
            model.weaver.experts.to(self._dtype)  # their batch norms' statistics too
        if self._device.type == "cpu" and schedule.stage != "2":
            model.seam.encoder.config._attn_implementation = int8.BY_HEAD
            reuse_freed_memory()
        with self._precision():
            self._features = Features(model, self._vlm, cache if schedule.stage != "2" else None)

    @property
    def is_main(self) -> bool:
        return bool(self._accelerator.is_main_process)

    def train(self, lessons: Sequence[Lesson], out: Path) -> dict[str, Any]:
        """Go on from the checkpoint in `out`, if there is one, and save the model there."""
        model, schedule, weaver = self._model, self._schedule, self._model.weaver
        batches = list(_batches(lessons, schedule))
        weights = {name: w for name, w in model.named_parameters() if w.requires_grad}
        optimizer = torch.optim.AdamW(weights.values(), schedule.rate, weight_decay=0, fused=True)
        sizes = [
            image.stat().st_size for image in dict.fromkeys(one.image for one in lessons) if image
        ]
        run = digest(schedule, self._start, weaver.fusion, lessons, sizes, code_digest())
        checkpoint = Checkpoint(out / "training.safetensors", run, weights, optimizer)
        checkpoint.check()
        self._prepare(list(dict.fromkeys(lesson for batch in batches for lesson in batch)))
        done, top_k, save_at, losses = checkpoint.restore(), weaver.top_k, 0.0, []
        steps = range(done, len(batches))
        progress = tqdm(steps, "training", len(batches), initial=done, disable=not self.is_main)
        for step in progress:
            share = step / len(batches)
            weaver.top_k = len(weaver.names) if share < ALL_EXPERTS else top_k
            warmth = min(1.0, (step + 1) / math.ceil(WARM_UP * len(batches)))
            optimizer.param_groups[0]["lr"] = (
                schedule.rate * warmth * math.cos(share * math.pi / 2) ** 2
            )
            losses.append(self._step(batches[step], list(weights.values()), optimizer))
            progress.set_postfix(loss=f"{np.mean(losses[-20:]):.3f}", refresh=False)
            if self.is_main and (started := time.monotonic()) > save_at:
                checkpoint.save(step + 1)
                save_at = started + (time.monotonic() - started) / SAVING_SHARE
        weaver.top_k, count = top_k, sum(weight.numel() for weight in weights.values())
        if self.is_main:
            checkpoint.save(len(batches))
            self._save(out)
        self._accelerator.wait_for_everyone()
        loss = round(float(np.mean(losses[-20:])), 4) if losses else None
        return {"steps": len(batches), "resumed_at": done, "trained_weights": count, "loss": loss}

    def validate(self, lessons: Sequence[Lesson]) -> dict[str, float]:
        """The mean loss of an answer, and the share of answers that greedy decoding gets right."""
        with torch.no_grad(), self._precision():
            self._features.prepare(lessons)
            losses, right = map(torch.cat, zip(*self._answers(lessons), strict=True))
        figures = {"loss": losses.mean(), "accuracy": right.float().mean()}
        return {name: round(float(value), 4) for name, value in figures.items()} | {
            "answers": len(right)
        }

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, self._dtype, self._dtype != torch.float32)

    def _mine(self, lessons: Sequence[Lesson]) -> Sequence[Lesson]:
        return lessons[self._accelerator.process_index :: self._accelerator.num_processes]

    def _prepare(self, lessons: list[Lesson]) -> None:
        weaver = self._model.weaver
        with torch.no_grad(), self._precision():
            self._features.prepare(self._mine(lessons), self.is_main)
            self._accelerator.wait_for_everyone()
            some = [self._features.of(lesson) for lesson in lessons[:200] if lesson.image]
        for name, adapter in zip(weaver.names, weaver.adapters if some else (), strict=False):
            cells = [parts[name]["grid"][0].flatten(1).T for parts in some]
            adapter.standardise(torch.cat([c[:: max(1, len(c) // 16)] for c in cells]))

    def _step(
        self, batch: list[Lesson], weights: list[Any], optimizer: torch.optim.Optimizer
    ) -> float:
        total, count = torch.zeros((), device=self._device), sum(len(one.turns) for one in batch)
        for losses, _ in self._answers(self._mine(batch)):
            if (loss := losses.sum() / count).requires_grad:
                self._accelerator.backward(loss)
            total += loss.detach()
        # Summed here, as processes use different experts, which DistributedDataParallel dislikes.
        for weight in weights:
            own = torch.zeros_like(weight) if weight.grad is None else weight.grad
            weight.grad = self._accelerator.reduce(own, "sum")
        if not torch.nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
            raise ModelError("training has diverged; try a lower --rate")
        optimizer.step()
        optimizer.zero_grad()
        return float(self._accelerator.reduce(total, "sum"))

    def _answers(self, lessons: Sequence[Lesson]) -> Iterator[tuple[Tensor, Tensor]]:
        """Row by row, each answer's mean loss and whether it is right. All weigh alike."""
        base = self._model.base
        for row in packed(self._vlm, [(one, self._features.ids(one)) for one in lessons]):
            ids, positions, allowed, answer = row.columns(self._device)
            with self._precision():
                embedded = base.get_input_embeddings()(ids)
                if images := [self._features.tokens(one) for one in row.lessons if one.image]:
                    places = (ids == base.config.image_token_id)[:, None]
                    embedded = embedded.masked_scatter(places, torch.cat(images).to(embedded))
                hidden = base.get_decoder()(
                    inputs_embeds=embedded[None],
                    attention_mask=allowed[None, None],
                    position_ids=positions[None],
                ).last_hidden_state[0]
                scored = answer.nonzero()[:, 0]
                logits = base.get_output_embeddings()(hidden[scored - 1]).float()
            owners = ((numbers := answer[scored].unique())[:, None] == answer[scored]).float()
            losses = owners @ cross_entropy(logits, ids[scored], reduction="none") / owners.sum(1)
            right = owners @ (logits.argmax(dim=1) != ids[scored]).float() == 0
            rejected = torch.isin(numbers, numbers.new_tensor(list(row.rejected)))
            preferred, gaps = rejected.roll(-1), losses - losses.roll(-1)
            losses = torch.where(preferred, softplus(SHARPNESS * gaps), losses)
            yield losses[~rejected], torch.where(preferred, gaps < 0, right)[~rejected]

    def _save(self, out: Path) -> None:
        model, stage = self._model, self._schedule.stage
        if self._lora:
            self._lora.merge_and_unload()
        if stage != "adapters":
            model.config.base = ""
        model.config.experts_stored |= stage == "2"
        model.save_pretrained(out)


def choose_weights(model: WeaveModel, stage: str) -> Any:
    """Unfreeze what a stage trains. Returns peft's model, if it has one.

    `adapters` is the router and the adapters; `1` adds the connector; `lora` and `frozen` add the
    language model, by LoRA or whole; and `2` is everything.
    """
    lora = None
    if stage == "lora":
        inside = set(model.base.get_decoder().modules())
        layers = [n for n, m in model.base.named_modules() if m in inside and n.endswith("_proj")]
        lora = peft.get_peft_model(model.base, peft.LoraConfig(r=16, target_modules=layers))
    model.weaver.requires_grad_(True).experts.requires_grad_(stage == "2")
    if stage in ("frozen", "2"):
        model.base.requires_grad_(True)
    model.seam.encoder.requires_grad_(stage == "2")
    model.seam.connector.requires_grad_(stage != "adapters")
    return lora


def _batches(lessons: Sequence[Lesson], schedule: Schedule) -> Iterator[list[Lesson]]:
    """The same in every run, so that a resumed one ends as an unbroken one would."""
    random, per_epoch = np.random.default_rng(0), math.ceil(len(lessons) / schedule.batch)
    for step in range(schedule.steps or schedule.epochs * per_epoch):
        if (start := step % per_epoch * schedule.batch) == 0:
            order = random.permutation(len(lessons))
        yield [lessons[n] for n in order[start : start + schedule.batch]]
