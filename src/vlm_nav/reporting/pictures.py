"""Draws what the robot saw and where it went. All pictures are RGB."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from sae_perception.regions import Box, Image
from sae_perception.verdict import ACCEPT, DOUBT
from vlm_nav.geometry import Points, Pose
from vlm_nav.memory.objects import MapObject
from vlm_nav.navigation.costmap import FREE, OCCUPIED, Costmap
from vlm_nav.sighting import Sighting

GREEN, AMBER, GREY, BLUE, INK = (0, 140, 60), (215, 125, 0), (120,) * 3, (30, 100, 220), (40,) * 3
YELLOW = (255, 235, 0)
MAP_SIZE, TILE_WIDTH, TITLE_HEIGHT = 720, 320, 40


def shade_of(confidence: float) -> tuple[int, ...]:
    return GREEN if confidence >= ACCEPT else AMBER if confidence >= DOUBT else GREY


def annotated(color: Image, sightings: Sequence[Sighting]) -> Image:
    """Green for accepted, amber for doubtful, grey for refused, with the model's own name.

    Yellow shows where the model looked as it named the region.
    """
    picture = np.ascontiguousarray(color).copy()
    ranked = sorted(sightings, key=lambda sighting: sighting.verdict.confidence)
    for sighting in {sighting.box: sighting for sighting in ranked}.values():
        verdict, box = sighting.verdict, sighting.box
        shade = shade_of(verdict.confidence)
        text = verdict.name if shade == GREY else f"{verdict.target} {verdict.confidence:.2f}"
        if verdict.attention and shade != GREY:
            _tint(picture, box, np.array(verdict.attention))
        cv2.rectangle(picture, box[:2], box[2:], shade, 2)
        _label(picture, text, box[:2], shade, 0.7)
    return picture


def summary(
    title: str,
    drawn_map: Image,
    looks: Sequence[tuple[int, Image]],
) -> Image:
    """The map beside the numbered picture of each look."""
    tiles = [
        cv2.resize(
            seen,
            (TILE_WIDTH, TILE_WIDTH * seen.shape[0] // seen.shape[1]),
            interpolation=cv2.INTER_AREA,
        )
        for _, seen in looks
    ]
    tile_height = max((len(tile) for tile in tiles), default=MAP_SIZE)
    columns = math.ceil(len(tiles) / max(1, MAP_SIZE // tile_height))
    size = (TITLE_HEIGHT + max(MAP_SIZE, tile_height), MAP_SIZE + columns * TILE_WIDTH, 3)
    page = np.full(size, 255, dtype=np.uint8)
    page[TITLE_HEIGHT:, :MAP_SIZE][:MAP_SIZE] = drawn_map
    for n, (tile, (number, _)) in enumerate(zip(tiles, looks, strict=True)):
        x, y = MAP_SIZE + n % columns * TILE_WIDTH, TITLE_HEIGHT + n // columns * tile_height
        page[y : y + len(tile) - 2, x : x + TILE_WIDTH - 2] = tile[:-2, :-2]
        _label(page, str(number), (x, y + len(tile) - 2), INK)
    cv2.putText(page, title, (10, 28), cv2.FONT_HERSHEY_SIMPLEX, 0.8, INK, 1, cv2.LINE_AA)
    return page


def map_picture(
    costmap: Costmap,
    path: Sequence[Pose],
    candidates: Sequence[MapObject],
    looks: Sequence[tuple[int, Pose]],
) -> Image:
    costmap = costmap.trimmed() if (costmap.cells == FREE).any() else costmap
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
    for number, pose in looks:
        tip = pixel(pose.apply(np.array([40 / per_metre, 0])))
        cv2.arrowedLine(picture, pixel(pose.xy), tip, GREY, 1, cv2.LINE_AA, tipLength=0.2)
        cv2.putText(picture, str(number), tip, cv2.FONT_HERSHEY_SIMPLEX, 0.45, INK, 1, cv2.LINE_AA)
    for candidate in candidates:
        shade = shade_of(candidate.belief)
        for point in candidate.extent:
            cv2.circle(picture, pixel(point), 2, shade, -1)
        x, y = pixel(candidate.centre)
        _label(picture, f"{candidate.label} {candidate.belief:.2f}", (x - 30, y - 20), shade)
    cv2.line(picture, (20, MAP_SIZE - 18), (20 + round(per_metre), MAP_SIZE - 18), INK, 2)
    _label(picture, "1 m", (26 + round(per_metre), MAP_SIZE - 10), INK)
    return picture


def _tint(picture: Image, box: Box, attention: Points) -> None:
    """The model saw the box with a margin, in the middle of a square."""
    window, count = box.grown(0.1, picture.shape).slices, math.isqrt(len(attention))
    height, width = picture[window].shape[:2]
    grid = attention[: count**2].reshape(count, count).astype(np.float32)
    square = cv2.resize(grid / (grid.max() + 1e-9), (side := max(height, width), side))
    weights = 0.45 * square[(side - height) // 2 :, (side - width) // 2 :][:height, :width, None]
    picture[window] = picture[window] * (1 - weights) + weights * YELLOW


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
