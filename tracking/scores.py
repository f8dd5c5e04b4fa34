"""Putting any detector's scores on one scale, from the scores that the video has shown so far.

A score from 0 to 1 counts at face value. The video shows otherwise if a score leaves that range, as margins and logits
do, or if all scores are the same, and so say nothing.
"""

import numpy as np

from tracking.compiled import Record, compiled, inlined
from tracking.limits import MAX_BOXES_PER_FRAME
from tracking.table import BoxTable

MEMORY = MAX_BOXES_PER_FRAME  # scores
BLOCKS = 16
BLOCK = MEMORY // BLOCKS
TYPICAL_LEVEL = 0.9  # of a good box
# A track whose scores are all faint may be clutter, however steady it is. So none of its own rises far above its best.
HEADROOM = 1.25
CONSTANT_AFTER = 30  # equal scores. Fewer may be chance, where a detector rounds them

# The range of the latest scores is kept block by block, so that it is quick to find.
SCORE_HISTORY = np.dtype(
    [
        ("lows", "f8", BLOCKS),
        ("highs", "f8", BLOCKS),
        ("count", "i8"),
        ("mean", "f8"),  # of the normalised scores
        ("mean_square", "f8"),
        ("rescaled", "?"),  # whether the latest levels were other than the scores
    ]
)


def chance(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits.astype(np.float64) / 2)


def new_history() -> np.ndarray:
    return np.zeros(1, SCORE_HISTORY)


def calibrate(history: np.ndarray, detections: BoxTable) -> BoxTable:
    """Takes the frames in turn. Adds `normalised` and `levels`, and keeps the detector's boxes and scores as raw."""
    normalised, levels = _calibrate_frames(history, detections.frames, detections.scores)
    raw = {"raw_boxes": detections.boxes, "raw_scores": detections.scores}
    return detections.replace(scores=unrated_chances(levels), normalised=normalised, levels=levels, **raw)


@compiled
def unrated_chances(levels: np.ndarray) -> np.ndarray:
    """What stands in for a rating where there is none: a detector's middling score is usually a real object."""
    return np.sqrt(levels)


@compiled
def _calibrate_frames(histories: np.ndarray, frames: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    normalised, levels = np.empty(len(scores)), np.empty(len(scores))
    start = 0
    for stop in range(1, len(scores) + 1):
        if stop == len(scores) or frames[stop] != frames[start]:
            calibrate_frame(histories, scores[start:stop], normalised[start:stop], levels[start:stop])
            start = stop
    return normalised, levels


@compiled
def calibrate_frame(histories: np.ndarray, scores: np.ndarray, normalised: np.ndarray, levels: np.ndarray) -> None:
    """Remembers one frame's (N,) scores, and fills the other two arrays with them, from 0 to 1.

    The highest recent score is normalised to 1. Zero stays 0, unless a recent score was lower still. Scores that do not
    count at face value have those as levels, raised until a good box is at TYPICAL_LEVEL.
    """
    history = histories[0]
    low, high = _remember(history, scores)
    constant = low == high and (history.count >= CONSTANT_AFTER or high == 0) and high != 1
    history.rescaled = low < 0 or high > 1 or constant
    low = min(low, 0.0)
    span = high / 2 - low / 2  # halves, so that the widest range cannot overflow
    rate = 1 / max(min(history.count, MEMORY), 1)
    history.mean *= 1 - rate * len(scores)
    history.mean_square *= 1 - rate * len(scores)
    for i in range(len(scores)):
        normalised[i] = min(max((scores[i] / 2 - low / 2) / span, 0.0), 1.0) if span > 0 else 1.0
        history.mean += rate * normalised[i]
        history.mean_square += rate * normalised[i] ** 2
    stretch = max(TYPICAL_LEVEL * history.mean / (history.mean_square + 1e-12), 1.0)
    for i in range(len(scores)):
        levels[i] = min(normalised[i] * stretch, 1.0) if history.rescaled else scores[i]


@inlined
def _remember(history: Record, scores: np.ndarray) -> tuple[float, float]:
    """Returns the range of the recent scores."""
    lows, highs = history.lows, history.highs
    for score in scores:
        block, place = divmod(history.count % MEMORY, BLOCK)
        lows[block] = min(lows[block], score) if place else score
        highs[block] = max(highs[block], score) if place else score
        history.count += 1
    low, high = np.inf, -np.inf
    for block in range(min((history.count + BLOCK - 1) // BLOCK, BLOCKS)):
        low, high = min(low, lows[block]), max(high, highs[block])
    return low, high
