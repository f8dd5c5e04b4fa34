"""The labels of links between tracklets, and of the boxes that a track might have."""

from typing import NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Array
from stpp_jax.linking.linker import link
from stpp_jax.training.examples import corrections
from tracking.linking.context import Context
from tracking.linking.evidence import Evidence
from tracking.linking.tracklets import Tracklets
from tracking.metrics.matching import counted, match, nearest, on_distractor
from tracking.settings import LinkingSettings
from tracking.table import BoxTable

IDENTITY_IOU = 0.4
IDENTITY_SECONDS = 1.0
NOBODY_VOTE = 0.3
MISSED_LINKS = 0.2
RIGHT_IOU = 0.48  # a little short of a match, since the polish will still move the box
NEAR_MISS_IOU = 0.3


class Lesson(NamedTuple):
    """The candidate links of one level, whether each is right, and how much that matters."""

    evidence: Evidence
    same: np.ndarray  # (P,)
    weight: np.ndarray  # (P,)


class BoxLabels(NamedTuple):
    right: Array  # (D,)
    weight: Array  # (D,): 0 on a distractor
    offsets: Array  # (D, 4) to the true box, in OFFSET_UNIT
    movable: Array  # (D,): 1 where there is a true box to move to


def link_lessons(tracklets: Tracklets, context: Context, truth: BoxTable, rng: np.random.Generator) -> list[Lesson]:
    """Links by the ground truth, missing some links as a model would, and notes the candidates at each level."""
    identities, fps, lessons = true_identities(context.detections, truth), context.video.fps, []

    def teacher(tracklets: Tracklets, evidence: Evidence) -> np.ndarray:
        a, b = evidence.pairs.T
        tail = _identity_at(tracklets, tracklets.last, identities, fps)[a]
        head = _identity_at(tracklets, tracklets.first, identities, fps)[b]
        same, seconds = (tail == head) & (tail >= 0), np.minimum(tracklets.sizes[a], tracklets.sizes[b]) / fps
        # Long tracklets have more at stake, and a link between two false ones has nothing.
        lessons.append(Lesson(evidence, same, (0.3 + np.sqrt(np.minimum(seconds, 2))) * ((tail >= 0) | (head >= 0))))
        return same * (1 + 1 / evidence.gaps) * (rng.random(len(a)) > MISSED_LINKS)

    link(tracklets, context, teacher, LinkingSettings())
    return lessons


def true_identities(detections: BoxTable, truth: BoxTable) -> np.ndarray:
    """(N,), or -1. A distractor is somebody too, but the people who count choose first."""
    people = truth[counted(truth)]
    person = np.append(people.ids, -1)[match(detections, people, IDENTITY_IOU)]
    other = np.append(np.where(counted(truth), -1, truth.ids), -1)[match(detections, truth, IDENTITY_IOU)]
    return np.where(person >= 0, person, other)


def _identity_at(tracklets: Tracklets, ends: np.ndarray, identities: np.ndarray, fps: float) -> np.ndarray:
    """(T,): the true identity that most boxes near the (T,) rows `ends` have, or -1."""
    table, true = tracklets.table, identities[tracklets.table.sources]
    nearness = np.exp(-abs(table.frames - table.frames[ends][table.ids]) / (IDENTITY_SECONDS * fps))
    span = identities.max(initial=0) + 2
    ballots, choice = np.unique(table.ids * span + true + 1, return_inverse=True)
    ranked = ballots[np.argsort(np.bincount(choice, nearness * np.where(true >= 0, 1, NOBODY_VOTE)), kind="stable")]
    winners = np.full(len(ends), -1)
    winners[ranked // span] = ranked % span - 1  # the ballot with the most votes is written last
    return winners


def label_proposals(table: BoxTable, truth: BoxTable) -> BoxLabels:
    """A proposal is right if it takes a true box. Detected boxes choose first, so no guess gains by them."""
    weight, detected, truth = ~on_distractor(table, truth), table.sources >= 0, truth[counted(truth)]
    rows, free = np.full(len(table), -1), np.arange(len(truth))
    for turn in (weight & detected, weight & ~detected):
        rows[turn] = np.append(free, -1)[match(table[turn], truth[free], RIGHT_IOU)]
        free = np.setdiff1d(free, rows)
    closest, overlap = nearest(table, truth[free])
    right = rows >= 0
    targets, movable = np.where(right, rows, np.append(free, -1)[closest]), right | (weight & (overlap > NEAR_MISS_IOU))
    return BoxLabels(right, weight, corrections(table, truth, targets, movable, usual=right & detected), movable)
