"""How a candidate link stands against those that compete for its tracklets."""

import numpy as np

from tracking.features import Catalogue
from tracking.features.pairs import SIDES
from tracking.linking.successors import best_links, best_other

RIVALS = Catalogue()
NO_RIVAL = -8.0  # the logit of a rival that is not there
LEAST_LOGIT, GREATEST_LOGIT = -2.0, 20.0  # of a link that is chosen; and of one whose odds are added up


class Contest:
    """(P, 2) pairs in order of the first, with their (P,) gaps in frames and (P,) logits.

    The index -1 stands for a rival that is not there, so `chosen` and `padded` have one more place.
    """

    def __init__(self, pairs: np.ndarray, gaps: np.ndarray, logits: np.ndarray) -> None:
        self.sides, self.gaps = pairs.T, gaps
        self.logits = np.maximum(logits, NO_RIVAL).astype(np.float64)
        self.padded = np.append(self.logits, NO_RIVAL)
        self.rivals = [best_other(side, self.logits) for side in self.sides]
        self.chosen = np.zeros(len(pairs) + 1, bool)
        self.chosen[best_links(pairs.max(initial=0) + 1, pairs, self.logits, LEAST_LOGIT)] = True


@RIVALS.feature()
def chosen(contest: Contest) -> np.ndarray:
    """Whether the best one-to-one choice has this link."""
    return contest.chosen[:-1]


@RIVALS.feature(side=SIDES)
def rival_logit(contest: Contest, side: int) -> np.ndarray:
    """Of the best other link of that tracklet."""
    return contest.padded[contest.rivals[side]]


@RIVALS.feature(side=SIDES)
def margin(contest: Contest, side: int) -> np.ndarray:
    """Over that rival, from -1 to 1."""
    return np.tanh((contest.logits - rival_logit(contest, side)) / 4)


@RIVALS.feature(side=SIDES)
def log_other_odds(contest: Contest, side: int) -> np.ndarray:
    """Of all the tracklet's other links together."""
    odds, owners = np.exp(np.minimum(contest.logits, GREATEST_LOGIT)), contest.sides[side]
    return np.log1p(np.maximum(np.bincount(owners, odds)[owners] - odds, 0))


@RIVALS.feature(side=SIDES)
def rival_gap(contest: Contest, side: int) -> np.ndarray:
    """How much longer the rival's gap is, from -1 to 1."""
    rivals = contest.rivals[side]
    return np.tanh(np.log(contest.gaps[rivals] / contest.gaps) / 2) * (rivals >= 0)


@RIVALS.feature(side=SIDES)
def rival_alternative(contest: Contest, side: int) -> np.ndarray:
    """The logit of where else the rival could go."""
    rivals = contest.rivals[side]
    return np.where(rivals >= 0, rival_logit(contest, 1 - side)[rivals], NO_RIVAL)


@RIVALS.feature(side=SIDES)
def rival_chosen(contest: Contest, side: int) -> np.ndarray:
    return contest.chosen[contest.rivals[side]]
