"""The life of a track: its start, the record of its boxes, and its end."""

import numpy as np

from tracking.association import motion
from tracking.association.adaptation import wobble_of
from tracking.association.gains import patience_of
from tracking.association.state import Columns
from tracking.compiled import Record, inlined
from tracking.geometry.boxes import area, intersection, iou

RECENT_SECONDS = 0.4
DUPLICATE = 0.75  # the IoU above which two boxes of one class are taken for one object
OTHER_CLASS_DUPLICATE = 0.88  # higher, since a rider and a bicycle share most of their boxes
MOST_VOTES = 30  # for a class, so that a track whose class has truly changed can follow
MISSES_PER_EVIDENCE = 4.0  # a short or faint track is soon forgotten, so that stray boxes do not pile up
DOUBLING_RATE = 0.1  # the weight of the latest box in `recent_doubling`
APART, DOUBLE = 0.3, 0.6  # between these values of `doubling`, a box's worth as evidence falls to nothing


@inlined
def update(
    tracks: np.ndarray, expected: np.ndarray, columns: Columns, points: np.ndarray, scene: Record, dt: float
) -> None:
    """Gives each track the box of its `row`, or notes that it had none."""
    boxes, scores, levels, classes = columns
    # An empty frame counts against a track only once the detector is overdue.
    overdue = scene.silence + dt / 2 > scene.interval
    watched = max(dt, min(scene.silence, scene.interval)) if len(boxes) else dt * overdue
    rate = 1 - np.exp(-watched / RECENT_SECONDS)
    for t in range(len(tracks)):
        track, row = tracks[t], tracks[t].row
        track.presence += rate * ((row >= 0) - track.presence)
        if row < 0:
            track.misses += len(boxes) > 0
            continue
        for k in range(2):
            track.wobble[k] = wobble_of(track, points, k)
        motion.correct(track, points, row, scores[row], scene)
        track.fit = iou(expected, t, boxes, row)
        track.recent_fit += max(rate, 1 / track.hits) * (track.fit - track.recent_fit)
        track.hits += 1
        track.recent_score += max(rate, 1 / track.hits) * (scores[row] - track.recent_score)
        track.level += (levels[row] - track.level) / 2
        track.mean_level += (levels[row] - track.mean_level) / track.hits
        track.last_gap, track.unseen, track.undetected, track.misses = track.unseen, 0.0, 0.0, 0
        _vote(track, classes[row])


@inlined
def _vote(track: Record, label: int) -> None:
    """Boyer and Moore's majority vote."""
    if track.votes == 0:
        track.label = label
    track.votes = min(track.votes + 1, MOST_VOTES) if label == track.label else track.votes - 1


@inlined
def _is_duplicate(boxes: np.ndarray, classes: np.ndarray, i: int, j: int) -> bool:
    return iou(boxes, i, boxes, j) > (DUPLICATE if classes[i] == classes[j] else OTHER_CLASS_DUPLICATE)


@inlined
def _is_free(owners: np.ndarray, scores: np.ndarray, row: int, scene: Record) -> bool:
    return (owners[row] < 0) & (scores[row] >= max(scene.start_score, scene.min_score))


@inlined
def _newcomers(pool: np.ndarray, pairs: np.ndarray, owners: np.ndarray, columns: Columns, scene: Record) -> np.ndarray:
    """The rows of the strong boxes that were left over, without copies of each other or of boxes that were taken."""
    boxes, scores, _, classes = columns
    free = np.empty(len(boxes), np.bool_)
    for row in range(len(boxes)):
        free[row] = _is_free(owners, scores, row, scene)
    for edge in range(len(pairs)):
        taken, row = pool[pairs[edge, 0]].row, pairs[edge, 1]
        if free[row] and taken >= 0 and _is_duplicate(boxes, classes, row, taken):
            free[row] = False
    rows, count = np.empty(len(boxes), np.int64), 0
    for row in range(len(boxes)):
        if free[row]:
            place = 0
            while place < count and not _is_duplicate(boxes, classes, row, rows[place]):
                place += 1
            if place == count or scores[row] > scores[rows[place]]:
                rows[place] = row
            count += place == count
    return rows[:count]


@inlined
def start(
    pool: np.ndarray, pairs: np.ndarray, owners: np.ndarray, columns: Columns, points: np.ndarray, scene: Record
) -> int:
    """Adds a track for each box that shows a new object, notes it in the (N,) `owners`, and returns the new count."""
    (boxes, scores, levels, classes), count = columns, scene.count
    free = 0
    for row in range(len(boxes)):
        free += _is_free(owners, scores, row, scene)
    if not free:
        return count
    for row in _newcomers(pool, pairs, owners, columns, scene):
        pool[count : count + 1].view(np.uint8)[:] = 0
        track = pool[count]
        motion.begin(track, boxes, points, row, scene)
        track.row, track.label, track.serial, track.hits, track.votes = row, classes[row], scene.births, 1, 1
        track.recent_score = scores[row]
        track.level = track.mean_level = levels[row]
        owners[row] = count
        scene.births += 1
        count += 1
    return count


@inlined
def note_overlaps(
    tracks: np.ndarray,
    expected: np.ndarray,
    pairs: np.ndarray,
    owners: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Notes how far each track may be hidden by another, or a double of it. Only the old ones have `expected` boxes."""
    for track in tracks:
        track.overlap = track.nesting = track.doubling = track.cover = 0.0
    for edge in range(len(pairs)):
        t, row = pairs[edge, 0], pairs[edge, 1]
        track = tracks[t]
        if track.row < 0 and owners[row] >= 0:
            track.cover = max(track.cover, intersection(expected, t, boxes, row) / (track.width * track.height))
            other = tracks[owners[row]]
            if owners[row] > t and other.label == track.label and track.evidence > other.evidence:
                other.doubling = max(other.doubling, iou(expected, t, boxes, row))
        elif owners[row] > t:
            _note_overlap(track, tracks[owners[row]], boxes)
    for t in range(len(expected), len(tracks)):
        for other in range(len(expected), t):
            _note_overlap(tracks[other], tracks[t], boxes)
    for track in tracks:
        if track.row >= 0:
            track.recent_doubling += max(DOUBLING_RATE, 1 / track.hits) * (track.doubling - track.recent_doubling)
            track.evidence += scores[track.row] * min(max((DOUBLE - track.doubling) / (DOUBLE - APART), 0.0), 1.0)


@inlined
def _note_overlap(older: Record, younger: Record, boxes: np.ndarray) -> None:
    shared = intersection(boxes, older.row, boxes, younger.row)
    if shared > 0:
        older_area, younger_area = area(boxes, older.row), area(boxes, younger.row)
        older.cover, younger.cover = max(older.cover, shared / older_area), max(younger.cover, shared / younger_area)
        if older.label == younger.label:
            weaker = older if older.level < younger.level else younger
            overlap = shared / (older_area + younger_area - shared)
            weaker.overlap, younger.doubling = max(weaker.overlap, overlap), max(younger.doubling, overlap)
            weaker.nesting = max(weaker.nesting, shared / min(older_area, younger_area))


@inlined
def _has_left(track: Record, scene: Record) -> bool:
    """Whether it was last seen some time ago, and should by now be outside the image."""
    inside = 0 <= track.position[0] <= scene.size[0] and 0 <= track.position[1] <= scene.size[1]
    return not inside and track.unseen > max(RECENT_SECONDS, motion.ON_TIME * scene.interval)


@inlined
def end(tracks: np.ndarray, scene: Record) -> int:
    """Drops the tracks that have left or been lost too long, moves the others up, and returns their count."""
    count = 0
    for t in range(len(tracks)):
        track = tracks[t]
        forgotten = track.unseen > patience_of(scene) or track.misses > MISSES_PER_EVIDENCE * track.evidence
        if not forgotten and not _has_left(track, scene):
            if count < t:
                tracks[count] = track
            count += 1
    return count
