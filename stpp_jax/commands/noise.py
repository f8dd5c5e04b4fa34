"""What the point process makes of a sequence's detections, for the report and the demo to show."""

from typing import NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.offline import track_table
from stpp_jax.point_process.ratings import NOISY
from tracking.scores import chance
from tracking.table import BoxTable, Video

MAP_SIDE = 128  # cells, along the picture's longer side


class Noise(NamedTuple):
    """For each of N detections, or NaN for one that was not rated, such as a copy in a swarm."""

    chances: np.ndarray  # (N,) of being noisy
    levels: np.ndarray  # (N,) the detector's own score, from 0 to 1


def track_and_rate(model: Model, detections: BoxTable, video: Video) -> tuple[BoxTable, Noise]:
    """The offline tracks from boxes alone, and the very ratings that they came from."""
    noise = Noise(*np.full((2, len(detections)), np.nan))

    def note(rated: BoxTable) -> None:
        if "ratings" in rated:
            noise.chances[rated.sources], noise.levels[rated.sources] = chance(rated.ratings[:, NOISY]), rated.levels

    return track_table(model, detections.replace(sources=np.arange(len(detections))), video, on_rated=note), noise


def noise_map(boxes: np.ndarray, chances: np.ndarray, video: Video) -> np.ndarray:
    """(H, W): how many noisy ones of (N, 4) boxes cover each cell of the picture, in an average frame."""
    size = np.array(video[:2])
    cells = np.ceil(MAP_SIDE * size / size.max()).astype(int)
    left, top = np.floor(boxes[:, :2] * cells / size).clip(0, cells).astype(int).T
    right, bottom = np.ceil(boxes[:, 2:] * cells / size).clip(0, cells).astype(int).T
    corners = np.zeros(cells[::-1] + 1)  # summed along both axes, a box's four corners fill it
    for rows, columns, sign in ((top, left, 1), (top, right, -1), (bottom, left, -1), (bottom, right, 1)):
        np.add.at(corners, (rows, columns), sign * np.nan_to_num(chances))
    return corners.cumsum(axis=0).cumsum(axis=1)[:-1, :-1].clip(0) / max(video.length, 1)
