"""Section III-B's similarity of two tracklets, from motion, size and, if it is given, appearance."""

import numpy as np

from tracking.association.metric import unit
from tracking.geometry.boxes import to_points
from tracking.linking.candidates import candidate_pairs
from tracking.linking.tracklets import Tracklets, fit_lines

WHOLE_SECONDS = 1.0  # every box counts towards a tracklet's motion, and those near the gap count most
TERMINAL_SECONDS = 1e-3
SIZE_TOLERANCE = 0.3  # the log ratio of the heights
PLACE_TOLERANCE, DRIFT = 0.2, 0.25  # box heights, and as many more a second
WAIT_COST = 0.3  # of the longest gap


def tracklet_similarity(
    tracklets: Tracklets, fps: float, longest_gap: float, whole: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """The similarity matrix in sparse form: (P, 2) earlier and later tracklet, and (P,) values from 0 to 1.

    Tracklets that overlap in time are never a pair.

    Args:
        whole: Compare whole tracklets, as the paper does, or only their terminal detections, as its baseline does.
    """
    points, memory = to_points(tracklets.table.boxes), WHOLE_SECONDS if whole else TERMINAL_SECONDS
    tails, heads = (fit_lines(tracklets, points, ends, fps, memory) for ends in (tracklets.last, tracklets.first))
    pairs = candidate_pairs(tracklets, tails, heads, fps, longest_gap)
    a, b = pairs.T
    seconds = (tracklets.starts[b] - tracklets.ends[a]) / fps
    misses = tails.after(a, seconds) - heads.position[b], heads.after(b, -seconds) - tails.position[a]
    distance = sum(np.hypot(miss[:, 0], miss[:, 1]) for miss in misses) / 2 / np.exp(tails.position[a, 3])
    growth = heads.position[b, 3] - tails.position[a, 3]
    misfit = (distance / (PLACE_TOLERANCE + DRIFT * seconds)) ** 2 + (growth / SIZE_TOLERANCE) ** 2
    similarity = np.exp(-misfit - WAIT_COST * seconds / longest_gap)
    if not tracklets.table.embeddings.size:
        return pairs, similarity
    vectors = unit(tracklets.table.embeddings)
    early, late = (
        (unit(tracklets.total(vectors)),) * 2 if whole else (vectors[tracklets.last], vectors[tracklets.first])
    )
    known = early[a].any(axis=1) & late[b].any(axis=1)
    return pairs, np.where(known, np.sqrt(similarity) * np.maximum((early[a] * late[b]).sum(axis=1), 0), similarity)
