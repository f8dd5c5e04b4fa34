"""The crops that the look learns from: boxes on people, near them and where they have been, with their labels."""

from typing import NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Array
from stpp_jax.point_process.ratings import OFFSET_UNIT
from stpp_jax.training.examples import Example, people_in_view
from stpp_jax.vision.crops import upright_crops
from tracking.geometry.boxes import apply_offsets, offsets_between, to_points
from tracking.io.opencv import cv2
from tracking.io.rules import DISTRACTORS
from tracking.metrics.matching import nearest
from tracking.table import BoxTable

FRAMES = 200
TREATMENTS = 4


class CropLabels(NamedTuple):
    """Each crop's relation to the person in view whom its box overlaps most."""

    overlap: Array  # (N,) IoU
    offsets: Array  # (N, 4) to their box, in OFFSET_UNIT
    visible: Array  # (N,) the share of them that is in view
    weight: Array  # (N,) 0 on a distractor
    identity: Array  # (N,)
    treatment: Array  # (N,): crops can be compared only if their colours were changed alike


def labelled_crops(
    example: Example, count: int, height: int, rng: np.random.Generator
) -> tuple[np.ndarray, CropLabels]:
    """`count` crops (N, height, height / 2, 3) of an example that has frames and people in view, in frame order."""
    assert example.frames
    people = people_in_view(example)
    frames = np.sort(rng.permutation(np.unique(people.frames))[:FRAMES])
    table = _boxes(example, people, frames, count, rng)
    treatments = [_Treatment.drawn(rng) for _ in range(TREATMENTS)]
    pixels = [
        treatments[k % TREATMENTS].of(upright_crops(picture, table.boxes[table.between(frame, frame + 1)], height))
        for k, (frame, picture) in enumerate(zip(frames, example.frames.read(frames), strict=True))
    ]
    rows, overlap = nearest(table, people)
    offsets = offsets_between(to_points(table.boxes), to_points(people.boxes[rows])).clip(-1, 1) / OFFSET_UNIT
    treatment = np.searchsorted(frames, table.frames) % TREATMENTS
    offsets[np.array([each.mirrored for each in treatments])[treatment], 0] *= -1
    weight = nearest(table, example.truth[np.isin(example.truth.classes, DISTRACTORS)])[1] <= np.maximum(overlap, 0.4)
    labels = overlap, offsets, people.scores[rows], weight, people.ids[rows], treatment
    return np.concatenate(pixels), CropLabels(*(column.astype(np.float32) for column in labels))


def _boxes(example: Example, people: BoxTable, frames: np.ndarray, count: int, rng: np.random.Generator) -> BoxTable:
    """Half are true boxes that were moved a little, and the others detections or true boxes of some seconds away."""

    def drawn(table: BoxTable, size: int, least: float, most: float) -> BoxTable:
        table = table[rng.integers(len(table), size=size)]
        noise = rng.normal(size=(size, 4)) * [1, 0.4, 1, 0.6] * rng.uniform(least, most, (size, 1))
        return table.replace(boxes=apply_offsets(table.boxes, noise))

    present, detected = (table[np.isin(table.frames, frames)] for table in (people, example.detections))
    left = drawn(people, count // 5, 0.1, 0.6)
    later = np.searchsorted(frames, left.frames + rng.normal(0, 3 * example.video.fps, len(left)))
    parts = [
        drawn(present, count // 2, 0.03, 0.25),
        drawn(detected if len(detected) else present, count - count // 2 - len(left), 0, 0.05),
        left.replace(frames=frames[later.clip(0, len(frames) - 1)]),
    ]
    return BoxTable.concatenate(parts)


class _Treatment(NamedTuple):
    """Another camera, and other clothes."""

    mirrored: bool
    channels: np.ndarray
    gamma: float
    sharpness: float  # the share of a crop's resolution that is left

    @classmethod
    def drawn(cls, rng: np.random.Generator) -> "_Treatment":
        channels = rng.permutation(3) if rng.random() < 0.5 else np.arange(3)
        return cls(rng.random() < 0.5, channels, np.exp(rng.uniform(-0.4, 0.3)), rng.choice([1, 1, 0.7, 0.45]))

    def of(self, pixels: np.ndarray) -> np.ndarray:
        for crop in pixels:
            small = cv2.resize(crop, None, fx=self.sharpness, fy=self.sharpness, interpolation=cv2.INTER_AREA)
            crop[:] = cv2.resize(small, crop.shape[1::-1])
        curve = (255 * np.linspace(0, 1, 256) ** self.gamma).astype(np.uint8)
        return curve[pixels[:, :, :: -1 if self.mirrored else 1, self.channels]]
