"""A long video as overlapping windows, which bounds the memory of the offline stages."""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from tracking.association.assignment import assign
from tracking.table import BoxTable, Video

WINDOW_BOXES = 30_000  # each takes 2 kB while its window is at work
MARGIN_SECONDS = 12.0  # longer than any gap that is linked
MARGINS_PER_WINDOW = 4


class Window(NamedTuple):
    """It is shown the frames from `first` up to `last`, and answers for those from `start` up to `stop`."""

    first: int
    start: int
    stop: int
    last: int

    def of(self, table: BoxTable, video: Video) -> tuple[BoxTable, Video]:
        """What the window is shown, as a video of its own."""
        rows = table[table.between(self.first, self.last)]
        return rows.replace(frames=rows.frames - self.first), video.part(self.first, self.last)

    def placed(self, table: BoxTable) -> BoxTable:
        """Its result, back on the whole video's clock."""
        return table.replace(frames=table.frames + self.first)

    def own(self, table: BoxTable) -> BoxTable:
        """The rows that it answers for, of a result that has been `placed`."""
        return table[table.between(self.start, self.stop)]


def windows_of(
    detections: BoxTable, video: Video, longest: float | None = None, boxes: int | None = None
) -> list[Window]:
    """Most videos are one window, unless those are to have about `longest` seconds, or so many `boxes`, at most.

    A long stretch without any detection belongs to none.
    """
    margin, frames, windows = int(np.ceil(MARGIN_SECONDS * video.fps)), detections.frames, []
    boxes = boxes or WINDOW_BOXES
    for busy in np.split(frames, np.flatnonzero(np.diff(frames) > 2 * margin) + 1) if len(frames) else ():
        first, last = max(busy[0] - margin, 0), min(busy[-1] + margin, video.length)
        seams = [first]
        timed = range(first, last, int(np.ceil(longest * video.fps))) if longest else ()
        for seam in sorted([*busy[boxes::boxes], *timed]):
            if seam - seams[-1] >= MARGINS_PER_WINDOW * margin and last - seam > margin:
                seams.append(seam)
        for start, stop in itertools.pairwise([*seams, last]):
            windows.append(Window(*map(int, (max(start - margin, first), start, stop, min(stop + margin, last)))))
    return windows


def frames_in(windows: list[Window]) -> Iterator[int]:
    """Every frame that some window is shown, once."""
    done = 0
    for window in windows:
        yield from range(max(window.first, done), window.last)
        done = window.last


def apart(results: list[BoxTable]) -> BoxTable:
    """Tables of tracks as one, in which they share no identity."""
    offsets = np.cumsum([0, *(tracks.ids.max(initial=-1) + 1 for tracks in results[:-1])])
    return BoxTable.concatenate(
        tracks.replace(ids=np.where(tracks.ids >= 0, tracks.ids + offset, -1))
        for tracks, offset in zip(results, offsets, strict=True)
    )


def stitch(results: Iterable[tuple[Window, BoxTable]]) -> Iterator[BoxTable]:
    """Each window's own share of its `placed` tracks, with identities from 1 in order of first appearance.

    A track goes on as the one that took its detections.
    """
    used, earlier, identities = 0, BoxTable.of([], []), dict[int, int]()
    for window, tracks in results:
        names = used + np.arange(tracks.ids.max(initial=0) + 1)
        shared, theirs, ours = np.intersect1d(earlier.sources, tracks.sources, return_indices=True)
        theirs, ours = theirs[shared >= 0], ours[shared >= 0]
        pairs, pair = np.unique(np.stack([tracks.ids[ours], earlier.ids[theirs]], axis=1), axis=0, return_inverse=True)
        votes = np.bincount(pair, 1 / (1 + abs(tracks.frames[ours] - window.start))).astype(np.float64)
        chosen = assign(np.ascontiguousarray(pairs), votes, len(names), used)
        used += len(names)
        names[chosen >= 0] = pairs[chosen[chosen >= 0], 1]
        earlier = tracks.replace(ids=names[tracks.ids])
        own = window.own(earlier)
        yield own.replace(ids=np.array([identities.setdefault(n, len(identities) + 1) for n in own.ids.tolist()], int))
