"""Writes rendered frames as a COCO data set, with true boxes or with a grounder's."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from sae_perception.grounding import Grounder
from sae_perception.regions import Region
from sae_perception.saving import write_whole
from sae_perception.vocabulary import FLOOR, PART, WALL
from vlm_nav.camera import Viewpoint
from vlm_nav.sim.frames import (
    FRAMES_PER_HOME,
    MOUNT,
    ROBOT_HEIGHT,
    WIDTH,
    Shot,
    Visible,
    shots_of_home,
    sight_of,
)
from vlm_nav.sim.homes import generate_home, kinds
from vlm_nav.sim.world import STEP_HEIGHT, World

STRIDE, ON_SURFACE = 4, 0.04
"""Pixels between samples, and metres from a sample to the thing that it lies on."""
ON_WALL, ON_FLOOR = -1, -2
FILLS, STRAYS = 0.45, 0.25
"""Overlaps of a box with that of a thing's pixels in it: it shows the thing, or nothing."""
LEAST_DETECTED = 32**2
ENOUGH_OF_IT, LARGE = 0.25, 0.15
"""To be named, a box needs this share of the thing's outline, or that share of the frame."""


def export_frames(seeds: Iterable[int], folder: Path, grounder: Grounder | None = None) -> int:
    """Returns how many. With a `grounder`, the views are a search's and the boxes its proposals."""
    names = [*kinds(), *([WALL, FLOOR, PART] if grounder else [])]
    images: list[dict[str, object]] = []
    boxes: list[dict[str, object]] = []
    size = {"width": WIDTH, "height": ROBOT_HEIGHT}
    for seed in seeds:
        world, shots = generate_home(seed), shots_of_home(seed, ROBOT_HEIGHT, bool(grounder))
        surfaces = Surfaces(world)
        for n, shot in enumerate(shots, seed * FRAMES_PER_HOME):
            pixels = cv2.imencode(".png", shot.frame.color[..., ::-1])[1]
            write_whole(folder / "images" / f"{n}.png", pixels.tobytes())
            images.append({"id": n, "file_name": f"{n}.png", **size})
            shown: Iterable[Visible] = shot.visible
            if grounder:
                regions = grounder.propose(shot.frame.color, [], shot.frame.points)
                shown = surfaces.labelled(shot, regions)
            for kind, (x0, y0, x1, y1), share, _, colour in shown:
                box = {"id": len(boxes), "image_id": n, "category_id": names.index(kind) + 1}
                facts = {"visible": round(share, 2), "color": colour}
                boxes.append(box | {"bbox": [x0, y0, x1 - x0, y1 - y0]} | facts)
    categories = [
        {"id": n, "name": name, "synonyms": kinds()[name].also if name in kinds() else []}
        for n, name in enumerate(names, 1)
    ]
    files = {
        "instances.json": {"images": images, "annotations": boxes, "categories": categories},
        "splits.json": {"fit": [image["id"] for image in images], "eval": []},
    }
    for name, content in files.items():
        write_whole(folder / name, json.dumps(content).encode())
    return len(images)


class Surfaces:
    """Tells what any box in a frame of one world shows."""

    def __init__(self, world: World) -> None:
        self._things, surfaces = world.objects, [thing.surface for thing in world.objects]
        self._tree = KDTree(np.vstack(surfaces), balanced_tree=False)
        self._owner = np.repeat(np.arange(len(surfaces)), [len(points) for points in surfaces])

    def labelled(self, shot: Shot, regions: Sequence[Region]) -> Iterator[Visible]:
        """Boxes that are not clearly one thing, a scrap of one or bare room are left out.

        So are a detector's boxes within a thing: the books in a bookcase are no scraps.
        """
        owners = self._owners(shot)
        for box, label in ((region.box, region.label) for region in regions):
            if label and box.area < LEAST_DETECTED:
                continue
            inside = owners[tuple(slice(s.start // STRIDE, s.stop // STRIDE) for s in box.slices)]
            fills = {n: _filled(inside == n) for n in np.unique(inside[inside >= 0])}
            ranked = sorted(fills, key=lambda n: -fills[n] * np.sqrt(np.mean(inside == n)))
            if max(fills.values(), default=0) < STRAYS:
                bare = FLOOR if np.sum(inside == ON_FLOOR) > np.sum(inside == ON_WALL) else WALL
                yield Visible(bare, box, 1.0, np.nan, "")
            elif fills[n := ranked[0]] >= FILLS and (
                seen := sight_of(self._things[n], shot.pose, shot.frame.intrinsics, shot.true_depth)
            ):
                share = seen.share * np.sum(inside == n) / np.sum(owners == n)
                if share >= ENOUGH_OF_IT or np.sum(inside == n) >= LARGE * owners.size:
                    yield seen._replace(box=box, share=max(float(share), ENOUGH_OF_IT))
                elif share < 0.6 * ENOUGH_OF_IT and not label:
                    yield Visible(PART, box, 1.0, seen.distance, "")

    def _owners(self, shot: Shot) -> NDArray[np.int_]:
        """For each sampled pixel the number of its thing, ON_WALL or ON_FLOOR."""
        seen = shot.frame.intrinsics.unproject(np.nan_to_num(shot.true_depth, posinf=0), STRIDE)
        points = Viewpoint.on_robot(shot.pose, MOUNT).to_map(seen)
        gap, nearest = self._tree.query(points, distance_upper_bound=ON_SURFACE)
        owners = np.where(np.isfinite(gap), self._owner.take(nearest, mode="clip"), ON_WALL)
        return np.where(points[..., 2] < STEP_HEIGHT / 2, ON_FLOOR, owners)


def _filled(mask: NDArray[np.bool_]) -> float:
    """The share of a box that the box of a thing's pixels in it takes up."""
    rows, columns = np.nonzero(mask)
    return float((np.ptp(rows) + 1) * (np.ptp(columns) + 1) / mask.size)
