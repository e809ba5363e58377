"""Real transformers classes with tiny random weights."""

from dataclasses import replace

import torch
from transformers import AutoModelForImageTextToText, LlavaConfig

from sae_perception.attention import membership_of
from sae_perception.context import Context

IMAGE = 99


def tiny_llava(side=4, device="cpu"):
    """Six query heads on two key heads, and `side` x `side` image tokens."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "intermediate_size": 64, "num_attention_heads": 6}
    config = LlavaConfig(
        text_config={
            "model_type": "llama",
            "vocab_size": 100,
            "num_hidden_layers": 4,
            "num_key_value_heads": 2,
            "initializer_range": 0.3,
            "eos_token_id": None,
            **sizes,
        },
        vision_config={
            "model_type": "clip_vision_model",
            "image_size": 4 * side,
            "patch_size": 4,
            "num_hidden_layers": 2,
            **sizes,
        },
        image_token_index=IMAGE,
    )
    return AutoModelForImageTextToText.from_config(config).eval().requires_grad_(False).to(device)


def prompt(model, before=3, after=4, kinds=3, seed=0):
    """Model inputs, and a category for each image token."""
    random = torch.Generator().manual_seed(seed)
    size = model.config.vision_config.image_size
    count = (size // 4) ** 2
    ids = torch.randint(3, 90, (1, before + count + after), generator=random)
    ids[0, before : before + count] = IMAGE
    pixels = torch.randn(1, 3, size, size, generator=random)
    inputs = {"input_ids": ids.to(model.device), "pixel_values": pixels.to(model.device)}
    return inputs, 7 * (torch.arange(count) % kinds)


def read_prompt(model, inputs, categories, guidance):
    ids = inputs["input_ids"]
    embedded = model.get_input_embeddings()(ids)
    embedded[ids == IMAGE] = model.get_image_features(inputs["pixel_values"]).pooler_output[0]
    blank = replace(Context.empty(model), membership=membership_of(ids, IMAGE, [categories]))
    return blank.read_embedded(embedded, torch.ones_like(ids), guidance and blank.probing(guidance))
