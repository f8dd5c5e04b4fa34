"""Which tracklets could follow which."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tracking.geometry.boxes import to_corners
from tracking.geometry.camera import in_view, steadied
from tracking.geometry.neighbours import overlapping_by_frame
from tracking.geometry.surroundings import NOBODY, Surroundings, surroundings, visibility_weights
from tracking.linking.appearance import Appearance, appearance_at
from tracking.linking.tracklets import Lines, Tracklets, fit_lines
from tracking.table import BoxTable, Video

MOST_SUCCESSORS = 8
LARGEST_LOG_RATIO = 0.9  # of the heights
REACH, REACH_GROWTH = 0.4, 0.8  # box heights from the line: at once, and more by the root of the seconds
SWERVE = 0.3  # of the way that it would have come on its line, more
GROWTH_COST, WAIT_COST = 2.0, 0.1  # in reaches, for ranking successors: of a unit of log height, and of a second
MEMORIES = {"short": 0.1, "medium": 0.5, "long": 2.0}  # seconds over which the lines at a tracklet's end are fitted
LEAVING_SECONDS = 0.6
CROSSING_STOPS = np.array([0.2, 0.5, 0.8])


def _kept(method: Callable[[Any, float], Any]) -> Callable[[Any, float], Any]:
    """Works a method's result out once for each instance and argument."""

    @functools.wraps(method)
    def recall(self: Any, argument: float) -> Any:
        if (method, argument) not in self.kept:
            self.kept[method, argument] = method(self, argument)
        return self.kept[method, argument]

    return recall


class Candidates:
    """P pairs of an earlier and a later tracklet, and what their features share, worked out when first asked for.

    Whatever comes in twos is for the tail of the earlier tracklet, and for the head of the later one.
    """

    def __init__(self, tracklets: Tracklets, detections: BoxTable, video: Video, longest_gap: float) -> None:
        self.tracklets, self.detections, self.video = tracklets, detections, video
        self.kept: dict = {}
        self.points = steadied(tracklets.table, video.camera_path)
        self.ends = tracklets.last, tracklets.first  # (T,) rows of the table
        tails, heads = self.tracklet_lines(MEMORIES["medium"])
        near = candidate_pairs(tracklets, tails, heads, video.fps, longest_gap)
        self.pairs = np.unique(np.concatenate([near, _on_one_track(tracklets, longest_gap * video.fps)]), axis=0)
        if not tracklets.table.embeddings.size:  # only its looks can tell that one who enters has been here before
            self.pairs = self.pairs[~self._by_the_outside(tails, heads)]
        self.sides = self.pairs.T  # (P,) tracklets
        self.rows = [ends[side] for ends, side in zip(self.ends, self.sides, strict=True)]  # (P,) rows of the table
        self.gaps = tracklets.starts[self.sides[1]] - tracklets.ends[self.sides[0]]  # frames
        self.seconds = self.gaps / video.fps

    def _by_the_outside(self, tails: Lines, heads: Lines) -> np.ndarray:
        """(P,) bool: the earlier tracklet was on its way out of the image, and the later one on its way in."""
        video, frames = self.video, (self.tracklets.ends, self.tracklets.starts)
        everyone, outside = np.arange(len(frames[0])), list[Any]()
        for lines, at, seconds in zip((tails, heads), frames, (LEAVING_SECONDS, -LEAVING_SECONDS), strict=True):
            centres = in_view(lines.after(everyone, np.full(len(at), seconds)), at, video.camera_path)[:, :2]
            outside.append(((centres < 0) | (centres > video[:2])).any(axis=1))
        earlier, later = self.pairs.T
        long = frames[1][later] - frames[0][earlier] > LEAVING_SECONDS * video.fps
        return outside[0][earlier] & outside[1][later] & long

    @_kept
    def tracklet_lines(self, memory: float) -> list[Lines]:
        return [fit_lines(self.tracklets, self.points, ends, self.video.fps, memory) for ends in self.ends]

    @_kept
    def lines(self, memory: float) -> list[Lines]:
        """Those of each pair."""
        return list(map(Lines.select, self.tracklet_lines(memory), self.sides))

    @_kept
    def heights(self, memory: float) -> np.ndarray:
        """(P,) pixels: the geometric mean of both sides."""
        return np.exp(sum(lines.position[:, 3] for lines in self.lines(memory)) / 2)

    @_kept
    def levels(self, memory: float) -> list[np.ndarray]:
        """(P,) the detector's own scores at the gap."""
        levels = self.tracklets.table.levels[:, None]
        lines = (fit_lines(self.tracklets, levels, ends, self.video.fps, memory) for ends in self.ends)
        return [line.position[side, 0] for line, side in zip(lines, self.sides, strict=True)]

    @_kept
    def appearances(self, memory: float) -> list[Appearance]:
        """Those of each pair."""
        frames = memory * self.video.fps
        each = (appearance_at(self.tracklets, ends, self.appearance_weights, frames) for ends in self.ends)
        return list(map(Appearance.select, each, self.sides))

    @functools.cached_property
    def appearance_weights(self) -> np.ndarray:
        table = self.tracklets.table
        hidden = surroundings(table.frames, table.boxes, table.ids, table.bare().by_frame()).hidden
        return table.scores * visibility_weights(hidden) * table.whitened.any(axis=1)

    @functools.cached_property
    def tracked(self) -> BoxTable:
        """The detections that the association core took, under its identities."""
        return self.detections.bare().replace(ids=self.detections.serials)[self.detections.serials >= 0]

    @functools.cached_property
    def surroundings(self) -> list[Surroundings]:
        """Of each tracklet's ends."""
        table = self.tracklets.table
        return [surroundings(table.frames[at], table.boxes[at], table.serials[at], self.tracked) for at in self.ends]

    @functools.cached_property
    def crossing(self) -> dict[str, np.ndarray]:
        """(P, stops) along the straight way across the gap: the surroundings, and the IoU with untracked boxes."""
        start, stop = (lines.position[:, None] for lines in self.lines(MEMORIES["short"]))
        departures = self.tracklets.ends[self.sides[0], None]
        frames = np.round(departures + self.gaps[:, None] * CROSSING_STOPS).astype(np.int64).ravel()
        way = (start + (stop - start) * CROSSING_STOPS[:, None]).reshape(-1, 4)
        where = frames, to_corners(in_view(way, frames, self.video.camera_path)), np.full(len(frames), NOBODY)
        strays = self.detections.bare()[self.detections.serials < 0]
        found = surroundings(*where, self.tracked)._asdict() | {"stray_overlap": surroundings(*where, strays).overlap}
        return {name: values.reshape(-1, len(CROSSING_STOPS)) for name, values in found.items()}


def candidate_pairs(tracklets: Tracklets, tails: Lines, heads: Lines, fps: float, longest_gap: float) -> np.ndarray:
    """(P, 2): an earlier and a later tracklet of one class, near enough in time, place and size. In order of the first.

    `tails` and `heads` are the lines at the tracklets' last and first boxes.
    """
    everyone, span = np.arange(len(tracklets.first)), max(round(longest_gap * fps), 1)
    heights = np.exp(tails.position[:, 3])
    now, then = tails.position[:, :2], tails.after(everyone, np.full(len(everyone), span / fps))[:, :2]
    swerve = SWERVE * np.linalg.norm(then - now, axis=1)
    margin = (heights * _reach(span / fps) + swerve)[:, None] + np.exp(tails.position[:, 2:3]) * [0.5, 0]
    areas = np.hstack([np.minimum(now, then) - margin, np.maximum(now, then) + margin])
    # With time cut into spans, a successor starts in the span where its predecessor ends, or in the next.
    spans = np.concatenate([tracklets.starts // span, tracklets.starts // span - 1])
    early, late = np.argsort(tracklets.ends), np.argsort(spans)
    boxes = to_corners(heads.position)[late % max(len(everyone), 1)]
    found = overlapping_by_frame(areas[early], tracklets.ends[early] // span, boxes, spans[late])
    a, b = early[found[:, 0]], late[found[:, 1]] % max(len(everyone), 1)

    gaps, classes = tracklets.starts[b] - tracklets.ends[a], tracklets.table.classes[tracklets.first]
    growth = abs(heads.position[b, 3] - tails.position[a, 3])
    possible = (gaps > 0) & (gaps <= span) & (classes[a] == classes[b]) & (growth < LARGEST_LOG_RATIO)
    a, b, seconds, growth = a[possible], b[possible], gaps[possible] / fps, growth[possible]
    shift = heads.position[b] - tails.position[a]
    misses = [shift - velocity * seconds[:, None] for velocity in (0, tails.velocity[a], heads.velocity[b])]
    distance = np.min([np.hypot(miss[:, 0], miss[:, 1]) for miss in misses], axis=0) / heights[a]
    order = np.lexsort((distance / _reach(seconds) + GROWTH_COST * growth + WAIT_COST * seconds, a))
    a, b = a[order], b[order]
    return np.stack([a, b], axis=1)[np.arange(len(a)) - np.searchsorted(a, a) < MOST_SUCCESSORS]


def _on_one_track(tracklets: Tracklets, longest_gap: float) -> np.ndarray:
    """(P, 2): the tracklets that the core had one after the other, anywhere, but within so many frames."""
    serials = tracklets.table.serials
    ends = np.concatenate([tracklets.first, tracklets.last])
    order = ends[np.lexsort((tracklets.table.frames[ends], serials[ends]))]
    rows = np.column_stack([order[:-1], order[1:]])[np.diff(serials[order]) == 0]
    a, b = tracklets.table.ids[rows].T
    gaps = tracklets.starts[b] - tracklets.ends[a]
    return np.column_stack([a, b])[(gaps > 0) & (gaps <= max(longest_gap, 1))]


def _reach(seconds: np.ndarray | float) -> np.ndarray:
    """How far from its line, in box heights, an object may be after some time."""
    return REACH + REACH_GROWTH * np.sqrt(seconds)
