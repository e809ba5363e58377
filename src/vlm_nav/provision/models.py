"""Downloads the models before the nodes start, where the user can see the progress."""

from sae_perception import hub
from vlm_nav.settings import Settings


def fetch_models(settings: Settings) -> None:
    chosen = settings.perception
    hub.model_folder(chosen.model or hub.SMALL_MODEL)
    hub.model_folder(hub.WORDS_MODEL)
    if chosen.grounder == "detr":
        hub.model_folder(chosen.detector or hub.DETR_MODEL)
