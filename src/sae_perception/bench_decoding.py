"""Times a token of guided decoding on a GPU, with random weights in LLaVA-1.5-7B's shape.

Run it with `python -m sae_perception.bench_decoding`.
"""

import json
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from transformers import AutoModelForImageTextToText, LlavaConfig

from sae_perception.attention import Guidance, membership_of
from sae_perception.context import Context
from sae_perception.graphed import GraphedDecoder
from sae_perception.loading import pick_device

TOKENS, ROUNDS = 128, 7
GUIDANCE = Guidance(range(5, 19), 0.5)


@torch.inference_mode()
def main() -> None:
    torch.manual_seed(0)
    config = LlavaConfig(text_config={"model_type": "llama", "vocab_size": 32064})
    with pick_device("cuda"):
        model = AutoModelForImageTextToText.from_config(config, dtype=torch.bfloat16).eval()
        ids = torch.randint(10, 30000, (1, 35 + 576 + 15))
        ids[0, 35 : 35 + 576] = config.image_token_id
        pixels = torch.randn(1, 3, 336, 336, dtype=torch.bfloat16)
    membership = membership_of(ids, config.image_token_id, [torch.randint(12, (576,))])
    embedded = model.get_input_embeddings()(ids)
    embedded[ids == config.image_token_id] = model.get_image_features(pixels).pooler_output[0]
    blank = replace(Context.empty(model), membership=membership)
    asked = blank.read_embedded(embedded, torch.ones_like(ids), blank.probing(GUIDANCE))

    def stock(attention: str, tokens: int) -> None:
        model.set_attn_implementation(attention)
        model.generate(
            input_ids=ids,
            pixel_values=pixels,
            do_sample=False,
            min_new_tokens=tokens,
            max_new_tokens=tokens,
            output_attentions=attention == "eager",
            return_dict_in_generate=True,
        )
        model.set_attn_implementation("sdpa")

    capacity = 768
    decoders: dict[str, Callable[[int], object]] = {
        "stock_eager": partial(stock, "eager"),
        "stock_sdpa": partial(stock, "sdpa"),
        "ours_without_sae": partial(GraphedDecoder(model, None, capacity).decode, asked),
        "ours_with_sae": partial(GraphedDecoder(model, GUIDANCE, capacity).decode, asked),
    }
    times: dict[str, list[float]] = {name: [] for name in decoders}
    for _ in range(1 + ROUNDS):  # in turns; the first round warms up
        for name, decode in decoders.items():
            extra = _seconds(partial(decode, 1 + TOKENS)) - _seconds(partial(decode, 1))
            times[name].append(1000 * extra / TOKENS)
    figures = {
        name: {"median": statistics.median(ms[1:]), "min": min(ms[1:]), "max": max(ms[1:])}
        for name, ms in times.items()
    }
    print(json.dumps({"device": torch.cuda.get_device_name(), "ms_per_token": figures}, indent=2))


def _seconds(job: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    job()
    torch.cuda.synchronize()
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
