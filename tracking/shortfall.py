"""Saying so when a run keeps almost none of its detections, and why."""

import warnings

import numpy as np

from tracking.table import BoxTable

LEAST_KEPT = 0.1  # the share of the detections below which a run speaks up
MOST = 0.5  # a cause must hold for this share of them
SAMPLED_FRAMES = 200


def warn_of_shortfall(name: str, detections: BoxTable, result: BoxTable, start_score: float) -> None:
    """`start_score` is what a box needs to start a track."""
    kept = int((result.sources >= 0).sum())
    if kept < LEAST_KEPT * len(detections):
        cause = _cause(detections, start_score)
        warnings.warn(f"{name}: kept only {kept:,} of {len(detections):,} detections. {cause}", stacklevel=1)


def _cause(detections: BoxTable, start_score: float) -> str:
    scores, causes = detections.scores, []
    at_face_value = scores.min() >= 0 and scores.max() <= 1 and scores.min() < scores.max()
    if at_face_value and (low := (scores < start_score).mean()) > MOST:
        causes.append(
            f"The scores are low: {low:.0%} are under {start_score:g}, and the highest is {scores.max():.3g}. "
            "Check the score column, or if such boxes are real, scale the scores up."
        )
    if detections.frames[0] == detections.frames[-1]:
        causes.append("They are all in one frame: check the frame numbers.")
    elif (going_on := _share_going_on(detections)) < MOST:
        causes.append(
            f"The boxes do not go on from frame to frame: {going_on:.0%} have a like one nearby in the next. "
            "Check that the frames are one video's, in order, and that --fps and --every are right."
        )
    fallback = "Their tracks were too short or too doubtful: check --fps, or lower --shortest_track or --keep_chance."
    return " ".join(causes) or fallback


def _share_going_on(detections: BoxTable) -> float:
    """Of the boxes in a sample of frames, those that share their centres with a box of the next frame that has any."""
    seen = np.unique(detections.frames)
    found = []
    for place in np.unique(np.linspace(0, len(seen) - 2, SAMPLED_FRAMES, dtype=int)):
        now, then = (detections.boxes[detections.between(frame, frame + 1)] for frame in seen[place : place + 2])
        found.append((_centre_inside(now, then) & _centre_inside(then, now).T).any(axis=1))
    return float(np.concatenate(found).mean())


def _centre_inside(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(N, M)"""
    centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
    return ((centres >= others[:, :2]) & (centres <= others[:, 2:])).all(axis=2)
