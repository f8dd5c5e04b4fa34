"""Tracks with a row for every frame: gaps filled, and ends extended."""

from typing import NamedTuple

import numpy as np

from tracking.compiled import compiled
from tracking.geometry.boxes import to_corners, to_points
from tracking.linking.tracklets import Tracklets
from tracking.table import BoxTable


class Timeline(NamedTuple):
    """D rows, with each track's together and in time order. `before` and `after` are rows of the tracks' table."""

    frames: np.ndarray  # (D,), which may lie outside the video
    ids: np.ndarray  # (D,)
    before: np.ndarray  # (D,) the track's last box up to this frame; ahead of the track, its first
    after: np.ndarray  # (D,) the track's first box from this frame on; past the track, its last
    share: np.ndarray  # (D,) how far this frame is from `before` towards `after`, 0 to 1
    seen: np.ndarray  # (D,) bool

    def between(self, values: np.ndarray) -> np.ndarray:
        """(D, C) by linear interpolation of the (N, C) values of the tracks' boxes."""
        return values[self.before] + (values[self.after] - values[self.before]) * self.share[:, None]

    def table(self, tracks: Tracklets, boxes: np.ndarray, scores: np.ndarray) -> BoxTable:
        sources = np.where(self.seen, tracks.table.sources[self.before], -1)
        classes = tracks.table.classes[self.before]
        columns = {"frames": self.frames, "boxes": boxes, "scores": scores, "ids": self.ids}
        return BoxTable(columns | {"classes": classes, "sources": sources}).bare()


def timeline_of(tracks: Tracklets, margin: int = 0) -> Timeline:
    """Every frame of every track, and `margin` more at each end."""
    table, lengths = tracks.table, tracks.ends - tracks.starts + 1 + 2 * margin
    ids = np.repeat(np.arange(len(lengths)), lengths)
    origin = np.cumsum(lengths) - lengths + margin - tracks.starts  # the row that frame 0 would have
    rows, places = np.arange(len(ids)), origin[table.ids] + table.frames
    before = np.maximum(np.searchsorted(places, rows, "right") - 1, tracks.first[ids])
    after = np.minimum(np.searchsorted(places, rows), tracks.last[ids])
    share = ((rows - places[before]) / np.maximum(places[after] - places[before], 1)).clip(0, 1)
    return Timeline(rows - origin[ids], ids, before, after, share, places[before] == rows)


def interpolate(tracks: Tracklets) -> BoxTable:
    """The tracks with every gap filled along a straight line, in frame order."""
    timeline = timeline_of(tracks)
    boxes = to_corners(timeline.between(to_points(tracks.table.boxes)))
    return timeline.table(tracks, boxes, timeline.between(tracks.table.scores[:, None])[:, 0]).by_frame()


@compiled
def smooth(values: np.ndarray, weights: np.ndarray, ids: np.ndarray, frames: float) -> np.ndarray:
    """(D, C): the weighted mean of (D, C) values around each row of a timeline, over a bell with a spread of `frames`.

    The bell is two rounds of exponential smoothing in both directions, so its width costs no time.
    """
    count, width = values.shape
    keep, sums = np.exp(-2 / frames), np.empty((count, width + 1))
    for row in range(count):
        sums[row, width] = weights[row]
        for k in range(width):
            sums[row, k] = weights[row] * values[row, k]
    for direction in (1, -1, 1, -1):
        for row in range(1, count) if direction > 0 else range(count - 2, -1, -1):
            if ids[row] == ids[row - direction]:
                for k in range(width + 1):
                    sums[row, k] += keep * sums[row - direction, k]
    for row in range(count):
        for k in range(width):
            sums[row, k] /= sums[row, width] + 1e-12
    return sums[:, :width]
