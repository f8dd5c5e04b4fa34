"""The association core: predict, match, update, then end and start tracks.

A frame's N boxes come with `scores`, the chances that they are good; `levels`, the detector's own scores from 0 to 1,
which an object tends to keep; and `classes`. The pool has a spare record for each box.
"""

import numpy as np

from tracking.association import motion
from tracking.association.assignment import assign
from tracking.association.gains import match_gains, search_areas
from tracking.compiled import Record, compiled
from tracking.geometry.boxes import iou, to_points
from tracking.geometry.neighbours import overlapping

RECENT_SECONDS = 0.4
# A short track is soon forgotten, so that stray boxes do not pile up: it waits so many times its life, and a moment.
PATIENCE_PER_LIFE, LEAST_PATIENCE = 5.0, 0.05

Columns = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # (N, 4) boxes, and (N,) scores, levels and classes
Proposal = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # see `propose`


@compiled
def step(pool: np.ndarray, scenes: np.ndarray, columns: Columns, dt: float) -> None:
    """Takes a frame that comes `dt` seconds after the last. Each track's `row` then tells which box it has taken."""
    resolve(pool, scenes, columns, dt, propose(pool, scenes, columns, dt, 0.0))


@compiled
def propose(pool: np.ndarray, scenes: np.ndarray, columns: Columns, dt: float, allowance: float) -> Proposal:
    """The first half of a step, which moves the tracks on. Cues may then add up to `allowance` to each gain.

    Returns:
        The (P, 2) tracks and boxes that may match, their (P,) gains, the (T, 4) predictions and the boxes' points.
    """
    boxes, scores, levels, classes = columns
    tracks, scene = pool[: scenes[0].count], scenes[0]
    points, predicted = to_points(boxes), motion.predict(tracks, scene, dt)
    pairs = overlapping(search_areas(tracks, predicted), boxes)
    gains = match_gains(tracks, predicted, pairs, boxes, points, scores, levels, classes, scene, allowance)
    return pairs, gains, predicted, points


@compiled
def resolve(pool: np.ndarray, scenes: np.ndarray, columns: Columns, dt: float, proposal: Proposal) -> None:
    """The second half of a step."""
    boxes, scores, levels, classes = columns
    pairs, gains, predicted, points = proposal
    tracks, scene = pool[: scenes[0].count], scenes[0]
    _match(tracks, pairs, gains, len(boxes))
    motion.follow_camera(tracks, points, scene, dt)
    motion.adapt(tracks, points, scene, dt)
    _update(tracks, predicted, boxes, points, scores, levels, scene, dt)
    scene.count = _start(pool, _end(tracks, scene), points, scores, levels, classes, scene)
    for track in pool[: scene.count]:
        # Whatever is in view as the video opens has had no time to prove itself.
        if track.identity == 0 and (track.evidence >= scene.confirmation or scene.clock == 0):
            scene.identities += 1
            track.identity = scene.identities
    scene.clock += dt


@compiled
def write_matches(tracks: np.ndarray, serials: np.ndarray, margins: np.ndarray) -> None:
    """Notes, for each of the frame's (N,) boxes, the track that took it and the margin of that match."""
    for track in tracks:
        if track.row >= 0:
            serials[track.row], margins[track.row] = track.serial, track.margin


@compiled
def _match(tracks: np.ndarray, pairs: np.ndarray, gains: np.ndarray, box_count: int) -> None:
    """Sets each track's `row` and `margin`."""
    chosen = assign(pairs, gains, len(tracks), box_count)
    track_rival, box_rival = np.zeros(len(tracks)), np.zeros(box_count)
    for edge in range(len(pairs)):
        t, row = pairs[edge, 0], pairs[edge, 1]
        if chosen[t] != edge:
            track_rival[t], box_rival[row] = max(track_rival[t], gains[edge]), max(box_rival[row], gains[edge])
    for t in range(len(tracks)):
        tracks[t].row = pairs[chosen[t], 1] if chosen[t] >= 0 else -1
        if chosen[t] >= 0:
            tracks[t].margin = gains[chosen[t]] - max(track_rival[t], box_rival[tracks[t].row])


@compiled
def _update(
    tracks: np.ndarray,
    predicted: np.ndarray,
    boxes: np.ndarray,
    points: np.ndarray,
    scores: np.ndarray,
    levels: np.ndarray,
    scene: Record,
    dt: float,
) -> None:
    rate = 1 - np.exp(-dt / RECENT_SECONDS)
    for t in range(len(tracks)):
        track = tracks[t]
        track.presence += rate * ((track.row >= 0) - track.presence)
        if track.row >= 0:
            score = scores[track.row]
            motion.correct(track, points, track.row, score, scene)
            track.fit = iou(predicted, t, boxes, track.row)
            track.recent_fit += max(rate, 1 / track.hits) * (track.fit - track.recent_fit)
            track.hits += 1
            track.recent_score += max(rate, 1 / track.hits) * (score - track.recent_score)
            track.level += (levels[track.row] - track.level) / 2
            track.evidence += score
            track.last_gap, track.unseen, track.undetected = track.unseen, 0.0, 0.0


@compiled
def _end(tracks: np.ndarray, scene: Record) -> int:
    """Drops the tracks that have been lost too long, moves the others up, and returns their count."""
    count = 0
    for t in range(len(tracks)):
        life = tracks[t].age - tracks[t].unseen
        if tracks[t].unseen <= min(scene.patience, PATIENCE_PER_LIFE * life + LEAST_PATIENCE):
            if count < t:
                tracks[count] = tracks[t]
            count += 1
    return count


@compiled
def _start(
    pool: np.ndarray,
    count: int,
    points: np.ndarray,
    scores: np.ndarray,
    levels: np.ndarray,
    classes: np.ndarray,
    scene: Record,
) -> int:
    """Adds a track for each strong box that was left over, and returns the new count."""
    taken = np.zeros(len(scores) + 1, np.bool_)  # the last place takes the row -1
    for t in range(count):
        taken[pool[t].row] = True
    for row in range(len(scores)):
        if not taken[row] and scores[row] >= max(scene.start_score, scene.min_score):
            pool[count] = np.zeros(1, pool.dtype)[0]
            track = pool[count]
            motion.begin(track, points, row, scene)
            track.row, track.label, track.serial, track.hits = row, classes[row], scene.births, 1
            track.evidence, track.recent_score, track.level = scores[row], scores[row], levels[row]
            scene.births += 1
            count += 1
    return count
