"""The evidence for keeping and moving the boxes of a timeline, in (D, F) blocks of about unit size."""

import numpy as np

from tracking.features import magnitude
from tracking.geometry.boxes import paired_iou
from tracking.geometry.surroundings import border_room, surroundings
from tracking.linking.tracklets import Tracklets
from tracking.polish.timeline import Timeline, smooth
from tracking.table import BoxTable, Video


def support(tracks: Tracklets, timeline: Timeline, scores: np.ndarray, certainty: np.ndarray, fps: float) -> np.ndarray:
    """How near, how many and how good the track's own detections are."""
    table, ids, seen = tracks.table, timeline.ids, timeline.seen
    since, until = (abs(timeline.frames - table.frames[rows]) / fps for rows in (timeline.before, timeline.after))
    gap = (table.frames[timeline.after] - table.frames[timeline.before]) / fps
    inward = np.minimum(timeline.frames - tracks.starts[ids], tracks.ends[ids] - timeline.frames) / fps
    signals, even = np.column_stack([seen, scores]), np.ones(len(ids))
    local = [smooth(signals, even, ids, seconds * fps) for seconds in (0.1, 0.4, 1.5)]
    columns = [
        2.0 * seen,
        np.where(seen, np.log((scores + 0.01) / (1.01 - scores)) / 2, 0),
        2.0 * (inward < 0),
        np.arcsinh(5 * inward.clip(max=3)),
        magnitude(np.minimum(since, until), 0.07),
        magnitude(gap, 0.1),
        np.where(gap > 0, 5 * (1 - certainty[table.sources[timeline.after]]), 0),
        magnitude(np.minimum(tracks.total(table.scores) / fps, 8), 0.2)[ids],
        (8 * tracks.total(table.scores) / tracks.sizes - 7)[ids],
        (3 * tracks.sizes / (tracks.ends - tracks.starts + 1) - 2)[ids],
        *(3 * means[:, 0] - 2 for means in local),
        *(6 * means[:, 1] / (means[:, 0] + 1e-6) - 5 for means in local),
    ]
    return np.column_stack(columns)


def crowding(table: BoxTable, timeline: Timeline, video: Video) -> np.ndarray:
    """Whether a box is hidden, doubles another track's, or is leaving the image."""
    seen, gaps = table[timeline.seen].by_frame(), table[timeline.before != timeline.after].by_frame()
    detected, guessed = (surroundings(table.frames, table.boxes, table.ids, others) for others in (seen, gaps))
    rival = np.append(seen.scores, 0)[detected.nearest]
    visible = paired_iou(table.boxes, table.boxes.clip(0, (video.width, video.height) * 2))
    covers = np.column_stack([detected.hidden, detected.overlap])
    hidden = smooth(covers, np.ones(len(table)), table.ids, 0.5 * video.fps)
    columns = (
        3 * detected.hidden - 1,
        3 * detected.covered - 1,
        4 * detected.overlap - 1,
        4 * detected.overlap * (rival - table.scores),
        4 * guessed.overlap,
        4 - 4 * visible,
        np.log((table.boxes[:, 3] - table.boxes[:, 1]) / video.height) + 1.7,
    )
    return np.column_stack([*columns, 3 * hidden - 1, 2 - 2 * np.tanh(2 * border_room(table.boxes, video))])


def detector_levels(timeline: Timeline, levels: np.ndarray, weights: np.ndarray, fps: float) -> np.ndarray:
    """The detector's own scores, from the (N,) levels of the tracks' boxes: around each row, and in it."""
    around = smooth(timeline.between(levels[:, None]), weights, timeline.ids, 0.3 * fps)
    return np.column_stack([4 * around - 3, np.where(timeline.seen, 4 * levels[timeline.before] - 3, 0)])


def unrest(timeline: Timeline, path: np.ndarray, heights: np.ndarray, opinions: np.ndarray, fps: float) -> np.ndarray:
    """The speed along the (D,) x positions of `path`, and how far each of the (D, O, 4) opinions is from the box."""
    speed = np.diff(path, prepend=0) * (np.diff(timeline.ids, prepend=-1) == 0) * fps / heights
    distances = abs(opinions[..., :2]) + abs(opinions[..., 2:]) / 2
    distances = distances.reshape(len(path), 2 * opinions.shape[1])
    return np.column_stack([magnitude(speed.clip(-5, 5), 0.1), magnitude(distances, 0.02)])


def habits(timeline: Timeline, quick: np.ndarray, slow: np.ndarray, correction: np.ndarray, fps: float) -> np.ndarray:
    """How much this track's boxes jitter, how much they truly move about, and how much they needed correcting."""
    sizes = abs(np.hstack([quick, slow, correction]))
    return 1.5 * magnitude(smooth(sizes, timeline.seen + 1e-6, timeline.ids, 2 * fps), 0.01)
