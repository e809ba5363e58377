"""Downloads the models before the nodes start, where the user can see the progress."""

import sys

from sae_perception import hub
from sae_perception.saving import digest
from vlm_nav.provision.cache import cached, run_logged
from vlm_nav.settings import Settings


def fetch_models(settings: Settings) -> None:
    chosen = settings.perception
    folder = hub.model_folder(chosen.model or hub.SMALL_MODEL).resolve()
    hub.model_folder(hub.WORDS_MODEL)
    if chosen.grounder == "detr":
        hub.model_folder(chosen.detector or hub.DETR_MODEL)
    if chosen.precision in ("auto", "int8") and not chosen.model:
        # The first load makes the int8 weights, which briefly takes more memory than running does.
        load = "import sys; from sae_perception.vlm import Vlm; Vlm.load(*sys.argv[1:])"
        command = [sys.executable, "-c", load, str(folder), "auto", "auto"]
        cached(
            f"prepared/{digest(folder)}",
            lambda place: run_logged(command, place, f"cannot load the model in {folder}"),
            "preparing the model for this machine",
        )
