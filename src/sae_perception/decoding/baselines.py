"""The published decoders behind one interface, each at its published settings."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from sae_perception.attention import Guidance
from sae_perception.decoding.builtin import Rows, generate
from sae_perception.decoding.contrast import pai, vcd
from sae_perception.decoding.opera import opera
from sae_perception.scene import Scene
from sae_perception.vlm import Vlm

Decoder = Callable[[Vlm, Sequence[Scene], Rows, int], Rows]
"""From the model, scenes, their questions and a token limit to each scene's answer."""


def plain(vlm: Vlm, scenes: Sequence[Scene], questions: Rows, limit: int, **options: Any) -> Rows:
    seen = vlm.see([scene.view for scene in scenes])
    return generate(vlm, seen, questions, limit, **options)


def _nucleus(vlm: Vlm, scenes: Sequence[Scene], questions: Rows, limit: int) -> Rows:
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return plain(
            vlm, scenes, questions, limit, do_sample=True, top_p=0.9, top_k=0, temperature=1
        )


def _guided(vlm: Vlm, scenes: Sequence[Scene], questions: Rows, limit: int, rule: Any) -> Rows:
    guidance = replace(Guidance.published(vlm.depth), rule=rule)
    return plain(vlm, scenes, questions, limit, guidance=guidance)


def _opera(vlm: Vlm, scenes: Sequence[Scene], questions: Rows, limit: int) -> Rows:
    return [opera(vlm, vlm.see([s.view]), q, limit) for s, q in zip(scenes, questions, strict=True)]


BASELINES: dict[str, Decoder] = {
    "greedy": plain,
    "beam": partial(plain, num_beams=5),
    "nucleus": _nucleus,
    "opera": _opera,
    "vcd": vcd,
    "pai": pai,
    "var": partial(_guided, rule="var"),
    "sae": partial(_guided, rule="sae"),
}
ROWS_PER_IMAGE = {"beam": 5, "opera": 25, "vcd": 2, "pai": 2}
