"""One row for each track: what it was, when it was there, and how far and fast it went."""

import numpy as np

from tracking.linking.tracklets import elect
from tracking.table import BoxTable

STRIDE_SECONDS = 0.5  # a path is measured in such strides, since from frame to frame jitter would add to it


def summarise_tracks(
    tracks: BoxTable, seconds: np.ndarray, positions: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Named columns, with a row for each identity in rising order.

    Args:
        tracks: In frame order. A path in pixels is that of the boxes' centres.
        seconds: (N,) the time of each box.
        positions: (N, 2) metres on the ground, which add a path and a speed in metres.
    """
    order = np.argsort(tracks.ids, kind="stable")
    tracks, seconds = tracks[order], seconds[order]
    ids, first, owners, sizes = np.unique(tracks.ids, return_index=True, return_inverse=True, return_counts=True)
    last = first + sizes - 1
    durations = seconds[last] - seconds[first]
    columns = {
        "id": ids,
        "class": elect(owners, tracks.classes, np.ones(len(tracks))),
        "first_second": seconds[first],
        "last_second": seconds[last],
    }

    strides = (seconds - seconds[first][owners]) // STRIDE_SECONDS
    is_waypoint = np.diff(strides, prepend=0) != 0
    is_waypoint[first] = is_waypoint[last] = True
    paths = {"pixels": (tracks.boxes[:, :2] + tracks.boxes[:, 2:]) / 2}
    if positions is not None:
        paths["metres"] = positions[order]
    for unit, points in paths.items():
        lengths = _path_lengths(points[is_waypoint], owners[is_waypoint])
        columns[f"path_{unit}"] = lengths
        columns[f"{unit}_per_second"] = lengths / np.where(durations > 0, durations, np.inf)
    return columns


def _path_lengths(points: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """(T,) of the lines through (N, 2) points. Each of the (N,) owners has its points together, and in time order."""
    steps = np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=1)
    return np.bincount(owners, steps * (np.diff(owners, prepend=-1) == 0)).astype(np.float64)
