"""The evidence for one region's being one target."""

from typing import NamedTuple

SURE = 0.8
"""The confidence that may stand in for a view from another place."""
ACCEPT = 0.6
"""The confidence from which a region counts as the target."""
DOUBT = 0.25
"""The confidence from which it deserves a better view."""


class Verdict(NamedTuple):
    target: str
    name: str
    """What the model calls the region, decoding under SAE guidance and not told the target."""
    confidence: float
    """The probability that it is the target, from the calibration's fusion of all the evidence."""
    lift: float = 0.0
    """The log of how much likelier the model is to call it the target than a blank picture."""
    agreement: float = 0.0
    """How close `name` is to `target` in meaning, 0 to 1."""
    check: float = 0.0
    """The probability that the crop holds the target, from per-head SAE and attention mass."""
    detector_score: float = 0.0
    """The detector's score, if its label means the target."""
    reliability: float = 0.0
    """SAE reliability of `name`."""
    attribute_fit: float = 1.0
    """How well it fits the target's colours and materials. `confidence` is multiplied by it."""
    routing: tuple[tuple[str, float], ...] = ()
    """A woven model's experts for this crop, with the router's weights."""
    attention: tuple[float, ...] = ()
    """Where in the crop the model looked as it named it: a square grid, row by row."""
