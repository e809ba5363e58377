"""What `sae calibrate` finds for a model: SAE's settings, and how signals become probabilities."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Self

import platformdirs
import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from torch import Tensor

from sae_perception.attention import Guidance
from sae_perception.errors import InputError
from sae_perception.saving import digest, write_whole
from sae_perception.signals import Signals

SHIPPED = Path(__file__).with_name("small.json")
SHIPPED_FOR_WEAVE = SHIPPED.with_name("weave") / "small/calibration.json"
MAX_BYTES = 1 << 24
STAGES = ("asked", "proposed", "named")
"""A user asks about a thing; the model is about to name it; the model has named it."""


def features(signals: Signals) -> Signals:
    """The fusions' inputs, each as (objects, numbers)."""
    found = dict(signals)
    for name in found.keys() & {"mass", "asked_mass"}:
        found[name] = found[name].logit(1e-4)
    if "detector" in found:
        found["detector"] = torch.stack([found["detector"], found["detector"].sigmoid()], dim=1)
    if "msp" in found:
        parts = [found["pe"], found["msp"].log(), found["margin"], found["energy"]]
        found["confidence"] = torch.stack(parts, dim=1)
        found["position"] = found["position"].log1p().clamp(max=5)
    return {name: values.reshape(len(values), -1).float() for name, values in found.items()}


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Fusion(_Stored):
    """Log-odds as a weighted sum of features."""

    bias: float
    weights: dict[str, list[float]]

    def __call__(self, inputs: Signals) -> Tensor:
        for name, weights in self.weights.items():
            if name not in inputs or inputs[name].shape[1] != len(weights):
                raise InputError(f"the calibration's weights for {name!r} do not fit this model")
        parts = [inputs[name] @ torch.tensor(weights) for name, weights in self.weights.items()]
        return torch.stack(parts).sum(dim=0) + self.bias


class Fusions(_Stored):
    """`heads` boil per-head signals down to one feature each, under their own names."""

    heads: dict[str, Fusion] = {}
    alone: dict[str, Fusion]
    grounded: dict[str, Fusion]
    """By stage, for the nouns that the detector has a class for."""

    def probability(self, stage: str, signals: Signals, detector: bool = True) -> Tensor:
        inputs = features(signals)
        for name, fusion in self.heads.items():
            if fusion.weights.keys() <= inputs.keys():
                inputs[name] = fusion(inputs)[:, None]
        logit = self.alone[stage](inputs)
        if detector and stage in self.grounded:
            logit = self.grounded[stage](inputs).where(signals["known"], logit)
        return logit.sigmoid()


class Calibration(_Stored):
    version: Literal[1] = 1
    name: str
    identity: dict[str, str]
    fitted_on: str
    images: list[int]
    """The ids of those images, so that a benchmark can tell if it is using any."""
    first_layer: int = Field(ge=0)
    last_layer: int = Field(ge=0)
    strength: float = Field(ge=0)
    fusions: Fusions
    portable: Fusions
    """On the signals that every model has: its "yes", and the detector's score."""
    region: Fusion
    """Whether a crop shows a target; see `examiner`."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not all(set(STAGES) <= set(part.alone) for part in (self.fusions, self.portable)):
            raise ValueError(f"it needs fusions for {', '.join(STAGES)}")
        return self

    @property
    def guidance(self) -> Guidance:
        return Guidance(range(self.first_layer, self.last_layer + 1), self.strength)

    @classmethod
    def read(cls, path: Path) -> "Calibration":
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path} is over {MAX_BYTES >> 20} MB: not a calibration")
            return cls.model_validate_json(path.read_text("utf-8-sig"))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not a calibration: it is not UTF-8 text") from None
        except ValidationError as error:
            problem = error.errors()[0]
            place = "".join(f"{part}: " for part in problem["loc"][:1])
            raise InputError(f"{path} is not a calibration: {place}{problem['msg']}") from None

    @classmethod
    def find(cls, identity: Mapping[str, str], path: Path | None = None) -> "Calibration | None":
        """The one at `path`, which must fit; or else any installed or shipped one that does."""
        installed = sorted(_installed().glob("*.json"), reverse=True)
        for place in [path] if path else [*installed, SHIPPED, SHIPPED_FOR_WEAVE]:
            found = cls.read(place)
            other = [part for part in identity if found.identity.get(part) != identity[part]]
            if not other:
                return found
            if path:
                raise InputError(
                    f"{path} is a calibration for another {other[0]} than this one; "
                    "make one with `sae calibrate`"
                )
        return None

    def write(self, path: Path) -> None:
        write_whole(path, self.model_dump_json().encode() + b"\n")


def install(calibration: Calibration) -> Path:
    """Put it where it will be found. Earlier ones are kept; the newest that fits is used."""
    path = _installed() / f"{time.strftime('%Y%m%d-%H%M%S')}-{digest(calibration)[:8]}.json"
    calibration.write(path)
    return path


def _installed() -> Path:
    return platformdirs.user_data_path("vlm_nav") / "calibrations"
