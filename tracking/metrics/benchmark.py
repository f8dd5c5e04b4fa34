"""HOTA, CLEAR and identity metrics, with TrackEval's figures.

TrackEval holds a matrix of all objects by all tracks. Here only the pairs that ever meet are listed, so the time grows
with the number of boxes and no faster.
"""

from typing import NamedTuple, Self

import numpy as np

from tracking.association.assignment import assign
from tracking.geometry.neighbours import overlapping_by_frame
from tracking.metrics.clear import changes, clear_matches
from tracking.metrics.matching import EPSILON, MATCH_IOU, Pairs, counted, on_distractor
from tracking.table import BoxTable

MATCH_METRES = 1.0
HOTA_THRESHOLDS = np.arange(0.05, 0.99, 0.05)
MOSTLY_TRACKED, MOSTLY_LOST = 0.8, 0.2  # shares of an object's boxes


class Tally(NamedTuple):
    """One sequence's counts, each of which adds up over sequences."""

    true_boxes: int
    found_boxes: int
    objects: int
    matches: int
    similarity: float  # summed over the matches
    switches: int
    mostly_tracked: int
    mostly_lost: int
    identity_matches: int
    hota_matches: np.ndarray  # at each of HOTA_THRESHOLDS
    hota_association: np.ndarray  # summed over those


class Couples(NamedTuple):
    """The C couples of an object and a track that meet in some of P pairs of boxes."""

    members: np.ndarray  # (C, 2) the object and the track, each counted from 0, in order of the first
    boxes: np.ndarray  # (C,) how many the two have between them
    of_pair: np.ndarray  # (P,)

    @classmethod
    def of(cls, pairs: Pairs, objects: np.ndarray, tracks: np.ndarray) -> Self:
        """From the (G,) and (N,) identities of the true and found boxes, counted from 0."""
        true, found = pairs.rows.T
        keys, of_pair = np.unique(objects[true] * len(tracks) + tracks[found], return_inverse=True)
        members = np.column_stack(np.divmod(keys, max(len(tracks), 1)))
        return cls(members, np.bincount(objects)[members[:, 0]] + np.bincount(tracks)[members[:, 1]], of_pair)

    def total(self, values: np.ndarray) -> np.ndarray:
        """(C,) sums of (P,) values."""
        return np.bincount(self.of_pair, values, len(self.boxes)).astype(np.float64)


def tally(tracks: BoxTable, truth: BoxTable) -> Tally:
    """Boxes match at an IoU of a half."""
    return tally_scored(*scored(tracks, truth))


def scored(tracks: BoxTable, truth: BoxTable) -> tuple[BoxTable, BoxTable]:
    """The rows of each that count."""
    return tracks[~on_distractor(tracks, truth)], truth[counted(truth)]


def tally_scored(tracks: BoxTable, truth: BoxTable) -> Tally:
    """For tables in which every row counts."""
    return _tally(Pairs.by_overlap(truth, tracks), truth.ids, tracks.ids)


def ground_tally(tracks: BoxTable, truth: BoxTable, found: np.ndarray, true: np.ndarray) -> Tally:
    """Positions match within MATCH_METRES. `found` and `true` are (S, 2) metres, indexed by each table's `sources`."""
    truth, reach = truth[truth.scores != 0], 2 * MATCH_METRES  # a similarity of a half is a match
    here, there = (
        np.nan_to_num(places, nan=far) for places, far in ((true[truth.sources], 1e9), (found[tracks.sources], -1e9))
    )
    squares = (np.hstack([places - reach / 2, places + reach / 2]) for places in (here, there))
    rows = overlapping_by_frame(next(squares), truth.frames, next(squares), tracks.frames)
    similarity = 1 - np.linalg.norm(here[rows[:, 0]] - there[rows[:, 1]], axis=1) / reach
    pairs = Pairs(truth.frames, tracks.frames, rows[similarity > 0], similarity[similarity > 0])
    return _tally(pairs, truth.ids, tracks.ids)


def _tally(pairs: Pairs, true_ids: np.ndarray, track_ids: np.ndarray) -> Tally:
    objects, tracks = (np.unique(ids, return_inverse=True)[1] for ids in (true_ids, track_ids))
    matches, couples = clear_matches(pairs, objects, tracks), Couples.of(pairs, objects, tracks)
    true, found = matches.rows.T
    sizes = np.bincount(objects)
    tracked_shares = np.bincount(objects[true], minlength=len(sizes)) / sizes
    hota_matches, hota_association = _hota(pairs, couples)
    return Tally(
        true_boxes=len(objects),
        found_boxes=len(tracks),
        objects=len(sizes),
        matches=len(true),
        similarity=matches.similarity.sum(),
        switches=len(changes(objects[true], tracks[found])),
        mostly_tracked=(tracked_shares > MOSTLY_TRACKED).sum(),
        mostly_lost=(tracked_shares < MOSTLY_LOST).sum(),
        identity_matches=_identity_matches(pairs, couples),
        hota_matches=hota_matches,
        hota_association=hota_association,
    )


def _identity_matches(pairs: Pairs, couples: Couples) -> int:
    """The most boxes that match, if each object is given one track for good."""
    frames_together = couples.total(pairs.similarity >= MATCH_IOU)
    chosen = assign(couples.members, frames_together, *(couples.members.max(axis=0, initial=0) + 1))
    return int(frames_together[chosen[chosen >= 0]].sum())


def _hota(pairs: Pairs, couples: Couples) -> tuple[np.ndarray, np.ndarray]:
    """At each threshold, the number of matches and the sum of their association scores."""
    similarity = pairs.similarity
    around_true, around_found = (np.bincount(boxes, similarity)[boxes] for boxes in pairs.rows.T)
    likely_matches = couples.total(similarity / (around_found + around_true - similarity))
    alignment = likely_matches / (couples.boxes - likely_matches)
    chosen = pairs.best(alignment[couples.of_pair] * similarity)

    matched, similarity = couples.of_pair[chosen], similarity[chosen]
    counts = np.array(
        [np.bincount(matched[similarity >= least - EPSILON], minlength=len(alignment)) for least in HOTA_THRESHOLDS]
    )
    return counts.sum(axis=1), (counts * counts / (couples.boxes - counts)).sum(axis=1)


def figures(tallies: list[Tally]) -> dict[str, float]:
    """The combined figures of some sequences. Shares are in per cent; MT and ML count trajectories."""
    total = Tally._make(sum(counts) for counts in zip(*tallies, strict=True))
    boxes = total.true_boxes + total.found_boxes
    false, missed = total.found_boxes - total.matches, total.true_boxes - total.matches
    detection = total.hota_matches / np.maximum(boxes - total.hota_matches, 1)
    association = total.hota_association / np.maximum(total.hota_matches, 1)
    shares = {
        "HOTA": np.sqrt(detection * association).mean(),
        "MOTA": (total.matches - false - total.switches) / max(total.true_boxes, 1),
        "IDF1": total.identity_matches / max(boxes / 2, 1),
        "DetA": detection.mean(),
        "AssA": association.mean(),
        "MOTP": total.similarity / max(total.matches, 1),
        "MT%": total.mostly_tracked / max(total.objects, 1),
        "ML%": total.mostly_lost / max(total.objects, 1),
    }
    counts = {"FP": false, "FN": missed, "IDSW": total.switches, "MT": total.mostly_tracked, "ML": total.mostly_lost}
    return {name: 100 * float(share) for name, share in shares.items()} | {
        name: int(count) for name, count in counts.items()
    }
