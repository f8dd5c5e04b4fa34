import numpy as np
import pytest

from tracking.association import fitted, gains
from tracking.association.sequence import Cues, associate
from tracking.association.state import new_state, tracks_of
from tracking.geometry.boxes import to_points
from tracking.scores import calibrate, new_history
from tracking.settings import AssociationSettings
from tracking.table import BoxTable, Video

BOX = np.array([100.0, 100, 140, 200])
RIGHT = np.array([1.0, 0, 1, 0])
VIDEO = Video(1280, 480, 30, 1)


def feed(state, boxes, scores=1.0, **cues):
    frame = BoxTable.of([0] * len(boxes), boxes, scores)
    associate(state, frame.replace(levels=frame.scores), VIDEO, Cues(**cues))
    return tracks_of(state)


def levels_of(scores, frames=0):
    return calibrate(new_history(), BoxTable.of(np.full(len(scores), frames), [BOX] * len(scores), scores)).levels


def test_the_filter_is_the_textbook_one():
    state, dt = new_state(AssociationSettings(adaptation=0), VIDEO), 1 / 30
    constants = state["scene"]["fitted"]["motion"]
    constants["manoeuvre"] = 0
    boxes = BOX + RIGHT * np.cumsum(np.random.default_rng(0).normal(2, 1, (20, 1)), axis=0)
    (track,), (scene,), (constants,) = feed(state, boxes[:1]), state["scene"], constants
    xs, noise = to_points(boxes)[:, 0], scene["noise"][0]
    mean, covariance = np.array([xs[0], 0]), np.diag([noise, track["velocity_variance"][0]])
    move = np.array([[1, dt], [0, np.exp(-constants["damping"] * dt)]])
    push = scene["agility"][0] * np.array([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]])
    push[0, 0] += constants["wander"] * dt
    for box, x in zip(boxes[1:], xs[1:], strict=True):
        mean, covariance = move @ mean, move @ covariance @ move.T + push
        gain = covariance[0] / (covariance[0, 0] + noise)
        mean, covariance = mean + gain * (x - mean[0]), covariance - np.outer(gain, covariance[0])
        (track,) = feed(state, [box])
        assert [track["position"][0], track["velocity"][0]] == pytest.approx(mean)


def test_a_network_is_the_plain_numpy_one():
    network = fitted.read_fitted()[0]["match"]
    values = np.random.default_rng(0).normal(size=(7, fitted.MOST_INPUTS)).astype(np.float32)
    expected = np.maximum(values @ network["weights"] + network["biases"], 0) @ network["readout"] + network["offset"]
    assert fitted.log_odds(network, values.view(gains.MATCH_INPUTS).ravel()) == pytest.approx(expected, abs=1e-3)


def test_spare_copies_of_a_box_are_no_rivals():
    state = new_state(AssociationSettings(), VIDEO)
    for _ in range(10):
        tracks = feed(state, BOX + np.arange(3)[:, None] * RIGHT / 2)
    assert len(tracks) == 1 and tracks["margin"][0] > 3


def test_objects_that_cross_keep_their_tracks():
    state = new_state(AssociationSettings(), VIDEO)
    for frame in range(60):
        tracks = feed(state, [BOX + 4 * frame * RIGHT, BOX + (241 - 4 * frame) * RIGHT])
        assert tracks["row"].tolist() == [0, 1]


def test_a_weak_box_continues_a_track_but_starts_none():
    state = new_state(AssociationSettings(), VIDEO)
    for _ in range(5):
        feed(state, [BOX], 0.8)
    assert feed(state, [BOX, BOX + 500], 0.4)["row"].tolist() == [0]


@pytest.mark.parametrize(("absence", "serial"), [(30, 0), (90, 1)])
def test_a_lost_track_waits_for_its_patience(absence, serial):
    state = new_state(AssociationSettings(patience=2), VIDEO)
    for boxes in [[BOX]] * 30 + [[]] * absence + [[BOX]]:
        tracks = feed(state, boxes)
    assert tracks["serial"].tolist() == [serial]


def test_a_lost_track_moves_with_the_camera():
    state, row = new_state(AssociationSettings(), VIDEO), BOX + 150 * np.arange(6)[:, None] * RIGHT
    for frame in range(40):
        tracks = feed(state, (row + 8 * max(frame - 20, 0) * RIGHT)[: 6 if frame < 20 else 5])
    assert tracks["position"][5, 0] == pytest.approx(120 + 750 + 8 * 19, abs=15)


def test_extra_costs_decide_a_close_call():
    state, boxes = new_state(AssociationSettings(), VIDEO), np.array([BOX, BOX + 7 * RIGHT])
    feed(state, boxes)
    tracks = feed(state, boxes, learned=lambda meeting, tracks, pairs, gains: 12.0 * np.equal(*pairs.T))
    assert tracks["row"].tolist() == [1, 0]


def test_appearance_tells_a_rebound_from_a_crossing():
    xs = 2.0 * abs(np.arange(60) - 29.5)
    boxes = np.stack([BOX - xs[:, None] * RIGHT, BOX + xs[:, None] * RIGHT], axis=1)
    table, video = BoxTable.of(np.arange(120) // 2, boxes), Video(640, 480, 30, 60)
    blind, seeing = (
        associate(new_state(AssociationSettings(), VIDEO), each.replace(levels=each.scores), video, Cues(cosine=True))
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
    assert levels_of(np.full(40, score)).tolist() == [1] * 40


def test_scores_from_0_to_1_count_at_face_value_until_one_does_not():
    scores = np.array([0.13, 0.2, 0.35, 7.0, 0.35])
    levels = levels_of(scores, np.arange(5))
    assert levels[:3].tolist() == scores[:3].tolist()
    assert levels[3] == 1 and levels[4] < 0.1
