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
    video, table = context.video, tracks.table.by_frame()
    table = table.replace(embeddings=context.rated.looks[table.sources])
    table = _sweep(table, video, looks, settings).reversed(video.length)
    table = _sweep(table, video.reversed(), lambda frame: looks(video.length - 1 - frame), settings)
    table = table.reversed(video.length).without_embeddings()
    # A track keeps one box a frame, and a detection comes first.
    table = table[np.argsort(table.sources < 0, kind="stable")]
    table = table[np.unique(table.ids * video.length + table.frames, return_index=True)[1]]

    found = table[table.sources < 0]
    levels = (tracks.total(context.rated.levels[tracks.table.sources]) / tracks.sizes)[found.ids]
    numbered = found.replace(sources=len(context.detections) + np.arange(len(found)))
    rated = _followed_by(context.rated, found, levels)
    context = context._replace(rated=rated, detections=context.detections.followed_by(numbered))
    return Tracklets.of(tracks.table.followed_by(numbered)), context


def _followed_by(rated: Rated, found: BoxTable, levels: np.ndarray) -> Rated:
    """The looks have done their work by now, and are dropped."""
    table = rated.detections.without_embeddings().followed_by(found)
    boxes, confusion = np.vstack([rated.raw_boxes, found.boxes]), np.pad(rated.confusion, (0, len(found)))
    return Rated(table, boxes, np.append(rated.levels, levels), confusion, np.empty((len(table), 0)))


def _sweep(table: BoxTable, video: Video, looks: Looks, settings: AssociationSettings) -> BoxTable:
    """Adds sightings to the tracks' boxes, whose `embeddings` are their looks."""
    associator, spotter, parts = Associator(settings, video.fps), Spotter(video, settings), [table]
    owners = np.zeros(len(table), np.int64)  # by serial: the linked track of the last box that each has taken
    for number, (rows, frame) in enumerate(steps(associator, table, video, table.scores)):
        tracks = associator.tracks
        seen = tracks[tracks["row"] >= 0]
        owners[seen["serial"]] = table.ids[rows][seen["row"]]
        spotter.gallery.update(tracks, frame)
        if (look := looks(number)) and (found := spotter.spot(associator, look)):
            lost, frames = tracks[found.tracks], np.full(len(found.tracks), number)
            more = BoxTable.of(frames, found.boxes, TRUST * found.scores, owners[lost["serial"]], lost["label"])
            blank = np.zeros((len(more), table.embeddings.shape[1]), np.float32)
            parts.append(more.replace(sources=np.full(len(more), -1), embeddings=blank))
    return BoxTable.concatenate(parts)
