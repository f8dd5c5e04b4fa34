"""What each track has done and looked like lately, and what that makes of its meeting with a box."""

from typing import Any, NamedTuple

import numpy as np

from tracking.association.appearance import aligned
from tracking.association.core import Frame
from tracking.geometry.ground import PERSON_HEIGHT, Ground, feet
from tracking.geometry.neighbours import overlapping
from tracking.geometry.surroundings import surroundings
from tracking.table import BoxTable

STEPS = 6  # velocities in a history; the candidate's makes the paper's seven
SPACING = 0.15  # seconds between the samples of a history. The latest is always the last box
CELLS, CELL_SIZE = (
    (5, 3),
    (0.4, 0.25),
)  # the grid of a box's neighbours: its columns and rows, and a cell in box heights
LOOK_SECONDS = np.array([0.15, 2.0])  # the memories of a track's two mean looks
SCENE_LOOKS = 3000  # the memory of the whole video's mean look, in boxes

SAMPLE = np.dtype(
    [
        ("time", "f8"),
        ("place", "c16"),  # x + iy: pixels of the box's centre, or metres of its feet
        ("unit", "c16"),  # a body height across the view, such that i times it leads nearer. 0 for no sample
        ("crowd", "f4", CELLS[0] * CELLS[1]),
    ]
)


class Encounters(NamedTuple):
    """P meetings of a track and a box. Histories run from the past, and end with the box. All are float32."""

    steps: Any  # (P, STEPS + 1, 2) from one sample to the next, in body heights: across the view, and down it
    seconds: Any  # (P, STEPS + 1) that each took, or 0 where the track is too young
    crowds: Any  # (P, STEPS + 1, CELLS) how many neighbours were where
    looks: Any  # (P, 3, D): the track's quick and slow mean look, and the box's. Less the video's mean, or else zero
    clarity: Any  # (P, 3): how much has been seen of each of them, from 0 to 1
    on_ground: Any  # (P,) 1 where the steps were measured on the ground, and not in the image


class Boxes(NamedTuple):
    """One frame's N boxes, as a history holds them."""

    samples: np.ndarray  # (N,) SAMPLE
    looks: np.ndarray  # (N, D)
    clarity: np.ndarray  # (N,)


class Histories:
    """Each array has a row for each of the core's tracks, as its last step left them."""

    def __init__(self, look_size: int, ground: Ground | None = None) -> None:
        self.ground, self.serials = ground, np.empty(0, np.int64)
        self.samples = np.zeros((0, STEPS + 1), SAMPLE)
        # The last value of each is the weight that the others have been multiplied by.
        self.looks = np.zeros((0, len(LOOK_SECONDS), look_size + 1), np.float32)
        self.scene_look, self.clock = np.zeros(look_size + 1), np.zeros(())

    def carry(self, move: np.ndarray) -> None:
        if self.ground is None:
            self.samples["place"] = move[0] * self.samples["place"] + move[1]
            self.samples["unit"] *= abs(move[0])

    def align(self, tracks: np.ndarray) -> None:
        """Forgets the tracks that have ended, and gives the new ones an empty history."""
        self.samples, self.looks = (aligned(values, self.serials, tracks) for values in (self.samples, self.looks))
        self.serials = tracks["serial"].copy()

    def advance(self, frame: Frame) -> Boxes:
        """Moves the clock on to this frame, and describes its boxes."""
        boxes, self.clock = frame.boxes, self.clock + frame.dt
        samples, now = np.zeros(len(boxes), SAMPLE), np.zeros(len(boxes), np.int64)
        samples["time"], samples["crowd"] = self.clock, _crowds(boxes, frame.scores)
        samples["place"], samples["unit"] = _in_image(boxes) if self.ground is None else _on(self.ground, boxes)
        looks = np.zeros((len(boxes), len(self.scene_look) - 1), np.float32)
        if looks.size and frame.looks.size:
            looks[:] = frame.looks
        others = BoxTable.of(now, boxes, ids=np.arange(len(boxes)))
        hidden = surroundings(now, boxes, others.ids, others[frame.scores > 0.5]).hidden
        clarity = looks.any(axis=1) * frame.scores * (1.05 - hidden) ** 2 / 1.05**2
        self.scene_look += np.append(clarity @ looks, clarity.sum())
        self.scene_look *= SCENE_LOOKS / max(self.scene_look[-1], SCENE_LOOKS)
        return Boxes(samples, looks, clarity)

    def encounters(self, pairs: np.ndarray, boxes: Boxes) -> Encounters:
        """For (P, 2) pairs of a track and a box."""
        tracks, rows = pairs.T
        samples = np.concatenate([self.samples[tracks], boxes.samples[rows, None]], axis=1)
        known = (samples["unit"][:, :-1] != 0) & (samples["unit"][:, 1:] != 0)
        steps = known * np.diff(samples["place"]) / np.where(known, samples["unit"][:, :-1], 1)
        weights = np.column_stack([self.looks[tracks, :, -1], boxes.clarity[rows]])
        means = self.looks[tracks, :, :-1] / (weights[:, :-1, None] + 1e-12)
        centre = self.scene_look[:-1] / (self.scene_look[-1] + 30)  # the first few boxes are no mean yet
        looks = (np.concatenate([means, boxes.looks[rows, None]], axis=1) - centre) * (weights[..., None] > 0)
        columns = np.stack([steps.real, steps.imag], axis=-1), known * np.diff(samples["time"]), samples["crowd"][:, 1:]
        on_ground = np.full(len(pairs), self.ground is not None)
        return Encounters(*(column.astype(np.float32) for column in (*columns, looks, weights, on_ground)))

    def update(self, tracks: np.ndarray, boxes: Boxes, dt: float) -> None:
        """Takes the tracks as the core's step has left them."""
        self.align(tracks)
        samples, looks, seen = self.samples, self.looks, np.flatnonzero(tracks["row"] >= 0)
        rows = tracks["row"][seen]
        due = seen[(samples["unit"][seen, -2] == 0) | (np.diff(samples["time"][seen, -2:])[:, 0] >= SPACING)]
        samples[due, :-1] = samples[due, 1:]
        samples[seen, -1] = boxes.samples[rows]
        # A mean fades only as new looks come, so an object that is hidden keeps its own.
        clarity = boxes.clarity[rows, None, None]
        rates = -np.expm1(-clarity * dt / LOOK_SECONDS[:, None])
        looks[seen] += rates * (np.column_stack([boxes.looks[rows], np.ones(len(rows))])[:, None] - looks[seen])

    def arrays(self) -> dict[str, np.ndarray]:
        """The whole state, for `restore`."""
        return {f"histories/{name}": np.asarray(value) for name, value in vars(self).items() if name != "ground"}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        vars(self).update({name.partition("/")[2]: arrays[name] for name in self.arrays()})


def _in_image(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return boxes @ [0.5, 0.5j, 0.5, 0.5j], boxes[:, 3] - boxes[:, 1]


def _on(ground: Ground, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Feet above the horizon make no sample."""
    places, jacobians = ground.positions(feet(boxes)) @ [1, 1j], ground.jacobians(feet(boxes))
    nearer = jacobians[..., 1] @ [1, 1j]
    return np.nan_to_num(places), np.nan_to_num(-1j * PERSON_HEIGHT * np.exp(1j * np.angle(nearer)))


def _crowds(boxes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """(N, CELLS): the scores of the other boxes whose feet are in each cell of a grid around a box's own."""
    points = feet(boxes)
    cell = np.outer(boxes[:, 3] - boxes[:, 1], CELL_SIZE)
    corner = points - cell * CELLS / 2
    a, b = overlapping(np.hstack([corner, corner + cell * CELLS]), np.hstack([points - 1e-3, points + 1e-3])).T
    column, row = ((points[b] - corner[a]) / cell[a]).astype(int).clip(0, np.subtract(CELLS, 1)).T
    size = CELLS[0] * CELLS[1]
    return np.bincount(a * size + row * CELLS[0] + column, scores[b] * (a != b), len(boxes) * size).reshape(-1, size)
