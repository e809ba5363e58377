"""A memory with its map, in one file: NumPy's zip of arrays, with a JSON index and no pickles."""

import io
import json
import zipfile
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np

from sae_perception.errors import InputError, first_line
from sae_perception.saving import write_whole
from vlm_nav.camera import Intrinsics, PackedFrame, Viewpoint
from vlm_nav.geometry import Pose
from vlm_nav.memory import alignment
from vlm_nav.memory.memory import MAX_VIEWS, Memory
from vlm_nav.memory.objects import Glimpse, MapObject
from vlm_nav.memory.views import KeptView
from vlm_nav.navigation.costmap import Costmap

FORMAT_VERSION = 1
MAX_BYTES = 1 << 30


class MemoryFile:
    """What it holds is neither used nor replaced until the robot recognises its map."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._waiting = read_memory(path) if path.exists() else None

    def restore(self, memory: Memory, costmap: Costmap) -> bool:
        """Returns whether it was added to the memory by this call."""
        saved = self._waiting
        if not (saved and saved.map and (frame := alignment.placed(saved.map, costmap))):
            return False
        for thing in saved.objects:
            thing.surface, thing.extent = frame.apply(thing.surface), frame.apply(thing.extent)
            thing.seen_from = frame.compose(thing.seen_from)
            thing.age()
            if not any(new.label == thing.label and new.coincides(thing) for new in memory.objects):
                memory.keep(thing)
        for view in saved.views:
            view.viewpoint = view.viewpoint.moved(frame)
        memory.views = (saved.views + memory.views)[-MAX_VIEWS:]
        memory.map, self._waiting = alignment.moved(saved.map, frame), None
        return True

    def save(self, memory: Memory, costmap: Costmap) -> None:
        if self._waiting:
            raise InputError(
                f"{self.path} is of a place that was not recognised, and is left as it is"
            )
        write_memory(self.path, memory, costmap.filled_from(memory.map))


def write_memory(path: Path, memory: Memory, costmap: Costmap) -> None:
    costmap = costmap.trimmed()
    arrays: dict[str, Any] = {"map": costmap.cells}
    index: dict[str, Any] = {"version": FORMAT_VERSION, "objects": [], "views": []}
    index |= {"origin": costmap.origin, "resolution": costmap.resolution}
    for n, thing in enumerate(memory.objects):
        index["objects"].append(
            {"label": thing.label, "seen_from": thing.seen_from, "glimpses": thing.glimpses}
        )
        arrays |= {f"surface{n}": thing.surface, f"extent{n}": thing.extent}
    for n, view in enumerate(memory.views):
        facts = {"words": view.words, "asked": view.asked, "camera": astuple(view.frame.intrinsics)}
        index["views"].append(facts | {"viewpoint": view.viewpoint.matrix.tolist()})
        for name in ("color", "depth"):
            arrays[f"{name}{n}"] = np.frombuffer(getattr(view.frame, name), np.uint8)
    np.savez(
        content := io.BytesIO(), index=np.frombuffer(json.dumps(index).encode(), "u1"), **arrays
    )
    write_whole(path, content.getvalue())


def read_memory(path: Path) -> Memory:
    memory = Memory()
    try:
        with np.load(path) as arrays:
            if sum(member.file_size for member in arrays.zip.infolist()) > MAX_BYTES:
                raise InputError(f"{path} is over {MAX_BYTES >> 30} GB: not a memory")
            if (index := json.loads(arrays["index"].tobytes()))["version"] > FORMAT_VERSION:
                raise InputError(f"{path} is a memory of a later release; upgrade vlm_nav")
            memory.map = Costmap(arrays["map"], tuple(index["origin"]), index["resolution"])
            for n, one in enumerate(index["objects"]):
                glimpses = [Glimpse(Pose(*place), *rest) for place, *rest in one["glimpses"]]
                points = arrays[f"surface{n}"], arrays[f"extent{n}"]
                memory.keep(MapObject(0, one["label"], *points, Pose(*one["seen_from"]), glimpses))
            for n, one in enumerate(index["views"]):
                color, depth = (arrays[f"{name}{n}"].tobytes() for name in ("color", "depth"))
                frame = PackedFrame(color, depth, Intrinsics(*one["camera"]))
                viewpoint = Viewpoint(np.array(one["viewpoint"]))
                memory.views.append(KeptView(viewpoint, frame, one["words"], one["asked"]))
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or first_line(error).split(".")[0]
        raise InputError(f"{path} is not a saved memory: {reason}") from None
    return memory
