"""The evidence for one region's being one target."""

import math
from typing import NamedTuple

SURE = 0.95
"""The confidence from which no other region need be checked for the target."""
ACCEPT = 0.6
"""The confidence from which a region counts as the target."""
DOUBT = 0.25
"""The confidence from which it deserves a better view."""


class Verdict(NamedTuple):
    target: str
    name: str
    """What the model calls the region, decoding under SAE guidance and not told the target."""
    confidence: float
    """All of the evidence combined, 0 to 1. A score, not a calibrated probability."""
    lift: float = 0.0
    """The log of how much likelier the model is to call it the target than a blank picture."""
    agreement: float = 0.0
    """How close `name` is to `target` in meaning, 0 to 1."""
    check: float = 0.0
    """The model's probability of "yes" when asked whether the region is the target."""
    detector_score: float = 0.0
    """The detector's score, if its label means the target."""
    reliability: float = 0.0
    """SAE reliability of `name`."""


def confidence(
    lift: float, agreement: float, check: float, detector_score: float, rival: float, cut_off: bool
) -> float:
    """Weigh the evidence, so that neither the detector nor a "yes" can carry a region alone.

    `rival` is the log of how much likelier the model's own name is than the target. The weights
    were set on development renders and COCO crops. SAE reliability has no weight: at the
    published layers it did not tell right names from wrong ones on crops.
    """
    certainty = detector_score**8  # DETR gives 0.9 to things that are not there
    check = min(max(check, 0.05), 0.95)
    logit = -3.2 + 1.1 * lift + 2.3 * agreement + 0.9 * math.log(check / (1 - check))
    logit += 3.0 * certainty - 0.6 * (1 - agreement) * min(max(rival, 0), 4)
    # The end of a sofa, cut off by the image's edge, looks like a chair.
    logit -= 1.5 * cut_off * (1 - certainty)
    return 1 / (1 + math.exp(-logit))
