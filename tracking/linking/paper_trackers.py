"""The trackers of "Spatio-Temporal Point Process for Multiple Object Tracking", which need no weights."""

from tracking.association.sequence import Cues, associate
from tracking.association.state import new_state
from tracking.linking.density_peaks import density_peaks
from tracking.linking.kmeans import kmeans_tracklets
from tracking.linking.similarity import tracklet_similarity
from tracking.linking.softassign import softassign
from tracking.linking.tracklets import Tracklets, with_track_classes
from tracking.polish.timeline import interpolate
from tracking.settings import AssociationSettings, LinkingSettings
from tracking.table import BoxTable, Video


def density_peak_tracker(
    detections: BoxTable, video: Video, association: AssociationSettings, linking: LinkingSettings
) -> BoxTable:
    """Section III-B: reliable tracklets, their similarity as wholes, density-peak clustering and interpolation.

    Scores run from 0 to 1.
    """
    state, detections = new_state(association, video), detections.replace(levels=detections.scores)
    serials = associate(state, detections, video, Cues(cosine=True)).serials
    tracks = Tracklets.of(with_track_classes(detections.replace(ids=serials)))
    tracklets = tracks.cut(tracks.gaps > max(linking.longest_gap / 2 * video.fps, 1))
    pairs, similarity = tracklet_similarity(tracklets, video.fps, linking.longest_gap)
    groups = density_peaks(tracklets, pairs, similarity, linking.similarity_cutoff)
    return _finish(tracklets.joined(groups), video, linking)


def baseline_tracker(detections: BoxTable, video: Video, linking: LinkingSettings) -> BoxTable:
    """Section V-B: a score threshold, k-means tracklets, and softassign over their terminal detections."""
    tracklets = kmeans_tracklets(detections[detections.scores >= linking.score_threshold], video.fps)
    pairs, similarity = tracklet_similarity(tracklets, video.fps, linking.longest_gap, whole=False)
    groups = softassign(tracklets, pairs, similarity, linking.similarity_cutoff)
    return _finish(tracklets.joined(groups), video, linking)


def _finish(tracks: Tracklets, video: Video, linking: LinkingSettings) -> BoxTable:
    return interpolate(tracks.lasting(linking.shortest_track, video)).renumbered()
