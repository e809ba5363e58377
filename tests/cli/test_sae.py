"""`sae` on bad and untidy input. No model is loaded, as every mistake is found before that."""

import json
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest

from sae_perception.calibration import SHIPPED, Calibration
from sae_perception.errors import InputError
from sae_perception.images import as_rgb
from sae_perception.vlm import Vlm

PIXELS = np.random.default_rng(0).integers(256, size=(20, 30, 3), dtype=np.uint8)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sae")
    PIL.Image.fromarray(PIXELS).save(folder / "good.png")
    PIL.Image.new("1", (10_000, 10_000)).save(folder / "huge.png")
    (folder / "cut.png").write_bytes((folder / "good.png").read_bytes()[:500])
    for name, text in {"broken": "{", "lacking": '{"images": []}'}.items():
        (folder / name).mkdir()
        (folder / name / "instances.json").write_text(text)
        (folder / name / "random.jsonl").write_text(text)
    return folder


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("describe none.png", "No such file"),
        ("describe cut.png", "cannot read cut.png"),
        ("describe huge.png", "limit"),
        ("describe good.png --method best", "unknown method 'best'"),
        ("describe good.png --max-new-tokens 0", "1 to 2048"),
        ("describe good.png --picture good.png", "not overwritten"),
        ("describe good.png --model ./none", "unknown model"),
        ("ask good.png ", "empty"),
        ("eval chair --data none", "no data folder"),
        ("eval chair --data .", "lacks COCO's annotations"),
        ("eval chair --data . --method truncation", "unknown method"),
        ("eval detect --data broken", "not JSON"),
        ("calibrate --data lacking", "lacks 'categories'"),
        ("eval pope --data .", "no questions"),
        ("eval pope --data broken", "line 1"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(folder, arguments, cause):
    command = [sys.executable, "-m", "sae_perception", *arguments.split(" "), "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert cause in done.stderr


def test_an_image_is_read_as_a_viewer_shows_it(tmp_path):
    image, exif = PIL.Image.fromarray(PIXELS), PIL.Image.Exif()
    exif[0x0112] = 6  # stored lying on its side
    image.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    image.convert("RGBA").save(tmp_path / "named wrongly.jpg", "png")
    image.convert("CMYK").save(tmp_path / "print.tiff")
    for file in tmp_path.iterdir():
        assert np.array_equal(as_rgb(file), PIXELS), file
    deep = PIL.Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257)
    assert np.array_equal(as_rgb(deep)[..., 1], PIXELS[..., 0])
    assert (as_rgb(PIL.Image.new("RGBA", (4, 4))) == 255).all()


def test_an_unsupported_architecture_is_named(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "blip"}')
    with pytest.raises(InputError, match=r"'blip'.*llava"):
        Vlm.load(str(tmp_path))


def test_a_calibration_survives_windows_and_a_wrong_one_is_named(tmp_path):
    stored, file = json.loads(SHIPPED.read_text()), tmp_path / "c.json"
    file.write_text(json.dumps(stored, indent=2), "utf-8-sig", newline="\r\n")
    assert Calibration.read(file) == Calibration.read(SHIPPED)
    for text, cause in ((json.dumps(stored | {"version": 2}), "version"), ("[1", "JSON")):
        file.write_text(text)
        with pytest.raises(InputError, match=cause):
            Calibration.read(file)
