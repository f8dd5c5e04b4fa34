"""The paper's mismatched detections, from motmetrics' per-frame events."""

import motmetrics
import numpy as np

from tracking.metrics.matching import MATCH_IOU, counted, overlaps
from tracking.table import BoxTable


def mismatched(tracks: BoxTable, truth: BoxTable) -> np.ndarray:
    """(N,) bool: the rows of `tracks` where an object changes track, or a track changes object."""
    truth = truth[counted(truth)]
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
    events = {(frame, identity) for (frame, _), identity in log.HId[log.Type.isin(["SWITCH", "TRANSFER"])].items()}
    return np.array([key in events for key in zip(tracks.frames.tolist(), tracks.ids.tolist(), strict=True)], bool)
