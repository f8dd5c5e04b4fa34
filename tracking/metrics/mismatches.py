"""Which object each box of a track was on, and where that changed, from motmetrics' per-frame events."""

from typing import NamedTuple

import motmetrics
import numpy as np

from tracking.metrics.matching import MATCH_IOU, counted, overlaps
from tracking.table import BoxTable


class Events(NamedTuple):
    """For each of the N rows of the tracks."""

    objects: np.ndarray  # (N,) the true identity that it matched, or -1
    switches: np.ndarray  # (N,) bool: that object was last on another track
    transfers: np.ndarray  # (N,) bool: this track was last on another object


def events_of(tracks: BoxTable, truth: BoxTable) -> Events:
    pairs, ious = overlaps(truth, tracks)
    pairs, ious = pairs[ious >= MATCH_IOU], ious[ious >= MATCH_IOU]
    frames, starts = np.unique(truth.frames[pairs[:, 0]], return_index=True)
    accumulator = motmetrics.MOTAccumulator()
    for frame, here in zip(frames, map(slice, starts, [*starts[1:], None]), strict=False):
        # Boxes without a partner cannot be mismatched, and leaving them out saves most of the time.
        (objects, rows), (guesses, columns) = (np.unique(side, return_inverse=True) for side in pairs[here].T)
        distances = np.full((len(objects), len(guesses)), np.nan)
        distances[rows, columns] = 1 - ious[here]
        accumulator.update(truth.ids[objects], tracks.ids[guesses], distances, frameid=frame)
    log = accumulator.mot_events
    log = log[log.Type.isin(["MATCH", "SWITCH", "TRANSFER"])]
    rows_by_key = {key: row for row, key in enumerate(zip(tracks.frames.tolist(), tracks.ids.tolist(), strict=True))}
    rows = np.array([rows_by_key[frame, identity] for (frame, _), identity in log.HId.items()], int)
    events = Events(np.full(len(tracks), -1), np.zeros(len(tracks), bool), np.zeros(len(tracks), bool))
    events.objects[rows] = log.OId
    events.switches[rows[log.Type == "SWITCH"]] = events.transfers[rows[log.Type == "TRANSFER"]] = True
    return events


def mismatched(tracks: BoxTable, truth: BoxTable) -> np.ndarray:
    """(N,) bool: the rows of `tracks` where an object changes track, or a track changes object."""
    events = events_of(tracks, truth[counted(truth)])
    return events.switches | events.transfers
