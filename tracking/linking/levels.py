"""The learned linker's course: cut the tracks wherever they are in doubt, and join the pieces over growing gaps."""

from collections.abc import Callable

import numpy as np

from tracking.linking.candidates import Candidates
from tracking.linking.successors import best_successors
from tracking.linking.tracklets import Tracklets, with_track_classes
from tracking.settings import LinkingSettings
from tracking.table import BoxTable, Video

LEVELS = (0.05, 0.25, 0.6, 1.2, 2.5, 5.0, 8.0)  # the longest gap, in seconds, that each level closes
RIVAL_SECONDS = 0.4  # a level sees rivals twice as far as it links, and this much more

Judge = Callable[[Candidates], np.ndarray]  # the (P,) chance of each link


def link(detections: BoxTable, video: Video, judge: Judge, settings: LinkingSettings) -> Tracklets:
    """Takes associated detections and a video with its camera's path. The tracks' table gains `link_chances`."""
    tracklets = _cut(detections, video, settings)
    for level in LEVELS:
        candidates = Candidates(tracklets, detections, video, min(2 * level + RIVAL_SECONDS, LEVELS[-1]))
        chances = judge(candidates) * (candidates.gaps <= max(level * video.fps, 1))
        groups = best_successors(tracklets, candidates.pairs, chances, settings.link_chance)
        tracklets = _with_chances(tracklets, candidates, chances, groups).joined(groups)
    return tracklets.lasting(settings.shortest_track, video)


def _cut(detections: BoxTable, video: Video, settings: LinkingSettings) -> Tracklets:
    """At gaps, at close calls, and where the point process expects confusion."""
    detections = detections.replace(ids=detections.serials, link_chances=np.ones(len(detections)))
    tracks = Tracklets.of(with_track_classes(detections))
    doubtful = (tracks.table.margins < settings.min_lead) | (tracks.table.confusion > settings.max_confusion)
    return tracks.cut(doubtful | (tracks.gaps > max(settings.cut_gap * video.fps, 1)))


def _with_chances(tracklets: Tracklets, candidates: Candidates, chances: np.ndarray, groups: np.ndarray) -> Tracklets:
    """Of the pairs that lead to a tracklet from within its own group, the likeliest is its link."""
    earlier, later = candidates.sides
    best, column = np.zeros(len(groups)), tracklets.table.link_chances.copy()
    np.maximum.at(best, later, chances * (groups[earlier] == groups[later]))
    column[tracklets.first[best > 0]] = best[best > 0]
    return tracklets._replace(table=tracklets.table.replace(link_chances=column))
