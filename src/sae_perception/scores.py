"""The published scores that tell real objects from invented ones. High means real."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from sae_perception.attention import reliability_of
from sae_perception.scene import Scene
from sae_perception.signals import Signals
from sae_perception.vlm import Vlm

Score = Callable[[Signals, slice], Tensor]
"""From the signals of `when_named`, and the layers to read."""
LENS_TOP = 50

SCORES: dict[str, Score] = {
    "sae": lambda s, layers: reliability_of(s["entropy"][:, layers], s["mass"][:, layers]),
    "var": lambda s, layers: s["mass"][:, layers].mean(dim=2).sum(dim=1),
    "pe": lambda s, _: s["pe"],
    "msp": lambda s, _: s["msp"],
    "margin": lambda s, _: s["margin"],
    "energy": lambda s, _: s["energy"],
    "position": lambda s, _: -s["position"],
}


@torch.inference_mode()
def internal_confidence(vlm: Vlm, scene: Scene, nouns: Sequence[str]) -> Signals:
    """IC: the highest probability that any layer's state of any image token gives to the name."""
    decoder, states = vlm.model.get_decoder(), []
    # As in transformers' `hidden_states`: each layer's input, and then the final norm's output.
    hooks = [
        layer.register_forward_pre_hook(lambda _, inputs: states.append(inputs[0]))
        for layer in decoder.layers
    ]
    try:
        states.append(vlm.see([scene.view]).hidden)
    finally:
        for hook in hooks:
            hook.remove()
    visual, head = (
        scene.view.ids == vlm.model.config.image_token_id,
        vlm.model.get_output_embeddings(),
    )
    best = torch.zeros(head.out_features)
    for state in states:
        logits, tokens = head(state[0, visual]).float().cpu().topk(LENS_TOP)
        best.scatter_reduce_(0, tokens.flatten(), logits.softmax(dim=-1).flatten(), "amax")
    return {"ic": torch.stack([best[vlm.continuation(noun)].max() for noun in nouns])}
