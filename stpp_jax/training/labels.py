"""What the scorers should answer: for detections, for links between tracklets, and for the boxes of a track."""

from typing import NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Array
from stpp_jax.point_process.ratings import OFFSET_UNIT
from tracking.features.outcomes import TRUTHS
from tracking.geometry.boxes import offsets_between, to_points
from tracking.linking.candidates import Candidates
from tracking.linking.tracklets import Tracklets, elect
from tracking.metrics.matching import MATCH_IOU, counted, match, nearest, on_distractor
from tracking.table import BoxTable, Video

CORRECTABLE_IOU = 0.35
IDENTITY_IOU = 0.4
IDENTITY_SECONDS = 1.0  # from a tracklet's end, over which its boxes vote on who it is
HIDING_SECONDS = 0.3
NOBODY_VOTE = 0.3
LEAST_STAKE, FULL_STAKE_SECONDS = 0.3, 2.0
RIGHT_IOU = 0.48  # a little short of a match, since the polish will still move the box
NEAR_MISS_IOU = 0.3
POLISH_OFFSET_WEIGHT = 2.0


class Labels(NamedTuple):
    events: Array  # (N, E) what each logit stands for: noisy and confusing, or else that the link or the box is right
    weight: Array  # (N,) of those: 0 on a distractor
    offsets: Array  # (N, 4) to the true box, in OFFSET_UNIT; or (N, 0)
    offset_weight: Array  # (N,): 0 where there is no true box to move to


def label_detections(detections: BoxTable, truth: BoxTable, noisy_rule: str) -> Labels:
    weight, truth = ~on_distractor(detections, truth), truth[counted(truth)]
    matches = np.full(len(detections), -1)
    matches[weight] = match(detections[weight], truth)
    closest, overlap = nearest(detections, truth)
    noisy = weight & (matches < 0 if noisy_rule == "unmatched" else overlap < MATCH_IOU)
    confusing = weight & ~noisy & ("confusing" in detections and detections.confusing)
    correctable = weight & (overlap >= CORRECTABLE_IOU)
    offsets = _corrections(detections, truth, np.where(matches >= 0, matches, closest), correctable, usual=matches >= 0)
    columns = np.column_stack([noisy, confusing]), weight, offsets, correctable
    return Labels(*(column.astype(np.float32) for column in columns))


def label_proposals(table: BoxTable, truth: BoxTable) -> Labels:
    """A proposal is right if it takes a true box. Detected boxes choose first, so no guess gains by them."""
    weight, detected, truth = ~on_distractor(table, truth), table.sources >= 0, truth[counted(truth)]
    rows, free = np.full(len(table), -1), np.arange(len(truth))
    for turn in (weight & detected, weight & ~detected):
        rows[turn] = np.append(free, -1)[match(table[turn], truth[free], RIGHT_IOU)]
        free = np.setdiff1d(free, rows)
    closest, overlap = nearest(table, truth[free])
    right = rows >= 0
    targets = np.where(right, rows, np.append(free, -1)[closest])
    movable = right | (weight & (overlap > NEAR_MISS_IOU))
    offsets = _corrections(table, truth, targets, movable, usual=right & detected)
    return Labels(right[:, None], weight, offsets, POLISH_OFFSET_WEIGHT * movable)


def _corrections(
    boxes: BoxTable, truth: BoxTable, rows: np.ndarray, wanted: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """(N, 4) offsets in OFFSET_UNIT from the `wanted` boxes to their `rows` of `truth`, less the `usual` median.

    How tightly boxes are drawn differs from video to video, and to learn that would only be to learn the scenes.
    """
    offsets = np.zeros((len(boxes), 4))
    offsets[wanted] = offsets_between(to_points(boxes.boxes[wanted]), to_points(truth.boxes[rows[wanted]]))
    return (offsets - (np.median(offsets[usual], axis=0) if usual.any() else 0)) / OFFSET_UNIT


def true_identities(detections: BoxTable, truth: BoxTable) -> np.ndarray:
    """(N,), or -1. A distractor is somebody too, but the people who count choose first."""
    people = truth[counted(truth)]
    person = np.append(people.ids, -1)[match(detections, people, IDENTITY_IOU)]
    other = np.append(np.where(counted(truth), -1, truth.ids), -1)[match(detections, truth, IDENTITY_IOU)]
    return np.where(person >= 0, person, other)


def true_events(detections: BoxTable, truth: BoxTable, labels: Labels, video: Video) -> np.ndarray:
    """(N, TRUTHS) bool. Nothing enters in a video's first moments, or leaves in its last."""
    ids, frames, gap = true_identities(detections, truth), detections.frames, max(HIDING_SECONDS * video.fps, 1)
    rows = np.flatnonzero(ids >= 0)
    rows = rows[np.argsort(ids[rows], kind="stable")]
    earlier, later = rows[:-1], rows[1:]
    same = ids[earlier] == ids[later]
    hiding = same & (frames[later] - frames[earlier] > gap)
    events = {"noisy": labels.events[:, 0] > 0}
    events["entered"], events["left"] = (ids >= 0) & (frames > gap), (ids >= 0) & (frames < video.length - 1 - gap)
    events["entered"][later[same]] = events["left"][earlier[same]] = False
    everyone = np.arange(len(ids))
    events["hid"], events["emerged"] = np.isin(everyone, earlier[hiding]), np.isin(everyone, later[hiding])
    return np.column_stack([events[name] for name in TRUTHS])


def label_links(candidates: Candidates) -> Labels:
    """For tracklets whose table has `true_ids`. Long ones have more at stake, and two false ones have nothing."""
    tracklets, fps = candidates.tracklets, candidates.video.fps
    tail, head = (identity_at(tracklets, *each, fps) for each in zip(candidates.ends, candidates.sides, strict=True))
    seconds = tracklets.sizes[candidates.pairs].min(axis=1) / fps
    stake = (LEAST_STAKE + np.sqrt(np.minimum(seconds, FULL_STAKE_SECONDS))) * ((tail >= 0) | (head >= 0))
    same = (tail == head) & (tail >= 0)
    return Labels(same[:, None], stake, np.empty((len(same), 0)), np.zeros(len(same)))


def identity_at(tracklets: Tracklets, ends: np.ndarray, chosen: np.ndarray, fps: float) -> np.ndarray:
    """For each chosen tracklet: the true identity that most boxes near the (T,) rows `ends` have, or -1."""
    table, true = tracklets.table, tracklets.table.true_ids
    nearness = np.exp(-abs(table.frames - table.frames[ends][table.ids]) / (IDENTITY_SECONDS * fps))
    return elect(table.ids, true, nearness * np.where(true >= 0, 1, NOBODY_VOTE))[chosen]
