"""All that is computed once for an image, whatever is asked about it afterwards."""

from typing import NamedTuple

from sae_perception.categories import CategoryMap
from sae_perception.regions import Image
from sae_perception.vlm import View


class Scene(NamedTuple):
    view: View
    detected: dict[str, float]
    """The detector's score for each class that it knows."""
    image: Image
    categories: CategoryMap | None = None
    """Not kept when a scene is saved."""
