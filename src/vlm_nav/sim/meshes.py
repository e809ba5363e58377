"""Turns catalogue furniture and our own models into meshes that Gazebo can draw."""

import configparser
import hashlib
import re
import tempfile
import zipfile
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from scipy.spatial import KDTree

from sae_perception.errors import InputError
from vlm_nav.geometry import Points
from vlm_nav.provision.cache import cached
from vlm_nav.provision.furniture import furniture_libraries

MESH_FILE, SURFACE_FILE = "model.obj", "surface.npy"
WATERING_CAN = "vlm_nav#watering_can"
MAX_TRIANGLES = 5000
"""Of one model. On a CPU, the triangles of a home decide how fast it can be simulated."""
_Y_UP_TO_Z_UP = trimesh.transformations.rotation_matrix(np.pi / 2, (1, 0, 0))


def model_folder(model: str) -> Path:
    """A cache folder with the model's mesh and points on its surface.

    The model is in metres, centred on the origin and standing on z = 0.
    """
    recipe = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:8]
    name = re.sub(r"\W+", "_", model)
    return cached(f"meshes-{recipe}/{name}", lambda folder: _export(model, folder))


@cache
def catalogue_size(model: str) -> Points:
    """Width, depth and height in metres, without unpacking the model."""
    if model == WATERING_CAN:
        return np.asarray(trimesh.Scene(_watering_can()).extents)
    entry = _catalogue()[model][1]
    return np.array([float(entry[side]) / 100 for side in ("width", "depth", "height")])


def _export(model: str, folder: Path) -> None:
    parts = _watering_can() if model == WATERING_CAN else _catalogue_model(model)
    scene = trimesh.Scene(parts)
    low, high = scene.bounds
    for part in parts:
        part.apply_translation((-(low[0] + high[0]) / 2, -(low[1] + high[1]) / 2, -low[2]))
    trimesh.Scene(parts).export(folder / MESH_FILE, include_normals=True)
    surface = [
        trimesh.sample.sample_surface(part, int(part.area * 4000) + 1, seed=0)[0] for part in parts
    ]
    centimetres = np.unique(np.round(np.vstack(surface) * 100), axis=0)
    np.save(folder / SURFACE_FILE, (centimetres / 100).astype(np.float32))


@cache
def _catalogue() -> dict[str, tuple[Path, dict[str, str]]]:
    """Each model's archive and catalogue fields, by id."""
    models: dict[str, tuple[Path, dict[str, str]]] = {}
    for library in furniture_libraries():
        with zipfile.ZipFile(library) as archive:
            text = archive.read("PluginFurnitureCatalog.properties").decode("latin-1")
        parser = configparser.RawConfigParser(delimiters="=", strict=False, allow_no_value=True)
        parser.read_string("[all]\n" + text)
        entries: dict[str, dict[str, str]] = {}
        for key, value in parser["all"].items():
            field, _, number = key.partition("#")
            entries.setdefault(number, {})[field] = value
        models |= {entry["id"]: (library, entry) for entry in entries.values() if "model" in entry}
    return models


def _catalogue_model(model: str) -> list[trimesh.Trimesh]:
    if model not in _catalogue():
        raise InputError(f"no furniture model has the id {model!r}")
    library, entry = _catalogue()[model]
    path = entry["model"].lstrip("/")
    with zipfile.ZipFile(library) as archive, tempfile.TemporaryDirectory() as folder:
        siblings = path.rpartition("/")[0] + "/"
        archive.extractall(folder, [n for n in archive.namelist() if n.startswith(siblings)])
        parts = trimesh.load_scene(Path(folder, path)).dump()
    upright = np.eye(4)
    if "modelrotation" in entry:
        upright[:3, :3] = np.array(entry["modelrotation"].split(), dtype=float).reshape(3, 3)
    for part in parts:
        part.apply_transform(_Y_UP_TO_Z_UP @ upright)
    scale = catalogue_size(model) / trimesh.Scene(parts).extents
    shares = np.sqrt([len(part.faces) for part in parts])
    budgets = (MAX_TRIANGLES * shares / shares.sum()).astype(int)
    return [
        _finished(_simplified(part.apply_scale(scale), budget))
        for part, budget in zip(parts, budgets, strict=True)
    ]


def _simplified(part: trimesh.Trimesh, triangles: int) -> trimesh.Trimesh:
    """Each vertex that remains takes its place in the texture from the nearest old one."""
    if len(part.faces) <= 1.2 * triangles:
        return part
    from sae_perception.point_clouds import open3d

    mesh = open3d.geometry.TriangleMesh(
        open3d.utility.Vector3dVector(np.array(part.vertices)),
        open3d.utility.Vector3iVector(np.array(part.faces)),
    ).remove_duplicated_vertices()
    mesh = mesh.simplify_quadric_decimation(triangles, boundary_weight=10)
    mesh.remove_unreferenced_vertices()
    vertices, uv = np.array(mesh.vertices), getattr(part.visual, "uv", None)
    visual = trimesh.visual.TextureVisuals(
        uv=None if uv is None else uv[KDTree(part.vertices).query(vertices)[1]],
        material=getattr(part.visual, "material", None),
    )
    return trimesh.Trimesh(vertices, np.array(mesh.triangles), visual=visual, process=False)


def _finished(part: trimesh.Trimesh, color: tuple[int, ...] = (200, 200, 200)) -> trimesh.Trimesh:
    """Give a part normals and a texture. Gazebo washes out plain colours, but not textures."""
    old = getattr(part.visual, "material", None)
    uv, image = getattr(part.visual, "uv", None), getattr(old, "image", None)
    if uv is None or image is None or image.size == (2, 2):  # 2x2 is trimesh's placeholder
        uv = np.zeros((len(part.vertices), 2))
        image = Image.new("RGB", (4, 4), tuple(map(int, getattr(old, "diffuse", color)[:3])))
    image = image.convert("RGB")
    image.thumbnail((512, 512))
    # Gazebo tells textures apart by file name alone, and the name comes from the material's.
    name = hashlib.sha256(image.tobytes()).hexdigest()[:16]
    white = (255, 255, 255)
    material = trimesh.visual.material.SimpleMaterial(image, white, white, (20, 20, 20), name=name)
    part.visual = trimesh.visual.TextureVisuals(uv=uv, material=material)
    shaded = trimesh.graph.smooth_shade(part, angle=np.radians(40), facet_minarea=None)
    shaded.visual.material = material
    return shaded


def _watering_can() -> list[trimesh.Trimesh]:
    """A ten-litre garden can: a drum, a long spout with a rose, and a handle over the top."""
    green, brass = (40, 130, 70), (200, 180, 110)
    drum = trimesh.creation.revolve(
        [(0, 0), (0.11, 0), (0.11, 0.24), (0.095, 0.27), (0.06, 0.275), (0.06, 0.25), (0, 0.25)],
        sections=32,
    )
    spout_start, spout_end = np.array([0.09, 0, 0.04]), np.array([0.36, 0, 0.31])
    spout = trimesh.creation.revolve([(0, 0), (0.027, 0), (0.013, 0.385), (0, 0.385)], sections=16)
    rose = trimesh.creation.revolve([(0, 0), (0.013, 0), (0.048, 0.05), (0, 0.06)], sections=20)
    tilt = trimesh.geometry.align_vectors((0, 0, 1), spout_end - spout_start)
    spout.apply_transform(tilt).apply_translation(spout_start)
    rose.apply_transform(tilt).apply_translation(spout_end)
    angles = np.radians(np.linspace(15, 255, 24))
    arc = np.c_[-0.06 + 0.15 * np.cos(angles), np.zeros(24), 0.225 + 0.165 * np.sin(angles)]
    bars = [*pairwise(arc), ((0.1, 0, 0.23), (0.28, 0, 0.23))]
    handle = [trimesh.creation.cylinder(0.011, segment=bar, sections=10) for bar in bars]
    body = trimesh.util.concatenate([drum, spout, *handle])
    return [_finished(body, green), _finished(rose, brass)]
