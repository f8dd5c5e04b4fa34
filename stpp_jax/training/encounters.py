"""What the cues learn from: the candidates that the association core meets, and whether each is right."""

import collections
from typing import NamedTuple

import jax
import numpy as np

from stpp_jax.checkpoints.model import Array
from stpp_jax.settings import Settings
from stpp_jax.training.examples import Example
from stpp_jax.training.labels import true_identities
from tracking.association.histories import Encounters, Meeting
from tracking.association.sequence import Cues, associate
from tracking.association.state import new_state
from tracking.geometry.ground import PERSON_HEIGHT, Ground
from tracking.metrics.matching import counted
from tracking.threads import in_parallel

USUAL_SHARE, DOUBTFUL_SHARE = 0.03, 0.25  # of the candidates are kept; and more of close calls, and of lost tracks
CLOSE_GAIN = 4.0
RANDOM_SHARE = 0.04  # of the true pairs are kept besides, each with a false one
LOST_SECONDS = 0.2
VOTERS = 15  # a track is whoever most of its last so many boxes were
GROUND_STRIDE = 5  # one excerpt in so many is tracked on the ground, so that the cues serve there too


class Cases(NamedTuple):
    """Those that are not `contested` follow the paper: a track's true next box, and any other of that frame."""

    encounters: Encounters
    gains: Array  # (P,) the core's own
    same: Array  # (P,)
    contested: Array  # (P,) 1 for a candidate of the core


class _Recorder:
    """Learned cues that add no cost, and note what they are asked. The frames' `ids` are the true identities."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.people = rng, np.empty(0, np.int64)
        self.votes: dict[int, collections.deque] = collections.defaultdict(lambda: collections.deque(maxlen=VOTERS))
        self.cases: list[Cases] = []

    def __call__(self, meeting: Meeting, tracks: np.ndarray, pairs: np.ndarray, gains: np.ndarray) -> np.ndarray:
        for serial, row in tracks[["serial", "row"]][tracks["row"] >= 0].tolist():  # those of the frame before
            self.votes[serial].append(self.people[row])
        owners = np.array([max(votes, key=votes.count) for votes in map(self.votes.__getitem__, tracks["serial"])])
        self.people = meeting.frame.ids

        doubt = np.exp(-np.square(gains / CLOSE_GAIN)) + (tracks["undetected"][pairs[:, 0]] > LOST_SECONDS + meeting.dt)
        kept = self.rng.random(len(pairs)) < USUAL_SHARE + DOUBTFUL_SHARE * doubt
        chosen = np.concatenate([pairs[kept], self._random_pairs(owners)])
        owner, person = owners[chosen[:, 0]], self.people[chosen[:, 1]]
        contested = np.arange(len(chosen)) < kept.sum()
        matters = (owner >= 0) | (person >= 0)  # whether a false box carries a false track on does not
        if matters.any():
            columns = np.pad(gains[kept], (0, len(chosen) - kept.sum())), owner == person, contested
            self.cases.append(Cases(meeting.encounters(chosen[matters]), *(column[matters] for column in columns)))
        return np.zeros(len(pairs))

    def _random_pairs(self, owners: np.ndarray) -> np.ndarray:
        count = len(self.people)
        true = np.argwhere((owners[:, None] == self.people) & (self.people >= 0) & (count > 1))
        true = true[self.rng.random(len(true)) < RANDOM_SHARE]
        others = (true[:, 1] + self.rng.integers(1, max(count, 2), len(true))) % max(count, 2)
        return np.concatenate([true, np.column_stack([true[:, 0], others])])


def cases_of(example: Example, settings: Settings, rng: np.random.Generator) -> list[Cases]:
    """One `Cases` for all the rated detections of an example, or none."""
    detections, recorder = example.detections, _Recorder(rng)
    detections = detections.replace(ids=true_identities(detections, example.truth))
    cues = Cues(learned=recorder, embedding_size=settings.vision.look_size)
    associate(new_state(settings.association, example.video), detections, example.video, cues)
    return [jax.tree.map(lambda *parts: np.concatenate(parts), *recorder.cases)] if recorder.cases else []


def encounter_cases(examples: list[Example], settings: Settings) -> list[Cases]:
    def run(number: int) -> list[Cases]:
        example, on_ground = examples[number], (number + 1) % GROUND_STRIDE == 0
        ground = (example.video.ground or guessed_ground(example)) if on_ground else None
        example = example._replace(video=example.video._replace(ground=ground))
        return cases_of(example, settings, np.random.default_rng([settings.training.seed, number]))

    return [cases for some in in_parallel(run, range(len(examples))) for cases in some]


def guessed_ground(example: Example) -> Ground | None:
    """A ground for a scene that has no calibration, from how its people's heights grow towards the camera."""
    boxes = example.truth.boxes[counted(example.truth)]
    if len(boxes) < 2 or np.ptp(boxes[:, 3]) < 1:
        return None
    slope, offset = np.polyfit(boxes[:, 3], boxes[:, 3] - boxes[:, 1], 1)
    width = example.video.width  # it stands in for the focal length
    return Ground(np.array([[1, 0, -width / 2], [0, 0, width], [0, slope / PERSON_HEIGHT, offset / PERSON_HEIGHT]]))
