import numpy as np
import pytest

from tracking.association import motion
from tracking.association.sequence import Cues, associate
from tracking.association.state import AGILITY, BOX_NOISE, new_state, tracks_of
from tracking.geometry.boxes import to_points
from tracking.scores import calibrate, new_history
from tracking.settings import AssociationSettings
from tracking.table import BoxTable, Video

BOX = np.array([100.0, 100, 140, 200])
RIGHT = np.array([1.0, 0, 1, 0])


def feed(state, boxes, scores=1.0, **cues):
    frame = BoxTable.of([0] * len(boxes), boxes, scores)
    associate(state, frame.replace(levels=frame.scores), Video(640, 480, 30, 1), Cues(**cues))
    return tracks_of(state)


def levels_of(scores, frames=0):
    return calibrate(new_history(), BoxTable.of(np.full(len(scores), frames), [BOX] * len(scores), scores)).levels


def test_the_filter_is_the_textbook_one():
    state, dt = new_state(AssociationSettings(adaptation=0), 30), 1 / 30
    boxes = BOX + RIGHT * np.cumsum(np.random.default_rng(0).normal(2, 1, (20, 1)), axis=0)
    xs, noise = to_points(boxes)[:, 0], BOX_NOISE[0] ** 2
    mean, covariance = np.array([xs[0], 0]), np.diag([noise, motion.START_SPEED**2])
    move = np.array([[1, dt], [0, np.exp(-motion.DAMPING * dt)]])
    push = AGILITY * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]]) + np.diag([motion.WANDER[0] * dt, 0])
    feed(state, boxes[:1])
    for box, x in zip(boxes[1:], xs[1:], strict=True):
        mean, covariance = move @ mean, move @ covariance @ move.T + push
        gain = covariance[0] / (covariance[0, 0] + noise)
        mean, covariance = mean + gain * (x - mean[0]), covariance - np.outer(gain, covariance[0])
        (track,) = feed(state, [box])
        assert [track["position"][0], track["velocity"][0]] == pytest.approx(mean)


def test_objects_that_cross_keep_their_tracks():
    state = new_state(AssociationSettings(), 30)
    for frame in range(60):
        tracks = feed(state, [BOX + 4 * frame * RIGHT, BOX + (241 - 4 * frame) * RIGHT])
        assert tracks["row"].tolist() == [0, 1]


def test_a_weak_box_continues_a_track_but_starts_none():
    state = new_state(AssociationSettings(), 30)
    for _ in range(5):
        feed(state, [BOX], 0.8)
    assert feed(state, [BOX, BOX + 500], 0.4)["row"].tolist() == [0]


@pytest.mark.parametrize(("absence", "serial"), [(30, 0), (90, 1)])
def test_a_lost_track_waits_for_its_patience(absence, serial):
    state = new_state(AssociationSettings(patience=2), 30)
    for boxes in [[BOX]] * 30 + [[]] * absence + [[BOX]]:
        tracks = feed(state, boxes)
    assert tracks["serial"].tolist() == [serial]


def test_a_lost_track_moves_with_the_camera():
    state, row = new_state(AssociationSettings(), 30), BOX + 150 * np.arange(6)[:, None] * RIGHT
    for frame in range(40):
        tracks = feed(state, (row + 8 * max(frame - 20, 0) * RIGHT)[: 6 if frame < 20 else 5])
    assert tracks["position"][5, 0] == pytest.approx(120 + 750 + 8 * 19, abs=15)


def test_extra_costs_decide_a_close_call():
    state, boxes = new_state(AssociationSettings(), 30), np.array([BOX, BOX + RIGHT])
    feed(state, boxes)
    tracks = feed(state, boxes, learned=lambda meeting, tracks, pairs, gains: 3.0 * np.equal(*pairs.T))
    assert tracks["row"].tolist() == [1, 0]


def test_appearance_tells_a_rebound_from_a_crossing():
    xs = 2.0 * abs(np.arange(60) - 29.5)
    boxes = np.stack([BOX - xs[:, None] * RIGHT, BOX + xs[:, None] * RIGHT], axis=1)
    table, video = BoxTable.of(np.arange(120) // 2, boxes), Video(640, 480, 30, 60)
    blind, seeing = (
        associate(new_state(AssociationSettings(), 30), each.replace(levels=each.scores), video, Cues(cosine=True))
        for each in (table, table.replace(embeddings=np.tile(np.eye(2), (60, 1))))
    )
    assert blind.serials[-2:].tolist() == [1, 0]
    assert seeing.serials.tolist() == [0, 1] * 60


@pytest.mark.parametrize("factor", [1e-6, 140, 1e300])
def test_calibration_ignores_the_unit(factor):
    scores = np.random.default_rng(0).normal(0.5, 1, 50)
    assert levels_of(scores * factor) == pytest.approx(levels_of(scores))


def test_calibration_never_looks_ahead():
    scores, frames = np.array([2.0, 1, 8, 1]), [0, 0, 1, 1]
    assert levels_of(scores, frames)[:2] == pytest.approx(levels_of(scores[:2]))
    assert levels_of(scores, frames)[3] < levels_of(scores, frames)[1] / 2


@pytest.mark.parametrize("score", [-1.0, 0.0, 0.3, 99.0])
def test_constant_scores_are_all_trusted(score):
    assert levels_of(np.full(3, score)).tolist() == [1, 1, 1]
