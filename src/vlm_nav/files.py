"""Reads an RGB-D frame from a user's files."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sae_perception.errors import InputError, first_line
from sae_perception.images import check_size, opened
from vlm_nav.camera import MAX_DEPTH, MIN_DEPTH, Frame, Intrinsics, depth_in_metres
from vlm_nav.settings import read_yaml


def read_frame(rgb: Path, depth: Path, intrinsics: str) -> Frame:
    """`intrinsics` is "FX,FY,CX,CY" or the path of a camera_info YAML file."""
    # Pixels are taken as stored: turning colour by its EXIF tag would part it from the depth.
    color = _decode(rgb, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION)
    if rgb.resolve() == depth.resolve():
        raise InputError(f"{rgb} is given as both colour and depth")
    return Frame(color, _read_depth(depth), _read_intrinsics(intrinsics, *color.shape[1::-1]))


def _read_depth(path: Path) -> NDArray[np.float32]:
    stored = (
        _load_array(path) if path.suffix.lower() == ".npy" else _decode(path, cv2.IMREAD_UNCHANGED)
    )
    try:
        metres = depth_in_metres(stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    readings = stored[np.isfinite(stored) & (stored != 0)]
    if np.isfinite(metres).sum() < 0.25 * len(readings):
        unit = "metres" if stored.dtype.kind == "f" else "millimetres"
        raise InputError(
            f"{path} does not hold distances in {unit}: its median is {np.median(readings):g}, "
            f"and depth must be {MIN_DEPTH:g} to {MAX_DEPTH:g} m"
        )
    if stored.dtype.kind == "f" and len(readings) and readings.max() == 1 > readings.min():
        raise InputError(f"{path} looks scaled to 0..1; depth must be distances in metres")
    return metres


def _load_array(path: Path) -> NDArray[Any]:
    try:
        array = np.load(path, mmap_mode="r")
        check_size(path, array.size)
    except (OSError, ValueError, EOFError, AttributeError) as error:
        raise InputError(f"cannot read {path} as a NumPy array: {first_line(error)}") from None
    return np.array(array).squeeze()


def _decode(path: Path, mode: int) -> NDArray[Any]:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    with opened(path) as image:  # checks the size, and then that all is there
        image.load()
    if (pixels := cv2.imdecode(np.fromfile(path, dtype=np.uint8), mode)) is None:
        raise InputError(f"cannot read {path}: OpenCV does not know its format")
    return np.asarray(pixels)


def _read_intrinsics(given: str, width: int, height: int) -> Intrinsics:
    if not given.lower().endswith((".yaml", ".yml")) and not (
        len(given) < 255 and Path(given).is_file()
    ):
        try:
            fx, fy, cx, cy = map(float, given.strip("[]() ").replace(",", " ").split())
        except ValueError:
            raise InputError(
                f"intrinsics must be FX,FY,CX,CY or a YAML file, not {given!r}"
            ) from None
        return Intrinsics(fx, fy, cx, cy, width, height)
    # Either camera_calibration's file, or the output of `ros2 topic echo`.
    info = {str(key).lower(): value for key, value in read_yaml(Path(given)).items()}
    try:
        matrix = info.get("camera_matrix", info.get("k"))
        k = np.array(matrix["data"] if isinstance(matrix, dict) else matrix, dtype=float).reshape(
            3, 3
        )
        width = int(info.get("image_width", info.get("width", width)))
        height = int(info.get("image_height", info.get("height", height)))
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{given} needs nine numbers in camera_matrix or k, and a whole size"
        ) from None
    return Intrinsics(k[0, 0], k[1, 1], k[0, 2], k[1, 2], width, height)
