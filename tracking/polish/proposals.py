"""Every box that a track might have, with the evidence for a learned polish to keep, move or drop it."""

from typing import NamedTuple

import numpy as np

from tracking.geometry.boxes import offsets_between, to_corners, to_points
from tracking.geometry.camera import in_view, steadied
from tracking.geometry.surroundings import surroundings
from tracking.linking.context import Context
from tracking.linking.tracklets import Tracklets, fit_lines
from tracking.polish import evidence
from tracking.polish.timeline import Timeline, smooth, timeline_of
from tracking.table import BoxTable

EXTENSION_SECONDS = 1.0
SMOOTHING_SECONDS = (0.07, 0.2, 0.5, 1.5)
FILLED_WEIGHT = 0.03
EXTENSION_PACE = (1, 0.7, 0.3, 0.3)  # the share of each axis's velocity that goes on past the end
FASTEST = np.array([np.inf, np.inf, 1, 1])


class Proposals(NamedTuple):
    table: BoxTable  # D boxes in frame order
    features: np.ndarray  # (D, F), of about unit size
    opinions: np.ndarray  # (D, O, 4): offsets to where smoothers and nearby detections would put the box


def propose(tracks: Tracklets, context: Context, certainty: np.ndarray) -> Proposals:
    """`certainty` is, for each detection, the chance of the link that leads to it."""
    video, fps, detections = context.video, context.video.fps, context.detections
    timeline = timeline_of(tracks, round(EXTENSION_SECONDS * fps))
    scores = np.where(timeline.seen, tracks.table.scores[timeline.before], 0.0)
    steady = _fill(tracks, timeline, steadied(tracks.table, context.camera), fps)
    points = in_view(steady, timeline.frames, context.camera)
    table = timeline.table(tracks, to_corners(points), scores)

    unused = np.ones(len(detections), bool)
    unused[tracks.table.sources] = False
    spare = detections[unused]
    nearby = surroundings(table.frames, table.boxes, np.full(len(table), -2), spare)
    weights = scores**2 + FILLED_WEIGHT
    # The opinions: smoothers with and without the camera, filling without it, the raw box, and a leftover detection.
    calm = [_smoothed(steady, weights, timeline, seconds * fps) for seconds in SMOOTHING_SECONDS]
    views = [in_view(path, timeline.frames, context.camera) for path in calm]
    views += [_smoothed(points, weights, timeline, seconds * fps) for seconds in SMOOTHING_SECONDS[1:3]]
    views += [
        _fill(tracks, timeline, to_points(tracks.table.boxes), fps),
        _chosen(points, timeline.seen, context.rated.raw_boxes, table.sources),
        _chosen(points, nearby.overlap > 0.3, spare.boxes, nearby.nearest),
    ]
    opinions = np.stack([offsets_between(points, view) for view in views], axis=1).clip(-1, 1)

    columns = [
        evidence.support(tracks, timeline, scores, certainty, fps),
        evidence.crowding(table, timeline, video),
        evidence.detector_levels(timeline, context.rated.levels[tracks.table.sources], weights, fps),
        3 * nearby.overlap,
        3 * np.append(spare.scores, 0)[nearby.nearest],
        evidence.unrest(timeline, calm[1][:, 0], np.exp(steady[:, 3]), opinions, fps),
        evidence.habits(timeline, quick=opinions[:, 0], slow=opinions[:, 2], correction=opinions[:, -2], fps=fps),
    ]
    inside = np.flatnonzero((table.frames >= 0) & (table.frames < video.length))
    rows = inside[np.argsort(table.frames[inside], kind="stable")]
    return Proposals(
        table[rows],
        np.hstack([np.c_[column] for column in columns], dtype=np.float32)[rows],
        opinions.astype(np.float32)[rows],
    )


def _fill(tracks: Tracklets, timeline: Timeline, points: np.ndarray, fps: float) -> np.ndarray:
    """(D, 4): the (N, 4) points where they were seen, and straight lines in the gaps and past the ends."""
    table = tracks.table
    # A gap starts from the lightly smoothed path: the last box before an occlusion is often a poor one.
    weights = timeline.seen * table.scores[timeline.before] + 1e-6
    calm = smooth(timeline.between(points), weights, timeline.ids, 0.05 * fps)
    filled = np.where(timeline.seen[:, None], points[timeline.before], timeline.between(calm[timeline.seen]))
    for anchors, direction in ((tracks.first, -1), (tracks.last, 1)):
        seconds = (timeline.frames - table.frames[anchors][timeline.ids]) / fps
        beyond = direction * seconds > 0
        lines = fit_lines(tracks, points, anchors, fps, memory=0.3)
        lines = lines._replace(velocity=lines.velocity.clip(-FASTEST, FASTEST) * EXTENSION_PACE)
        filled[beyond] = lines.after(timeline.ids[beyond], seconds[beyond])
    return filled


def _smoothed(points: np.ndarray, weights: np.ndarray, timeline: Timeline, frames: float) -> np.ndarray:
    """Weights alone would drag a moving box towards the frames that have them, so they apply to the residual only."""
    pilot = smooth(points, np.ones(len(points)), timeline.ids, frames)
    return pilot + smooth(points - pilot, weights, timeline.ids, frames)


def _chosen(points: np.ndarray, where: np.ndarray, boxes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A copy of `points`, with those of boxes[rows] where the mask holds."""
    points = points.copy()
    points[where] = to_points(boxes[rows[where]])
    return points
