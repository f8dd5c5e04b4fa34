"""Re-detecting the tracks that the detector has lost. Such a sighting carries a track on, and never starts one."""

from collections.abc import Callable

import numpy as np

from tracking.association import gallery, motion
from tracking.association.metric import unit
from tracking.association.state import tracks_of
from tracking.geometry.boxes import share_inside
from tracking.geometry.surroundings import surroundings
from tracking.scores import chance
from tracking.table import BoxTable, State, Video

SEARCHES_PER_SECOND = 10
FEWEST_HITS = 4
PATIENCE = 0.35  # seconds that a track is looked for after its last box or sighting
LONGEST_SECONDS = 1.5  # that it may live on sightings alone
MOST_OVERLAP, MOST_HIDDEN, LEAST_INSIDE = 0.45, 0.65, 0.6
COSINE_WEIGHT, NEUTRAL_COSINE = 8.0, 0.55  # log odds for each unit of likeness to the track above this
LEAST_CHANCE = 0.4

# Looks at boxes in the current picture. It corrects them, may embed them, and scores the log odds of their objects.
Verifier = Callable[[BoxTable], BoxTable]


def redetect(state: State, video: Video, verify: Verifier) -> BoxTable:
    """Follows a step. Looks where the lost tracks should be, and corrects those that still look like themselves.

    Returns their boxes in frame 0, with the tracks' serials as `ids`.
    """
    tracks = tracks_of(state)
    boxes = motion.estimates(tracks)
    lost = _worth_a_look(tracks, boxes, video)[: int(state["scene"]["most_sightings"][0])]
    sought = BoxTable.of(0 * lost, boxes[lost], ids=tracks["serial"][lost], classes=tracks["label"][lost])
    if not len(lost):
        return sought
    seen = verify(sought)
    log_odds = seen.scores
    if seen.embeddings.size:
        means = gallery.means_of(state, tracks[lost], seen.embeddings.shape[1])
        log_odds = log_odds + COSINE_WEIGHT * (np.vecdot(unit(means), unit(seen.embeddings)) - NEUTRAL_COSINE)
    chances = chance(log_odds)
    found = chances > LEAST_CHANCE
    motion.correct_lost(tracks, lost[found], seen.boxes[found], chances[found], state["scene"])
    return sought.replace(boxes=motion.estimates(tracks)[lost], scores=chances)[found]


def _worth_a_look(tracks: np.ndarray, boxes: np.ndarray, video: Video) -> np.ndarray:
    """The lost tracks that should be in view, and not under another track: the best-established first."""
    lost = (tracks["row"] < 0) & (tracks["hits"] >= FEWEST_HITS)
    lost &= (tracks["unseen"] <= PATIENCE) & (tracks["undetected"] <= LONGEST_SECONDS)
    lost &= share_inside(boxes, video.width, video.height) > LEAST_INSIDE
    if not lost.any():
        return np.flatnonzero(lost)
    now = np.zeros(len(tracks), np.int64)
    around = surroundings(now, boxes, now, BoxTable.of(now, boxes)[tracks["row"] >= 0])
    rows = np.flatnonzero(lost & (around.overlap < MOST_OVERLAP) & (around.hidden < MOST_HIDDEN))
    return rows[np.argsort(-tracks["evidence"][rows], kind="stable")]
