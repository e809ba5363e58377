"""An untrained model from a recipe: a base, or an encoder and a language model, and experts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from pydantic import BaseModel, ConfigDict

from sae_perception.errors import InputError
from sae_perception.evaluation.coco import in_format
from sae_perception.evaluation.files import read_json
from sae_perception.hub import model_folder
from sae_perception.loading import load_pretrained
from sae_perception.weave.experts import ExpertSpec
from sae_perception.weave.model import WeaveConfig, WeaveModel

SHIPPED = Path(__file__).with_name("recipes")
_CPU = torch.device("cpu")
_LLAVA_CHAT = (
    "{% for message in messages %}{{ message['role'] | upper }}: "
    "{% for part in message['content'] %}"
    "{{ part['text'] if part['type'] == 'text' else '<image>\\n' }}{% endfor %} {% endfor %}"
    "{% if add_generation_prompt %}ASSISTANT:{% endif %}"
)


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid")

    base: str = ""
    encoder: str = ""
    """A CLIP model. With `language`, it takes the place of `base`, joined as in LLaVA-1.5."""
    language: str = ""
    experts: list[ExpertSpec]
    top_k: int = 0


def read_recipe(name: str) -> Recipe:
    """A shipped one's name, or a JSON file."""
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.json"))}
    if not (file := shipped.get(name, Path(name))).is_file():
        raise InputError(f"{name!r} is no recipe: give a JSON file, or {', '.join(shipped)}")
    with in_format(file, "a recipe's"):
        return Recipe.model_validate(read_json(file))


def untrained(
    recipe: Recipe, fusion: str = "routed", only: Sequence[str] = (), top_k: int | None = None
) -> WeaveModel:
    """In float32. `only` names the experts to keep."""
    names = [spec.name for spec in recipe.experts]
    if unknown := set(only) - set(names):
        raise InputError(f"the recipe has no expert {min(unknown)!r}; it has {', '.join(names)}")
    if recipe.base:
        folder, auto_class = model_folder(recipe.base), transformers.AutoModelForImageTextToText
        base = load_pretrained(auto_class, folder, _CPU, "float32")
        processor = transformers.AutoProcessor.from_pretrained(folder)
    else:
        base, processor = _llava(model_folder(recipe.encoder), model_folder(recipe.language))
    config = WeaveConfig(
        base=_lasting(recipe.base),
        experts=[
            spec.model_dump(exclude_defaults=True) | {"source": _lasting(spec.source)}
            for spec in recipe.experts
            if spec.name in (only or names)
        ],
        fusion=fusion,
        top_k=recipe.top_k if top_k is None else top_k,
    )
    return WeaveModel(config, base, processor)


def _lasting(name: str) -> str:
    """A folder's name that holds from any working directory."""
    folder = Path(name).expanduser()
    return str(folder.resolve()) if name and folder.is_dir() else name


def _llava(encoder_folder: Path, language_folder: Path) -> tuple[Any, Any]:
    """The two pretrained parts, joined by a new projector."""
    encoder = load_pretrained(transformers.CLIPVisionModel, encoder_folder, _CPU, "float32")
    language = load_pretrained(transformers.AutoModelForCausalLM, language_folder, _CPU, "float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(language_folder)
    tokenizer.add_tokens(["<image>"], special_tokens=True)
    if len(tokenizer) > language.config.vocab_size:
        language.resize_token_embeddings(len(tokenizer))
    config = transformers.LlavaConfig(
        vision_config=encoder.config,
        text_config=language.config,
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
        tie_word_embeddings=language.config.tie_word_embeddings,
    )
    with torch.device("meta"):
        base = transformers.LlavaForConditionalGeneration(config)
    base.model.vision_tower, base.model.language_model = encoder, language.get_decoder()
    base.model.multi_modal_projector = type(base.model.multi_modal_projector)(config)
    base.lm_head, base.generation_config = language.lm_head, language.generation_config
    return base, transformers.LlavaProcessor(
        transformers.LlavaImageProcessor.from_pretrained(encoder_folder, do_pad=True),
        tokenizer,
        patch_size=encoder.config.patch_size,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=_LLAVA_CHAT,
    )
