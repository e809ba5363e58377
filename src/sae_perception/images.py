"""Reads and writes users' image files."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageOps

from sae_perception.errors import InputError, first_line
from sae_perception.regions import Image

MAX_PIXELS, MAX_ASPECT = 50_000_000, 100
LARGEST_SIDE = 2048
"""Larger images are shrunk to this; no supported model sees more."""
ImageLike = str | Path | PIL.Image.Image | Image


@contextmanager
def opened(path: Path) -> Iterator[PIL.Image.Image]:
    """An image whose size is within the limit. Failures to decode it become InputError."""
    try:
        # Pillow warns of odd metadata, and of sizes that are refused here anyway.
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(path) as image:
            check_size(path, image.width * image.height)
            yield image
    except PIL.UnidentifiedImageError:
        raise InputError(f"cannot read {path}: it is not an image") from None
    except PIL.Image.DecompressionBombError:
        raise InputError(f"{path} is over the limit of {MAX_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"cannot read {path}: {reason}") from None


def check_size(name: object, pixels: int) -> None:
    if pixels > MAX_PIXELS:
        raise InputError(f"{name} has {pixels:,} pixels; the limit is {MAX_PIXELS:,}")


def as_rgb(source: ImageLike) -> Image:
    """The image as a viewer shows it: upright, 8-bit RGB, and on white where transparent."""
    if isinstance(source, str | Path):
        with opened(Path(source)) as image:
            image.draft(None, (LARGEST_SIDE, LARGEST_SIDE))
            try:
                return as_rgb(image)
            except InputError as error:
                raise InputError(f"{source}: {error}") from None
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.shape[2:] not in ((), (3,), (4,)) or source.ndim < 2:
            raise InputError(f"an image is uint8 RGB, not {source.dtype} of shape {source.shape}")
        source = PIL.Image.fromarray(source)
    if not source.width * source.height:
        raise InputError("the image is empty")
    check_size("the image", source.width * source.height)
    if max(source.size) > MAX_ASPECT * min(source.size):
        raise InputError(f"{source.width} by {source.height} pixels is too thin for an image")
    shown = PIL.ImageOps.exif_transpose(source)
    if shown.mode.startswith("I"):
        shown = PIL.Image.fromarray((np.asarray(shown).clip(0, 65535) >> 8).astype(np.uint8))
    if shown.has_transparency_data:
        white = PIL.Image.new("RGBA", shown.size, "white")
        shown = PIL.Image.alpha_composite(white, shown.convert("RGBA"))
    shown = shown.convert("RGB")
    shown.thumbnail((LARGEST_SIDE, LARGEST_SIDE))
    return np.array(shown)


def check_new_picture(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{path} must end in .png or .jpg")
    if path.exists():
        raise InputError(f"{path} exists, and is not overwritten")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")


def picture_paths(place: Path | None, images: Sequence[Path]) -> dict[Path, Path]:
    """Where each image's picture goes: `place` itself, or a file in that folder."""
    if place is None:
        return {}
    if place.is_dir():
        paths = {image: place / f"{image.stem}-sae.png" for image in images}
    elif len(set(images)) > 1:
        raise InputError(f"pictures of several images need a folder, and there is none at {place}")
    else:
        paths = {images[0]: place}
    if len(set(paths.values())) < len(paths):
        raise InputError("two images have the same name, so their pictures would too")
    for path in paths.values():
        check_new_picture(path)
    return paths


def write_picture(path: Path, rgb: Image) -> None:
    try:
        PIL.Image.fromarray(rgb).save(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
