"""Tracklets as runs of rows, and the straight lines that sum them up."""

from typing import NamedTuple, Self

import numpy as np

from tracking.compiled import compiled
from tracking.table import BoxTable, Video

STILLNESS = 0.02  # seconds squared: pulls the velocity of a very short tracklet towards zero
HORIZON = 14.0  # memories, beyond which a box has no weight to speak of
LEAST_WEIGHT = 0.05  # of a box in a fit, whatever its score


class Tracklets(NamedTuple):
    """`table` holds each tracklet's rows together and in time order, with `ids` from 0."""

    table: BoxTable
    first: np.ndarray  # (T,) each tracklet's first row
    last: np.ndarray  # (T,) and its last

    @classmethod
    def of(cls, tracks: BoxTable) -> Self:
        """From boxes with any identities. Boxes whose identity is -1 are left out."""
        order = np.lexsort((tracks.frames, tracks.ids))
        table = tracks[order[tracks.ids[order] >= 0]]
        starting, ending = np.diff(table.ids, prepend=-1) != 0, np.diff(table.ids, append=-1) != 0
        return cls(table.replace(ids=np.cumsum(starting) - 1), np.flatnonzero(starting), np.flatnonzero(ending))

    @property
    def starts(self) -> np.ndarray:
        """(T,) each tracklet's first frame."""
        return self.table.frames[self.first]

    @property
    def ends(self) -> np.ndarray:
        """(T,) each tracklet's last frame."""
        return self.table.frames[self.last]

    @property
    def sizes(self) -> np.ndarray:
        """(T,) each tracklet's number of boxes."""
        return self.last - self.first + 1

    def total(self, values: np.ndarray) -> np.ndarray:
        """(T, ...): the sum of (N, ...) values over each tracklet."""
        return np.add.reduceat(values, self.first, axis=0) if len(values) else values

    def mean(self, values: np.ndarray) -> np.ndarray:
        """(T,): the mean of (N,) values over each tracklet."""
        return self.total(values) / self.sizes

    @property
    def gaps(self) -> np.ndarray:
        """(N,) frames since the row before, which mean nothing in a tracklet's first row."""
        return np.diff(self.table.frames, prepend=0)

    def cut(self, before: np.ndarray) -> Self:
        """Starts a new tracklet at each row where the (N,) mask holds."""
        return self.of(self.table.replace(ids=self.table.ids + np.cumsum(before)))

    def joined(self, groups: np.ndarray) -> Self:
        """Merges the tracklets that have the same number in the (T,) `groups`. A group of -1 is dropped."""
        return self.of(self.table.replace(ids=groups[self.table.ids]))

    def lasting(self, seconds: float, video: Video) -> Self:
        """Only those that were seen for so long, or for half of a video that is too short for that."""
        enough = self.sizes >= min(seconds * video.fps, video.length / 2)
        return self.joined(np.where(enough, np.arange(len(enough)), -1))


class Lines(NamedTuple):
    """Straight-line motion of T tracklets, on the axes of `to_points`."""

    position: np.ndarray  # (T, 4) at the row that the line is anchored to
    velocity: np.ndarray  # (T, 4) a second
    scatter: np.ndarray  # (T, 4) the root mean square distance of the points from the line

    def select(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in self))

    def relative_scatter(self, axis: int) -> np.ndarray:
        """(T,), with x and y in box heights."""
        return self.scatter[:, axis] / (np.exp(self.position[:, 3]) if axis < 2 else 1)

    def after(self, tracklets: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """(P, 4): where each of P tracklets is, so many seconds from its anchor."""
        return self.position[tracklets] + self.velocity[tracklets] * seconds[:, None]


def fit_lines(tracklets: Tracklets, points: np.ndarray, anchors: np.ndarray, fps: float, memory: float) -> Lines:
    """Least-squares lines through (N, 4) points, whose weight fades over `memory` seconds from the (T,) anchor rows."""
    table, rows = tracklets.table, np.column_stack([tracklets.first, anchors, tracklets.last])
    seconds, weights = table.frames / fps, table.scores + LEAST_WEIGHT
    return Lines(*_fit_lines(rows, seconds, weights, np.ascontiguousarray(points, np.float64), float(memory)))


@compiled
def _fit_lines(
    rows: np.ndarray, seconds: np.ndarray, weights: np.ndarray, points: np.ndarray, memory: float
) -> np.ndarray:
    """(3, T, C) as in `Lines`, for each tracklet's first, anchor and last of (T, 3) rows."""
    lines, faded = np.empty((3, len(rows), points.shape[1])), np.empty(len(seconds))
    for t in range(len(rows)):
        start = stop = anchor = rows[t, 1]
        while start > rows[t, 0] and seconds[anchor] - seconds[start - 1] < HORIZON * memory:
            start -= 1
        while stop <= rows[t, 2] and seconds[stop] - seconds[anchor] < HORIZON * memory:
            stop += 1
        mass = moment = square = 0.0
        for row in range(start, stop):
            time = seconds[row] - seconds[anchor]
            faded[row] = weights[row] * np.exp(-abs(time) / memory)
            mass, moment, square = mass + faded[row], moment + faded[row] * time, square + faded[row] * time**2
        mean_time = moment / mass
        inertia = square - moment * mean_time
        for axis in range(points.shape[1]):
            total = product = spread = 0.0
            for row in range(start, stop):
                value = points[row, axis] - points[anchor, axis]  # small, so that its square keeps its digits
                total += faded[row] * value
                product += faded[row] * value * (seconds[row] - seconds[anchor] - mean_time)
                spread += faded[row] * value**2
            velocity = product / (inertia + STILLNESS * min(memory, 1))
            unexplained = spread - total**2 / mass - 2 * velocity * product + velocity**2 * inertia
            lines[0, t, axis] = points[anchor, axis] + total / mass - velocity * mean_time
            lines[1, t, axis], lines[2, t, axis] = velocity, np.sqrt(max(unexplained / mass, 0.0))
    return lines


def elect(groups: np.ndarray, choices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For (N,) groups from 0: the choice that has the most weight in each. A group without rows gets -1."""
    options, numbers = np.unique(choices, return_inverse=True)
    ballots, ballot = np.unique(groups.astype(np.int64) * len(options) + numbers, return_inverse=True)
    ranked = ballots[np.argsort(np.bincount(ballot, weights), kind="stable")]
    winners = np.full(groups.max(initial=-1) + 1, -1)
    winners[ranked // max(len(options), 1)] = options[ranked % max(len(options), 1)]  # the heaviest is written last
    return winners


def with_track_classes(tracks: BoxTable) -> BoxTable:
    """Each box takes the class that most of its track has. One without an identity keeps its own."""
    ids, classes = tracks.ids, tracks.classes
    some_class = np.empty(ids.max(initial=0) + 2, classes.dtype)  # the last place is that of the identity -1
    some_class[ids] = classes
    if not (odd := (some_class[ids] != classes) & (ids >= 0)).any():
        return tracks
    mixed, classes = np.isin(ids, ids[odd]), classes.copy()
    classes[mixed] = elect(ids[mixed], classes[mixed], tracks.scores[mixed])[ids[mixed]]
    return tracks.replace(classes=classes)


def with_given_classes(tracks: BoxTable, detections: BoxTable) -> BoxTable:
    """After tracking that ignored classes: each detection's own, and for any other box that of most of its track."""
    given, detected = np.zeros(detections.sources.max(initial=0) + 1, np.int64), tracks.sources >= 0
    given[detections.sources] = detections.classes
    classes = given[tracks.sources]
    return tracks.replace(classes=np.where(detected, classes, elect(tracks.ids, classes, detected)[tracks.ids]))
