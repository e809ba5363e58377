"""Open3D, with a clear error where the system libraries that it links to are missing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sae_perception.errors import SetupError, first_line

try:
    import open3d
except (ImportError, OSError) as error:
    raise SetupError(
        f"Open3D does not load ({first_line(error)}); "
        "install its libraries with: sudo apt install libgl1 libgomp1 libx11-6 libudev1"
    ) from error

__all__ = ["as_cloud", "open3d"]


def as_cloud(points: NDArray[np.floating]) -> Any:
    """From rows of three coordinates, or of two for points on the plane z = 0."""
    solid = np.zeros((len(points), 3))
    solid[:, : points.shape[1]] = points
    return open3d.geometry.PointCloud(open3d.utility.Vector3dVector(solid))
