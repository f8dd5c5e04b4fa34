"""Whose labels a file holds, and so which of its boxes count.

Once the rules are applied, any ground truth reads as MOT17's does: a box that must be found has the class PEDESTRIAN,
and one that counts neither way has one of DISTRACTORS. The file's own classes are then in `true_classes`.
"""

import numpy as np

from tracking.errors import InputError
from tracking.table import BoxTable

OWN = "own"
USUAL = "MOT17"
PEDESTRIAN, VEHICLE, DISTRACTOR, OCCLUDER = 1, 6, 8, 9
MOT_CLASSES = frozenset(range(1, 14))
# Riders, static people, distractors and reflections count neither for nor against a tracker.
DISTRACTORS = (2, 7, DISTRACTOR, 12)
CLASS_RULES = {"MOT16": DISTRACTORS, "MOT17": DISTRACTORS, "MOT20": (*DISTRACTORS, VEHICLE), "DanceTrack": ()}
TELLTALE_CLASSES = frozenset({7, 8, 12})  # common in MOTChallenge's files, and high for a list of one's own
CHOICE = "pass --benchmark=own if every class is to be tracked, or --benchmark=MOT17 for MOTChallenge's classes"


def whose(truth: BoxTable, origin: str) -> str:
    """OWN or USUAL, from the classes and column 7: MOTChallenge never marks a class other than 1 as one that counts."""
    present = set(truth.classes.tolist())
    marked = set(truth.classes[truth.scores != 0].tolist())
    if not present <= MOT_CLASSES:
        return OWN
    if marked <= {PEDESTRIAN}:
        return USUAL
    if unmarked := present - marked - {PEDESTRIAN}:
        others = min(marked - {PEDESTRIAN})
        raise InputError(f"{origin}: column 7 counts class {others}, but never class {min(unmarked)}: {CHOICE}")
    if marked & TELLTALE_CLASSES and len(marked) < max(marked):
        listed = ", ".join(map(str, sorted(marked)))
        raise InputError(f"{origin}: the classes {listed} may be MOTChallenge's or your own: {CHOICE}")
    return OWN


def apply_rules(truth: BoxTable, benchmark: str) -> BoxTable:
    """A box without an identity counts neither way, and is given one of its own."""
    if benchmark == OWN:
        roles = np.where(truth.scores != 0, PEDESTRIAN, DISTRACTOR)
    elif benchmark in CLASS_RULES:
        aside = np.isin(truth.classes, CLASS_RULES[benchmark])
        differs = aside != np.isin(truth.classes, DISTRACTORS)
        roles = np.where(differs, np.where(aside, DISTRACTOR, OCCLUDER), truth.classes)
    else:  # MOT15 has no classes
        roles = np.full(len(truth), PEDESTRIAN)
    untracked = truth.ids < 0
    return truth.replace(
        true_classes=truth.classes,
        classes=np.where(untracked, DISTRACTOR, roles),
        scores=np.where(untracked, 0.0, truth.scores),
        ids=np.where(untracked, truth.ids.max(initial=0) + untracked.cumsum(), truth.ids),
    )
