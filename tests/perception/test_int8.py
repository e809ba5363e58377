import os
import subprocess
import sys

import pytest
import torch

from sae_perception import int8
from sae_perception.errors import InputError
from sae_perception.loading import fingerprint
from sae_perception.vlm import Vlm
from tiny_families import tiny

WORST_CASE = """
import torch
from sae_perception import int8
torch.cpu._is_vnni_supported = lambda: False
layer = int8.Int8Linear(*int8.quantised(torch.ones(64, 128), False), None, False)
torch.testing.assert_close(layer(torch.ones(9, 128)), torch.full((9, 64), 128.0), rtol=0.01, atol=0)
"""


def error_of(rotate, inputs):
    torch.manual_seed(0)
    exact = torch.nn.Linear(128, 96).requires_grad_(False)
    layer = int8.Int8Linear(*int8.quantised(exact.weight, rotate), exact.bias, rotate)
    torch.testing.assert_close(
        layer(inputs)[1:2], layer(inputs[1:2]), rtol=1e-3, atol=0.01
    )  # whatever its batch
    return float(((layer(inputs) - exact(inputs)).norm(dim=-1) / exact(inputs).norm(dim=-1)).max())


def test_tokens_of_any_size_keep_their_precision_and_rotation_tames_a_huge_channel():
    inputs = torch.randn(4, 3, 128, generator=torch.Generator().manual_seed(1))
    inputs *= torch.tensor([0, 1e-3, 1, 1e3])[:, None, None]
    assert max(error_of(False, inputs), error_of(True, inputs)) < 0.02
    assert error_of(True, inputs[2:, :1]) < 0.02
    inputs[..., 5] = 30 * inputs.std(dim=-1)
    assert error_of(True, inputs) < min(0.02, error_of(False, inputs))


def test_the_largest_products_do_not_overflow_without_vnni():
    env = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    subprocess.run([sys.executable, "-c", WORST_CASE], env=env, check=True)


def test_nan_is_not_rounded_away():
    layer = int8.Int8Linear(*int8.quantised(torch.ones(64, 64), True), None, True)
    for tokens in (1, 3):
        assert layer(torch.full((tokens, 64), torch.nan)).isnan().all()


@pytest.mark.parametrize("family", ["llava", "smolvlm", "qwen2_5_vl"])
def test_a_saved_model_is_the_same_model_in_int8(family, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for part in tiny(family):
        part.save_pretrained(tmp_path / "model")
    exact, first, again = (
        Vlm.load(str(tmp_path / "model"), "cpu", p) for p in ("float32", "int8", "auto")
    )
    image = torch.randint(256, (40, 60, 3), dtype=torch.uint8).numpy()
    logits = [
        v.see([v.view(image, image[..., 0].astype("i4") // 99)]).logits()
        for v in (exact, first, again)
    ]
    tuned = tiny(family)[0]
    tuned.get_decoder().layers[1].self_attn.q_proj.weight += 0.01  # as a merged LoRA does
    assert exact.identity == first.identity
    assert fingerprint(tuned) != exact.identity
    assert "int8" in again.arithmetic
    assert torch.equal(logits[1], logits[2])
    assert torch.cosine_similarity(logits[0], logits[1]) > 0.95
    with pytest.raises(InputError, match="unknown precision"):
        Vlm.load(str(tmp_path / "model"), "cpu", "int4")
