"""Each supported family through its real processor and model classes, with tiny random weights."""

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SIZES = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 4}
TEXT = SIZES | {"num_hidden_layers": 4, "num_key_value_heads": 2, "initializer_range": 0.2}
SPECIAL = ["<end>", "<image>", "<video>", "<start>", "<fake_token_around_image>", "<global-img>"]
SPECIAL += [f"<row_{r}_col_{c}>" for r in range(1, 7) for c in range(1, 7)]
IMAGE, VOCABULARY = 1, len(SPECIAL) + 256
FAMILIES = (
    "llava",
    "llava-padded",
    "smolvlm",
    "smolvlm-tiles",
    "qwen2_vl",
    "qwen2_5_vl",
    "qwen3_vl",
)


def template(image):
    parts = "{% for c in m['content'] %}{{ c['text'] if c['type'] == 'text' else '" + image + "' }}"
    return "{% for m in messages %}U:" + parts + "{% endfor %}{% endfor %} A:"


def tokenizer():
    """One token a byte."""
    vocabulary = {t: n for n, t in enumerate(SPECIAL + sorted(pre_tokenizers.ByteLevel.alphabet()))}
    bytewise = Tokenizer(models.BPE(vocabulary, []))
    bytewise.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    bytewise.decoder = decoders.ByteLevel()
    bytewise.add_special_tokens(SPECIAL)
    return tf.PreTrainedTokenizerFast(
        tokenizer_object=bytewise,
        eos_token="<end>",
        pad_token="<end>",
        padding_side="left",
        extra_special_tokens={"image_token": "<image>", "video_token": "<video>"},
    )


def tiny(family, device="cpu"):
    """A model and its processor."""
    torch.manual_seed(0)
    text = TEXT | {
        "vocab_size": VOCABULARY,
        "eos_token_id": 0,
        "bos_token_id": 0,
        "pad_token_id": 0,
    }
    make = {"ll": _llava, "sm": _smolvlm, "qw": _qwen}[family[:2]]
    config, processor = make(family, text)
    model = tf.AutoModelForImageTextToText.from_config(config)
    return model.eval().requires_grad_(False).to(device), processor


def _llava(family, text):
    vision = SIZES | {"model_type": "clip_vision_model", "image_size": 32, "patch_size": 8}
    config = tf.LlavaConfig(
        text_config=text | {"model_type": "llama"},
        vision_config=vision | {"num_hidden_layers": 2},
        image_token_index=IMAGE,
    )
    sizes = {"size": {"shortest_edge": 32}, "crop_size": {"height": 32, "width": 32}}
    padded = family.endswith("padded")
    return config, tf.LlavaProcessor(
        tf.LlavaImageProcessor(do_pad=True, **sizes) if padded else tf.CLIPImageProcessor(**sizes),
        tokenizer(),
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template("<image>"),
    )


def _smolvlm(_, text):
    config = tf.SmolVLMConfig(
        text_config=text | {"model_type": "llama"},
        vision_config=SIZES | {"image_size": 32, "patch_size": 8, "num_hidden_layers": 2},
        image_token_id=IMAGE,
        scale_factor=2,
        pad_token_id=0,
    )
    images = tf.SmolVLMImageProcessor(
        size={"longest_edge": 96}, max_image_size={"longest_edge": 32}
    )
    videos, chat = tf.SmolVLMVideoProcessor(), template("<image>")
    return config, tf.SmolVLMProcessor(images, tokenizer(), videos, 4, chat_template=chat)


def _qwen(family, text):
    vision = {"depth": 2, "num_heads": 4, "patch_size": 4, "hidden_size": 64} | {
        "qwen2_vl": {"embed_dim": 64},
        "qwen2_5_vl": {"out_hidden_size": 64, "intermediate_size": 64, "window_size": 16},
        "qwen3_vl": {
            "out_hidden_size": 64,
            "intermediate_size": 64,
            "deepstack_visual_indexes": [0],
        },
    }[family]
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 3, 3]}
    config = tf.AutoConfig.for_model(
        family,
        text_config=text | {"rope_parameters": rope} | ({"head_dim": 16} if "3" in family else {}),
        vision_config=vision,
        image_token_id=IMAGE,
        video_token_id=2,
        vision_start_token_id=3,
    )
    images = tf.Qwen2VLImageProcessor(
        patch_size=4, size={"shortest_edge": 256, "longest_edge": 2048}
    )
    kind = {"qwen2_vl": tf.Qwen2VLProcessor, "qwen2_5_vl": tf.Qwen2_5_VLProcessor}
    return config, kind.get(family, tf.Qwen3VLProcessor)(
        images, tokenizer(), tf.Qwen2VLVideoProcessor(), chat_template=template("<start><image>")
    )
