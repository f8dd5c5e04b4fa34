"""A made-up street with a made-up detector, for the demo and the tests. It says nothing about real accuracy."""

import numpy as np

from tracking.geometry.boxes import apply_offsets
from tracking.geometry.surroundings import surroundings
from tracking.io.rules import PEDESTRIAN
from tracking.io.sequences import Sequence
from tracking.table import BoxTable, Video

WIDTH, HEIGHT, FPS = 960, 540, 25.0
HORIZON = 170.0  # the row of the image
PERSON_HEIGHT = 0.62  # as a share of the distance from the feet up to the horizon
ASPECT = 0.38


def street_scene(seed: int = 0, length: int = 300, crowd: int = 10) -> tuple[Sequence, BoxTable]:
    """The detections and the ground truth of a street that has about `crowd` people in view."""
    rng, video = np.random.default_rng(seed), Video(WIDTH, HEIGHT, FPS, length)
    truth = _walkers(rng, video, crowd)
    found = _detect(rng, truth)
    detections = BoxTable.concatenate([found, _doubles(rng, found), _ghosts(rng, video)])
    return Sequence(
        "synthetic-street", video, BoxTable.of(detections.frames, detections.boxes, detections.scores)
    ), truth


def _upright(x: np.ndarray, foot: np.ndarray, height: np.ndarray) -> np.ndarray:
    return np.stack([x - ASPECT * height / 2, foot - height, x + ASPECT * height / 2, foot], axis=-1)


def _walkers(rng: np.random.Generator, video: Video, crowd: int) -> BoxTable:
    """People who cross the picture on gently curved paths, and are smaller the farther away they are."""
    seconds, tables = np.arange(video.length) / video.fps, []
    for person in range(round(crowd * (30 + seconds[-1]) / 11)):
        clock = seconds - rng.uniform(-15, seconds[-1] + 15)  # 0 as the person passes the middle
        foot = rng.uniform(290, 510) + rng.uniform(0, 15) * np.sin(clock / rng.uniform(1.5, 4))
        height = (foot - HORIZON) * PERSON_HEIGHT * rng.uniform(0.92, 1.08)
        x = video.width / 2 + rng.choice([-1, 1]) * rng.uniform(0.45, 0.85) * height.mean() * clock
        frames = np.flatnonzero((x > 0) & (x < video.width))
        tables.append(BoxTable.of(frames, _upright(x, foot, height)[frames], ids=person, classes=PEDESTRIAN))
    return BoxTable.concatenate(tables).renumbered()


def _detect(rng: np.random.Generator, truth: BoxTable) -> BoxTable:
    """The more a person is hidden, the likelier a miss, the lower the score and the poorer the box."""
    hidden = surroundings(truth.frames, truth.boxes, truth.ids, truth).hidden
    boxes = apply_offsets(
        truth.boxes, rng.normal(size=(len(truth), 4)) * [0.04, 0.015, 0.05, 0.03] * (1 + 2 * hidden[:, None])
    )
    scores = (rng.normal(0.85, 0.07, len(truth)) - 0.45 * hidden).clip(0.1, 1)
    return truth.replace(boxes=boxes, scores=scores)[rng.random(len(truth)) > 0.05 + 1.5 * hidden**2]


def _doubles(rng: np.random.Generator, found: BoxTable) -> BoxTable:
    """For a second at a time, a person's upper body is detected as well."""
    spells = rng.random((found.ids.max(initial=0) + 1, found.frames.max(initial=0) // int(FPS) + 1)) < 0.25
    some = found[spells[found.ids, found.frames // int(FPS)] & (rng.random(len(found)) < 0.7)]
    boxes = apply_offsets(some.boxes, rng.normal([0, -0.2, -0.45, -0.5], 0.06, (len(some), 4)))
    return some.replace(boxes=boxes, scores=some.scores * rng.uniform(0.7, 1.0, len(some)))


def _ghosts(rng: np.random.Generator, video: Video) -> BoxTable:
    """Things in the windows, which the detector takes for people in bursts."""
    tables = []
    for x, foot, height in rng.uniform([40, 110, 60], [video.width - 40, 230, 110], (4, 3)):
        burst = np.sin(np.arange(video.length) / rng.uniform(10, 30) + rng.uniform(0, 7)) > 0
        frames = np.flatnonzero(burst & (rng.random(video.length) < 0.7))
        boxes = apply_offsets(
            np.tile(_upright(x, foot, height), (len(frames), 1)), rng.normal(0, 0.07, (len(frames), 4))
        )
        tables.append(BoxTable.of(frames, boxes, rng.uniform(0.4, 0.85, len(frames))))
    return BoxTable.concatenate(tables)
