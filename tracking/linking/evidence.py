"""The evidence that one tracklet follows another, as numbers of about unit size for a learned linker.

Distances are in box heights and times in seconds. No number changes when the video is mirrored.
"""

from typing import NamedTuple

import numpy as np

from tracking.features import magnitude
from tracking.geometry.boxes import paired_iou, to_corners
from tracking.geometry.camera import in_view, steadied
from tracking.geometry.surroundings import border_room, surroundings
from tracking.linking.candidates import candidate_pairs
from tracking.linking.context import Context
from tracking.linking.likeness import likeness
from tracking.linking.tracklets import Lines, Tracklets, fit_lines

MEMORIES = (0.1, 0.5, 2.0)  # seconds over which the lines at a tracklet's end are fitted
PATH_STOPS = np.array([0.2, 0.5, 0.8])
VELOCITY_STEPS = 6
VELOCITY_SECONDS = 0.2


class Evidence(NamedTuple):
    pairs: np.ndarray  # (P, 2) earlier and later tracklet, in order of the first
    gaps: np.ndarray  # (P,) frames from the end of one to the start of the other
    features: np.ndarray  # (P, F)
    velocities: np.ndarray  # (P, 2, VELOCITY_STEPS + 1, 3): see `_velocities`
    likeness: np.ndarray  # (P, LIKENESS_SIZE) with pictures, and otherwise (P, 0)


def gather_evidence(tracklets: Tracklets, context: Context, longest_gap: float) -> Evidence:
    fps, points = context.video.fps, steadied(tracklets.table, context.camera)
    tails = [fit_lines(tracklets, points, tracklets.last, fps, memory) for memory in MEMORIES]
    heads = [fit_lines(tracklets, points, tracklets.first, fps, memory) for memory in MEMORIES]
    pairs = candidate_pairs(tracklets, tails[1], heads[1], fps, longest_gap)
    a, b = pairs.T
    gaps = tracklets.starts[b] - tracklets.ends[a]
    columns = [
        *(_agreement(tail, head, pairs, gaps / fps) for tail, head in zip(tails, heads, strict=True)),
        _fading(tracklets, context, pairs),
        _crossing(tracklets, context, tails[0].position[a], heads[0].position[b], pairs),
        _end(tracklets, context, tracklets.last, tails[1])[a],
        _end(tracklets, context, tracklets.first, heads[1])[b],
        np.tile(_scene(tracklets, tails[1]), (len(pairs), 1)),
    ]
    velocities = _velocities(tracklets, points, pairs, fps)
    features = np.hstack(columns, dtype=np.float32)
    return Evidence(pairs, gaps, features, velocities.astype(np.float32), _likeness(tracklets, context, pairs))


def _likeness(tracklets: Tracklets, context: Context, pairs: np.ndarray) -> np.ndarray:
    """A box tells the less of its object, the more of it others cover."""
    table = tracklets.table
    if not context.looks.shape[1]:
        return np.empty((len(pairs), 0))
    hidden = surroundings(table.frames, table.boxes, table.ids, table.by_frame()).hidden
    weights = table.scores * (1.05 - hidden) ** 2
    return likeness(tracklets, context.looks[table.sources], weights, pairs, context.video.fps)


def _agreement(tails: Lines, heads: Lines, pairs: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """How well the two lines meet: each carried across the gap, both carried halfway, and neither moved."""
    a, b = pairs.T
    start, stop = tails.position[a], heads.position[b]
    height = np.exp((start[:, 3:] + stop[:, 3:]) / 2)
    unit = 0.03 * np.hstack([height, height / 2, np.ones((len(a), 2))])
    forward, backward = tails.after(a, seconds) - stop, heads.after(b, -seconds) - start
    turn = (tails.velocity[a] - heads.velocity[b])[:, :2]
    misses = [magnitude(miss, unit) for miss in ((forward - backward) / 2, stop - start)]
    misses += [magnitude(miss[:, :2], unit[:, :2]) for miss in (forward, backward, turn / 3)]
    # Feet and heads stay put when a box is cut short from the other side.
    stretch = (np.exp(stop[:, 3]) - np.exp(start[:, 3])) / 2
    edges = np.stack([stop[:, 1] - start[:, 1] + sign * stretch for sign in (1, -1)], axis=1)
    return np.hstack([*misses, magnitude(edges, unit[:, 1:2])])


def _fading(tracklets: Tracklets, context: Context, pairs: np.ndarray) -> np.ndarray:
    """The detector's own scores on both sides of the gap, and how they change across it."""
    levels, columns = context.rated.levels[tracklets.table.sources, None], []
    for memory in (1e-3, 0.2):
        tail, head = (
            fit_lines(tracklets, levels, ends, context.video.fps, memory).position[side]
            for ends, side in zip((tracklets.last, tracklets.first), pairs.T, strict=True)
        )
        columns += [4 * tail - 3, 4 * head - 3, magnitude(tail - head, 0.02)]
    return np.hstack(columns)


def _crossing(
    tracklets: Tracklets, context: Context, start: np.ndarray, stop: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    """What lies on the way across the gap, and what the association core thought of it."""
    (a, b), detections, table = pairs.T, context.detections, tracklets.table
    left, right = table.sources[tracklets.last[a]], table.sources[tracklets.first[b]]
    ends, gaps = tracklets.ends[a], tracklets.starts[b] - tracklets.ends[a]
    frames = np.round(ends[:, None] + gaps[:, None] * PATH_STOPS).astype(np.int64).ravel()
    path = (start[:, None] + (stop - start)[:, None] * PATH_STOPS[:, None]).reshape(-1, 4)
    boxes, nobody = to_corners(in_view(path, frames, context.camera)), np.full(len(frames), -2)
    strong, weak = (
        surroundings(frames, boxes, nobody, detections[kind]) for kind in (detections.ids >= 0, detections.ids < 0)
    )
    along = np.stack([strong.hidden, strong.covered, strong.overlap, weak.overlap], axis=1).reshape(
        len(a), len(PATH_STOPS), 4
    )
    same = detections.ids[left] == detections.ids[right]
    drift = in_view(start, tracklets.starts[b], context.camera) - in_view(start, ends, context.camera)
    pan = np.hypot(drift[:, 0], drift[:, 1]) / np.exp(start[:, 3])
    columns = (
        np.log(gaps / context.video.fps) + 1,
        gaps == 1,
        2.0 * same,
        same * np.tanh(context.leads[right] / 3) * 2,
        3 * paired_iou(detections.boxes[left], detections.boxes[right]),
        3 * paired_iou(to_corners(start), to_corners(stop)),
        magnitude(pan, 0.05),
    )
    return np.column_stack([*columns, 3 * along.mean(axis=1) - 1, 3 * along.min(axis=1) - 1])


def _end(tracklets: Tracklets, context: Context, rows: np.ndarray, lines: Lines) -> np.ndarray:
    """(T, F): what each tracklet is like at the end that has the (T,) `rows`."""
    table, end, video = tracklets.table, tracklets.table[rows], context.video
    height, sources = np.exp(lines.position[:, 3]), end.sources
    around = surroundings(
        end.frames, end.boxes, context.detections.ids[sources], context.detections[context.detections.ids >= 0]
    )
    columns = (
        magnitude(np.minimum((tracklets.ends - tracklets.starts) / video.fps, 8), 0.2),
        magnitude(np.minimum(tracklets.sizes, 30), 2),
        4 * end.scores - 3,
        6 * tracklets.total(table.scores) / tracklets.sizes - 5,
        magnitude(context.rated.confusion[sources], 0.01),
        magnitude(lines.velocity[:, 0] / height, 0.1),
        magnitude(lines.scatter[:, 0] / height, 0.01),
        magnitude(lines.scatter[:, 3], 0.01),
        8 * np.abs(np.log(end.boxes[:, 3] - end.boxes[:, 1]) - lines.position[:, 3]).clip(max=0.5),
        2 * around.hidden - 1,
        3 * around.overlap - 1,
    )
    return np.column_stack([*columns, 2 - 2 * np.tanh(2 * border_room(end.boxes, video))])


def _scene(tracklets: Tracklets, lines: Lines) -> np.ndarray:
    """How far the objects of this video stray from straight lines, in place and in shape."""
    weights = np.minimum(tracklets.sizes, 30) ** 2
    scatter = lines.scatter[:, [0, 2, 3]] / np.column_stack([np.exp(lines.position[:, 3]), np.ones((len(weights), 2))])
    return weights @ magnitude(scatter, 0.01) / max(weights.sum(), 1)


def _velocities(tracklets: Tracklets, points: np.ndarray, pairs: np.ndarray, fps: float) -> np.ndarray:
    """For each side of a pair: its last VELOCITY_STEPS velocities towards the gap, then the velocity across the gap.

    A velocity is x and y in box heights a second, and 1 if the tracklet was there to be seen. The later tracklet is
    played backwards, and x is mirrored so that the crossing runs to the right.
    """
    table = tracklets.table
    if not len(pairs):
        return np.empty((0, 2, VELOCITY_STEPS + 1, 3))
    # One clock for all tracklets, on which each has a stretch of its own.
    clock = table.ids * (table.frames.max() + 1) + table.frames
    rows = np.stack([tracklets.last[pairs[:, 0]], tracklets.first[pairs[:, 1]]], axis=1)
    wanted = clock[rows][..., None] + np.outer([-1, 1], np.arange(VELOCITY_STEPS, -1, -1)) * VELOCITY_SECONDS * fps
    times = wanted.clip(clock[tracklets.first][pairs][..., None], clock[tracklets.last][pairs][..., None])
    path = np.stack([np.interp(times, clock, points[:, axis]) for axis in range(2)], axis=-1)
    steps = np.diff(np.concatenate([path, path[:, ::-1, -1:]], axis=2), axis=2)
    gaps = np.diff(table.frames[rows])[..., None].repeat(2, axis=1)
    seconds = np.concatenate([abs(np.diff(times)), gaps], axis=2)[..., None] / fps
    velocity = steps / np.maximum(seconds, VELOCITY_SECONDS / 2) / np.exp(points[rows, 3])[..., None, None]
    velocity[..., 0] *= np.where(velocity[:, :, -1:, 0] < 0, -1, 1)
    return np.concatenate([np.arcsinh(velocity * [3, 6]), np.minimum(seconds / VELOCITY_SECONDS, 1)], axis=-1)
