"""Detectors, from exact to poor. Until the last step, a score is the log odds that the detector gives to its box."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from tracking.compiled import compiled
from tracking.geometry.boxes import apply_offsets, iou, paired_iou, to_corners, to_points
from tracking.metrics.matching import counted, match, on_distractor
from tracking.simulation.draws import drift, log_uniform, pick, sometimes, spells
from tracking.simulation.views import View
from tracking.simulation.worlds import Role
from tracking.table import BoxTable, Video

SMALLEST_SIDE = 2.0  # pixels
UNSEEN = 0.06  # of a body: with less in sight there is next to nothing to detect
FLICKER_CHANCE = 0.2  # that a detector confuses classes
WINDOW_CHANCE = 0.5  # that the poorest detector slides a window of one shape
LABELS_CHANCE = 0.55  # that an exact detector is flawless
UNSUPPRESSED_CHANCE = 0.03
FAINTEST = -4.0  # log odds under which no box is considered
CALIBRATION_BOXES = 300  # a clip says as much about its detector's calibration as so many independent boxes
CALIBRATION_PRIOR = np.array([20.0, 2.0])  # the precision of the guess that the slope is 1 and the offset 0
NEWTON_STEPS = 8
SATURATING_CHANCE = 0.25  # that a detector gives most of its good boxes a score of 1
NEVER = 20.0  # log odds that put any box below any threshold
STILL = 0.03  # box sizes a second
EMBEDDING_SIZE = 32


class Scale(Enum):
    """How a detector writes its scores."""

    CHANCE = auto()
    TIMID = auto()  # chances that never come near 1
    MARGIN = auto()  # of a classifier: from a little below 0 to a few
    LOGIT = auto()
    POINTS = auto()  # from 0 to over 100
    CONSTANT = auto()


# How often each is drawn.
SCALES = {Scale.CHANCE: 64, Scale.TIMID: 4, Scale.MARGIN: 10, Scale.LOGIT: 8, Scale.POINTS: 4, Scale.CONSTANT: 10}
LEAST_CHANCES = {0.01: 12, 0.05: 13, 0.1: 25, 0.25: 24, 0.4: 14, 0.5: 9, 0.7: 3}  # the thresholds that users set


class Detector(NamedTuple):
    """What several of a detector's habits depend on. Each habit draws the rest for itself.

    Attributes:
        skill: From 0 for the detectors of before deep learning, to 1 for one that was trained on this very scene.
        limit: The side in pixels below which it begins to lose objects.
        scale: How it writes its scores.
        clips: Whether boxes, true and detected, end at the border of the picture.
    """

    skill: float
    limit: float
    scale: Scale
    clips: bool


def random_detector(rng: Generator, video: Video, view: View) -> Detector:
    limit = np.sqrt(video.width * video.height) * log_uniform(rng, 0.008, 0.05)
    if view.targets.any():  # nobody uses a detector that cannot see their objects
        limit = min(limit, float(np.median(view.sides[view.targets])) * rng.uniform(0.4, 1))
    scale = pick(rng, SCALES)
    skill = rng.random() ** (2 if scale in (Scale.MARGIN, Scale.POINTS) else 0.7)  # older detectors write those
    return Detector(skill, limit, scale, clips=rng.random() < 0.55)


def detect(rng: Generator, video: Video, view: View, detector: Detector, truth: BoxTable) -> BoxTable:
    """Detections in frame order. Their `sources` are the rows of the view that caused them, or -1."""
    odds = _target_odds(rng, video, view, detector)
    odds -= (view.roles == Role.LOOKALIKE) * (rng.uniform(1.5, 3.5) + 1.5 * detector.skill)
    odds = np.where(view.roles == Role.DECOY, _decoy_odds(rng, video, view, detector), odds)
    odds[view.roles == Role.OBSTACLE] = -np.inf
    boxes = _located(rng, video, view, detector, odds)
    found = BoxTable.of(view.frames, boxes, odds, view.ids, view.kinds)
    found = found[found.scores > FAINTEST]
    found = _mislabelled(rng, video, found)

    nested = rng.random() < 0.8 * (1 - detector.skill) ** 1.5
    duplicates = [_duplicates(rng, video, view, detector, found, nested) for _ in range(3 if nested else 2)]
    blends = _blends(rng, video, view, found)
    candidates = BoxTable.concatenate([found, *duplicates, blends, _specks(rng, video, detector, found)])
    if rng.random() < WINDOW_CHANCE * (1 - detector.skill) ** 2 and len(found):
        candidates = candidates.replace(boxes=_as_windows(rng, candidates.boxes, found.boxes))
    if detector.clips:
        candidates = candidates.replace(boxes=candidates.boxes.clip(0, video[:2] * 2))
    sized = (candidates.boxes[:, 2:] - candidates.boxes[:, :2]).min(axis=1) > SMALLEST_SIDE
    detections = _suppressed(rng, candidates[sized & (candidates.scores > FAINTEST)])
    return _reported(rng, _calibrated(detections, truth), detector.scale)


def copy_truth(rng: Generator, video: Video, truth: BoxTable) -> BoxTable:
    """The true boxes with a score of 1, or else all but: a hair's breadth off, with high scores and the odd miss.

    Such a detector may still lose an object for seconds. Its `sources` are rows of the view.
    """
    if rng.random() < LABELS_CHANCE:
        return truth
    jitter, doubt = (sometimes(rng, 0.75, log_uniform(rng, *span)) for span in ((0.002, 0.02), (0.005, 0.06)))
    boxes = apply_offsets(truth.boxes, rng.normal(0, jitter, truth.boxes.shape))
    scores = (rng.uniform(0.7, 1) + rng.normal(0, doubt, len(truth))).clip(0.3, 1)
    lapses, seconds = sometimes(rng, 0.6, rng.uniform(0.05, 0.5)), log_uniform(rng, 0.3, 3)
    missed = spells(rng, lapses, seconds * video.fps, truth.sources.max(initial=0) + 1)[truth.sources]
    missed |= rng.random(len(truth)) < log_uniform(rng, 0.001, 0.1)
    return truth.replace(boxes=boxes, scores=scores)[~missed]


def embeddings(rng: Generator, video: Video, view: View, detections: BoxTable) -> np.ndarray:
    """(N, EMBEDDING_SIZE) unit vectors, from useless to excellent. A hidden body looks like the one in front of it."""
    bodies = view.ids.max(initial=0) + 1
    teams = rng.normal(size=(rng.integers(1, 5), EMBEDDING_SIZE))
    individuality = sometimes(rng, 0.9, log_uniform(rng, 0.15, 3))
    looks = teams[rng.integers(len(teams), size=bodies)] + individuality * rng.normal(size=(bodies, EMBEDDING_SIZE))
    seen = looks[view.ids]
    seen += view.hidden[:, None] * (seen[view.rivals] - seen)
    seen += log_uniform(rng, 0.15, 1) * drift(rng, log_uniform(rng, 0.5, 5) * video.fps, *seen.shape)  # pose, light
    background = rng.normal(size=(1, EMBEDDING_SIZE))
    vectors = np.vstack([seen, background])[detections.sources]
    vectors += log_uniform(rng, 0.1, 1) * rng.normal(size=vectors.shape)
    vectors += rng.uniform(0, 2) * rng.normal(size=EMBEDDING_SIZE)  # what all crops have in common
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def _for_each_body(rng: Generator, ids: np.ndarray, *shape: int) -> np.ndarray:
    """(N, ...) standard normal numbers that are the same in all rows of a body."""
    return rng.normal(size=(ids.max(initial=0) + 1, *shape))[ids]


def _target_odds(rng: Generator, video: Video, view: View, detector: Detector) -> np.ndarray:
    """High for a large body in plain sight. Some bodies are harder than others, and all have good and bad spells."""
    unsteadiness = 1.3 - 0.8 * detector.skill
    sees_through = rng.random() < 0.7 * detector.skill  # it was taught the boxes of hidden bodies too
    occlusion_cost = rng.uniform(1.8, 4.5) if sees_through else rng.uniform(3.5, 9)
    largeness = np.log(view.sides / detector.limit)
    odds = rng.uniform(0.6, 2.3) + 2.2 * detector.skill + 0.4 * (largeness - 1).clip(-1, 1)
    odds += rng.uniform(2, 5) * largeness.clip(None, 0)
    odds -= occlusion_cost * (1 - view.visible) ** rng.uniform(1.2, 3)
    odds -= (2 if sees_through else NEVER) * (view.visible < UNSEEN)
    odds += unsteadiness * log_uniform(rng, 0.4, 2) * _for_each_body(rng, view.ids)
    odds += unsteadiness * log_uniform(rng, 0.3, 1.2) * drift(rng, log_uniform(rng, 0.15, 2) * video.fps, len(view))
    odds += unsteadiness * log_uniform(rng, 0.1, 0.8) * rng.normal(size=len(view))
    lapses = sometimes(rng, 0.35, log_uniform(rng, 0.005, 0.2))  # misses for no reason that the boxes show
    return odds - NEVER * spells(rng, lapses, log_uniform(rng, 0.02, 1.5) * video.fps, len(view))


def _decoy_odds(rng: Generator, video: Video, view: View, detector: Detector) -> np.ndarray:
    """Mostly well below even odds, but the odd decoy fools the detector for seconds on end."""
    # A good detector repeats its mistakes, whereas a poor one's come and go.
    conviction = rng.uniform(0.4, 1) + 0.4 * detector.skill
    odds = rng.uniform(-4.2, -2) + 0.9 * detector.skill + conviction * _for_each_body(rng, view.ids)
    memory = log_uniform(rng, 0.2, 1.5) * (1 + 2 * detector.skill) * video.fps
    odds += log_uniform(rng, 0.3, 1.1) * drift(rng, memory, len(view))
    odds += log_uniform(rng, 0.25, 0.8) * (1 - 0.7 * detector.skill) * rng.normal(size=len(view))
    return odds - rng.uniform(1, 4) * (1 - view.visible) + 3 * np.log(view.sides / detector.limit).clip(None, 0)


def _located(rng: Generator, video: Video, view: View, detector: Detector, odds: np.ndarray) -> np.ndarray:
    """(N, 4) boxes: worse for weak, small and hidden bodies, and drawn towards neighbours or to the part in sight."""
    whole = view.boxes.clip(0, video[:2] * 2) if detector.clips else view.boxes
    size = np.tile(whole[:, 2:] - whole[:, :2], 2)
    boxes = whole + sometimes(rng, 0.5, rng.random()) * (view.exposed - view.boxes).clip(-0.4 * size, 0.4 * size)

    rival = whole[view.rivals]
    confusion = paired_iou(whole, rival) * expit(2 * drift(rng, 0.3 * video.fps, len(view)))
    boxes += log_uniform(rng, 0.15, 1.5) * confusion[:, None] * (rival - whole).clip(-0.6 * size, 0.6 * size)

    jitter = 0.05 * 0.27**detector.skill * rng.lognormal(0, 0.4)  # of an edge, in box sizes
    spread = jitter * (1 + rng.uniform(0.5, 2) * (1 - view.visible) + 0.7 * (detector.limit / view.sides).clip(0, 2))
    spread += rng.uniform(0.04, 0.22) * expit(-odds) ** 2
    volatility = rng.uniform(0.2, 0.8)  # most boxes are better than the average, and a few far worse
    spread *= np.exp(volatility * (drift(rng, log_uniform(rng, 0.03, 0.5) * video.fps, len(view)) - volatility))
    errors = rng.uniform(0.5, 1) * drift(rng, log_uniform(rng, 0.1, 1) * video.fps, len(view), 4)
    errors += log_uniform(rng, 0.2, 0.7) * rng.standard_t(6, (len(view), 4))
    # The same pixels give the same mistake, so a box on something that stands still is wrong but steady.
    steady = (view.shifts * video.fps < STILL) * rng.uniform(0, 0.95)
    errors = errors * np.sqrt(1 - steady)[:, None] + _for_each_body(rng, view.ids, 4) * (0.3 + 0.5 * steady)[:, None]
    square = np.sqrt(size * size[:, ::-1])  # the short side of a box errs by more of its length than the long one
    boxes += errors * spread[:, None] * size**0.35 * square**0.65 * np.tile([1.15, log_uniform(rng, 0.5, 1.2)], 2)
    return np.hstack([boxes[:, :2], np.maximum(boxes[:, 2:], boxes[:, :2] + SMALLEST_SIDE / 2)])


def _mislabelled(rng: Generator, video: Video, found: BoxTable) -> BoxTable:
    """Each kind has a sibling, the next class, as a car has the truck. Some bodies get it at times, or always."""
    if rng.random() > FLICKER_CHANCE:
        return found
    wavering = drift(rng, log_uniform(rng, 0.03, 1) * video.fps, len(found))
    doubt = wavering + 1.2 * _for_each_body(rng, found.ids) - rng.uniform(1, 3)
    return found.replace(classes=found.classes + (doubt > 0))


def _duplicates(
    rng: Generator, video: Video, view: View, detector: Detector, found: BoxTable, nested: bool
) -> BoxTable:
    """A weaker second box on each body: a little off, or if `nested`, on a part of it or around it."""
    shape = 0.8 * drift(rng, video.fps, len(found), 4) + 0.5 * _for_each_body(rng, found.ids, 4)
    shape += log_uniform(rng, 0.08, 0.35) * rng.normal(size=shape.shape)
    offsets = shape * [0.22, 0.12, 0.18, 0.1] + shape[:, 3:] * [0, 0, 1, 1] * (0.45 if nested else 0.1)
    crowding = view.rivals[found.sources] != found.sources
    odds = (0 if nested else -0.3) - log_uniform(rng, 1, 5) * (0.5 if nested else 1) - detector.skill + 0.7 * crowding
    odds += rng.uniform(0.5, 1.5) * _for_each_body(rng, found.ids) + drift(
        rng, log_uniform(rng, 0.2, 1) * video.fps, len(found)
    )
    odds += log_uniform(rng, 0.2, 0.7) * rng.normal(size=len(found))
    # Suppression works within a class, so a second box of the sibling class outlives it.
    confuses_classes = (found.classes % 2).any()
    classes = found.classes ^ (rng.random(len(found)) < 0.3 * confuses_classes)
    boxes = apply_offsets(found.boxes, offsets)
    ceiling = found.scores - 0.4 + 0.4 * nested * rng.normal(size=len(found))  # a nested box may outscore the right one
    return found.replace(boxes=boxes, scores=np.minimum(odds, ceiling), classes=classes)


def _blends(rng: Generator, video: Video, view: View, found: BoxTable) -> BoxTable:
    """Weak boxes in a crowd, which take some of their edges from one body and some from its neighbour."""
    pairs = found[view.rivals[found.sources] != found.sources]
    rival = view.boxes[view.rivals[pairs.sources]]
    shares = expit(drift(rng, video.fps, len(pairs), 1) + 0.7 * drift(rng, video.fps, len(pairs), 4))
    odds = rng.uniform(-4.5, -0.5) + 1.5 * paired_iou(pairs.boxes, rival) + drift(rng, 0.5 * video.fps, len(pairs))
    odds += 0.3 * rng.normal(size=len(pairs))
    boxes = pairs.boxes + shares * (rival - pairs.boxes)
    return pairs.replace(boxes=boxes, scores=np.minimum(odds, pairs.scores - 0.3))


def _specks(rng: Generator, video: Video, detector: Detector, found: BoxTable) -> BoxTable:
    """False boxes that last one frame, at about the size and the height in the picture of others."""
    count = rng.poisson(video.length * log_uniform(rng, 0.05, 4) * (1.1 - detector.skill)) if len(found) else 0
    models = found[rng.integers(max(len(found), 1), size=count)]
    offsets = rng.normal(0, [1, 0.5, 0.15, 0.15], (count, 4))
    offsets[:, 2:] += rng.normal(0, 0.35, (count, 1))
    boxes = apply_offsets(models.boxes, offsets)
    boxes[:, ::2] += rng.uniform(0, video.width, (count, 1)) - boxes[:, ::2].mean(axis=1, keepdims=True)
    odds = FAINTEST + rng.exponential(rng.uniform(0.7, 1.5), count)
    frames = rng.integers(video.length, size=count)
    return models.replace(frames=frames, boxes=boxes, scores=odds, sources=np.full(count, -1))


def _as_windows(rng: Generator, boxes: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """As a sliding window gives them: in the shape of the `usual` boxes, on the levels and the grid of a pyramid."""
    points, level = to_points(boxes), np.log(2) / rng.integers(5, 13)
    points[:, 3] = level * np.round(points[:, 3] / level)
    points[:, 2] = points[:, 3] + np.median(np.subtract(*to_points(usual)[:, 2:].T))
    stride = np.exp(points[:, 2:].min(axis=1, keepdims=True)) / rng.uniform(5, 16)
    points[:, :2] = stride * np.round(points[:, :2] / stride)
    return to_corners(points)


def _suppressed(rng: Generator, candidates: BoxTable) -> BoxTable:
    """After non-maximum suppression within each class. A few detectors have none, and give a swarm for each box."""
    if rng.random() < UNSUPPRESSED_CHANCE:
        swarms = candidates[np.repeat(np.arange(len(candidates)), rng.poisson(log_uniform(rng, 1, 6), len(candidates)))]
        boxes = apply_offsets(swarms.boxes, rng.normal(0, log_uniform(rng, 0.01, 0.07), swarms.boxes.shape))
        odds = swarms.scores - rng.exponential(log_uniform(rng, 0.1, 1), len(swarms))
        return BoxTable.concatenate([candidates, swarms.replace(boxes=boxes, scores=odds)])
    ranked = candidates[np.lexsort((-candidates.scores, candidates.frames))]
    return ranked[_survivors(ranked.frames, ranked.boxes, ranked.classes, rng.uniform(0.3, 0.85))]


@compiled
def _survivors(frames: np.ndarray, boxes: np.ndarray, classes: np.ndarray, most_overlap: float) -> np.ndarray:
    """(N,) bool, for rows in frame order with the best of each frame first."""
    kept = np.ones(len(frames), np.bool_)
    for best in range(len(frames)):
        other = best + 1
        while kept[best] and other < len(frames) and frames[other] == frames[best]:
            if classes[other] == classes[best] and iou(boxes, best, boxes, other) > most_overlap:
                kept[other] = False
            other += 1
    return kept


def _calibrated(detections: BoxTable, truth: BoxTable) -> BoxTable:
    """A detector was trained to give the odds that its box is right. Here a logistic regression does that for it."""
    judged = detections[~on_distractor(detections, truth)]
    right = match(judged, truth[counted(truth)]) >= 0
    inputs = np.column_stack([judged.scores, np.ones(len(judged))])
    weight, guess = CALIBRATION_BOXES / max(len(judged), CALIBRATION_BOXES), np.array([1.0, 0.0])
    line = guess
    for _ in range(NEWTON_STEPS):
        chances = expit(inputs @ line)
        gradient = weight * inputs.T @ (chances - right) + CALIBRATION_PRIOR * (line - guess)
        curvature = weight * (inputs.T * chances * (1 - chances)) @ inputs + np.diag(CALIBRATION_PRIOR)
        line = line - np.linalg.solve(curvature, gradient) / 2  # half steps do not overshoot
    return detections.replace(scores=line[0] * detections.scores + line[1])


def _reported(rng: Generator, detections: BoxTable, scale: Scale) -> BoxTable:
    """Those above a threshold, with scores as the detector writes them. On new footage it is too bold or too shy."""
    saturating = rng.random() < SATURATING_CHANCE
    boldness = log_uniform(rng, 1.5, 4) if saturating else log_uniform(rng, 0.6, 1.3)
    odds = detections.scores + rng.normal(0, 0.6)
    if scale in (Scale.CHANCE, Scale.TIMID):
        threshold = logit(pick(rng, LEAST_CHANCES)) / boldness
    else:  # these report little that is far below even odds
        threshold = rng.uniform(-2.8, 0)
    # With no ceiling to press against, the best few scores lie far above those of most good boxes.
    margins = 4 * ((odds - threshold).clip(0) / 4) ** rng.uniform(1, 1.6)
    written = {
        Scale.CHANCE: expit(boldness * odds) * (1 if saturating else rng.uniform(0.88, 1)),
        Scale.TIMID: expit(boldness * odds) * rng.uniform(0.45, 0.8),
        Scale.MARGIN: margins * rng.uniform(0.3, 0.8) - rng.uniform(0, 0.6),
        Scale.LOGIT: (odds + rng.uniform(0, 2)) * rng.uniform(1, 3),
        Scale.POINTS: (margins + 0.5) * rng.uniform(10, 25),
        Scale.CONSTANT: np.ones(len(odds)),
    }
    return detections.replace(scores=written[scale])[odds > threshold]
