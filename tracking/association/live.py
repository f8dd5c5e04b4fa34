"""The two ends of a live step: a user's rows in, and tracks out."""

import numpy as np

from tracking.association import core
from tracking.association.motion import write_box
from tracking.compiled import compiled
from tracking.geometry.boxes import is_usable
from tracking.limits import MAX_CLASS
from tracking.scores import calibrate_frame, unrated_chances
from tracking.table import BoxTable

STEADY_PRESENCE = 0.45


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
def report(
    tracks: np.ndarray, detections: np.ndarray, rows: np.ndarray, boxes: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """(M, 8) for the confirmed tracks that took a box, in the order of the input.

    Each box lies halfway between the detection and the Kalman estimate, which lags when an object turns.
    """
    owners, count = np.full(len(rows), -1), 0
    for t in range(len(tracks)):
        if tracks[t].row >= 0 and tracks[t].identity > 0:
            owners[tracks[t].row] = t
            count += 1
    out, count = np.zeros((count, 8)), 0
    for i in range(len(rows)):
        if owners[i] >= 0:
            track = tracks[owners[i]]
            write_box(track, out, count)
            for k in range(4):
                out[count, k] = (out[count, k] + boxes[i, k]) / 2
            out[count, 4], out[count, 5], out[count, 7] = track.identity, scores[i], rows[i]
            if detections.shape[1] == 6:
                out[count, 6] = track.reported_class = detections[rows[i], 5]
            count += 1
    return out


@compiled
def coasting(tracks: np.ndarray, seconds: float, width: float, height: float) -> np.ndarray:
    """(L, 8) like `report`, but predicted, for steady tracks lost less than `seconds` ago inside the image."""
    out, count = np.empty((len(tracks), 8)), 0
    for track in tracks:
        if track.row < 0 and track.identity > 0 and track.unseen <= seconds and track.presence > STEADY_PRESENCE:
            write_box(track, out, count)
            out[count, 4], out[count, 5] = track.identity, track.presence
            out[count, 6], out[count, 7] = track.reported_class, -1
            count += out[count, 0] > 0 and out[count, 2] < width and 0 < track.position[1] < height
    return out[:count]


@compiled
def plain_step(
    pool: np.ndarray, scenes: np.ndarray, histories: np.ndarray, detections: np.ndarray, agnostic: bool, dt: float
) -> np.ndarray:
    """The stages that need no network, from `unpack` to `report`, in one call: Python between them would cost more."""
    rows, boxes, scores, classes = unpack(detections, agnostic)
    normalised, levels = np.empty(len(rows)), np.empty(len(rows))
    calibrate_frame(histories, scores, normalised, levels)
    core.step(pool, scenes, (boxes, unrated_chances(levels), levels, classes), dt)
    return report(pool[: scenes[0].count], detections, rows, boxes, scores)
