"""The state of a training run, in one safetensors file that is replaced whole."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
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

    @torch.no_grad()
    def restore(self) -> int:
        """Returns the steps done."""
        if not self._file.exists():
            return 0
        state: dict[int, dict[str, Any]] = {}
        try:
            with safe_open(self._file, "pt") as stored:
                if (facts := stored.metadata())["run"] != self._run:
                    raise InputError(
                        f"{self._file.parent} holds a run with other data or settings; "
                        "choose another --out"
                    )
                for key in stored.keys():  # noqa: SIM118
                    if key in self._weights:
                        self._weights[key].copy_(stored.get_tensor(key))
                    else:
                        _, number, name = key.split("/")
                        state.setdefault(int(number), {})[name] = stored.get_tensor(key)
        except SafetensorError as error:
            raise InputError(f"{self._file} is damaged: {error}") from None
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": state})
        return int(facts["step"])
