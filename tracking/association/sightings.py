"""Looking again for the tracks that the detector has lost. A sighting carries a track on, and never starts one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tracking.association import motion
from tracking.association.appearance import Gallery, unit
from tracking.association.core import Associator
from tracking.geometry.boxes import paired_iou
from tracking.geometry.surroundings import surroundings
from tracking.settings import AssociationSettings
from tracking.table import BoxTable, Video

FEWEST_HITS = 4
PATIENCE = 0.35  # seconds that a track is looked for after its last box or sighting
LONGEST_SECONDS = 4.0  # that it may live on sightings alone
MOST_OVERLAP, MOST_HIDDEN, LEAST_INSIDE = 0.45, 0.65, 0.6
COSINE_WEIGHT, NEUTRAL_COSINE = 8.0, 0.55  # log odds for each unit of likeness to the track above this
LEAST_CHANCE = 0.4


class Seen(NamedTuple):
    """What a look at N boxes has shown."""

    boxes: np.ndarray  # (N, 4) corrected
    merits: np.ndarray  # (N,) the log odds that somebody is there
    looks: np.ndarray  # (N, D)


class Sightings(NamedTuple):
    tracks: np.ndarray  # (M,) rows of the associator's tracks
    boxes: np.ndarray  # (M, 4)
    scores: np.ndarray  # (M,) from 0 to 1


Look = Callable[[np.ndarray, np.ndarray], Seen]  # of (N, 4) boxes of (N,) classes, in the current picture


class Spotter:
    """Goes along with one associator. Its `gallery` is updated after each step, and `spot` may follow."""

    def __init__(self, video: Video, settings: AssociationSettings) -> None:
        self.corner, self.most, self.gallery = (video.width, video.height) * 2, settings.most_sightings, Gallery()

    def spot(self, associator: Associator, look: Look) -> Sightings | None:
        """Looks where the lost tracks should be, and corrects those that are there and still look like themselves."""
        tracks = associator.tracks
        boxes = motion.estimates(tracks)
        lost = self._worth_a_look(tracks, boxes)
        if not len(lost):
            return None
        seen = look(boxes[lost], tracks["label"][lost])
        cosines = (unit(self.gallery.looks_of(tracks[lost], seen.looks.shape[1])) * unit(seen.looks)).sum(axis=1)
        scores = 0.5 + 0.5 * np.tanh((seen.merits + COSINE_WEIGHT * (cosines - NEUTRAL_COSINE)) / 2)
        rows = np.flatnonzero(scores > LEAST_CHANCE)
        motion.sight(tracks, lost[rows], seen.boxes[rows], scores[rows], associator.scene)
        return Sightings(lost[rows], motion.estimates(tracks)[lost[rows]], scores[rows])

    def _worth_a_look(self, tracks: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """The best-established lost tracks that should be in view, and not under another track."""
        lost = (tracks["row"] < 0) & (tracks["hits"] >= FEWEST_HITS) & (tracks["unseen"] <= PATIENCE)
        lost &= (tracks["undetected"] <= LONGEST_SECONDS) & (
            paired_iou(boxes, boxes.clip(0, self.corner)) > LEAST_INSIDE
        )
        if not lost.any():
            return np.flatnonzero(lost)
        now = np.zeros(len(tracks), np.int64)
        present = BoxTable.of(now, boxes)[tracks["row"] >= 0]
        around = surroundings(now, boxes, now, present)
        rows = np.flatnonzero(lost & (around.overlap < MOST_OVERLAP) & (around.hidden < MOST_HIDDEN))
        return rows[np.argsort(-tracks["evidence"][rows], kind="stable")[: self.most]]
