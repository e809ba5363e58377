import builtins
from importlib.util import find_spec

import numpy as np
import pytest
import torch
import transformers

from sae_perception.errors import InputError, SetupError
from sae_perception.regions import Box, Region
from sae_perception.segmenters import load_segmenter

IMAGE = np.zeros((48, 80, 3), dtype=np.uint8)
IMAGE[:, :40, 0] = IMAGE[:, 40:, 2] = 255  # red, then blue
MMSEG = """
default_scope = "mmseg"
model = dict(
    type="EncoderDecoder",
    data_preprocessor=dict(type="SegDataPreProcessor", bgr_to_rgb=True, size_divisor=1),
    backbone=dict(type="UNet", base_channels=3, num_stages=1, strides=(1,), enc_num_convs=(1,),
                  dec_num_convs=(), downsamples=(), enc_dilations=(1,), dec_dilations=()),
    decode_head=dict(type="FCNHead", in_channels=3, channels=3, num_convs=0, concat_input=False,
                     num_classes=3),
    test_cfg=dict(mode="whole"),
)
test_pipeline = [dict(type="LoadImageFromFile"), dict(type="PackSegInputs")]
"""


def test_f22_an_mmseg_that_asserts_on_import_is_named_and_the_others_still_work(monkeypatch):
    real = builtins.__import__

    def importing(name, *rest, **more):
        assert not name.startswith("mmseg"), "MMCV==2.2.0 is used but incompatible."
        return real(name, *rest, **more)

    monkeypatch.setattr(builtins, "__import__", importing)
    with pytest.raises(SetupError, match=r"versions do not match \(MMCV==2.2.0"):
        load_segmenter("mmseg:config.py,weights.pth")
    categories = load_segmenter("boxes")(IMAGE, [Region(Box(0, 0, 9, 9), "cat")])
    assert np.bincount(categories.ravel())[1] == 81
    with pytest.raises(InputError, match="unknown segmenter"):
        load_segmenter("sam")


def test_mmsegmentation_sees_red_as_red(needs, tmp_path):
    needs(find_spec("mmseg"), "the mmseg extra")
    from mmseg.apis import init_model

    (config := tmp_path / "config.py").write_text(MMSEG)
    model = init_model(str(config), None, "cpu").requires_grad_(False)
    for layer in model.modules():
        if isinstance(layer, torch.nn.Conv2d):  # each class is one colour channel
            torch.nn.init.dirac_(layer.weight)
    meta = {"dataset_meta": {"classes": ["red", "green", "blue"], "palette": [[0, 0, 0]] * 3}}
    torch.save({"state_dict": model.state_dict(), "meta": meta}, tmp_path / "weights.pth")
    categories = load_segmenter(f"mmseg:{config},{tmp_path / 'weights.pth'}", "cpu")(IMAGE, [])
    assert np.array_equal(categories, IMAGE.argmax(axis=2) + 1)


def test_mask2formers_instances_merge_into_classes_at_the_images_size(tmp_path):
    swin = transformers.SwinConfig(
        embed_dim=8,
        depths=[1] * 4,
        num_heads=[1] * 4,
        out_features=[f"stage{n}" for n in (1, 2, 3, 4)],
    )
    sizes = dict.fromkeys(["feature_size", "mask_feature_size", "hidden_dim"], 32)
    config = transformers.Mask2FormerConfig(
        backbone_config=swin,
        encoder_layers=1,
        decoder_layers=2,
        num_queries=3,
        num_labels=5,
        **sizes,
    )
    transformers.Mask2FormerForUniversalSegmentation(config).save_pretrained(tmp_path)
    transformers.Mask2FormerImageProcessor(size={"height": 64, "width": 64}).save_pretrained(
        tmp_path
    )
    segmenter = load_segmenter(f"mask2former:{tmp_path}", "cpu")

    def trained(_, __, output):
        """Three upright stripes, of classes 4, 0 and 4."""
        stripes = torch.arange(16)[None] // 4 == torch.tensor([[0], [1], [3]])
        output.masks_queries_logits[0] = 20 * stripes[:, None].float() - 10
        output.class_queries_logits[0] = 20 * torch.eye(6)[[4, 0, 4]]

    segmenter._model.register_forward_hook(trained)
    categories = segmenter(IMAGE, [])
    assert categories.shape == (48, 80)
    assert categories[24, [5, 30, 75]].tolist() == [5, 1, 5]
