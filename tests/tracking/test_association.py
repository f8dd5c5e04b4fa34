import numpy as np
import pytest

from tracking.association import motion
from tracking.association.core import Associator, Frame, step
from tracking.association.sequence import associate
from tracking.association.state import AGILITY, BOX_NOISE
from tracking.geometry.boxes import to_points
from tracking.scores import calibrate, calibrated, new_history
from tracking.settings import AssociationSettings
from tracking.table import BoxTable, Video

BOX = np.array([100.0, 100, 140, 200])
RIGHT = np.array([1.0, 0, 1, 0])


def feed(associator, boxes, scores=1.0):
    scores = np.full(len(boxes), scores)
    return associator.step(Frame(np.reshape(boxes, (-1, 4)), scores, scores, np.zeros(len(boxes), int), 1 / 30))


def test_the_filter_is_the_textbook_one():
    associator, dt = Associator(AssociationSettings(adaptation=0), 30), 1 / 30
    boxes = BOX + RIGHT * np.cumsum(np.random.default_rng(0).normal(2, 1, (20, 1)), axis=0)
    xs, noise = to_points(boxes)[:, 0], BOX_NOISE[0] ** 2
    mean, covariance = np.array([xs[0], 0]), np.diag([noise, motion.START_SPEED**2])
    move = np.array([[1, dt], [0, np.exp(-motion.DAMPING * dt)]])
    push = AGILITY * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]]) + np.diag([motion.WANDER[0] * dt, 0])
    feed(associator, boxes[:1])
    for box, x in zip(boxes[1:], xs[1:], strict=True):
        mean, covariance = move @ mean, move @ covariance @ move.T + push
        gain = covariance[0] / (covariance[0, 0] + noise)
        mean, covariance = mean + gain * (x - mean[0]), covariance - np.outer(gain, covariance[0])
        (track,) = feed(associator, [box])
        assert [track["position"][0], track["velocity"][0]] == pytest.approx(mean)


def test_objects_that_cross_keep_their_tracks():
    associator = Associator(AssociationSettings(), 30)
    for frame in range(60):
        tracks = feed(associator, [BOX + 4 * frame * RIGHT, BOX + (241 - 4 * frame) * RIGHT])
        assert tracks["row"].tolist() == [0, 1]


def test_a_weak_box_continues_a_track_but_starts_none():
    associator = Associator(AssociationSettings(), 30)
    for _ in range(5):
        feed(associator, [BOX], 0.8)
    assert feed(associator, [BOX, BOX + 500], 0.4)["row"].tolist() == [0]


@pytest.mark.parametrize(("absence", "serial"), [(30, 0), (90, 1)])
def test_a_lost_track_waits_for_its_patience(absence, serial):
    associator = Associator(AssociationSettings(patience=2), 30)
    for boxes in [[BOX]] * 30 + [[]] * absence + [[BOX]]:
        tracks = feed(associator, boxes)
    assert tracks["serial"].tolist() == [serial]


def test_a_lost_track_moves_with_the_camera():
    associator, row = Associator(AssociationSettings(), 30), BOX + 150 * np.arange(6)[:, None] * RIGHT
    for frame in range(40):
        tracks = feed(associator, (row + 8 * max(frame - 20, 0) * RIGHT)[: 6 if frame < 20 else 5])
    assert tracks["position"][5, 0] == pytest.approx(120 + 750 + 8 * 19, abs=15)


def test_extra_costs_decide_a_close_call():
    associator, boxes, ones = Associator(AssociationSettings(), 30), np.array([BOX, BOX + RIGHT]), np.ones(2)
    feed(associator, boxes)
    step(associator.room_for(2), 2, associator.scene, boxes, ones, ones, np.zeros(2, int), 1 / 30, 3 * np.eye(2))
    assert associator.tracks["row"].tolist() == [1, 0]


def test_appearance_tells_a_rebound_from_a_crossing():
    xs = 2.0 * abs(np.arange(60) - 29.5)
    boxes = np.stack([BOX - xs[:, None] * RIGHT, BOX + xs[:, None] * RIGHT], axis=1)
    table, video = BoxTable.of(np.arange(120) // 2, boxes), Video(640, 480, 30, 60)
    blind, seeing = (
        associate(table.replace(embeddings=looks), video, AssociationSettings(), table.scores)[0]
        for looks in (table.embeddings, np.tile(np.eye(2), (60, 1)))
    )
    assert blind.ids[-2:].tolist() == [1, 0]
    assert seeing.ids.tolist() == [0, 1] * 60


@pytest.mark.parametrize("factor", [1e-6, 140, 1e300])
def test_calibration_ignores_the_unit(factor):
    scores = np.random.default_rng(0).normal(0.5, 1, 50)
    assert calibrate(new_history(), scores * factor) == pytest.approx(calibrate(new_history(), scores))
    assert calibrated(BoxTable.of([0] * 50, [BOX] * 50, scores * factor)).scores == pytest.approx(
        calibrate(new_history(), scores)
    )


@pytest.mark.parametrize("score", [-1.0, 0.0, 0.3, 99.0])
def test_constant_scores_are_all_trusted(score):
    assert calibrate(new_history(), np.full(3, score)).tolist() == [1, 1, 1]
