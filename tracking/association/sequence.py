"""The association core over a whole sequence."""

from collections.abc import Iterator

import numpy as np

from tracking.association.appearance import Gallery
from tracking.association.core import Associator, Cues, Frame
from tracking.settings import AssociationSettings
from tracking.table import BoxTable, Video


def steps(
    associator: Associator, detections: BoxTable, video: Video, levels: np.ndarray, looks: np.ndarray | None = None
) -> Iterator[tuple[slice, Frame]]:
    """Steps the associator through the video, and after each step yields the frame's rows and what they held."""
    looks = np.empty((len(levels), 0)) if looks is None else looks
    for number, rows in enumerate(detections.frame_slices(video.length)):
        columns = detections.boxes[rows], detections.scores[rows], levels[rows], detections.classes[rows]
        frame = Frame(*columns, 1 / video.fps, detections.embeddings[rows], looks[rows])
        associator.carry(video.move(number))
        associator.step(frame)
        yield rows, frame


def associate(
    detections: BoxTable,
    video: Video,
    settings: AssociationSettings,
    levels: np.ndarray,
    looks: np.ndarray | None = None,
    cues: Cues | None = None,
) -> tuple[BoxTable, np.ndarray]:
    """Gives each detection the number of the track that took it, or -1.

    Args:
        detections: With scores from 0 to 1. Their embeddings, if they have any, add costs.
        levels: (N,) the detector's own scores, from 0 to 1.
        looks: (N, D) for the `cues`, which add costs too.

    Returns:
        The detections with `ids`, and (N,) by how much each match beat its best rival, in log-likelihood.
    """
    associator = Associator(settings, video.fps, cues, Gallery() if detections.embeddings.size else None)
    ids, leads = np.full(len(detections), -1), np.zeros(len(detections))
    for rows, _ in steps(associator, detections, video, levels, looks):
        tracks = associator.tracks
        seen = tracks["row"] >= 0
        taken = rows.start + tracks["row"][seen]
        ids[taken], leads[taken] = tracks["serial"][seen], tracks["lead"][seen]
    return detections.replace(ids=ids), leads
