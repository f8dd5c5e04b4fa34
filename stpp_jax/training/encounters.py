"""What the cues learn from: the candidates that the association core meets, and whether each is right."""

import collections
from typing import NamedTuple

import jax
import numpy as np

from stpp_jax.checkpoints.model import Array
from stpp_jax.cues.costs import ALLOWANCE
from stpp_jax.settings import Settings
from stpp_jax.training.material import Scene
from stpp_jax.training.track_labels import true_identities
from tracking.association.core import NO_COSTS, Associator, Frame
from tracking.association.histories import Encounters, Histories
from tracking.association.sequence import steps
from tracking.geometry.ground import PERSON_HEIGHT, Ground
from tracking.metrics.matching import counted
from tracking.threads import in_parallel

USUAL_SHARE = 0.03  # of the candidates are kept, and more of those that are close calls or of a lost track
RANDOM_SHARE = 0.04  # of the true pairs are kept besides, each with a false one
LOST_SECONDS = 0.2
VOTERS = 15  # a track is whoever most of its last so many boxes were


class Cases(NamedTuple):
    """Those that are not `contested` follow the paper: a track's true next box, and any other of that frame."""

    encounters: Encounters
    gains: Array  # (P,) the core's own
    same: Array  # (P,)
    contested: Array  # (P,) 1 for a candidate of the core.


class _Witness:
    """`Cues` that add no cost, and note what they are asked."""

    def __init__(self, identities: np.ndarray, histories: Histories, rng: np.random.Generator) -> None:
        self.identities, self.histories, self.rng, self.start = identities, histories, rng, 0
        self.carry, self.arrays, self.restore = histories.carry, histories.arrays, histories.restore
        self.votes: dict[int, collections.deque] = collections.defaultdict(lambda: collections.deque(maxlen=VOTERS))
        self.cases: list[Cases] = []

    def costs(self, associator: Associator, frame: Frame) -> np.ndarray:
        self.boxes, people = self.histories.advance(frame), self.identities[self.start :][: len(frame.boxes)]
        votes = [self.votes[serial] for serial in associator.tracks["serial"]]
        owners = np.array([max(each, key=each.count) for each in votes])
        pairs, gains = associator.candidates(frame, ALLOWANCE)
        doubt = np.exp(-np.square(gains / 4)) + (associator.tracks["undetected"][pairs[:, 0]] > LOST_SECONDS)
        kept = self.rng.random(len(pairs)) < USUAL_SHARE + doubt / 4
        true = np.argwhere((owners[:, None] == people) & (people >= 0) & (len(people) > 1))
        true, count = true[self.rng.random(len(true)) < RANDOM_SHARE], max(len(people), 2)
        false = np.column_stack([true[:, 0], (true[:, 1] + self.rng.integers(1, count, len(true))) % count])
        pairs, gains = np.concatenate([pairs[kept], true, false]), np.pad(gains[kept], (0, 2 * len(true)))
        a, b = owners[pairs[:, 0]], people[pairs[:, 1]]
        # Whether a false box carries a false track on matters to nobody.
        told, contested = (a >= 0) | (b >= 0), np.arange(len(pairs)) < kept.sum()
        if told.any():
            encounters = self.histories.encounters(pairs[told], self.boxes)
            self.cases.append(Cases(encounters, gains[told], (a == b)[told], contested[told]))
        return NO_COSTS

    def update(self, tracks: np.ndarray, frame: Frame) -> None:
        self.histories.update(tracks, self.boxes, frame.dt)
        for serial, row in tracks[["serial", "row"]][tracks["row"] >= 0].tolist():
            self.votes[serial].append(self.identities[self.start + row])
        self.start += len(frame.boxes)


def cases_of(scene: Scene, settings: Settings, rng: np.random.Generator, ground: Ground | None = None) -> list[Cases]:
    """One `Cases` for the whole scene, or none."""
    rated, video = scene.clip.rated, scene.clip.video
    identities = true_identities(rated.detections, scene.truth)
    witness = _Witness(identities, Histories(settings.vision.look_size, ground), rng)
    associator = Associator(settings.association, video.fps, witness)
    collections.deque(steps(associator, rated.detections, video, rated.levels, rated.looks), maxlen=0)
    return [jax.tree.map(lambda *parts: np.concatenate(parts), *witness.cases)] if witness.cases else []


def encounter_cases(scenes: list[Scene], settings: Settings) -> list[Cases]:
    """One scene in five is tracked on the ground, so that the cues serve there too."""

    def run(k: int) -> list[Cases]:
        rng = np.random.default_rng([settings.training.seed, k])
        return cases_of(scenes[k], settings, rng, guessed_ground(scenes[k]) if k % 5 == 4 else None)

    return [cases for some in in_parallel(run, range(len(scenes))) for cases in some]


def guessed_ground(scene: Scene) -> Ground | None:
    """A ground for a scene that has no calibration, from how its people's heights grow towards the camera."""
    boxes = scene.truth.boxes[counted(scene.truth)]
    if len(boxes) < 2 or np.ptp(boxes[:, 3]) < 1:
        return None
    slope, offset = np.polyfit(boxes[:, 3], boxes[:, 3] - boxes[:, 1], 1)
    width = scene.clip.video.width  # it stands in for the focal length
    return Ground(np.array([[1, 0, -width / 2], [0, 0, width], [0, slope / PERSON_HEIGHT, offset / PERSON_HEIGHT]]))
