"""The association core: predict, match, update, then end and start tracks."""

import functools
from collections import ChainMap
from typing import NamedTuple, Protocol

import numpy as np

from tracking.association import motion
from tracking.association.assignment import assign
from tracking.association.gains import match_gains, search_areas
from tracking.association.state import TRACK, Record, new_scene
from tracking.compiled import compiled
from tracking.geometry.boxes import iou, to_points
from tracking.geometry.neighbours import overlapping
from tracking.settings import AssociationSettings

NO_COSTS = np.empty((0, 0))
RECENT_SECONDS = 0.4


class Frame(NamedTuple):
    """One frame's N boxes, as `step` takes them, and two kinds of (N, D) appearance vectors. D may be 0."""

    boxes: np.ndarray
    scores: np.ndarray
    levels: np.ndarray
    classes: np.ndarray
    dt: float
    embeddings: np.ndarray = NO_COSTS  # the user's
    looks: np.ndarray = NO_COSTS  # those of our own networks


class Cues(Protocol):
    """A source of extra costs, which keeps what it needs of each track."""

    def carry(self, move: np.ndarray) -> None: ...

    def costs(self, associator: "Associator", frame: Frame) -> np.ndarray:
        """(T, N) or empty, ahead of a step."""

    def update(self, tracks: np.ndarray, frame: Frame) -> None:
        """Takes the tracks as the step has left them."""

    def arrays(self) -> dict[str, np.ndarray]: ...

    def restore(self, arrays: dict[str, np.ndarray]) -> None: ...


class Associator:
    """Follows boxes from frame to frame. The first `count` records of `pool` are its tracks, in order of birth."""

    def __init__(self, settings: AssociationSettings, fps: float, *cues: Cues | None) -> None:
        self.pool, self.count = np.zeros(0, TRACK), 0
        self.scene, self.cues = new_scene(settings, fps), [each for each in cues if each]

    @property
    def tracks(self) -> np.ndarray:
        return self.pool[: self.count]

    def room_for(self, boxes: int) -> np.ndarray:
        """The pool, with a free record for each of so many boxes."""
        if self.count + boxes > len(self.pool):
            self.pool = np.concatenate([self.tracks, np.zeros(self.count + 2 * boxes, TRACK)], dtype=TRACK)
        return self.pool

    def arrays(self) -> dict[str, np.ndarray]:
        """The whole state, for `restore`."""
        return dict(ChainMap({"tracks": self.tracks, "scene": self.scene}, *(each.arrays() for each in self.cues)))

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.pool, self.count, self.scene = arrays["tracks"], len(arrays["tracks"]), arrays["scene"]
        for each in self.cues:
            each.restore(arrays)

    def carry(self, move: np.ndarray | None) -> None:
        """Allows for the camera's move, if it is known, ahead of a step."""
        if move is not None:
            motion.carry(self.tracks, move)
            for each in self.cues:
                each.carry(move)

    def step(self, frame: Frame) -> np.ndarray:
        """`step` on its own state, with the costs of its cues. Returns the tracks."""
        parts = [costs for each in self.cues if (costs := each.costs(self, frame)).size]
        costs = functools.reduce(np.add, parts).astype(np.float64) if parts else NO_COSTS
        self.count = step(self.room_for(len(frame.boxes)), self.count, self.scene, *frame[:5], costs)
        for each in self.cues:
            each.update(self.tracks, frame)
        return self.tracks

    def candidates(self, frame: Frame, allowance: float) -> tuple[np.ndarray, np.ndarray]:
        """The (P, 2) tracks and boxes that a step could match if it took `allowance` off each cost, and their gains."""
        costs = np.full((self.count, len(frame.boxes)), -allowance)
        _, _, pairs, gains = _weigh(self.tracks.copy(), self.scene, *frame[:5], costs)
        return pairs[gains > 0], gains[gains > 0] - allowance


@compiled
def step(
    pool: np.ndarray,
    count: int,
    scenes: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
    levels: np.ndarray,
    classes: np.ndarray,
    dt: float,
    costs: np.ndarray,
) -> int:
    """Takes one frame, and returns the new count of tracks. Their field `row` tells which box each has taken.

    Args:
        pool: TRACK records, which are changed in place: `count` tracks, and room for N more.
        scenes: One SCENE record, which is changed in place.
        boxes: (N, 4), all usable.
        scores: (N,) from 0 to 1: how far each box is to be trusted.
        levels: (N,) the detector's own scores, from 0 to 1. An object tends to keep its level, which tells the one in
            front from the one behind.
        classes: (N,) int. A track takes only boxes of its own class.
        dt: Seconds since the last frame.
        costs: (count, N) or empty: taken from the gain of each match, in units of log-likelihood.
    """
    tracks, scene = pool[:count], scenes[0]
    points, predicted, pairs, gains = _weigh(tracks, scenes, boxes, scores, levels, classes, dt, costs)
    _match(tracks, pairs, gains, len(boxes))
    motion.follow_camera(tracks, points, scene, dt)
    motion.adapt(tracks, points, scene, dt)
    _update(tracks, predicted, boxes, points, scores, levels, scene, dt)
    count = _start(pool, _end(tracks, scene), points, scores, levels, classes, scene)
    for track in pool[:count]:
        # Whatever is in view as the video opens has had no time to prove itself.
        if track.identity == 0 and (track.evidence >= scene.confirmation or scene.clock == 0):
            scene.identities += 1
            track.identity = scene.identities
    scene.clock += dt
    return count


@compiled
def _weigh(
    tracks: np.ndarray,
    scenes: np.ndarray,
    boxes: np.ndarray,
    scores: np.ndarray,
    levels: np.ndarray,
    classes: np.ndarray,
    dt: float,
    costs: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Moves the tracks on. Returns the boxes' points, the predicted boxes, the pairs that may match and their gains."""
    points, predicted = to_points(boxes), motion.predict(tracks, scenes[0], dt)
    pairs = overlapping(search_areas(tracks, predicted), boxes)
    gains = match_gains(tracks, predicted, pairs, boxes, points, scores, levels, classes, scenes[0], costs)
    return points, predicted, pairs, gains


@compiled
def _match(tracks: np.ndarray, pairs: np.ndarray, gains: np.ndarray, box_count: int) -> None:
    """Sets each track's `row` and `lead`."""
    chosen = assign(pairs, gains, len(tracks), box_count)
    track_rival, box_rival = np.zeros(len(tracks)), np.zeros(box_count)
    for edge in range(len(pairs)):
        t, row = pairs[edge, 0], pairs[edge, 1]
        if chosen[t] != edge:
            track_rival[t], box_rival[row] = max(track_rival[t], gains[edge]), max(box_rival[row], gains[edge])
    for t in range(len(tracks)):
        tracks[t].row = pairs[chosen[t], 1] if chosen[t] >= 0 else -1
        if chosen[t] >= 0:
            tracks[t].lead = gains[chosen[t]] - max(track_rival[t], box_rival[tracks[t].row])


@compiled
def _update(
    tracks: np.ndarray,
    predicted: np.ndarray,
    boxes: np.ndarray,
    points: np.ndarray,
    scores: np.ndarray,
    levels: np.ndarray,
    scene: Record,
    dt: float,
) -> None:
    rate = 1 - np.exp(-dt / RECENT_SECONDS)
    for t in range(len(tracks)):
        track = tracks[t]
        track.presence += rate * ((track.row >= 0) - track.presence)
        if track.row >= 0:
            score = scores[track.row]
            motion.correct(track, points, track.row, score, scene)
            track.fit = iou(predicted, t, boxes, track.row)
            track.recent_fit += max(rate, 1 / track.hits) * (track.fit - track.recent_fit)
            track.hits += 1
            track.recent_score += max(rate, 1 / track.hits) * (score - track.recent_score)
            track.level += (levels[track.row] - track.level) / 2
            track.evidence += score
            track.absence, track.unseen, track.undetected = track.unseen, 0.0, 0.0


@compiled
def _end(tracks: np.ndarray, scene: Record) -> int:
    """Drops the tracks that have been lost too long, moves the others up, and returns their count."""
    count = 0
    for t in range(len(tracks)):
        # A short track is soon forgotten, so that stray boxes do not pile up.
        if tracks[t].unseen <= min(scene.patience, 5 * (tracks[t].age - tracks[t].unseen) + 0.05):
            if count < t:
                tracks[count] = tracks[t]
            count += 1
    return count


@compiled
def _start(
    pool: np.ndarray,
    count: int,
    points: np.ndarray,
    scores: np.ndarray,
    levels: np.ndarray,
    classes: np.ndarray,
    scene: Record,
) -> int:
    """Adds a track for each strong box that was left over, and returns the new count."""
    taken = np.zeros(len(scores) + 1, np.bool_)  # the last place takes the row -1
    for t in range(count):
        taken[pool[t].row] = True
    for row in range(len(scores)):
        if not taken[row] and scores[row] >= max(scene.start_score, scene.min_score):
            pool[count] = np.zeros(1, pool.dtype)[0]
            track = pool[count]
            motion.begin(track, points, row, scene)
            track.row, track.label, track.serial, track.hits = row, classes[row], scene.births, 1
            track.evidence, track.recent_score, track.level = scores[row], scores[row], levels[row]
            scene.births += 1
            count += 1
    return count
