"""The two ends of a live step: a user's rows in, and tracks out."""

import numpy as np

from tracking.association import core
from tracking.association.chances import chance_of, judge, lost_inputs
from tracking.association.fitted import log_odds
from tracking.association.motion import SETTLED_HITS, write_box, write_corrected
from tracking.compiled import borrowed, compiled
from tracking.geometry.boxes import is_usable
from tracking.limits import MAX_CLASS
from tracking.scores import HEADROOM, calibrate_frame, unrated_chances
from tracking.table import BoxTable


@compiled
def usable_rows(detections: np.ndarray) -> np.ndarray:
    """The rows of (N, 5) or (N, 6) detections whose box, score and class can all be used."""
    rows, count = np.empty(len(detections), np.int64), 0
    for i in range(len(detections)):
        classed = detections.shape[1] == 5 or abs(detections[i, 5]) < MAX_CLASS
        rows[count] = i
        count += is_usable(detections, i) and np.isfinite(detections[i, 4]) and classed
    return rows[:count]


@compiled
def unpack(detections: np.ndarray, agnostic: bool) -> tuple[np.ndarray, ...]:
    """The usable detections: their rows, boxes, scores and classes."""
    rows = usable_rows(detections)
    count = len(rows)
    boxes, scores, classes = np.empty((count, 4)), np.empty(count), np.zeros(count, np.int64)
    for i in range(count):
        for k in range(4):
            boxes[i, k] = detections[rows[i], k]
        scores[i] = detections[rows[i], 4]
        if detections.shape[1] == 6 and not agnostic:
            classes[i] = detections[rows[i], 5]
    return rows, boxes, scores, classes


def table_of(detections: np.ndarray, embeddings: np.ndarray | None, agnostic: bool) -> BoxTable:
    """One frame's usable detections, with their (N, D) embeddings if there are any."""
    rows, boxes, scores, classes = unpack(detections, agnostic)
    vectors = np.empty((len(rows), 0)) if embeddings is None else embeddings[rows]
    columns = {"frames": np.zeros(len(rows), np.int64), "boxes": boxes, "scores": scores, "ids": np.full(len(rows), -1)}
    return BoxTable(columns | {"classes": classes, "sources": rows, "embeddings": vectors})


@compiled
def holders(tracks: np.ndarray, box_count: int) -> np.ndarray:
    """(M,): the tracks that have taken a box, in the order of the boxes."""
    owners, count = np.full(box_count, -1), 0
    for t in range(len(tracks)):
        if tracks[t].row >= 0:
            owners[tracks[t].row] = t
    for owner in owners:
        owners[count] = owner
        count += owner >= 0
    return owners[:count]


@compiled
def report(
    pool: np.ndarray,
    scenes: np.ndarray,
    histories: np.ndarray,
    detections: np.ndarray,
    rows: np.ndarray,
    columns: core.Columns,
    rated: bool,
) -> np.ndarray:
    """(M, 8) for the tracks whose box is likely to be right, in the order of the input. A first one confirms a track.

    Args:
        rows: (N,) the rows of `detections` that the `columns` of the last step came from.
        rated: Whether their scores are ratings, which then have half of the say.
    """
    pool, scenes, detections, rows, columns = borrowed((pool, scenes, detections, rows, columns))
    boxes, scores, levels, _ = columns
    tracks, scene = pool[: scenes[0].count], scenes[0]
    chosen = holders(tracks, len(boxes))
    judge(tracks, chosen, boxes, levels, histories[0].rescaled, scene)
    out, count = np.empty((len(chosen), 8)), 0
    for t in chosen:
        track = tracks[t]
        chance = (track.chance + scores[track.row]) / 2 if rated else track.chance
        if track.identity == 0 and chance >= scene.confirm_chance:
            scene.identities += 1
            track.identity = scene.identities
        track.ceiling = max(track.ceiling, 1.0 if histories[0].rescaled else HEADROOM * levels[track.row])
        if detections.shape[1] == 6:
            track.reported_class = detections[rows[track.row], 5]
        if track.identity > 0 and chance >= scene.report_chance:
            write_corrected(track, boxes, track.row, scene, out, count)
            out[count, 4], out[count, 5] = track.identity, min(chance, track.ceiling)
            out[count, 6], out[count, 7] = track.reported_class, rows[track.row]
            count += 1
    return out[:count]


@compiled
def lately_lost(tracks: np.ndarray, scenes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (L,) confirmed tracks that may coast, and their (L, 4) expected boxes."""
    scene, chosen, boxes, count = scenes[0], np.empty(len(tracks), np.int64), np.empty((len(tracks), 4)), 0
    for t in range(len(tracks)):
        track = tracks[t]
        proven = track.hits >= SETTLED_HITS or track.misses == 0  # or else the detector has not run since
        if track.row < 0 and track.identity > 0 and proven and track.unseen <= scene.coast:
            chosen[count] = t
            write_box(track.expected, boxes, count)
            count += 1
    return chosen[:count], boxes[:count]


@compiled
def coasting(tracks: np.ndarray, scenes: np.ndarray) -> np.ndarray:
    """(L, 8) like `report`, for the lost tracks that are likely to be where they are expected."""
    scene, (chosen, boxes) = scenes[0], lately_lost(tracks, scenes)
    odds = log_odds(scene.fitted.lost, lost_inputs(tracks, chosen, boxes, scene))
    out, count = np.empty((len(chosen), 8)), 0
    for i in range(len(chosen)):
        track = tracks[chosen[i]]
        chance = min(chance_of(odds[i]), track.ceiling)
        if chance >= scene.coast_chance:
            for k in range(4):
                out[count, k] = boxes[i, k]
            out[count, 4], out[count, 5] = track.identity, chance
            out[count, 6], out[count, 7] = track.reported_class, -1
            count += 1
    return out[:count]


@compiled
def plain_step(
    pool: np.ndarray, scenes: np.ndarray, histories: np.ndarray, detections: np.ndarray, agnostic: bool, dt: float
) -> np.ndarray:
    """The stages that need no network, from `unpack` to `report`, in one call: Python between them would cost more."""
    pool, scenes, histories, detections = borrowed((pool, scenes, histories, detections))
    rows, boxes, scores, classes = unpack(detections, agnostic)
    normalised, levels = np.empty(len(rows)), np.empty(len(rows))
    calibrate_frame(histories, scores, normalised, levels)
    columns = boxes, unrated_chances(levels), levels, classes
    core.step(pool, scenes, columns, dt)
    return report(pool, scenes, histories, detections, rows, columns, False)
