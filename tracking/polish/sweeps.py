"""Re-detection in the gaps and past the ends of linked tracks: a sweep forwards through the keyframes, and one back."""

from collections.abc import Callable

import numpy as np

from tracking.association.redetection import Verifier, redetect
from tracking.association.sequence import Cues, steps
from tracking.association.state import new_state, tracks_of
from tracking.linking.tracklets import Tracklets
from tracking.settings import AssociationSettings
from tracking.table import BoxTable, Video

Verifiers = Callable[[int], Verifier | None]  # for a frame, if it is a keyframe
TRUST = 0.9  # a sighting's share of the score that a detection would have


def with_sightings(tracks: Tracklets, video: Video, verifiers: Verifiers, settings: AssociationSettings) -> Tracklets:
    """Sightings join the tracks as boxes that have no source."""
    table = _sweep(tracks.table.by_frame(), video, verifiers, settings).reversed(video.length)
    table = _sweep(table, video.reversed(), lambda frame: verifiers(video.length - 1 - frame), settings)
    table = table.bare().reversed(video.length)
    # A track keeps one box a frame, and a detection comes first.
    table = table[np.argsort(table.sources < 0, kind="stable")]
    table = table[np.unique(table.ids * video.length + table.frames, return_index=True)[1]]

    found = table[table.sources < 0]
    levels = tracks.mean(tracks.table.levels)[found.ids]
    found = found.replace(raw_boxes=found.boxes, raw_scores=levels, levels=levels, link_chances=np.ones(len(found)))
    return Tracklets.of(BoxTable.concatenate([part.without("embeddings") for part in (tracks.table, found)]))


def _sweep(table: BoxTable, video: Video, verifiers: Verifiers, settings: AssociationSettings) -> BoxTable:
    """Adds sightings to the tracks' boxes."""
    state, parts = new_state(settings, video), [table]
    owners = np.zeros(len(table), np.int64)  # by serial: the linked track of the last box that each has taken
    for frame, rows in enumerate(steps(state, table.replace(levels=table.scores), video, Cues())):
        tracks = tracks_of(state)
        seen = tracks[tracks["row"] >= 0]
        owners[seen["serial"]] = table.ids[rows][seen["row"]]
        if verify := verifiers(frame):
            found = redetect(state, video, verify)
            found = found.replace(frames=found.frames + frame, scores=TRUST * found.scores, ids=owners[found.ids])
            blank = np.zeros((len(found), table.embeddings.shape[1]), np.float32)
            parts.append(found.replace(sources=np.full(len(found), -1), embeddings=blank))
    return BoxTable.concatenate(parts)
