"""What each track has done and looked like lately, and what that makes of its meeting with a box."""

from typing import Any, NamedTuple

import numpy as np

from tracking.association.state import aligned
from tracking.geometry.ground import PERSON_HEIGHT, Ground, feet
from tracking.geometry.neighbours import overlapping
from tracking.geometry.surroundings import surroundings, visibility_weights
from tracking.table import BoxTable, State

STEPS = 6  # velocities in a history; the candidate's makes the paper's seven
SPACING = 0.15  # seconds between the samples of a history. The latest is always the last box
CELLS = (5, 3)  # columns and rows in the grid of a box's neighbours
CELL_SIZE = (0.4, 0.25)  # box heights
MEAN_SECONDS = np.array([0.15, 2.0])  # the memories of a track's two mean embeddings
VIDEO_MEAN_BOXES = 3000  # the memory of the whole video's mean embedding
VIDEO_MEAN_PRIOR = 30  # boxes: the first few are no mean yet
OCCLUDER_SCORE = 0.5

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
    looks: Any  # (P, 3, D): the track's quick and slow mean embedding, and the box's, less the video's mean
    clarity: Any  # (P, 3): how much has been seen of each of them, from 0 to 1
    on_ground: Any  # (P,) 1 where the steps were measured on the ground, and not in the image


def new_histories(embedding_size: int) -> State:
    """Three arrays have a row for each track. The last value of a mean is the weight that the others are scaled by."""
    return {
        "serials": np.empty(0, np.int64),
        "samples": np.zeros((0, STEPS + 1), SAMPLE),
        "means": np.zeros((0, len(MEAN_SECONDS), embedding_size + 1), np.float32),
        "video_mean": np.zeros(embedding_size + 1),
        "clock": np.zeros(()),
    }


class Meeting:
    """The histories beside one frame's boxes, from before a step of the core until `record` after it."""

    def __init__(self, histories: State, frame: BoxTable, dt: float, ground: Ground | None) -> None:
        self.histories, self.frame, self.dt, self.ground = histories, frame, dt, ground
        histories["clock"] += dt
        self.samples = np.zeros(len(frame), SAMPLE)
        self.samples["time"] = histories["clock"]
        self.samples["crowd"] = _crowds(frame.boxes, frame.scores)
        self.samples["place"], self.samples["unit"] = _on(ground, frame.boxes) if ground else _in_image(frame.boxes)

        video_mean = histories["video_mean"]
        self.embeddings = frame.embeddings if frame.embeddings.size else np.zeros((len(frame), len(video_mean) - 1))
        each = frame.bare().replace(ids=np.arange(len(frame)))
        hidden = surroundings(each.frames, each.boxes, each.ids, each[each.scores > OCCLUDER_SCORE]).hidden
        self.clarity = self.embeddings.any(axis=1) * frame.scores * visibility_weights(hidden) / visibility_weights(0)
        video_mean += np.append(self.clarity @ self.embeddings, self.clarity.sum())
        video_mean *= VIDEO_MEAN_BOXES / max(video_mean[-1], VIDEO_MEAN_BOXES)

    def carry(self, warp: np.ndarray | None) -> None:
        samples = self.histories["samples"]
        if warp is not None and not self.ground:
            samples["place"] = warp[0] * samples["place"] + warp[1]
            samples["unit"] *= abs(warp[0])

    def align(self, tracks: np.ndarray) -> None:
        """Forgets the tracks that have ended, and gives the new ones an empty history."""
        for name in ("samples", "means"):
            self.histories[name] = aligned(self.histories[name], self.histories["serials"], tracks)
        self.histories["serials"] = tracks["serial"].copy()

    def encounters(self, pairs: np.ndarray) -> Encounters:
        """For (P, 2) pairs of a track and a box."""
        tracks, rows = pairs.T
        samples = np.concatenate([self.histories["samples"][tracks], self.samples[rows, None]], axis=1)
        known = (samples["unit"][:, :-1] != 0) & (samples["unit"][:, 1:] != 0)
        steps = known * np.diff(samples["place"]) / np.where(known, samples["unit"][:, :-1], 1)

        means, video_mean = self.histories["means"][tracks], self.histories["video_mean"]
        clarity = np.column_stack([means[..., -1], self.clarity[rows]])
        looks = np.concatenate([means[..., :-1] / (means[..., -1:] + 1e-12), self.embeddings[rows, None]], axis=1)
        centre = video_mean[:-1] / (video_mean[-1] + VIDEO_MEAN_PRIOR)
        encounters = Encounters(
            steps=np.stack([steps.real, steps.imag], axis=-1),
            seconds=known * np.diff(samples["time"]),
            crowds=samples["crowd"][:, 1:],
            looks=(looks - centre) * (clarity[..., None] > 0),
            clarity=clarity,
            on_ground=np.full(len(pairs), bool(self.ground)),
        )
        return Encounters(*(column.astype(np.float32) for column in encounters))

    def record(self, tracks: np.ndarray) -> None:
        """Takes the tracks as the core's step has left them."""
        self.align(tracks)
        samples, means = self.histories["samples"], self.histories["means"]
        seen = np.flatnonzero(tracks["row"] >= 0)
        rows = tracks["row"][seen]
        waited = samples["time"][seen, -1] - samples["time"][seen, -2]
        due = seen[(samples["unit"][seen, -2] == 0) | (waited >= SPACING)]
        samples[due, :-1] = samples[due, 1:]
        samples[seen, -1] = self.samples[rows]
        # A mean fades only as new embeddings come, so an object that is hidden keeps its own.
        rates = -np.expm1(-self.clarity[rows, None, None] * self.dt / MEAN_SECONDS[:, None])
        weighted = np.column_stack([self.embeddings[rows], np.ones(len(rows))])
        means[seen] += rates * (weighted[:, None] - means[seen])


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
