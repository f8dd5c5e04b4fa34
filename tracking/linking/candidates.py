"""Which tracklets could follow which."""

import numpy as np

from tracking.geometry.boxes import to_corners
from tracking.geometry.neighbours import overlapping_by_frame
from tracking.linking.tracklets import Lines, Tracklets

MOST_SUCCESSORS = 8
LARGEST_LOG_RATIO = 0.9


def candidate_pairs(tracklets: Tracklets, tails: Lines, heads: Lines, fps: float, longest_gap: float) -> np.ndarray:
    """(P, 2): an earlier and a later tracklet of one class, near enough in time, place and size. In order of the first.

    `tails` and `heads` are the lines at the tracklets' last and first boxes.
    """
    everyone, span = np.arange(len(tracklets.first)), max(round(longest_gap * fps), 1)
    heights = np.exp(tails.position[:, 3])
    now, then = tails.position[:, :2], tails.after(everyone, np.full(len(everyone), span / fps))[:, :2]
    margin = (heights * _reach(span / fps))[:, None] * [1, 0.5] + np.exp(tails.position[:, 2:3]) * [0.5, 0]
    areas = np.hstack([np.minimum(now, then) - margin, np.maximum(now, then) + margin])
    # With time cut into spans, a successor starts in the span where its predecessor ends, or in the next.
    spans = np.concatenate([tracklets.starts // span, tracklets.starts // span - 1])
    early, late = np.argsort(tracklets.ends), np.argsort(spans)
    boxes = to_corners(heads.position)[late % max(len(everyone), 1)]
    found = overlapping_by_frame(areas[early], tracklets.ends[early] // span, boxes, spans[late])
    a, b = early[found[:, 0]], late[found[:, 1]] % max(len(everyone), 1)

    gaps, classes = tracklets.starts[b] - tracklets.ends[a], tracklets.table.classes[tracklets.first]
    growth = abs(heads.position[b, 3] - tails.position[a, 3])
    possible = (gaps > 0) & (gaps <= span) & (classes[a] == classes[b]) & (growth < LARGEST_LOG_RATIO)
    a, b, seconds, growth = a[possible], b[possible], gaps[possible] / fps, growth[possible]
    shift = heads.position[b] - tails.position[a]
    misses = [shift - velocity * seconds[:, None] for velocity in (0, tails.velocity[a], heads.velocity[b])]
    distance = np.min([np.hypot(miss[:, 0], 2 * miss[:, 1]) for miss in misses], axis=0) / heights[a]
    order = np.lexsort((distance / _reach(seconds) + 2 * growth + 0.1 * seconds, a))
    a, b = a[order], b[order]
    return np.stack([a, b], axis=1)[np.arange(len(a)) - np.searchsorted(a, a) < MOST_SUCCESSORS]


def _reach(seconds: np.ndarray | float) -> np.ndarray:
    """How far from its line, in box heights, an object may be after some time."""
    return 0.4 + 0.8 * np.sqrt(seconds)
