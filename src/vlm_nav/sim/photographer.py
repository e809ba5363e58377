"""Saves one frame from each camera of a studio world. Start it with `server.client_command`."""

import io
import signal
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sae_perception.saving import write_whole


def main(folder: Path, cameras: int) -> None:
    from gz.msgs11.image_pb2 import Image
    from gz.transport14 import Node

    parts: defaultdict[int, dict[str, Any]] = defaultdict(dict)

    def keep(number: int, name: str, dtype: type, image: Any) -> None:
        # The first frames are drawn before the textures are loaded, and are black.
        if name not in parts[number] and image.header.stamp.sec >= 1:
            pixels: Any = np.frombuffer(image.data, dtype).reshape(image.height, image.width, -1)
            parts[number][name] = pixels.squeeze()
            if len(parts[number]) == 2:
                np.savez_compressed(content := io.BytesIO(), **parts[number])
                write_whole(folder / f"{number}.npz", content.getvalue())

    node = Node()
    for n in range(cameras):
        node.subscribe(Image, f"/camera{n}/image", partial(keep, n, "color", np.uint8))
        node.subscribe(Image, f"/camera{n}/depth_image", partial(keep, n, "depth", np.float32))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pause()


if __name__ == "__main__":
    sys.path.append(sys.argv[1])  # last, so that only what we lack comes from Gazebo's prefix
    main(Path(sys.argv[2]), int(sys.argv[3]))
