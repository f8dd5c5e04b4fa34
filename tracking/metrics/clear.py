"""The match behind the CLEAR metrics: in each frame, an object keeps its track for as long as that stays on it."""

import numpy as np

from tracking.metrics.matching import MATCH_IOU, Pairs

INCUMBENT_GAIN = 1000  # more than any similarities add up to


def clear_matches(pairs: Pairs, objects: np.ndarray, tracks: np.ndarray) -> Pairs:
    """The pairs that match. `objects` and `tracks` are the (G,) and (N,) identities of the true and found boxes."""
    close = pairs.at_least(MATCH_IOU)
    true, found = close.rows.T
    contested = (np.bincount(true)[true] > 1) | (np.bincount(found)[found] > 1)
    before = _pairs_before(close, objects[true], tracks[found])
    chosen = np.append(~contested, False)  # the last stands for no pair

    frames = close.frames
    for frame in np.unique(frames[contested]):
        here = slice(*frames.searchsorted((frame, frame + 1)))
        rivals = close.in_frame(frame, here)
        chosen[here] = rivals.best(INCUMBENT_GAIN * chosen[before[here]] + rivals.similarity)
    return close._replace(rows=close.rows[chosen[:-1]], similarity=close.similarity[chosen[:-1]])


def _pairs_before(pairs: Pairs, objects: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """(P,): the pair of the same (P,) object and track a step earlier, or -1. A step has boxes of both kinds."""
    steps = np.intersect1d(pairs.true_frames, pairs.found_frames).searchsorted(pairs.frames)
    order = np.lexsort((objects, tracks))
    goes_on = (np.diff(objects[order]) == 0) & (np.diff(tracks[order]) == 0) & (np.diff(steps[order]) == 1)
    before = np.full(len(order), -1)
    before[order[1:][goes_on]] = order[:-1][goes_on]
    return before


def changes(owners: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """(K, 2) the matches before and after each change of an owner's partner, from their (M,) identities in time order.

    With objects as the owners, and tracks as their partners, these are the identity switches.
    """
    order = np.argsort(owners, kind="stable")
    changed = (np.diff(owners[order]) == 0) & (np.diff(partners[order]) != 0)
    return np.column_stack([order[:-1][changed], order[1:][changed]])
