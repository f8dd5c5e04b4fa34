"""The association core: predict, match, update, then end and start tracks.

A frame's N boxes come with `scores`, the chances that they are good; `levels`, the detector's own scores from 0 to 1,
which an object tends to keep; and `classes`. The pool has a spare record for each box.
"""

import numpy as np

from tracking.association import adaptation, life, motion
from tracking.association.assignment import assign
from tracking.association.gains import match_gains, match_inputs, search_areas, sift
from tracking.association.state import Columns as Columns
from tracking.compiled import borrowed, compiled, inlined
from tracking.geometry.boxes import iou, to_points
from tracking.geometry.neighbours import overlapping

Proposal = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # see `propose`


@compiled
def step(pool: np.ndarray, scenes: np.ndarray, columns: Columns, dt: float) -> None:
    """Takes a frame that comes `dt` seconds after the last. Each track's `row` then tells which box it has taken."""
    resolve(pool, scenes, columns, dt, propose(pool, scenes, columns, dt))


@compiled
def propose(pool: np.ndarray, scenes: np.ndarray, columns: Columns, dt: float) -> Proposal:
    """The first half of a step, which moves the tracks on. Cues may then change the gains.

    Returns:
        The (P, 2) tracks and boxes that may match, and their (P,) gains. Then the (Q, 2) tracks and boxes that
        overlap or may match, the tracks' (T, 4) expected boxes, and the boxes' (N, 4) points.
    """
    pool, scenes, columns = borrowed((pool, scenes, columns))
    boxes, scores, levels, _ = columns
    tracks, scene, points = pool[: scenes[0].count], scenes[0], to_points(boxes)
    scene.silence += dt
    if len(boxes) and not scene.runs:
        adaptation.first_guess(scene, points, levels)
    expected = motion.predict(tracks, scene, dt)
    near = overlapping(search_areas(tracks, expected, scene), boxes)
    pairs, near = sift(tracks, expected, near, boxes, points, scores, scene)
    gains = match_gains(match_inputs(tracks, expected, pairs, columns, points, scene), scene)
    return pairs, gains, near, expected, points


@compiled
def resolve(pool: np.ndarray, scenes: np.ndarray, columns: Columns, dt: float, proposal: Proposal) -> None:
    """The second half of a step."""
    pool, scenes, columns, proposal = borrowed((pool, scenes, columns, proposal))
    boxes, scores, levels, _ = columns
    pairs, gains, near, expected, points = proposal
    tracks, scene = pool[: scenes[0].count], scenes[0]
    owners = _match(tracks, pairs, gains, boxes)
    if len(boxes):
        motion.follow_camera(tracks, points, scene)
        adaptation.learn_motion(tracks, points, scene)
        adaptation.learn_recall(tracks, scene)
    life.update(tracks, expected, columns, points, scene, dt)
    if len(boxes):
        tracks = pool[: life.start(pool, near, owners, columns, points, scene)]
        life.note_overlaps(tracks, expected, near, owners, boxes, scores)
        adaptation.learn_cadence(scene)
        adaptation.learn_boxes(tracks, levels, scene)
    scene.count = life.end(tracks, scene)
    scene.clock += dt


@compiled
def write_matches(tracks: np.ndarray, serials: np.ndarray, margins: np.ndarray) -> None:
    """Notes, for each of the frame's (N,) boxes, the track that took it and the margin of that match."""
    for track in tracks:
        if track.row >= 0:
            serials[track.row], margins[track.row] = track.serial, track.margin


@inlined
def _match(tracks: np.ndarray, pairs: np.ndarray, gains: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Sets each track's `row`, `gain` and `margin`. Returns (N,): the track that has taken each box, or -1."""
    chosen, owners = assign(pairs, gains, len(tracks), len(boxes)), np.full(len(boxes), -1)
    for t in range(len(tracks)):
        track = tracks[t]
        track.row = pairs[chosen[t], 1] if chosen[t] >= 0 else -1
        if track.row >= 0:
            owners[track.row] = t
            track.gain = track.margin = gains[chosen[t]]
    for edge in range(len(pairs)):
        t, row = pairs[edge, 0], pairs[edge, 1]
        if gains[edge] > 0 and chosen[t] != edge:
            track = tracks[t]
            if owners[row] >= 0:
                owner = tracks[owners[row]]
                owner.margin = min(owner.margin, owner.gain - gains[edge])
            # A spare copy of the box that a track took is no rival to it.
            if track.row >= 0 and (owners[row] >= 0 or iou(boxes, row, boxes, track.row) < life.DUPLICATE):
                track.margin = min(track.margin, track.gain - gains[edge])
    return owners
