"""The tracklets of Section V-B's baseline: k-means over the boxes of a few consecutive frames."""

import numpy as np

from tracking.geometry.boxes import to_points
from tracking.linking.tracklets import Tracklets
from tracking.table import BoxTable

WINDOW_SECONDS = 0.2
RADIUS = 0.3  # box heights
ROUNDS = 4


def kmeans_tracklets(detections: BoxTable, fps: float) -> Tracklets:
    """Each window and class has as many clusters as its fullest frame has boxes."""
    windows = np.stack([detections.frames // max(round(WINDOW_SECONDS * fps), 2), detections.classes], axis=1)
    _, group, sizes = np.unique(windows, axis=0, return_inverse=True, return_counts=True)
    order, points, ids = np.argsort(group, kind="stable"), to_points(detections.boxes), np.full(len(detections), -1)
    for stop, size in zip(np.cumsum(sizes), sizes, strict=True):
        rows = order[stop - size : stop]
        clusters = _cluster(points[rows], detections.frames[rows])
        ids[rows] = np.where(clusters >= 0, clusters + stop - size, -1)
    return Tracklets.of(detections.replace(ids=ids))


def _cluster(points: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(N,) clusters. Of one frame's boxes a cluster keeps the nearest, if it is within RADIUS; the rest get -1."""
    frames = frames - frames.min()
    samples = np.column_stack([points[:, :2], np.exp(points[:, 3])])
    centres = samples[frames == np.bincount(frames).argmax()]
    for _ in range(ROUNDS):
        distances = sum((samples[:, None, k] - centres[:, k]) ** 2 for k in range(3)) / centres[:, 2] ** 2
        clusters, distance = np.argmin(distances, axis=1), np.sqrt(np.min(distances, axis=1))
        sizes = np.bincount(clusters, minlength=len(centres))[:, None]
        sums = np.column_stack([np.bincount(clusters, column, len(centres)) for column in samples.T])
        centres = np.where(sizes > 0, sums / np.maximum(sizes, 1), centres)
    order = np.argsort(distance, kind="stable")
    nearest = order[np.unique((frames * len(centres) + clusters)[order], return_index=True)[1]]
    kept = np.full(len(points), -1)
    kept[nearest] = np.where(distance[nearest] < RADIUS, clusters[nearest], -1)
    return kept
