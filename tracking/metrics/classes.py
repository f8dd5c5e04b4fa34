"""Figures for each true class. A detector and a labeller number their classes differently, so matches relate them."""

from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from tracking.metrics.benchmark import Tally, tally_scored
from tracking.metrics.matching import match
from tracking.table import BoxTable

Votes = dict[int, Counter[str]]  # how often each class of a result, or each track, matches each true class


class Scored(NamedTuple):
    """The boxes of one sequence that count."""

    tracks: BoxTable
    truth: BoxTable
    names: dict[int, str]  # of the true classes

    @property
    def has_classes(self) -> bool:
        return len(np.unique(self.tracks.classes)) > 1

    @property
    def voters(self) -> np.ndarray:
        """(N,) what is given a true class as a whole: a class of the result, or a track if it has none."""
        return self.tracks.classes if self.has_classes else self.tracks.ids

    def true_classes(self) -> dict[int, str]:
        """The name of each that is present."""
        return {number: self.names.get(number, str(number)) for number in np.unique(self.truth.true_classes).tolist()}


def class_tallies(sequences: list[Scored]) -> dict[str, list[Tally]]:
    """For each true class by name, or for none if there is only one."""
    names = dict.fromkeys(name for each in sequences for name in each.true_classes().values())
    if len(names) < 2:
        return {}
    votes = [_votes(each) for each in sequences]
    pooled: Votes = defaultdict(Counter)
    for sequence, own in zip(sequences, votes, strict=True):
        for voter, counts in own.items() if sequence.has_classes else ():
            pooled[voter] += counts

    tallies: dict[str, list[Tally]] = {name: [] for name in names}
    for sequence, own in zip(sequences, votes, strict=True):
        # A class that matches nothing here is false here, and the other sequences say which it is.
        ballots = pooled | own if sequence.has_classes else own
        elected = {voter: counts.most_common(1)[0][0] for voter, counts in ballots.items()}
        for name in names:
            tracks = sequence.tracks[np.isin(sequence.voters, _keys_of(elected, name))]
            truth = sequence.truth[np.isin(sequence.truth.true_classes, _keys_of(sequence.true_classes(), name))]
            if len(tracks) or len(truth):
                tallies[name].append(tally_scored(tracks, truth))
    return tallies


def _votes(sequence: Scored) -> Votes:
    rows, names = match(sequence.tracks, sequence.truth), sequence.true_classes()
    pairs = np.column_stack([sequence.voters[rows >= 0], sequence.truth.true_classes[rows[rows >= 0]]])
    votes: Votes = defaultdict(Counter)
    pairs, counts = np.unique(pairs, axis=0, return_counts=True)
    for (voter, number), count in zip(pairs.tolist(), counts.tolist(), strict=True):
        votes[voter][names[number]] += count
    return votes


def _keys_of(names: dict[int, str], name: str) -> list[int]:
    return [key for key, value in names.items() if value == name]
