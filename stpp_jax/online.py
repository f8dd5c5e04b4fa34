"""The live tracker over a whole sequence."""

import itertools

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.pipeline import Pictures, at_own_pace
from stpp_jax.tracker import Tracker
from tracking.table import BoxTable, Video
from tracking.threads import ahead
from tracking.windows import frames_in, windows_of


def track_online(
    model: Model, detections: BoxTable, video: Video, filter: bool = True, pictures: Pictures | None = None
) -> BoxTable:
    """What a `Tracker` reports in each frame, and what it has coasting."""
    cadence, detections, video, pictures = at_own_pace(detections, video, pictures)
    tracker = Tracker(video[:2], video.fps, filter=filter, checkpoint=model, calibration=video.ground)
    tracks = play(tracker, detections, video, pictures)
    return cadence.restored(tracks) if cadence else tracks


def play(tracker: Tracker, detections: BoxTable, video: Video, pictures: Pictures | None) -> BoxTable:
    """Long empty stretches are passed over."""
    rows, found = np.column_stack([detections.boxes, detections.scores, detections.classes]), [np.empty((0, 8))]
    frames = np.fromiter(frames_in(windows_of(detections, video)), np.int64)
    starts, stops = np.searchsorted(detections.frames, [frames, frames + 1]).tolist()
    seen = ahead(iter(pictures(frames))) if pictures else itertools.repeat(None, len(frames))
    for start, stop, picture in zip(starts, stops, seen, strict=True):
        tracks = tracker.update(rows[start:stop], picture)
        tracks[:, 7] = detections.sources[start + tracks[:, 7].astype(int)]
        found.append(np.concatenate([tracks, tracker.coasting()]))
    frames, tracks = np.repeat(frames, [len(tracks) for tracks in found[1:]]), np.concatenate(found)
    ids, classes, sources = tracks[:, [4, 6, 7]].astype(np.int64).T
    return BoxTable.of(frames, tracks[:, :4], tracks[:, 5], ids, classes).replace(sources=sources)
