"""A key-value cache that can be forked for free, and that grows without copying at each token."""

import copy
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from transformers.cache_utils import DynamicCache, DynamicLayer

SPARE = 32


@dataclass
class _Room:
    """Memory for more tokens. Forks share it; only the one that wrote last may write on."""

    keys: Tensor
    values: Tensor
    latest: Tensor | None = None


class _RoomyLayer(DynamicLayer):
    keys: Tensor
    values: Tensor
    _room: _Room | None = None

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        length, room = self.get_seq_length(), self._room
        if keys.shape[2] > 1 or not length:
            self._room = None
            super().update(keys, values)
            return self.keys, self.values
        if room is None or room.latest is not self.keys or length == room.keys.shape[2]:
            shape = (*keys.shape[:2], length + SPARE, keys.shape[3])
            self._room = room = _Room(keys.new_empty(shape), values.new_empty(shape))
            room.keys[:, :, :length], room.values[:, :, :length] = self.keys, self.values
        room.keys[:, :, length : length + 1], room.values[:, :, length : length + 1] = keys, values
        self.keys, self.values = room.keys[:, :, : length + 1], room.values[:, :, : length + 1]
        room.latest = self.keys
        return self.keys, self.values


def new_cache(config: Any) -> Any:
    cache = DynamicCache(config=config)
    cache.layers = [_RoomyLayer() if type(one) is DynamicLayer else one for one in cache.layers]
    return cache


def forked(cache: Any) -> Any:
    """Layers never change what they have stored, so a fork shares it."""
    fork = copy.copy(cache)
    fork.layers = [copy.copy(layer) for layer in cache.layers]
    return fork
