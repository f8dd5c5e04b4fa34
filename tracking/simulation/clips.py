"""Labelled clips of random worlds, as random cameras film them and random detectors see them."""

import dataclasses

import numpy as np
from numpy.random import Generator

from tracking.geometry.boxes import apply_offsets
from tracking.io.rules import DISTRACTOR, PEDESTRIAN
from tracking.io.sequences import Sequence
from tracking.simulation import worlds
from tracking.simulation.detectors import SMALLEST_SIDE, Detector, copy_truth, detect, embeddings, random_detector
from tracking.simulation.draws import drift, log_uniform, pick, sometimes
from tracking.simulation.views import View, film
from tracking.simulation.worlds import Role, World
from tracking.table import BoxTable, Video

# How often each is drawn.
WORLDS = {worlds.street: 39, worlds.road: 19, worlds.stage: 14, worlds.pitch: 8, worlds.plane: 20}
FRAME_RATES = {1: 1, 2: 2, 3: 3, 5: 5, 7.5: 3, 10: 12, 15: 9, 20: 12, 25: 17, 30: 31, 60: 5}
IMAGE_SIZES = {(1920, 1080): 45, (1280, 720): 22, (640, 480): 13, (1280, 400): 9, (720, 1280): 4, (1024, 1024): 7}
EXACT_CHANCE = 0.21  # often enough that the networks learn to leave good boxes alone
EMPTY_CHANCE = 0.025  # nothing but clutter
LOOKALIKE_CHANCE = 0.7
CUT_CHANCE = 0.03
SKIPPING_CHANCE = 0.05
UNEVEN_CHANCE = 0.06  # of dropped frames

USUAL_LENGTH = 300
LONGEST_SECONDS = 40  # of a clip of the usual length: at a low frame rate it has fewer frames
IN_SIGHT = 0.15  # the share of a body that must show for it to be labelled


def simulate(
    seed: int,
    length: int | None = None,
    *,
    stretch: int = 1,
    appearance: bool = False,
    cuts: bool = True,
    skipping: bool = True,
    calibrated: bool = False,
) -> tuple[Sequence, BoxTable]:
    """The detections and the ground truth of one clip, either of which may be empty.

    True boxes that count have class 1, and those that count neither way have class 8. The detections have the
    detector's classes. The sequence is named after its kind of world and its seed.

    Args:
        seed: The same seed gives the same clip.
        length: In frames. By default 300, or fewer at a low frame rate.
        stretch: Makes that default so many times as long.
        appearance: Give the detections embeddings. Nothing else changes.
        cuts: Let a few clips cut to another shot.
        skipping: Let a few detectors run on some of the frames only.
        calibrated: Give the video its `ground`, if it is one shot of a camera that stands still.
    """
    if length is not None and length < 1:
        raise ValueError(f"a clip needs at least one frame, and not {length}")
    rng = np.random.default_rng(seed)
    build, fps = pick(rng, WORLDS), float(pick(rng, FRAME_RATES))
    video = Video(*pick(rng, IMAGE_SIZES), fps, length or stretch * min(USUAL_LENGTH, round(LONGEST_SECONDS * fps)))

    grounds = []

    def shot(frames: int) -> View:
        moments = _moments(rng, frames)
        world = _maybe_deserted(rng, build(rng, video._replace(length=int(moments[-1]) + 1)))
        grounds.append(world.camera.ground if calibrated else None)
        return film(world, moments)

    if rng.random() < CUT_CHANCE and cuts and video.length > 1:
        cut = int(rng.integers(1, video.length))
        view = shot(cut).cut_to(shot(video.length - cut), cut)
    else:
        view = shot(video.length)

    detector = random_detector(rng, video, view)
    if rng.random() < EXACT_CHANCE:
        truth = _labels(rng, video, view, detector, patience=sometimes(rng, 0.6, np.inf))
        truth = _as_drawn(rng, video, truth[truth.classes == PEDESTRIAN])
        detections = copy_truth(rng, video, truth.replace(classes=view.kinds[truth.sources]))
    else:
        view = _with_lookalikes(rng, view)
        truth = _labels(rng, video, view, detector, patience=log_uniform(rng, 4, 20))
        detections = detect(rng, video, view, detector, truth)
    if rng.random() < SKIPPING_CHANCE and skipping:
        detections = detections[_turns(rng, video)[detections.frames]]

    given = BoxTable.of(detections.frames, detections.boxes, detections.scores, classes=detections.classes)
    if appearance:
        given = given.replace(embeddings=embeddings(rng, video, view, detections))
    truth = truth.replace(sources=np.arange(len(truth))).renumbered()
    video = video._replace(ground=grounds[0] if len(grounds) == 1 else None)
    return Sequence(f"{build.__name__}-{seed}", video, given), truth


def _moments(rng: Generator, length: int) -> np.ndarray:
    """(length,): the frame of the world that each frame of the video shows. Some videos drop or repeat frames."""
    dropped = sometimes(rng, UNEVEN_CHANCE, log_uniform(rng, 0.01, 0.25))
    repeated = sometimes(rng, UNEVEN_CHANCE / 2, log_uniform(rng, 0.02, 0.2))
    steps = rng.geometric(1 - dropped, length) * (rng.random(length) >= repeated)
    return np.cumsum(steps) - steps[0]


def _maybe_deserted(rng: Generator, world: World) -> World:
    if rng.random() < EMPTY_CHANCE:
        return world._replace(bodies=[bodies for bodies in world.bodies if bodies.role >= Role.DECOY])
    return world


def _with_lookalikes(rng: Generator, view: View) -> View:
    """Without them, whatever moves steadily would be a target, and its scores would not matter."""
    share = sometimes(rng, LOOKALIKE_CHANCE, rng.uniform(0.05, 0.4))
    chosen = (rng.random(view.ids.max(initial=0) + 1) < share)[view.ids] & view.targets
    return dataclasses.replace(view, roles=np.where(chosen, Role.LOOKALIKE, view.roles))


def _turns(rng: Generator, video: Video) -> np.ndarray:
    """(length,) bool: the frames that a detector runs on, which are evenly spaced, or whichever it has time for."""
    period = max(round(log_uniform(rng, 2, max(video.fps / 2, 2))), 2)
    if rng.random() < 0.6:
        return np.arange(video.length) % period == 0
    return rng.random(video.length) < 1.2 / period


def _labels(rng: Generator, video: Video, view: View, detector: Detector, patience: float) -> BoxTable:
    """The ground truth, whose `sources` are rows of the view.

    A hidden body counts if it was in sight before and is again within `patience` seconds.
    """
    rows = np.arange(len(view))
    in_sight = view.visible > IN_SIGHT
    before = np.maximum.accumulate(np.where(in_sight, rows, 0))
    after = np.minimum.accumulate(np.where(in_sight, rows, len(view) - 1)[::-1])[::-1]
    returns = in_sight[before] & in_sight[after] & (view.ids[before] == view.ids[after])
    counts = returns & (view.frames[after] - view.frames[before] <= patience * video.fps)
    counts &= (view.inside > rng.uniform(0.12, 0.35)) & (view.sides > detector.limit / 3)

    boxes = view.boxes.clip(0, video[:2] * 2) if detector.clips else view.boxes
    sized = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) > SMALLEST_SIDE
    truth = BoxTable.of(view.frames, boxes, ids=view.ids, classes=np.where(counts, PEDESTRIAN, DISTRACTOR))
    labelled = view.targets & sized & (returns | (view.hidden < 1 - IN_SIGHT))
    return truth[labelled[truth.sources]]


def _as_drawn(rng: Generator, video: Video, truth: BoxTable) -> BoxTable:
    """Real labels are not smooth: their edges waver, and often lie on whole pixels."""
    wobble = drift(rng, log_uniform(rng, 0.02, 0.3) * video.fps, truth.sources.max(initial=0) + 1, 4)[truth.sources]
    boxes = apply_offsets(truth.boxes, sometimes(rng, 0.7, log_uniform(rng, 0.005, 0.05)) * wobble)
    return truth.replace(boxes=boxes.round() if rng.random() < 0.6 else boxes)
