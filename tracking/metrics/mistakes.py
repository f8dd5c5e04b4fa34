"""Each error that the CLEAR metrics count, with its likely cause."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from tracking.metrics.clear import changes, clear_matches
from tracking.metrics.lanes import Runs
from tracking.metrics.matching import MATCH_IOU, Pairs, match, nearest, overlaps
from tracking.metrics.unlabelled import covered_shares
from tracking.table import BoxTable

NOBODY = -1
LOOSE_IOU = 0.25  # from here up to a match, a box is on its object but badly placed
HIDDEN_SHARE = 0.5  # of a box, behind one nearer object
# The first that holds is the cause.
MISS_CAUSES = ("badly placed box", "detected, but not tracked", "hidden, and not detected", "not detected")
FALSE_CAUSES = ("badly placed box", "second box on an object", "false detection", "box without a detection")
SWITCH_CAUSES = ("back to an earlier track", "another object's track", "new track after a gap", "new track at once")
TRANSFER_CAUSE = "track went on with another object"


class Mistake(NamedTuple):
    kind: str
    first: int  # the frame where it starts. For a change of identity, the last one before it
    last: int
    cost: int  # in boxes. A change of identity costs the shorter of the two stretches that it parts
    objects: list[int]  # one, or the two in turn, or none
    tracks: list[int]  # likewise
    causes: dict[str, int]  # how many of the errors that it adds to the scores each one explains, the commonest first
    avoided: bool = False  # by the rival result


class Matched(NamedTuple):
    """The boxes of one sequence that count, and how the CLEAR metrics match them."""

    tracks: BoxTable
    truth: BoxTable
    rows: np.ndarray  # (M, 2) of the truth and the tracks, in time order

    @classmethod
    def of(cls, tracks: BoxTable, truth: BoxTable) -> Self:
        return cls(tracks, truth, clear_matches(Pairs.by_overlap(truth, tracks), truth.ids, tracks.ids).rows)

    @property
    def tracks_of_truth(self) -> np.ndarray:
        """(G,) the track on each true box, or NOBODY."""
        ids = np.full(len(self.truth), NOBODY)
        ids[self.rows[:, 0]] = self.tracks.ids[self.rows[:, 1]]
        return ids

    @property
    def objects_of_tracks(self) -> np.ndarray:
        """(N,) the object under each box of the tracks, or NOBODY."""
        ids = np.full(len(self.tracks), NOBODY)
        ids[self.rows[:, 1]] = self.truth.ids[self.rows[:, 0]]
        return ids

    @property
    def false_boxes(self) -> BoxTable:
        return self.tracks[self.objects_of_tracks == NOBODY]


def list_mistakes(result: Matched, detections: BoxTable, rival: Matched | None = None) -> list[Mistake]:
    """The dearest first. `rival` is another result for the same truth."""
    rival = rival or result
    found = [*_changes(result, rival), *_misses(result, detections, rival), *_false_runs(result, detections, rival)]
    return sorted(found, key=lambda each: (-each.cost, each.first))


def _misses(result: Matched, detections: BoxTable, rival: Matched) -> Iterator[Mistake]:
    truth, is_missed = result.truth, result.tracks_of_truth == NOBODY
    loose = nearest(truth, result.false_boxes)[1] >= LOOSE_IOU
    causes = _first_that_holds(loose, match(truth, detections) >= 0, _hidden(truth))[is_missed]
    avoided = rival.tracks_of_truth[is_missed] != NOBODY
    for identity, run in _runs("miss", truth[is_missed], MISS_CAUSES, causes, avoided):
        yield run._replace(objects=[identity])


def _hidden(truth: BoxTable) -> np.ndarray:
    """(G,) bool. Of two objects, the nearer reaches further down the picture."""
    rows, others = overlaps(truth, truth)[0].T
    boxes, occluders = truth.boxes[rows], truth.boxes[others]
    behind = (occluders[:, 3] > boxes[:, 3]) & (covered_shares(boxes, occluders) > HIDDEN_SHARE)
    return np.bincount(rows[behind], minlength=len(truth)) > 0


def _false_runs(result: Matched, detections: BoxTable, rival: Matched) -> Iterator[Mistake]:
    false, missed = result.false_boxes, result.truth[result.tracks_of_truth == NOBODY]
    on_missed, on_truth, on_detection, on_rivals = (
        nearest(false, others)[1] for others in (missed, result.truth, detections, rival.false_boxes)
    )
    causes = _first_that_holds(on_missed >= LOOSE_IOU, on_truth >= MATCH_IOU, on_detection >= MATCH_IOU)
    avoided = (on_rivals < LOOSE_IOU) & (rival is not result)  # a box without an area is not even on itself
    for identity, run in _runs("false", false, FALSE_CAUSES, causes, avoided):
        yield run._replace(tracks=[identity])


def _first_that_holds(*conditions: np.ndarray) -> np.ndarray:
    """(N,) its number, which is one past the last if none does."""
    return np.select(conditions, range(len(conditions)), len(conditions))


def _runs(
    kind: str, boxes: BoxTable, names: tuple[str, ...], causes: np.ndarray, avoided: np.ndarray
) -> Iterator[tuple[int, Mistake]]:
    """Each unbroken run of an identity's wrong boxes is one mistake. `causes` and `avoided` are (N,)."""
    runs = Runs.of(boxes, boxes.ids)
    counts = runs.total(np.eye(len(names), dtype=int)[causes])
    mostly_avoided = 2 * runs.total(avoided.astype(int)) > runs.sizes
    columns = boxes.ids[runs.first_rows], boxes.frames[runs.first_rows], runs.sizes, counts, mostly_avoided
    for identity, first, size, own, spared in zip(*(column.tolist() for column in columns), strict=True):
        ranked = (+Counter(dict(zip(names, own, strict=True)))).most_common()
        yield identity, Mistake(kind, first, first + size - 1, size, [], [], dict(ranked), spared)


def _changes(result: Matched, rival: Matched) -> Iterator[Mistake]:
    """The switches, and the transfers that are no switch: those cost IDF1 and HOTA, though CLEAR passes over them."""
    true, found = result.rows.T
    frames, objects, tracks = result.truth.frames[true], result.truth.ids[true], result.tracks.ids[found]
    rivals = rival.tracks_of_truth[true]
    switches, transfers = changes(objects, tracks), changes(tracks, objects)

    costs = _shorter_stretches(objects, tracks, switches)
    returns = ~_is_first(np.column_stack([objects, tracks]))[switches[:, 1]]
    taken = ~_is_first(tracks)[switches[:, 1]]
    causes = _first_that_holds(returns, taken, np.diff(frames[switches])[:, 0] > 1)
    for both, cost, cause in zip(switches, costs.tolist(), causes.tolist(), strict=True):
        (first, last), (before, after) = frames[both].tolist(), rivals[both].tolist()
        who = objects[both[:1]].tolist(), tracks[both].tolist()
        yield Mistake("switch", first, last, cost, *who, {SWITCH_CAUSES[cause]: 1}, NOBODY != before == after)

    transfers = transfers[~np.isin(transfers[:, 1], switches[:, 1])]
    for both, cost in zip(transfers, _shorter_stretches(tracks, objects, transfers).tolist(), strict=True):
        (first, last), (before, after) = frames[both].tolist(), rivals[both].tolist()
        who = objects[both].tolist(), tracks[both[:1]].tolist()
        yield Mistake("transfer", first, last, cost, *who, {TRANSFER_CAUSE: 1}, NOBODY != before != after != NOBODY)


def _is_first(keys: np.ndarray) -> np.ndarray:
    """(M,) bool: no earlier row has this key."""
    return np.bincount(np.unique(keys, axis=0, return_index=True)[1], minlength=len(keys)) > 0


def _shorter_stretches(owners: np.ndarray, partners: np.ndarray, between: np.ndarray) -> np.ndarray:
    """(K,) for (K, 2) `changes`: the matches that the owner has with one partner in a row, on the side with fewer."""
    order = np.argsort(owners, kind="stable")
    starts = (np.diff(owners[order], prepend=NOBODY) != 0) | (np.diff(partners[order], prepend=NOBODY) != 0)
    stretches = np.empty(len(order), int)
    stretches[order] = starts.cumsum()
    return np.bincount(stretches)[stretches[between]].min(axis=1)
