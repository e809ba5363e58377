"""Downloads the models before the nodes start, where the user can see the progress."""

import sys
from collections.abc import Iterator

from sae_perception import hub
from sae_perception.saving import digest
from vlm_nav.provision.cache import cached, run_logged
from vlm_nav.settings import Settings


def model_names(settings: Settings) -> Iterator[str]:
    """The first must be here before the next is asked for, as a woven model names its parts."""
    chosen = settings.perception
    yield chosen.model_name
    if (config := hub.model_config(hub.model_folder(chosen.model_name))).get(
        "model_type"
    ) == "weave":
        yield from filter(
            None, [config.get("base"), *(one.get("source") for one in config["experts"])]
        )
    yield from (hub.WORDS_MODEL, chosen.adviser)
    if chosen.grounder == "detr":
        yield chosen.detector or hub.DETR_MODEL


def fetch_models(settings: Settings) -> None:
    for name in model_names(settings):
        hub.model_folder(name)
    chosen = settings.perception
    folder = hub.base_folder(hub.model_folder(chosen.model_name)).resolve()
    if chosen.precision in ("auto", "int8") and chosen.model in ("", "weave", "base"):
        # The first load makes the int8 weights, which briefly takes more memory than running does.
        load = "import sys; from sae_perception.vlm import Vlm; Vlm.load(*sys.argv[1:])"
        command = [sys.executable, "-c", load, str(folder), "auto", "auto"]
        cached(
            f"prepared/{digest(folder)}",
            lambda place: run_logged(command, place, f"cannot load the model in {folder}"),
            "preparing the model for this machine",
        )
