"""Draws what the robot saw and where it went. All pictures are RGB."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from sae_perception.regions import Image
from sae_perception.verdict import ACCEPT, DOUBT
from vlm_nav.geometry import Points, Pose
from vlm_nav.memory import Candidate
from vlm_nav.navigation.costmap import FREE, OCCUPIED, Costmap
from vlm_nav.sighting import Sighting

GREEN, AMBER, GREY, BLUE, INK = (0, 140, 60), (215, 125, 0), (120,) * 3, (30, 100, 220), (40,) * 3
MAP_SIZE, TILE_WIDTH, TITLE_HEIGHT = 720, 320, 40


def annotated(color: Image, sightings: Sequence[Sighting]) -> Image:
    """Green for accepted, amber for doubtful, grey for refused, with the model's own name."""
    picture = np.ascontiguousarray(color).copy()
    ranked = sorted(sightings, key=lambda sighting: sighting.verdict.confidence)
    for sighting in {sighting.box: sighting for sighting in ranked}.values():
        verdict, box = sighting.verdict, sighting.box
        shade = GREEN if verdict.confidence >= ACCEPT else AMBER
        text = f"{verdict.target} {verdict.confidence:.2f}"
        if verdict.confidence < DOUBT:
            shade, text = GREY, verdict.name
        cv2.rectangle(picture, box[:2], box[2:], shade, 2)
        _label(picture, text, box[:2], shade, 0.7)
    return picture


def summary(
    title: str,
    costmap: Costmap,
    path: Sequence[Pose],
    candidates: Sequence[Candidate],
    looks: Sequence[tuple[int, Pose, Image]],
) -> Image:
    """The map with the path and numbered looks, beside the picture of each look."""
    tiles = [
        cv2.resize(
            seen,
            (TILE_WIDTH, TILE_WIDTH * seen.shape[0] // seen.shape[1]),
            interpolation=cv2.INTER_AREA,
        )
        for _, _, seen in looks
    ]
    tile_height = max((len(tile) for tile in tiles), default=MAP_SIZE)
    columns = math.ceil(len(tiles) / max(1, MAP_SIZE // tile_height))
    size = (TITLE_HEIGHT + max(MAP_SIZE, tile_height), MAP_SIZE + columns * TILE_WIDTH, 3)
    page = np.full(size, 255, dtype=np.uint8)
    page[TITLE_HEIGHT:, :MAP_SIZE][:MAP_SIZE] = _map(costmap, path, candidates, looks)
    for n, (tile, (number, _, _)) in enumerate(zip(tiles, looks, strict=True)):
        x, y = MAP_SIZE + n % columns * TILE_WIDTH, TITLE_HEIGHT + n // columns * tile_height
        page[y : y + len(tile) - 2, x : x + TILE_WIDTH - 2] = tile[:-2, :-2]
        _label(page, str(number), (x, y + len(tile) - 2), INK)
    cv2.putText(page, title, (10, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.8, INK, 1, cv2.LINE_AA)
    return page


def _map(
    costmap: Costmap,
    path: Sequence[Pose],
    candidates: Sequence[Candidate],
    looks: Sequence[tuple[int, Pose, Image]],
) -> Image:
    shades = np.select([costmap.cells == FREE, costmap.cells == OCCUPIED], [250, 60], 215)
    zoom = (MAP_SIZE - 40) / max(costmap.cells.shape)
    grid = cv2.resize(
        shades[::-1].astype(np.uint8), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_NEAREST
    )
    picture = np.full((MAP_SIZE, MAP_SIZE, 3), 215, dtype=np.uint8)
    picture[20 : 20 + grid.shape[0], 20 : 20 + grid.shape[1]] = grid[..., None]
    per_metre = zoom / costmap.resolution

    def pixel(point: Points) -> tuple[int, int]:
        x, y = (point[:2] - costmap.origin) * per_metre
        return round(20 + x), round(20 + grid.shape[0] - y)

    if path:
        cv2.polylines(picture, [np.array([pixel(p.xy) for p in path])], False, BLUE, 3, cv2.LINE_AA)
        cv2.circle(picture, pixel(path[0].xy), 7, BLUE, -1, cv2.LINE_AA)
    for number, pose, _ in looks:
        tip = pixel(pose.apply(np.array([40 / per_metre, 0])))
        cv2.arrowedLine(picture, pixel(pose.xy), tip, GREY, 1, cv2.LINE_AA, tipLength=0.2)
        cv2.putText(picture, str(number), tip, cv2.FONT_HERSHEY_SIMPLEX, 0.45, INK, 1, cv2.LINE_AA)
    for candidate in candidates:
        shade = GREEN if candidate.confidence >= ACCEPT and not candidate.dismissed else AMBER
        for point in candidate.surface:
            cv2.circle(picture, pixel(point), 2, shade, -1)
        x, y = pixel(candidate.surface.mean(axis=0))
        _label(picture, candidate.target + "?" * (shade == AMBER), (x - 30, y - 20), shade)
    cv2.line(picture, (20, MAP_SIZE - 8), (20 + round(per_metre), MAP_SIZE - 8), INK, 2)
    _label(picture, "1 m", (26 + round(per_metre), MAP_SIZE), INK)
    return picture


def _label(
    picture: Image, text: str, corner: Sequence[int], shade: Sequence[int], scale: float = 0.5
) -> None:
    """White text on a patch whose lower left is at `corner`, moved inside the picture."""
    (width, height), drop = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    x = max(0, min(corner[0], picture.shape[1] - width - 6))
    y = min(max(corner[1], height + drop + 4), picture.shape[0] - 1)
    cv2.rectangle(picture, (x, y - height - drop - 4), (x + width + 6, y), shade, -1)
    cv2.putText(
        picture,
        text,
        (x + 3, y - drop),
        cv2.FONT_HERSHEY_SIMPLEX,
        scale,
        (255,) * 3,
        1,
        cv2.LINE_AA,
    )
