"""Labelled sequences, and the labels that the parts learn from."""

import hashlib
from typing import NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Array
from stpp_jax.point_process.ratings import OFFSET_UNIT
from tracking.geometry.boxes import offsets_between, paired_iou, to_points
from tracking.geometry.surroundings import surroundings
from tracking.io.footage import Frames
from tracking.metrics.matching import MATCH_IOU, counted, match, nearest, on_distractor
from tracking.table import BoxTable, Video

CORRECTABLE_IOU = 0.35
IN_VIEW = 0.2  # nobody can be found of whom less is to be seen


class Example(NamedTuple):
    """A sequence with its ground truth. `confusing` is indexed by the detections' `sources`."""

    name: str
    video: Video
    detections: BoxTable
    truth: BoxTable
    confusing: np.ndarray
    frames: Frames | None = None


def fingerprint(examples: list[Example], *details: object) -> str:
    """A digest of some examples, and of anything else that has a `repr`."""
    digest = hashlib.sha256(repr(details).encode())
    for example in examples:
        digest.update(repr((example.name, example.video[:4], example.frames is not None)).encode())
        for table in (example.detections, example.truth):
            digest.update(b"".join(column.tobytes() for column in vars(table).values()))
    return digest.hexdigest()[:32]


class Labels(NamedTuple):
    """What each detection's rating should be. All are float32."""

    events: Array  # (N, 2): noisy, confusing
    weight: Array  # (N,): 0 on a distractor
    offsets: Array  # (N, 4) to the true box, in OFFSET_UNIT
    correctable: Array  # (N,): 1 where there is a true box to move to


def people_in_view(example: Example) -> BoxTable:
    """The true boxes that can be seen. Their score is the share that neither others nor the border hide."""
    truth = example.truth
    inside = paired_iou(truth.boxes, truth.boxes.clip(0, example.video[:2] * 2))
    visible = inside * (1 - surroundings(truth.frames, truth.boxes, truth.ids, truth).hidden)
    return truth.replace(scores=visible)[counted(truth) & (visible > IN_VIEW)]


def label(example: Example, noisy_rule: str) -> Labels:
    detections, truth = example.detections, example.truth[counted(example.truth)]
    weight = ~on_distractor(detections, example.truth)
    matches = np.full(len(detections), -1)
    matches[weight] = match(detections[weight], truth)
    closest, overlap = nearest(detections, truth)
    noisy = weight & (matches < 0 if noisy_rule == "unmatched" else overlap < MATCH_IOU)
    confusing = weight & ~noisy & example.confusing[detections.sources]
    correctable = weight & (overlap >= CORRECTABLE_IOU)
    offsets = corrections(detections, truth, np.where(matches >= 0, matches, closest), correctable, usual=matches >= 0)
    columns = np.stack([noisy, confusing], axis=1), weight, offsets, correctable
    return Labels(*(column.astype(np.float32) for column in columns))


def corrections(
    boxes: BoxTable, truth: BoxTable, rows: np.ndarray, wanted: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """(N, 4) offsets in OFFSET_UNIT from the `wanted` boxes to their `rows` of `truth`, less the `usual` median.

    How tightly boxes are drawn differs from video to video, and to learn that would only be to learn the scenes.
    """
    offsets = np.zeros((len(boxes), 4))
    offsets[wanted] = offsets_between(to_points(boxes.boxes[wanted]), to_points(truth.boxes[rows[wanted]]))
    return (offsets - (np.median(offsets[usual], axis=0) if usual.any() else 0)) / OFFSET_UNIT
