"""Counts what a look finds and invents in real RGB-D frames that played no part in tuning."""

import json
import time
from pathlib import Path

import typer

from sae_perception.images import write_picture
from vlm_nav.files import read_frame
from vlm_nav.perception import Perception
from vlm_nav.reporting.pictures import annotated
from vlm_nav.settings import Settings

# Folder, frame, things in it and things that are not. Model-labelled from the pictures.
FRAMES = [
    ("dining_room", 1, ["chair", "cabinet"], ["refrigerator", "person"]),
    ("dining_room", 2, ["chair", "lamp"], ["bed", "tv"]),
    ("dining_room", 4, ["sofa", "armchair"], ["toilet", "backpack"]),
    ("kitchen", 3, ["chair", "cup", "table"], ["sofa", "oven"]),
    ("kitchen", 12, ["mug", "book", "tv"], ["plant", "microwave"]),
    ("kitchen", 20, ["table", "cup", "game controller"], ["laptop", "banana"]),
    ("kitchen", 28, ["magazine", "table"], ["watering can", "bicycle"]),
    ("kitchen", 33, ["chair", "cabinet"], ["dog", "fire extinguisher"]),
    ("kitchen", 43, ["tv", "mug"], ["teddy bear", "washing machine"]),
]


def main(rgbd: Path, pictures: Path | None = None, model: str = "base"):
    """RGBD holds a folder for each sequence, with a frames.json that lists its images."""
    perception = Perception.load(Settings().updated({"perception.model": model}))
    for name, index, present, absent in FRAMES:
        info = json.loads((rgbd / name / "frames.json").read_text())
        files = (rgbd / name / info["frames"][index][kind] for kind in ("color", "depth"))
        frame = read_frame(*files, ",".join(str(info[key]) for key in ("fx", "fy", "cx", "cy")))
        start = time.monotonic()
        look = perception.look(frame, present + absent)
        found = [target for target in present + absent if look.answer(target)["found"]]
        row = {
            "frame": f"{name}/{index}",
            "found": [target for target in present if target in found],
            "missed": [target for target in present if target not in found],
            "invented": [target for target in absent if target in found],
            "seconds": round(time.monotonic() - start, 1),
        }
        print(json.dumps(row), flush=True)
        if pictures:
            best = [next(s for s in look.sightings if s.verdict.target == t) for t in found]
            write_picture(pictures / f"{name}-{index}.jpg", annotated(frame.color, best))


if __name__ == "__main__":
    typer.run(main)
