import pytest
import torch

from sae_perception.attention import Guidance
from sae_perception.errors import InputError, ModelError
from sae_perception.graphed import GraphedDecoder
from tiny_models import prompt, read_prompt, tiny_llava

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# On a CPU, tracing as one graph is the point; generating C++ for it would take minutes.
BACKEND = "inductor" if DEVICE == "cuda" else "aot_eager"
GUIDANCE = Guidance(range(1, 3), 0.5)


def test_one_unbroken_graph_gives_the_plain_loops_tokens_for_each_new_prompt():
    model = tiny_llava(device=DEVICE)
    decoder = GraphedDecoder(model, GUIDANCE, 48, BACKEND)
    for seed, (before, kinds) in enumerate([(6, 4), (2, 2), (3, 1)]):
        asked = read_prompt(model, *prompt(model, before, kinds=kinds, seed=seed), GUIDANCE)
        with torch.compiler.set_stance("fail_on_recompile" if seed else "default"):
            tokens, reliabilities = decoder.decode(asked, 12)
        assert len(tokens) == 12
        for token, reliability in zip(tokens, reliabilities, strict=True):
            assert token == asked.logits().argmax()
            assert reliability == pytest.approx(float(asked.probe.reliability()), abs=1e-3)
            asked = asked.read([[token]], asked.probing(GUIDANCE))

    asked = read_prompt(model, *prompt(model), GUIDANCE)
    tokens = decoder.decode(asked, 12)[0]
    assert decoder.decode(asked, 12, stops=[tokens[5]])[0] == tokens[: tokens.index(tokens[5])]
    with pytest.raises(InputError, match="at most 48"):
        decoder.decode(asked, 40)
    model.get_decoder().layers[0].self_attn.q_proj.weight.fill_(torch.nan)
    with pytest.raises(ModelError):
        decoder.decode(asked, 12)
