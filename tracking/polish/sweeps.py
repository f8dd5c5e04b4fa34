"""Looking into the gaps and past the ends of linked tracks: one sweep forwards through the keyframes, and one back."""

from collections.abc import Callable

import numpy as np

from tracking.association.core import Associator
from tracking.association.sequence import steps
from tracking.association.sightings import Look, Spotter
from tracking.linking.context import Context, Rated
from tracking.linking.tracklets import Tracklets
from tracking.settings import AssociationSettings
from tracking.table import BoxTable, Video

Looks = Callable[[int], Look | None]  # for a frame, if it is a keyframe
TRUST = 0.9  # a sighting's share of the score that a detection would have


def with_sightings(
    tracks: Tracklets, context: Context, looks: Looks, settings: AssociationSettings
) -> tuple[Tracklets, Context]:
    """Sightings join the tracks as further boxes, and the context as further rows that have no source."""
    video, count, table = context.video, len(context.detections), tracks.table.by_frame()
    table = table.replace(embeddings=context.rated.looks[table.sources])
    table = _sweep(table, video, looks, settings).reversed(video.length)
    table = _sweep(table, video.reversed(), lambda frame: looks(video.length - 1 - frame), settings)
    table = table.reversed(video.length).without_embeddings()

    # A track keeps one box a frame, and a detection comes first.
    table = table[np.argsort(table.sources < 0, kind="stable")]
    table = table[np.unique(table.ids * video.length + table.frames, return_index=True)[1]]
    new = table.sources < 0
    found, numbered = table[new], table.replace(sources=np.where(new, count - 1 + np.cumsum(new), table.sources))
    levels = (tracks.total(context.rated.levels[tracks.table.sources]) / tracks.sizes)[found.ids]
    more = Rated(found, found.boxes, levels, np.zeros(len(found)), np.empty((len(found), 0)))
    rated = context.rated._replace(detections=context.rated.detections.without_embeddings(), looks=np.empty((count, 0)))
    rated = Rated(rated.detections.followed_by(found), *map(np.concatenate, zip(rated[1:], more[1:], strict=True)))
    return Tracklets.of(numbered), context._replace(
        rated=rated, detections=context.detections.followed_by(numbered[new])
    )


def _sweep(table: BoxTable, video: Video, looks: Looks, settings: AssociationSettings) -> BoxTable:
    """Adds sightings to the tracks' boxes, whose `embeddings` are their looks."""
    associator, spotter, parts = Associator(settings, video.fps), Spotter(video, settings), [table]
    owners = np.zeros(len(table), np.int64)  # by serial
    for number, (rows, frame) in enumerate(steps(associator, table, video, table.scores)):
        tracks = associator.tracks
        seen = tracks["row"] >= 0
        owners[tracks["serial"][seen]] = table.ids[rows][tracks["row"][seen]]
        spotter.gallery.update(tracks, frame)
        if (look := looks(number)) and (found := spotter.spot(associator, look)):
            ids, classes, count = (
                owners[tracks["serial"][found.tracks]],
                tracks["label"][found.tracks],
                len(found.tracks),
            )
            more = BoxTable.of(np.full(count, number), found.boxes, TRUST * found.scores, ids, classes)
            parts.append(
                more.replace(sources=np.full(count, -1), embeddings=np.zeros((count, frame.embeddings.shape[1])))
            )
    return BoxTable.concatenate(parts)
