"""Other videos and other detectors, made up from the few at hand."""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from stpp_jax.networks.batching import frame_slots
from stpp_jax.training.examples import Example
from tracking.geometry.boxes import apply_offsets, paired_iou, share_inside
from tracking.limits import MAX_BOXES_PER_FRAME
from tracking.metrics.matching import match
from tracking.table import BoxTable, Video

EXCERPT_FRAMES = 300
SUPPRESSED_IOU = 0.7  # even a lax suppression takes closer boxes
SIMULATED_BACKWARDS = 0.3
STRIDES = {1: 0.65, 2: 0.2, 3: 0.1, 6: 0.05}  # and their chances


def augment(example: Example, rng: np.random.Generator, frames: int = EXCERPT_FRAMES) -> Example:
    """A random excerpt of up to `frames` frames, changed in time, in space and in how the detector behaves."""
    example = excerpt_in_time(example, rng, frames)
    for change, chance in (
        (_flip, 0.5),
        (_crop, 0.2),
        (_stretch, 0.15),
        (_thin, 0.3),
        (_jitter, 0.1),
        (_clutter, 0.25),
        (_warp_scores, 0.4),
    ):
        if rng.random() < chance and len(example.detections):
            example = change(example, rng)
    return example._replace(detections=example.detections.replace(sources=np.arange(len(example.detections))))


def replay(example: Example, rng: np.random.Generator, frames: int = EXCERPT_FRAMES) -> Example:
    """A random excerpt, perhaps mirrored, with the detector as it was: a mask shows little but how that flickers."""
    example = excerpt_in_time(example, rng, frames)
    return _flip(example, rng) if rng.random() < 0.5 else example


def either_way(example: Example, rng: np.random.Generator) -> Example:
    """All the augmentation that simulated clips need: the process must learn to run backwards too."""
    return _reverse(example) if rng.random() < SIMULATED_BACKWARDS else example


def _on_both(example: Example, change: Callable[[BoxTable], BoxTable], video: Video) -> Example:
    return example._replace(video=video, detections=change(example.detections), truth=change(example.truth))


def excerpt_in_time(example: Example, rng: np.random.Generator, most: int) -> Example:
    """Every n-th frame from a random start, up to `most` of them, and half of the time backwards."""
    stride = int(rng.choice(list(STRIDES), p=list(STRIDES.values())))
    length = min(most, -(-example.video.length // stride))
    start = int(rng.integers(example.video.length - (length - 1) * stride))

    def excerpt(table: BoxTable) -> BoxTable:
        number, skipped = np.divmod(table.frames - start, stride)
        return table.replace(frames=number)[(skipped == 0) & (number >= 0) & (number < length)]

    example = _on_both(example, excerpt, example.video.part(start, start + (length - 1) * stride + 1, stride))
    return _reverse(example) if rng.random() < 0.5 else example


def _reverse(example: Example) -> Example:
    return _on_both(example, lambda table: table.reversed(example.video.length), example.video.reversed())


def _flip(example: Example, _: np.random.Generator) -> Example:
    def mirror(table: BoxTable) -> BoxTable:
        return table.replace(boxes=table.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [example.video.width, 0] * 2)

    mirrored = tuple(features[:, ::-1] for features in example.video.image_features or ())
    return _on_both(example, mirror, example.video._replace(image_features=mirrored or None))


def _crop(example: Example, rng: np.random.Generator) -> Example:
    if example.video.image_features:
        return example
    full = np.array(example.video[:2])
    size = np.ceil(full * rng.uniform([0.5, 0.8], 1))
    corner = rng.uniform(0, full - size)

    def inside(table: BoxTable, share: float) -> BoxTable:
        boxes = table.boxes - np.tile(corner, 2)
        return table.replace(boxes=boxes)[share_inside(boxes, *size) > share]

    video = example.video._replace(width=int(size[0]), height=int(size[1]))
    return example._replace(video=video, detections=inside(example.detections, 0.6), truth=inside(example.truth, 0.2))


def _stretch(example: Example, rng: np.random.Generator) -> Example:
    """Wider objects, up to the shape of a car."""
    factor = np.exp(rng.uniform(-0.2, 1.4))
    video = example.video._replace(width=int(np.ceil(example.video.width * factor)))
    return _on_both(example, lambda table: table.replace(boxes=table.boxes * [factor, 1, factor, 1]), video)


def _thin(example: Example, rng: np.random.Generator) -> Example:
    """A stricter threshold, or boxes that are lost at random."""
    scores = example.detections.scores
    if rng.random() < 0.6:
        kept = scores >= min(np.quantile(scores, rng.uniform(0, 0.5)), rng.uniform(0.1, 0.6) * scores.max())
    else:
        kept = rng.random(len(scores)) > rng.uniform(0, 0.25)
    return example._replace(detections=example.detections[kept])


def _jitter(example: Example, rng: np.random.Generator) -> Example:
    boxes = example.detections.boxes
    noise = rng.normal(0, rng.uniform(0, 0.06), boxes.shape) * [1, 0.5, 1.5, 0.8]
    return example._replace(detections=example.detections.replace(boxes=apply_offsets(boxes, noise)))


def _clutter(example: Example, rng: np.random.Generator) -> Example:
    """Brief runs of weaker boxes beside the real ones, as a lax non-maximum suppression leaves."""
    detections, truth = example.detections, example.truth
    people = np.append(truth.ids, -1)[match(detections, truth)]
    spells = np.stack([people, detections.frames // rng.integers(1, 10)], axis=1)
    spell = np.unique(spells, axis=0, return_inverse=True)[1]
    count = spell.max() + 1
    chosen = (people >= 0) & (rng.random(count) < rng.uniform(0.03, 0.3))[spell]
    offsets = (rng.normal(size=(count, 4))[spell] + rng.normal(0, 0.2, (len(spell), 4))) * [0.25, 0.08, 0.3, 0.12]
    floor = detections.scores.min()
    weakening = rng.uniform(0.1, 0.85, count)[spell] + rng.uniform(-0.1, 0.1, len(spell))
    scores = floor + (detections.scores - floor) * weakening
    extra = detections.replace(boxes=apply_offsets(detections.boxes, offsets), scores=scores)
    room = MAX_BOXES_PER_FRAME - np.bincount(detections.frames)[detections.frames]
    chosen &= (paired_iou(extra.boxes, detections.boxes) < SUPPRESSED_IOU) & (frame_slots(detections.frames) < room)
    return example._replace(detections=BoxTable.concatenate([detections, extra[chosen]]))


def _warp_scores(example: Example, rng: np.random.Generator) -> Example:
    """Scores of another kind, in the same order or with ties."""
    scores = example.detections.scores
    level = (scores - scores.min()) / (np.ptp(scores) or 1.0)
    floor = rng.uniform(-0.3, 0.7)
    kinds = (
        floor + (1 - floor) * level,
        level ** np.exp(rng.uniform(-1, 1)),
        np.tanh(rng.uniform(2, 8) * (level - rng.uniform(0.1, 0.4))) + 1,
        np.log((level + 0.01) / (1.001 - level)),
        rankdata(scores),
        np.ones_like(scores),
        (level > rng.uniform(0.2, 0.8)).astype(float),
    )
    warped = kinds[rng.choice(len(kinds), p=[0.2, 0.2, 0.2, 0.1, 0.1, 0.12, 0.08])]
    return example._replace(detections=example.detections.replace(scores=warped))
