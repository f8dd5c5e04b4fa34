"""Without ground truth: the places where tracks look wrong in themselves."""

from collections.abc import Iterator

import numpy as np

from tracking.association.assignment import assign
from tracking.metrics.mistakes import Mistake
from tracking.table import BoxTable, Video

BRIEF_SECONDS = 0.5  # a shorter track is suspect, and so is a longer gap
BREAK_SECONDS = 3.0  # within which a track may go on under another identity,
BREAK_SIZES = 0.7  # with no edge of its box further away than so many of its longer sides
BREAK_CAUSE = "starts where another ended"


def list_suspects(tracks: BoxTable, video: Video) -> list[Mistake]:
    """The dearest first."""
    tracks = tracks[np.argsort(tracks.ids, kind="stable")]
    _, first, sizes = np.unique(tracks.ids, return_index=True, return_counts=True)
    heads, tails = tracks[first], tracks[first + sizes - 1]
    found = [*_breaks(heads, tails, sizes, video), *_gaps(tracks, video.fps)]
    found += _brief_tracks(heads, tails, sizes, video.fps)
    return sorted(found, key=lambda each: (-each.cost, each.first))


def _breaks(heads: BoxTable, tails: BoxTable, sizes: np.ndarray, video: Video) -> Iterator[Mistake]:
    """`heads` and `tails` have each track's first and last box, and `sizes` its number of boxes."""
    by_start = np.argsort(heads.frames)
    times = np.add.outer(tails.frames, [0, BREAK_SECONDS * video.fps])
    successors = [by_start[low:high] for low, high in heads.frames[by_start].searchsorted(times, "right")]
    old = np.repeat(np.arange(len(tails)), [len(each) for each in successors])
    new = np.concatenate([by_start[:0], *successors])

    ends, starts = tails.boxes[old], heads.boxes[new]
    distances = abs(starts - ends).max(axis=1) / (ends[:, 2:] - ends[:, :2]).max(axis=1).clip(1)
    has_left = (ends[:, :2] <= 0).any(axis=1) | (ends[:, 2:] >= video[:2]).any(axis=1)
    chosen = assign(np.column_stack([old, new]), np.where(has_left, 0, BREAK_SIZES - distances), len(tails), len(heads))
    for pair in np.column_stack([old, new])[chosen[chosen >= 0]]:
        frames = int(tails.frames[pair[0]]), int(heads.frames[pair[1]])
        yield Mistake("break", *frames, int(sizes[pair].min()), [], heads.ids[pair].tolist(), {BREAK_CAUSE: 1})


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
