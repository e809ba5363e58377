"""The state of a training run, in one safetensors file that is replaced whole."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from sae_perception.errors import InputError
from sae_perception.saving import write_whole

FORMAT_VERSION = "1"


class Checkpoint:
    def __init__(
        self, file: Path, run: str, weights: dict[str, Tensor], optimizer: torch.optim.Optimizer
    ) -> None:
        """`run` tells this run from one with other data or settings."""
        self._file, self._run, self._weights, self._optimizer = file, run, weights, optimizer

    def save(self, step: int) -> None:
        moments = {
            f"optimizer/{n}/{name}": value
            for n, state in self._optimizer.state_dict()["state"].items()
            for name, value in state.items()
        }
        tensors = {k: v.detach().cpu().contiguous() for k, v in (self._weights | moments).items()}
        facts = {"version": FORMAT_VERSION, "run": self._run, "step": str(step)}
        write_whole(self._file, save(tensors, facts))

    def check(self) -> int:
        """Returns the steps done. Raises InputError if the file is not of this run."""
        if not self._file.exists():
            return 0
        try:
            with safe_open(self._file, "pt") as stored:
                facts = stored.metadata() or {}
        except SafetensorError as error:
            raise InputError(f"{self._file} is damaged: {error}") from None
        if facts.get("run") != self._run:
            raise InputError(
                f"{self._file.parent} holds a run with other data or settings, or of other code; "
                "choose another --out"
            )
        return int(facts["step"])

    @torch.no_grad()
    def restore(self) -> int:
        state: dict[int, dict[str, Any]] = {}
        done = self.check()
        for key, value in load_file(self._file).items() if done else ():
            if key in self._weights:
                self._weights[key].copy_(value)
            else:
                _, number, name = key.split("/")
                state.setdefault(int(number), {})[name] = value
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
        return done
