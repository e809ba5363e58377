"""A text model with more common sense than the vision-language one, loaded only while it is asked.

Its weights stay mapped from their file, so the system can take their memory back at any time.
"""

import gc
from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from torch import Tensor
from torch.nn.utils.parametrize import register_parametrization

from sae_perception.hub import model_folder
from sae_perception.loading import load_pretrained, pick_dtype

_CPU = torch.device("cpu")


class _Widened(torch.nn.Module):
    """One layer at a time, as all of them in float32 would take twice the file's size."""

    def forward(self, weight: Tensor) -> Tensor:
        return weight.to(pick_dtype(_CPU))


def likelihoods(name: str, prompt: str, endings: Sequence[str]) -> Tensor:
    """The log-probability of each ending as the next words."""
    scores = _in_one_pass(model_folder(name), prompt, endings)
    gc.collect()  # parametrized layers are reference cycles, which would keep the file mapped
    return scores


@torch.inference_mode()
def _in_one_pass(folder: Path, prompt: str, endings: Sequence[str]) -> Tensor:
    """The endings follow the prompt side by side, each masked from the others."""
    model = load_pretrained(transformers.AutoModelForCausalLM, folder, _CPU, as_stored=True)
    for layer in [layer for layer in model.modules() if hasattr(layer, "weight")]:
        for part, _ in list(layer.named_parameters(recurse=False)):
            register_parametrization(layer, part, _Widened(), unsafe=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer.encode(prompt, split_special_tokens=True)
    options = [tokenizer.encode(f" {ending}", add_special_tokens=False) for ending in endings]
    start, positions, owners, rows = len(ids), list(range(len(ids))), [-1] * len(ids), []
    for n, option in enumerate(options):
        rows.append([0, *range(len(ids) - start + 1, len(ids) - start + len(option))])
        ids += option[:-1]
        positions += range(start, start + len(option) - 1)
        owners += [n] * (len(option) - 1)
    owner = torch.tensor(owners)
    allowed = ((owner == -1) | (owner == owner[:, None])).tril()
    logits = model(
        torch.tensor([ids]),
        attention_mask=allowed[None, None],
        position_ids=torch.tensor([positions]),
        logits_to_keep=len(ids) - start + 1,
        use_cache=False,
    ).logits[0]
    log_probs = logits.float().log_softmax(dim=-1)
    return torch.stack([log_probs[pair].sum() for pair in zip(rows, options, strict=True)])
