"""Every box that a track might have, and several opinions of where each should be."""

import functools

import numpy as np

from tracking.geometry.boxes import offsets_between, to_corners, to_points
from tracking.geometry.camera import in_view, steadied
from tracking.geometry.surroundings import NOBODY, Surroundings, surroundings
from tracking.linking.tracklets import Tracklets, fit_lines
from tracking.polish.timeline import smooth, timeline_of
from tracking.table import BoxTable, Video

EXTENSION_SECONDS = 1.0
EXTENSION_MEMORY = 0.3  # seconds of a track's end that set its course
EXTENSION_PACE = (1, 0.7, 0.3, 0.3)  # the share of each axis's velocity that goes on past the end
FASTEST = np.array([np.inf, np.inf, 1, 1])
GAP_SMOOTHING = 0.05  # seconds
SMOOTHING_SECONDS = {"brief": 0.07, "short": 0.2, "long": 0.5, "longest": 1.5}
FILLED_WEIGHT = 0.03
SURE, BRIDGE_SECONDS = 0.9, 0.75
FLAWS = 0.04
SPARE_IOU = 0.3
# Smoothers that allow for the camera and that do not, filling without the camera, the raw box, and a spare detection.
OPINIONS = (*(f"steady_{name}" for name in SMOOTHING_SECONDS), "plain_short", "plain_long", "plain_fill")
OPINIONS += ("raw_box", "spare_box")


class Proposals:
    """D boxes along the tracks' timeline, which reaches past their ends and may reach outside the video.

    Attributes:
        table: The boxes. One that stands for no detection has the score 0.
        steady: (D, 4) their points, as a still camera would see them.
        spare: The detections that are on no track.
        opinions: (D, 4) offsets for each of OPINIONS.
    """

    def __init__(self, tracks: Tracklets, detections: BoxTable, video: Video) -> None:
        self.tracks, self.video = tracks, video
        self.timeline = timeline = timeline_of(tracks, round(EXTENSION_SECONDS * video.fps))
        self.steady = self._filled(steadied(tracks.table, video.camera_path))
        points = in_view(self.steady, timeline.frames, video.camera_path)
        scores = np.where(timeline.seen, tracks.table.scores[timeline.before], 0.0)
        boxes = to_corners(points)
        raw_boxes = np.where(timeline.seen[:, None], tracks.table.raw_boxes[timeline.before], boxes)
        self.table = timeline.table(tracks, boxes, scores).replace(raw_boxes=raw_boxes, bridging=self._bridging())
        self.weights = scores**2 + FILLED_WEIGHT
        self.spare = detections.bare()[~np.isin(detections.sources, tracks.table.sources)]
        self.among_spare = self.among(self.spare.replace(ids=np.full(len(self.spare), NOBODY)))

        self.steady_paths = {name: self._path(self.steady, seconds) for name, seconds in SMOOTHING_SECONDS.items()}
        views = [in_view(path, timeline.frames, video.camera_path) for path in self.steady_paths.values()]
        views += [
            self._path(points, SMOOTHING_SECONDS["short"]),
            self._path(points, SMOOTHING_SECONDS["long"]),
            self._filled(to_points(tracks.table.boxes)),
            to_points(raw_boxes),
            _chosen(points, self.among_spare.overlap > SPARE_IOU, self.spare.boxes, self.among_spare.nearest),
        ]
        offsets = (offsets_between(points, view).clip(-1, 1) for view in views)
        self.opinions = dict(zip(OPINIONS, offsets, strict=True))

    @functools.cached_property
    def detected(self) -> BoxTable:
        return self.table[self.timeline.seen].by_frame()

    @functools.cached_property
    def among_detected(self) -> Surroundings:
        return self.among(self.detected)

    def among(self, others: BoxTable) -> Surroundings:
        return surroundings(self.table.frames, self.table.boxes, self.table.ids, others)

    def smoothed(self, values: np.ndarray, seconds: float, weights: np.ndarray | None = None) -> np.ndarray:
        """(D,): the mean of (D,) values around each box of its track."""
        weights = np.ones(len(values)) if weights is None else weights
        return smooth(values.astype(np.float64)[:, None], weights, self.timeline.ids, seconds * self.video.fps)[:, 0]

    @property
    def flawless(self) -> bool:
        """Whether the detections seem to be somebody's labels: all score 1, and next to none is missing or stray."""
        seen = self.tracks.table
        missing = (self.tracks.ends - self.tracks.starts + 1).sum() - len(seen)
        return bool((seen.levels[seen.sources >= 0] == 1).all() and missing + len(self.spare) < FLAWS * len(seen))

    def _bridging(self) -> np.ndarray:
        """(D,) bool: in a short gap, whose two ends and whose link are all sure."""
        table, before, after = self.tracks.table, self.timeline.before, self.timeline.after
        least = np.minimum.reduce([table.scores[before], table.scores[after], table.link_chances[after]])
        frames = table.frames[after] - table.frames[before]
        return (least > SURE) & (frames > 0) & (frames <= BRIDGE_SECONDS * self.video.fps)

    def _filled(self, points: np.ndarray) -> np.ndarray:
        """(D, 4): the tracks' (N, 4) points where they were seen, and straight lines in the gaps and past the ends."""
        tracks, timeline, fps = self.tracks, self.timeline, self.video.fps
        # A gap starts from the lightly smoothed path: the last box before an occlusion is often a poor one.
        weights = timeline.seen * tracks.table.scores[timeline.before] + 1e-6
        calm = smooth(timeline.between(points), weights, timeline.ids, GAP_SMOOTHING * fps)
        filled = np.where(timeline.seen[:, None], points[timeline.before], timeline.between(calm[timeline.seen]))
        for anchors, direction in ((tracks.first, -1), (tracks.last, 1)):
            seconds = (timeline.frames - tracks.table.frames[anchors][timeline.ids]) / fps
            beyond = direction * seconds > 0
            lines = fit_lines(tracks, points, anchors, fps, EXTENSION_MEMORY)
            lines = lines._replace(velocity=lines.velocity.clip(-FASTEST, FASTEST) * EXTENSION_PACE)
            filled[beyond] = lines.after(timeline.ids[beyond], seconds[beyond])
        return filled

    def _path(self, points: np.ndarray, seconds: float) -> np.ndarray:
        """Weights alone would drag a moving box towards the frames that have them, so they smooth the residual only."""
        ids, frames = self.timeline.ids, seconds * self.video.fps
        pilot = smooth(points, np.ones(len(points)), ids, frames)
        return pilot + smooth(points - pilot, self.weights, ids, frames)


def _chosen(points: np.ndarray, where: np.ndarray, boxes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A copy of `points`, with those of boxes[rows] where the mask holds."""
    points = points.copy()
    points[where] = to_points(boxes[rows[where]])
    return points
