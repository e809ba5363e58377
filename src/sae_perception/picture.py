"""Draws an image's segments, and where the model looked as it named each object."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from sae_perception.guard import Thing
from sae_perception.regions import Image
from sae_perception.scene import Scene

COLUMNS, MAX_OBJECTS, INCHES = 4, 23, 3.2
GOOD, DOUBTFUL, BAD = "#00753a", "#9a5b00", "#c01c28"


def draw(scene: Scene, things: Sequence[Thing]) -> Image:
    """With too many objects, the least reliable are the ones shown."""
    doubted = {thing.name for thing in sorted(things, key=lambda t: t.reliability)[:MAX_OBJECTS]}
    shown = [thing for thing in things if thing.name in doubted]
    height, width = scene.image.shape[:2]
    columns, rows = min(COLUMNS, len(shown) + 1), len(shown) // COLUMNS + 1
    tall = INCHES * np.clip(height / width, 0.3, 2) + 0.4
    figure = Figure((columns * INCHES, rows * tall), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False).ravel()
    for panel in panels:
        panel.set_axis_off()
    panels[0].imshow(scene.image)
    panels[0].set_title("segments")
    if scene.categories is not None:
        tint = colormaps["tab20"](np.unique(scene.categories, return_inverse=True)[1] % 20)
        panels[0].imshow(tint, alpha=0.55 * (scene.categories > 0))
    patches = scene.view.patches.numpy() * ([width, height] * 2)
    usual = sum(t.attention / t.attention.sum() / len(things) for t in things if things[1:])
    for panel, thing in zip(panels[1:], shown, strict=False):
        panel.imshow(scene.image)
        # A few tokens draw attention whatever is named, so what all objects share is taken off.
        excess = (thing.attention / thing.attention.sum() - usual).clamp(min=0)
        weights = (excess / (excess.max() + 1e-12)).tolist()
        # Tiles and the whole image may both cover a place; only the finest patches are drawn.
        sizes = patches[:, 2] - patches[:, 0]
        for n in np.flatnonzero(sizes < 1.01 * sizes.min()):
            corner, size = patches[n, :2] - 0.5, patches[n, 2:] - patches[n, :2]
            shade = (0, 0, 0, 0.75 * (1 - weights[n] ** 0.5))
            panel.add_patch(Rectangle(tuple(corner), *size, facecolor=shade, antialiased=False))
        colour = GOOD if thing.reliability >= 0.8 else DOUBTFUL if thing.reliability >= 0.5 else BAD
        panel.set_title(f"{thing.name}  {thing.reliability:.2f}", color=colour, parse_math=False)
    (canvas := FigureCanvasAgg(figure)).draw()
    return np.array(canvas.buffer_rgba())[..., :3]
