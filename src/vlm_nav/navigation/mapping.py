"""The built-in map: a grid from scans, with odometry corrected by matching scans to it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from sae_perception.point_clouds import as_cloud, open3d
from vlm_nav.geometry import Points, Pose
from vlm_nav.navigation.costmap import FREE, OCCUPIED, UNKNOWN, Costmap
from vlm_nav.scans import Scan

RESOLUTION = 0.05
SIZE = 1200
"""Cells a side: 60 m, centred on the start."""
_CORNER = -SIZE * RESOLUTION / 2
_HIT, _MISS, _SURE = 3, 1, 6


class Layer:
    """Evidence of obstacles from one sensor. A sensor clears only what it marked itself."""

    def __init__(self) -> None:
        self.evidence = np.zeros((SIZE, SIZE), dtype=np.int8)
        self.seen = np.zeros((SIZE, SIZE), dtype=bool)

    def add(self, scan: Scan, pose: Pose) -> None:
        source = _cells(pose.xy[None])
        ends, hits = _cells(pose.apply(scan.reaches())), _cells(pose.apply(scan.hits()))
        low = np.clip(np.vstack([source, ends]).min(axis=0), 0, SIZE)
        high = np.clip(np.vstack([source, ends]).max(axis=0) + 1, 0, SIZE)
        if not len(ends) or (high <= low).any():
            return
        window = np.s_[low[1] : high[1], low[0] : high[0]]
        change = np.zeros(self.seen[window].shape, dtype=np.uint8)
        beams = np.stack([np.broadcast_to(source, ends.shape), ends], axis=1) - low
        cv2.polylines(change, list(beams.astype(np.int32)), isClosed=False, color=1)
        hits = hits[((hits >= low) & (hits < high)).all(axis=1)] - low
        change[hits[:, 1], hits[:, 0]] = 2
        evidence = self.evidence[window] + np.array([0, -_MISS, _HIT], dtype=np.int8)[change]
        self.evidence[window] = np.clip(evidence, 0, _SURE)
        self.seen[window] |= change > 0


class Mapper:
    """Keeps the map and the drift of odometry from it. The map frame is where odometry started."""

    def __init__(self) -> None:
        self.correction = Pose()
        """The odometry frame in the map frame."""
        self._lidar, self._hazards = Layer(), Layer()
        self._landmarks = open3d.geometry.PointCloud()
        self._matched_at: Pose | None = None
        self._mapped_at: Pose | None = None

    def add_scan(self, scan: Scan, odometry: Pose) -> None:
        if _moved(self._matched_at, odometry, 0.1, 0.1):
            self._matched_at = odometry
            self._match(scan.hits(), odometry)
        self._lidar.add(scan, self.correction.compose(odometry))

    def add_hazards(self, scan: Scan, odometry: Pose) -> None:
        self._hazards.add(scan, self.correction.compose(odometry))

    def costmap(self) -> Costmap | None:
        """The part of the map seen so far."""
        x, y, width, height = cv2.boundingRect(self._lidar.seen.view(np.uint8))
        if not width:
            return None
        window = np.s_[y : y + height, x : x + width]
        # Closing fills the gaps between distant beams.
        seen = cv2.morphologyEx(
            self._lidar.seen[window].view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8)
        )
        cells = np.where(seen, FREE, UNKNOWN).astype(np.int8)
        cells[(self._lidar.evidence[window] > 1) | (self._hazards.evidence[window] > 1)] = OCCUPIED
        return Costmap(cells, (_CORNER + x * RESOLUTION, _CORNER + y * RESOLUTION), RESOLUTION)

    def _match(self, hits: Points, odometry: Pose) -> None:
        if len(hits) < 30:
            return
        guess = self.correction.compose(odometry)
        if self._landmarks.has_points():
            icp = open3d.pipelines.registration
            scan = as_cloud(guess.apply(hits))
            fit = icp.registration_icp(scan, self._landmarks, max_correspondence_distance=0.1)
            move = fit.transformation
            # Flat clouds also fit upside down.
            if fit.fitness > 0.4 and move[2, 2] > 0:
                shift = Pose(move[0, 3], move[1, 3], np.arctan2(move[1, 0], move[0, 0]))
                guess = shift.compose(guess)
                self.correction = guess.compose(odometry.inverse())
        if _moved(self._mapped_at, guess, 0.5, np.inf):
            self._mapped_at = guess
            self._landmarks = (self._landmarks + as_cloud(guess.apply(hits))).voxel_down_sample(
                0.02
            )


def _moved(start: Pose | None, end: Pose, distance: float, angle: float) -> bool:
    if start is None:
        return True
    return start.distance_to(end.xy) > distance or abs(start.inverse().compose(end).yaw) > angle


def _cells(points: Points) -> NDArray[np.int_]:
    """Column and row."""
    return np.asarray(np.floor((points - _CORNER) / RESOLUTION).astype(int))
