"""Handing a lost track's identity on to a young track that turns out to be the same object.

One box seldom shows enough to be matched across a gap, so it starts a track. A few crops later the looks may be clear.
Offline the linker does this, with hindsight.
"""

import numpy as np

from tracking.association import gallery
from tracking.association.motion import SETTLED_HITS
from tracking.association.state import tracks_of
from tracking.table import State

YOUNG_SECONDS = 1.0
OVERLAP_SECONDS = 0.1  # for which the two may both have had boxes
REACH, REACH_GROWTH = 0.3, 0.5  # the spread of the distance between the two, in box heights: at once, and a second
RESIZE, RESIZE_GROWTH = 0.2, 0.1  # the same for their log heights
PLACE_TAILS, SIZE_TAILS = 4, 2  # the powers by which the two densities fall
LEAST_ODDS, LEAST_LEAD = 0.0, 1.0  # log odds, and their lead over any rival's
FORGOTTEN = 1e9  # seconds unseen, after which the core ends a track


def reunite(state: State) -> None:
    """Follows a step in which the gallery has learned. At most one pair is reunited in a frame."""
    tracks = tracks_of(state)
    young = np.flatnonzero((tracks["row"] >= 0) & (tracks["age"] < YOUNG_SECONDS))
    if not len(young):
        return
    lost = np.flatnonzero((tracks["row"] < 0) & (tracks["identity"] > 0) & (tracks["hits"] >= SETTLED_HITS))
    in_turn = tracks["undetected"][lost, None] + OVERLAP_SECONDS > tracks["age"][young]
    rows, columns = np.nonzero(in_turn & (tracks["label"][lost, None] == tracks["label"][young]))
    if not len(rows):
        return
    lost, young = lost[rows], young[columns]
    odds = gallery.evidence_between(state, tracks, lost, young) + _nearness(tracks[lost], tracks[young])
    best = odds.argmax()
    rivals = (lost == lost[best]) ^ (young == young[best])
    if odds[best] > max(LEAST_ODDS, odds[rivals].max(initial=-np.inf) + LEAST_LEAD):
        old, new = tracks[lost[best]], tracks[young[best]]
        new["identity"], old["identity"] = old["identity"], 0
        old["unseen"] = old["undetected"] = FORGOTTEN


def _nearness(lost: np.ndarray, young: np.ndarray) -> np.ndarray:
    """(P,) log odds, which are 0 at best. The object has either gone on as predicted, or waited where it was lost."""
    seconds = lost["undetected"]
    ways = young["position"][:, :2] - lost["position"][:, :2], young["origin"] - lost["point"][:, :2]
    distance = np.linalg.norm(ways, axis=-1).min(axis=0) / np.exp(lost["position"][:, 3])
    reach, resize = REACH + REACH_GROWTH * seconds, RESIZE + RESIZE_GROWTH * seconds
    growth = young["position"][:, 3] - lost["point"][:, 3]
    misfit = PLACE_TAILS * np.log1p((distance / reach) ** 2) + SIZE_TAILS * np.log1p((growth / resize) ** 2)
    return -misfit - np.log(reach / REACH)
