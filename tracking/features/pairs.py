"""The features of a link between two tracklets. Distances are in box heights, and none changes in a mirrored video."""

import numpy as np

from tracking.features import AXES, PLANE, Catalogue, magnitude
from tracking.features.outcomes import TRUTHS, log_intensities_of
from tracking.geometry.boxes import paired_iou, to_corners
from tracking.geometry.camera import in_view
from tracking.geometry.surroundings import border_room
from tracking.linking.candidates import MEMORIES, Candidates

PAIRS = Catalogue()
SIDES = {"tail": 0, "head": 1}  # the end of the earlier tracklet, and the start of the later one
LEVEL_MEMORIES = {"last": 1e-3, "recent": 0.2}  # seconds
MISS_UNITS = (0.03, 0.015, 0.03, 0.03)  # on each axis
COVERS = {"hidden": "hidden", "covered": "covered", "iou": "overlap", "stray_iou": "stray_overlap"}
TURN_SECONDS = 1 / 3
LONGEST_LIFE, MOST_BOXES = 8.0, 30  # more says nothing more
SCATTER_UNIT = 0.01
VELOCITY_STEPS, VELOCITY_SECONDS = 6, 0.2
VELOCITY_UNITS = (1 / 3, 1 / 6)  # box heights a second, in x and y


def _miss(pairs: Candidates, memory: float, axis: int, distance: np.ndarray) -> np.ndarray:
    return magnitude(distance, MISS_UNITS[axis] * (pairs.heights(memory) if axis < 2 else 1))


def _shift(pairs: Candidates, memory: float, axis: int, side: int | None = None) -> np.ndarray:
    """From the tail to the head, less what one side's line predicts."""
    lines = pairs.lines(memory)
    shift = lines[1].position[:, axis] - lines[0].position[:, axis]
    return shift if side is None else shift - lines[side].velocity[:, axis] * pairs.seconds


@PAIRS.feature(memory=MEMORIES, axis=AXES)
def halfway_miss(pairs: Candidates, memory: float, axis: int) -> np.ndarray:
    """How far apart the two lines are in the middle of the gap."""
    return _miss(pairs, memory, axis, (_shift(pairs, memory, axis, 0) + _shift(pairs, memory, axis, 1)) / 2)


@PAIRS.feature(memory=MEMORIES, axis=AXES)
def standing_miss(pairs: Candidates, memory: float, axis: int) -> np.ndarray:
    """How far apart the two ends are."""
    return _miss(pairs, memory, axis, _shift(pairs, memory, axis))


@PAIRS.feature(side=SIDES, memory=MEMORIES, axis=PLANE)
def line_miss(pairs: Candidates, side: int, memory: float, axis: int) -> np.ndarray:
    """How far one side's line, carried across the gap, is from the other end."""
    return _miss(pairs, memory, axis, _shift(pairs, memory, axis, side))


@PAIRS.feature(memory=MEMORIES, axis=PLANE)
def turn(pairs: Candidates, memory: float, axis: int) -> np.ndarray:
    """How much the velocity changes."""
    tails, heads = pairs.lines(memory)
    return _miss(pairs, memory, axis, (tails.velocity[:, axis] - heads.velocity[:, axis]) * TURN_SECONDS)


@PAIRS.feature(memory=MEMORIES, sign={"foot": 1, "top": -1})
def edge_miss(pairs: Candidates, memory: float, sign: int) -> np.ndarray:
    """How far the lower or upper edge moves: it stays put when a box is cut short from the other side."""
    tails, heads = pairs.lines(memory)
    stretch = np.exp(heads.position[:, 3]) - np.exp(tails.position[:, 3])
    return _miss(pairs, memory, 1, _shift(pairs, memory, 1) + sign * stretch / 2)


@PAIRS.feature(side=SIDES, memory=LEVEL_MEMORIES)
def level(pairs: Candidates, side: int, memory: float) -> np.ndarray:
    """The detector's own score at the gap."""
    return pairs.levels(memory)[side]


@PAIRS.feature(memory=LEVEL_MEMORIES)
def level_change(pairs: Candidates, memory: float) -> np.ndarray:
    return magnitude(np.subtract(*pairs.levels(memory)), 0.02)


@PAIRS.feature()
def log_gap_seconds(pairs: Candidates) -> np.ndarray:
    return np.log(pairs.seconds)


@PAIRS.feature()
def adjacent(pairs: Candidates) -> np.ndarray:
    return pairs.gaps == 1


@PAIRS.feature()
def same_track(pairs: Candidates) -> np.ndarray:
    """Whether the association core had them on one track."""
    return np.equal(*(pairs.tracklets.table.serials[rows] for rows in pairs.rows))


@PAIRS.feature()
def same_track_margin(pairs: Candidates) -> np.ndarray:
    """If so, how sure it was, from -1 to 1."""
    return same_track(pairs) * np.tanh(pairs.tracklets.table.margins[pairs.rows[1]] / 3)


@PAIRS.feature()
def box_iou(pairs: Candidates) -> np.ndarray:
    return paired_iou(*(pairs.tracklets.table.boxes[rows] for rows in pairs.rows))


@PAIRS.feature()
def steady_iou(pairs: Candidates) -> np.ndarray:
    """The same of the smoothed ends, as a still camera would see them."""
    return paired_iou(*(to_corners(lines.position) for lines in pairs.lines(MEMORIES["short"])))


@PAIRS.feature()
def pan(pairs: Candidates) -> np.ndarray:
    """How far the camera moves the tail during the gap."""
    start, frames = pairs.lines(MEMORIES["short"])[0].position, pairs.tracklets.table.frames
    before, after = (in_view(start, frames[rows], pairs.video.camera_path) for rows in pairs.rows)
    return magnitude(np.linalg.norm((after - before)[:, :2], axis=1) / np.exp(start[:, 3]), 0.05)


@PAIRS.feature(summary={"mean": np.mean, "least": np.min}, cover=COVERS)
def on_the_way(pairs: Candidates, summary: np.ufunc, cover: str) -> np.ndarray:
    """What other boxes lie along the straight way across the gap."""
    return summary(pairs.crossing[cover], axis=1)


@PAIRS.feature(side=SIDES)
def life(pairs: Candidates, side: int) -> np.ndarray:
    seconds = (pairs.tracklets.ends - pairs.tracklets.starts) / pairs.video.fps
    return magnitude(np.minimum(seconds, LONGEST_LIFE), 0.2)[pairs.sides[side]]


@PAIRS.feature(side=SIDES)
def box_count(pairs: Candidates, side: int) -> np.ndarray:
    return magnitude(np.minimum(pairs.tracklets.sizes, MOST_BOXES), 2)[pairs.sides[side]]


@PAIRS.feature(side=SIDES)
def end_score(pairs: Candidates, side: int) -> np.ndarray:
    return pairs.tracklets.table.scores[pairs.rows[side]]


@PAIRS.feature(side=SIDES)
def mean_score(pairs: Candidates, side: int) -> np.ndarray:
    return pairs.tracklets.mean(pairs.tracklets.table.scores)[pairs.sides[side]]


@PAIRS.feature(side=SIDES)
def confusion(pairs: Candidates, side: int) -> np.ndarray:
    return magnitude(pairs.tracklets.table.confusion[pairs.rows[side]], 0.01)


@PAIRS.feature(side=SIDES)
def speed(pairs: Candidates, side: int) -> np.ndarray:
    """Across the image."""
    lines = pairs.lines(MEMORIES["medium"])[side]
    return magnitude(lines.velocity[:, 0] / np.exp(lines.position[:, 3]), 0.1)


@PAIRS.feature(side=SIDES)
def vertical_speed(pairs: Candidates, side: int) -> np.ndarray:
    lines = pairs.lines(MEMORIES["medium"])[side]
    return magnitude(lines.velocity[:, 1] / np.exp(lines.position[:, 3]), 0.1)


@PAIRS.feature()
def log_aspect(pairs: Candidates) -> np.ndarray:
    """Of width to height, which tells how far a miss in x is for this object."""
    return np.mean([lines.position[:, 2] - lines.position[:, 3] for lines in pairs.lines(MEMORIES["medium"])], axis=0)


@PAIRS.feature()
def log_frame_rate(pairs: Candidates) -> np.ndarray:
    return np.full(len(pairs.gaps), np.log(pairs.video.fps))


@PAIRS.feature()
def log_track_margin(pairs: Candidates) -> np.ndarray:
    """Like `same_track_margin`, but it tells a sure match from a certain one."""
    return same_track(pairs) * np.arcsinh(pairs.tracklets.table.margins[pairs.rows[1]])


@PAIRS.feature(side=SIDES, axis={"x": 0, "y": 1, "height": 3})
def scatter(pairs: Candidates, side: int, axis: int) -> np.ndarray:
    """How far the boxes stray from their line."""
    return magnitude(pairs.lines(MEMORIES["medium"])[side].relative_scatter(axis), SCATTER_UNIT)


@PAIRS.feature(side=SIDES)
def end_misfit(pairs: Candidates, side: int) -> np.ndarray:
    """How far the height of the box at the gap is from the line's, as a log ratio of up to a half."""
    lines = pairs.lines(MEMORIES["medium"])[side]
    boxes = pairs.tracklets.table.boxes[pairs.rows[side]]
    return abs(np.log(boxes[:, 3] - boxes[:, 1]) - lines.position[:, 3]).clip(max=0.5)


@PAIRS.feature(side=SIDES, cover={"hidden": "hidden", "iou": "overlap"})
def end(pairs: Candidates, side: int, cover: str) -> np.ndarray:
    """How other tracks cover the box at the gap."""
    return getattr(pairs.surroundings[side], cover)[pairs.sides[side]]


@PAIRS.feature(side=SIDES, axis=PLANE)
def room(pairs: Candidates, side: int, axis: int) -> np.ndarray:
    """To the nearer border: 0 at it, and near 1 from a box away."""
    ends = pairs.tracklets.table.boxes[pairs.ends[side]]
    return np.tanh(2 * border_room(ends, pairs.video)[:, axis])[pairs.sides[side]]


@PAIRS.feature(axis=AXES)
def video_scatter(pairs: Candidates, axis: int) -> np.ndarray:
    """How far all the objects of this video stray from straight lines."""
    weights = np.minimum(pairs.tracklets.sizes, MOST_BOXES) ** 2
    scatters = magnitude(pairs.tracklet_lines(MEMORIES["medium"])[0].relative_scatter(axis), SCATTER_UNIT)
    return np.full(len(pairs.gaps), weights @ scatters / max(weights.sum(), 1))


@PAIRS.feature(side=SIDES, event={name: column for column, name in enumerate(TRUTHS)})
def log_intensity(pairs: Candidates, side: int, event: int) -> np.ndarray:
    """What the point process expects of a box at that end of the gap."""
    return log_intensities_of(pairs.tracklets.table)[pairs.rows[side], event]


def velocities(pairs: Candidates) -> np.ndarray:
    """(P, 2, VELOCITY_STEPS + 1, 3) for the LSTM: each side's last velocities towards the gap, and that across it.

    A velocity is x and y on a log scale, and 1 if the tracklet was there to be seen. The later tracklet is played
    backwards, and x is mirrored so that the crossing runs to the right.
    """
    tracklets, table, fps = pairs.tracklets, pairs.tracklets.table, pairs.video.fps
    if not len(pairs.gaps):
        return np.empty((0, 2, VELOCITY_STEPS + 1, 3), np.float32)
    clock = table.ids * (table.frames.max() + 1) + table.frames  # each tracklet has a stretch of its own
    rows = np.column_stack(pairs.rows)
    wanted = clock[rows][..., None] + np.outer([-1, 1], np.arange(VELOCITY_STEPS, -1, -1)) * VELOCITY_SECONDS * fps
    times = wanted.clip(clock[tracklets.first][pairs.pairs, None], clock[tracklets.last][pairs.pairs, None])
    path = np.stack([np.interp(times, clock, pairs.points[:, axis]) for axis in range(2)], axis=-1)
    other_end = path[:, ::-1, -1:]
    steps = np.diff(np.concatenate([path, other_end], axis=2), axis=2)
    gaps = np.broadcast_to(pairs.gaps[:, None, None], (*rows.shape, 1))
    seconds = np.concatenate([abs(np.diff(times)), gaps], axis=2)[..., None] / fps
    velocity = steps / np.maximum(seconds, VELOCITY_SECONDS / 2) / np.exp(pairs.points[rows, 3])[..., None, None]
    velocity[..., 0] *= np.where(velocity[:, :, -1:, 0] < 0, -1, 1)
    seen = np.minimum(seconds / VELOCITY_SECONDS, 1)
    return np.concatenate([np.arcsinh(velocity / VELOCITY_UNITS), seen], axis=-1, dtype=np.float32)
