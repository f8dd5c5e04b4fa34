"""The start of the offline stages: Kalman-filtered tracklets, cut wherever their identity is in doubt."""

from typing import NamedTuple, Self

import numpy as np

from tracking.association.core import Cues
from tracking.association.sequence import associate
from tracking.geometry.camera import camera_path
from tracking.linking.likeness import adapted_looks
from tracking.linking.tracklets import Tracklets
from tracking.settings import AssociationSettings, LinkingSettings
from tracking.table import BoxTable, Video


class Rated(NamedTuple):
    """N boxes that have been rated, and what else is known of each."""

    detections: BoxTable  # corrected, with scores from 0 to 1
    raw_boxes: np.ndarray  # (N, 4) as the detector gave them
    levels: np.ndarray  # (N,) the detector's own scores, from 0 to 1
    confusion: np.ndarray  # (N,) the chance that a box is confusing
    looks: np.ndarray  # (N, D) from the pictures, zero for a box that was not looked at. D is 0 without pictures

    def select(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.detections[rows], *(column[rows] for column in self[1:]))

    def reversed(self, length: int) -> Self:
        return self.select(slice(None, None, -1))._replace(detections=self.detections.reversed(length))


class Context(NamedTuple):
    """What linking and polish know besides the tracklets. The `sources` of a tracklet's boxes are rows of this."""

    video: Video
    rated: Rated
    detections: BoxTable  # those of `rated`, with the `ids` of the association core or -1
    leads: np.ndarray  # (N,) by how much its match beat the best rival
    camera: np.ndarray  # its path
    looks: np.ndarray  # (N, D) those of `rated`, adapted to this video


def build_tracklets(
    rated: Rated, video: Video, association: AssociationSettings, linking: LinkingSettings, cues: Cues | None = None
) -> tuple[Tracklets, Context]:
    detections, leads = associate(rated.detections, video, association, rated.levels, rated.looks, cues)
    detections = detections.replace(sources=np.arange(len(detections))).without_embeddings()
    tracks = Tracklets.of(detections)
    rows, gaps = tracks.table.sources, np.diff(tracks.table.frames, prepend=0)
    doubtful = (leads[rows] < linking.min_lead) | (rated.confusion[rows] > linking.max_confusion)
    tracklets = tracks.cut(doubtful | (gaps > max(linking.cut_gap * video.fps, 1)))
    looks = adapted_looks(tracks, rated.looks) if rated.looks.size else rated.looks
    return tracklets, Context(video, rated, detections, leads, camera_path(tracks, video), looks)
