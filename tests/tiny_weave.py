"""Recipes and lessons for woven models with tiny random weights."""

import json

import numpy as np
import PIL.Image
import torch
import transformers as tf

from sae_perception.weave.recipe import Recipe, read_recipe
from tiny_families import SIZES, TEXT, VOCABULARY, tiny, tokenizer

VIT = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 2, "patch_size": 8}
RESNET = {"model_type": "resnet", "embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
SMALL_TIMM = {"embed_dim": 16, "depth": 2, "num_heads": 2}
SAM = SMALL_TIMM | {"global_attn_indexes": [1], "neck_chans": 8, "img_size": 64}
PAPER = {
    "convnext": {"depths": [1] * 4, "dims": [8] * 4},
    "eva02": SMALL_TIMM | {"img_size": 56},
    "dinov2": VIT | {"model_type": "dinov2", "patch_size": 14},
    "sam": SAM,
    "vary": SAM,
}


def small_recipe(folder):
    for part in tiny("smolvlm"):
        part.save_pretrained(folder / "smolvlm")
    options = {"dino": VIT | {"model_type": "dinov2"}, "resnet": RESNET}
    options["vit"] = VIT | {"model_type": "vit", "intermediate_size": 16}
    experts = [{"name": n, "options": o, "size": 48, "stride": 8} for n, o in options.items()]
    return Recipe(base=str(folder / "smolvlm"), experts=experts, top_k=2)


def paper_recipe(folder, family):
    """The shipped recipe's own classes, shrunk."""
    torch.manual_seed(0)
    vision = tf.CLIPVisionConfig(**SIZES, image_size=32, patch_size=8, num_hidden_layers=2)
    tf.CLIPVisionModel(vision).save_pretrained(folder / "clip")
    tf.CLIPImageProcessor(size=32, crop_size=32).save_pretrained(folder / "clip")
    kind = {"llama": "llama", "qwen": "qwen2"}[family]
    text = tf.AutoConfig.for_model(kind, **TEXT, vocab_size=VOCABULARY, eos_token_id=0)
    tf.AutoModelForCausalLM.from_config(text).save_pretrained(folder / "language")
    tokenizer().save_pretrained(folder / "language")
    experts = [
        spec.model_copy(update={"source": "", "options": PAPER[spec.name], "size": 60})
        for spec in read_recipe(f"paper-{family}").experts
    ]
    return Recipe(encoder=str(folder / "clip"), language=str(folder / "language"), experts=experts)


def picture(seed):
    return (
        np.random.default_rng(seed)
        .integers(0, 256, (4, 4, 3), np.uint8)
        .repeat(10, 0)
        .repeat(12, 1)
    )


def lessons_file(folder):
    items = []
    for n, word in enumerate(["cat", "dog", "pig", "owl"]):
        PIL.Image.fromarray(picture(n)).save(folder / f"{n}.png")
        turns = ["<image>\nWhat?", word, "Sure?", "yes"]
        said = [
            {"from": who, "value": t} for who, t in zip(["human", "gpt"] * 2, turns, strict=True)
        ]
        items.append({"id": n, "image": f"{n}.png", "conversations": said})
    items.append({"conversations": said[2:]})
    (file := folder / "lessons.json").write_text(json.dumps(items))
    return file
