"""Without ground truth: the places where tracks look wrong in themselves."""

from collections.abc import Iterator

import numpy as np

from tracking.geometry.boxes import to_points
from tracking.metrics.mistakes import Mistake
from tracking.table import BoxTable

BRIEF_SECONDS = 0.5  # a shorter track is suspect, and so is a longer gap
BREAK_SECONDS = 3.0  # within which a track may go on under another identity,
BREAK_SIZES = 1.0  # and no further away than so many of its longer sides


def list_suspects(tracks: BoxTable, fps: float) -> list[Mistake]:
    """The dearest first."""
    tracks = tracks[np.argsort(tracks.ids, kind="stable")]
    _, first, sizes = np.unique(tracks.ids, return_index=True, return_counts=True)
    heads, tails = tracks[first], tracks[first + sizes - 1]
    found = [*_breaks(heads, tails, sizes, fps), *_gaps(tracks, fps), *_brief_tracks(heads, tails, sizes, fps)]
    return sorted(found, key=lambda each: (-each.cost, each.first))


def _breaks(heads: BoxTable, tails: BoxTable, sizes: np.ndarray, fps: float) -> Iterator[Mistake]:
    """`heads` and `tails` have each track's first and last box, and `sizes` its number of boxes."""
    by_start = np.argsort(heads.frames)
    windows = heads.frames[by_start].searchsorted(np.add.outer(tails.frames, [0, BREAK_SECONDS * fps]), "right")
    starts, ends = to_points(heads.boxes)[:, :2], to_points(tails.boxes)[:, :2]
    reaches = BREAK_SIZES * (tails.boxes[:, 2:] - tails.boxes[:, :2]).max(axis=1)
    for old, (low, high) in enumerate(windows.tolist()):
        distances = np.linalg.norm(starts[by_start[low:high]] - ends[old], axis=1)
        if distances.min(initial=np.inf) <= reaches[old]:
            new = by_start[low + distances.argmin()]
            frames, cost = (int(tails.frames[old]), int(heads.frames[new])), int(min(sizes[old], sizes[new]))
            yield Mistake("break", *frames, cost, [], heads.ids[[old, new]].tolist(), {"starts where another ended": 1})


def _gaps(tracks: BoxTable, fps: float) -> Iterator[Mistake]:
    """Each track's rows are together."""
    absent = np.diff(tracks.frames) - 1
    for row in np.flatnonzero((np.diff(tracks.ids) == 0) & (absent > BRIEF_SECONDS * fps)):
        before, after = tracks.frames[row : row + 2].tolist()
        yield Mistake("gap", before, after, int(absent[row]), [], [int(tracks.ids[row])], {"gone, and back again": 1})


def _brief_tracks(heads: BoxTable, tails: BoxTable, sizes: np.ndarray, fps: float) -> Iterator[Mistake]:
    rows = np.column_stack([heads.frames, tails.frames, sizes, heads.ids])
    for first, last, size, identity in rows[tails.frames - heads.frames + 1 < BRIEF_SECONDS * fps].tolist():
        yield Mistake("brief", first, last, size, [], [identity], {f"lasts under {BRIEF_SECONDS} s": 1})
