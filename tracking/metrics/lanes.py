"""A timeline of identities: who was followed by which track, and when."""

from typing import NamedTuple

import numpy as np

from tracking.metrics.mismatches import events_of
from tracking.table import BoxTable


class Span(NamedTuple):
    """The frames from `start` up to, but without, `stop`."""

    start: int
    stop: int
    identity: int


class Lane(NamedTuple):
    """One true object or one track."""

    identity: int
    present: list[Span]  # where a true object is
    tracked: list[Span]  # with the identities of tracks
    switches: list[int]  # frames


def track_lanes(tracks: BoxTable) -> list[Lane]:
    """A lane for each track."""
    return [Lane(identity, [], spans, []) for identity, spans in _spans(tracks, tracks.ids).items()]


def truth_lanes(tracks: BoxTable, truth: BoxTable) -> tuple[list[Lane], list[Lane]]:
    """A lane for each true object, and one for each false track: one that is on nobody for most of its life."""
    objects, switches, _ = events_of(tracks, truth)
    tracked = _spans(tracks[objects >= 0], objects[objects >= 0])
    lanes = [
        Lane(person, present, tracked.get(person, []), tracks.frames[switches][objects[switches] == person].tolist())
        for person, present in _spans(truth, truth.ids).items()
    ]
    owners = np.unique(tracks.ids, return_inverse=True)[1]
    return lanes, track_lanes(tracks[(np.bincount(owners, objects >= 0) < np.bincount(owners) / 2)[owners]])


def _spans(table: BoxTable, lanes: np.ndarray) -> dict[int, list[Span]]:
    """The unbroken runs of one identity in each of the (N,) lanes, which come in order of their first frames."""
    order = np.lexsort((table.frames, lanes))
    frames, ids, lanes = table.frames[order], table.ids[order], lanes[order]
    breaks = (np.diff(frames, prepend=-2) != 1) | (np.diff(ids, prepend=-1) != 0) | (np.diff(lanes, prepend=-1) != 0)
    firsts, found = np.flatnonzero(breaks), dict[int, list[Span]]()
    for first, size in sorted(
        zip(firsts, np.diff(firsts, append=len(frames)), strict=True), key=lambda run: frames[run[0]]
    ):
        found.setdefault(int(lanes[first]), []).append(
            Span(int(frames[first]), int(frames[first] + size), int(ids[first]))
        )
    return found
