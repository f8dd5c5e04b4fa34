"""The trackers of "Spatio-Temporal Point Process for Multiple Object Tracking", which need no weights."""

import numpy as np

from tracking.association.sequence import associate
from tracking.linking.density_peaks import density_peaks
from tracking.linking.kmeans import kmeans_tracklets
from tracking.linking.similarity import tracklet_similarity
from tracking.linking.softassign import softassign
from tracking.linking.tracklets import Tracklets
from tracking.polish.timeline import interpolate
from tracking.settings import AssociationSettings, LinkingSettings
from tracking.table import BoxTable, Video


def density_peak_tracker(
    detections: BoxTable,
    video: Video,
    association: AssociationSettings,
    linking: LinkingSettings,
) -> BoxTable:
    """Section III-B: reliable tracklets, their similarity as wholes, density-peak clustering and interpolation.

    Scores run from 0 to 1.
    """
    tracks = Tracklets.of(associate(detections, video, association, detections.scores)[0])
    tracklets = tracks.cut(np.diff(tracks.table.frames, prepend=0) > max(linking.longest_gap / 2 * video.fps, 1))
    pairs, similarity = tracklet_similarity(tracklets, video.fps, linking.longest_gap)
    return _finish(
        tracklets.joined(density_peaks(tracklets, pairs, similarity, linking.similarity_cutoff)), video, linking
    )


def baseline_tracker(detections: BoxTable, video: Video, linking: LinkingSettings) -> BoxTable:
    """Section V-B: a score threshold, k-means tracklets, and softassign over their terminal detections."""
    tracklets = kmeans_tracklets(detections[detections.scores >= linking.score_threshold], video.fps)
    pairs, similarity = tracklet_similarity(tracklets, video.fps, linking.longest_gap, whole=False)
    return _finish(
        tracklets.joined(softassign(tracklets, pairs, similarity, linking.similarity_cutoff)), video, linking
    )


def _finish(tracks: Tracklets, video: Video, linking: LinkingSettings) -> BoxTable:
    return interpolate(tracks.lasting(linking.shortest_track, video)).renumbered()
