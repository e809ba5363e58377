import pytest
import torch
import transformers

from sae_perception.hub import model_folder
from vlm_nav.language.adviser import likelihoods
from vlm_nav.settings import Settings


def test_endings_side_by_side_score_as_each_does_alone(tmp_path):
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        model_folder(Settings().perception.adviser)
    )
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(
            vocab_size=len(tokenizer), num_hidden_layers=2, initializer_range=0.3, **sizes
        )
    )
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    prompt, endings = "They go to the", ["first aid kit", "sink", "fire extinguisher", "tv"]
    for ending, score in zip(endings, likelihoods(str(tmp_path), prompt, endings), strict=True):
        ids, start = torch.tensor([tokenizer.encode(f"{prompt} {ending}")]), 4
        loss = model(ids, labels=ids.where(torch.arange(ids.shape[1]) >= start, -100)).loss
        assert score.item() == pytest.approx(-loss.item() * (ids.shape[1] - start), abs=0.2)
