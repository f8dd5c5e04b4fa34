"""Plain scenes whose right answer is known from how they are made: live, with and without ratings, and offline."""

import numpy as np
import pytest

from stpp_jax import Tracker, track
from stpp_jax.checkpoints import store
from stpp_jax.tracker import track_online
from tracking.geometry.boxes import paired_iou
from tracking.table import BoxTable, Video

SIZE = (1600, 900)


def boxes_along(x, y, size=(50, 120)):
    """(T, 4) around the centres."""
    centres = np.column_stack(np.broadcast_arrays(x, y)).astype(float)
    return np.hstack([centres - np.divide(size, 2), centres + np.divide(size, 2)])


def detected(boxes, score=0.85, label=0, jitter=0.01, seed=0):
    """(T, 6) rows, with noise on the edges and on the score."""
    rng, size = np.random.default_rng(seed), np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    scores, labels = score * rng.normal(1, 0.03, len(boxes)), np.broadcast_to(label, len(boxes))
    return np.column_stack([boxes + jitter * size * rng.normal(size=boxes.shape), scores, labels])


def walkers(length, **changes):
    time = np.arange(length)
    paths = [boxes_along(250 + 350 * k + (-1) ** k * 0.8 * time, 300 + 90 * k) for k in range(4)]
    return [detected(path, seed=k, **changes) for k, path in enumerate(paths)]


def hidden(rows, frames):
    rows = rows.copy()
    rows[frames] = np.nan
    return rows


@pytest.fixture(params=["plain", "live", "offline"])
def mode(request):
    return request.param


def play(mode, *objects):
    """(T, objects, 8) what is reported of each, or NaN, and each frame's rows that stand for no detection."""
    given = np.stack(objects, axis=1)
    if mode == "offline":
        frames = track(given, SIZE, 30)
    else:
        tracker = Tracker(SIZE, 30, filter=mode == "live")
        frames = [np.vstack([tracker.update(rows), tracker.coasting()]) for rows in given]
    reported = np.full((*given.shape[:2], 8), np.nan)
    for frame, rows in enumerate(frames):
        reported[frame, rows[rows[:, 7] >= 0, 7].astype(int)] = rows[rows[:, 7] >= 0]
    return reported, [rows[rows[:, 7] < 0] for rows in frames]


def assert_one_track_each(mode, *objects):
    reported = play(mode, *objects)[0][..., 4]
    identities = [set(column[np.isfinite(column)]) for column in reported.T]
    assert [len(each) for each in identities] == [1] * len(objects) == [1] * len(set.union(*identities))
    assert (np.isfinite(reported).sum(axis=0) >= 0.85 * np.isfinite(objects)[..., 0].sum(axis=1)).all()


@pytest.mark.parametrize("degrees", [0, 60, 90, 225])
@pytest.mark.parametrize(("size", "speed"), [((16, 16), 24), ((12, 12), 36), ((200, 30), 35), ((20, 90), 30)])
def test_any_shape_at_any_speed_in_any_direction(mode, degrees, size, speed):
    path = complex(800, 450) + speed * np.exp(1j * np.radians(degrees)) * np.arange(-11, 11)
    assert_one_track_each(mode, detected(boxes_along(path.real, path.imag, size)))


def test_a_ball_bounces_among_walkers(mode):
    time = np.arange(120)
    ball = detected(boxes_along(60 + 12 * time, 850 - 400 * abs(np.sin(time / 13 + 0.5)), (22, 22)))
    assert_one_track_each(mode, *walkers(120), hidden(ball, slice(20)))


@pytest.mark.parametrize("score", [1.0, 0.8])
def test_exact_boxes_come_back_exact(mode, score):
    time = np.arange(90)
    size = np.outer(1 + time / 60 + np.sin(time / 5) / 5, [40, 70])
    boxes = boxes_along(200 + 12 * time, 450 + 200 * np.sin(time / 7), size)
    rows = detected(boxes, score, jitter=0) if score < 1 else np.column_stack([boxes, np.ones(90)])
    np.testing.assert_array_equal(play(mode, rows)[0][:, 0, :4], boxes)


def test_labels_come_back_as_they_were_drawn():
    labels = walkers(100, jitter=0.03)
    for rows in labels:
        rows[:, 4] = 1
    np.testing.assert_array_equal(play("offline", *labels)[0][..., :4], np.stack(labels, axis=1)[..., :4])


def test_jitter_is_reduced_without_lag(mode):
    boxes = boxes_along(100 + 7 * np.arange(200), 400)
    rows = detected(boxes, jitter=0.04)
    errors = play(mode, rows)[0][50:, 0, :4] - boxes[50:]
    assert errors.std() < 0.85 * (rows[50:, :4] - boxes[50:]).std()
    assert abs(errors[:, ::2].mean()) < 1  # a seventh of one frame's step


@pytest.mark.parametrize("score", [0.12, 0.22, 0.33])
def test_faint_posts_on_an_empty_road_stay_faint(mode, score):
    posts = [detected(boxes_along(np.full(150, x), 500), score, seed=x) for x in (300, 700, 1100)]
    assert not (play(mode, *posts)[0][..., 5] > 0.5).any()


@pytest.mark.parametrize(
    "rescale", [lambda s: 140 * s, lambda s: np.log(s / (1 - s)), lambda s: 3 * s - 0.5, lambda s: 0 * s + 0.3]
)
def test_other_scales_of_score(mode, rescale):
    objects = walkers(100)
    for rows in objects:
        rows[:, 4] = rescale(rows[:, 4])
    assert_one_track_each(mode, *objects)


@pytest.mark.parametrize("period", [2, 5, 15])
def test_a_detector_that_runs_now_and_then(mode, period):
    assert_one_track_each(mode, *(hidden(rows, np.arange(240) % period > 0) for rows in walkers(240)))


def test_a_detector_that_slows_down_and_loses_its_rhythm(mode):
    skipped = np.random.default_rng(0).random(300) > np.linspace(1.2, 0.15, 300)
    assert_one_track_each(mode, *(hidden(rows, skipped) for rows in walkers(300)))


def test_skipped_frames_are_coasted_through(mode):
    objects = walkers(90)
    coasting = play(mode, *(hidden(rows, np.arange(90) % 3 > 0) for rows in objects))[1]
    for frame in (61, 62, 85):
        assert (paired_iou(coasting[frame][:, :4].copy(), np.array(objects)[:, frame, :4].copy()) > 0.7).sum() == 4


def test_online_mode_does_not_read_the_cadence_ahead():
    """The last frames break the rhythm of the earlier ones."""
    frames, rows, model = np.r_[0:60:3, 60:70], walkers(70)[0], store.load("none").using(filter=False)
    table = BoxTable.of(frames, rows[frames, :4], rows[frames, 4])
    whole = track_online(model, table, Video(*SIZE, 30, 70))
    part = track_online(model, table[table.frames < 58], Video(*SIZE, 30, 58))
    np.testing.assert_array_equal(whole[whole.frames < 58].boxes, part.boxes)


def test_what_vanishes_in_the_open_is_not_invented(mode):
    gone = hidden(detected(boxes_along(300 + 9 * np.arange(100), 780, (200, 100))), slice(60, None))
    assert sum(map(len, play(mode, *walkers(100), gone)[1])) <= 3


def test_what_passes_behind_another_coasts_and_comes_back(mode):
    boxes = boxes_along(500 + 4 * np.arange(140), 400)
    behind = hidden(detected(boxes), slice(65, 85))
    front = detected(boxes_along(np.full(140, 800), 430, (110, 260)), seed=1)
    assert_one_track_each(mode, behind, front)
    coasting = play(mode, behind, front)[1]
    assert paired_iou(np.concatenate(coasting[65:73])[:, :4].copy(), boxes[65:73]).min() > 0.6


def test_next_to_nothing_is_invented_between_unrelated_stills(mode):
    rng = np.random.default_rng(0)
    objects = [detected(boxes_along(*rng.uniform(150, 750, (2, 50)), rng.uniform(40, 300, (50, 2)))) for _ in range(3)]
    assert sum(map(len, play(mode, *objects)[1])) <= 15


def test_one_that_has_left_lends_its_identity_to_no_newcomer(mode):
    time = np.arange(130)
    leaving = hidden(detected(boxes_along(1100 + 10 * time, 500, (180, 90))), slice(50, None))
    entering = hidden(detected(boxes_along(2300 - 10 * time, 500, (180, 90))), slice(72))
    assert_one_track_each(mode, leaving, entering)


@pytest.mark.parametrize("spell", [1, 12])
def test_a_wavering_class_is_one_track(mode, spell):
    time = np.arange(100)
    assert_one_track_each(
        mode, detected(boxes_along(200 + 9 * time, 500, (220, 110)), label=2 + 5 * (time // spell % 3 == 2))
    )


def test_a_rider_and_a_bicycle_stay_two_though_each_is_missed_at_times(mode):
    x = 200 + 6 * np.arange(100)
    rider, bicycle = detected(boxes_along(x, 480, (80, 180))), detected(boxes_along(x, 515, (90, 170)), label=1, seed=1)
    assert_one_track_each(mode, hidden(rider, slice(30, 34)), hidden(bicycle, slice(60, 64)))


@pytest.mark.parametrize(("copies", "jitter"), [(5, 0.03), (1600, 0.015)])
def test_boxes_without_suppression_give_one_track(mode, copies, jitter):
    boxes = boxes_along(400 + 3 * np.arange(15), 400)
    objects = [detected(boxes, jitter=jitter, seed=seed) for seed in range(copies)]
    identities = play(mode, *objects)[0][..., 4]
    assert identities[np.isfinite(identities)].tolist() == [1] * 15


def test_offline_a_track_has_the_class_of_most_of_its_boxes():
    time = np.arange(100)
    car = detected(boxes_along(200 + 9 * time, 500, (220, 110)), label=np.where(time % 30 < 10, 7, 2))
    assert set(play("offline", car)[0][:, 0, 6]) == {2}


def test_offline_timestamps_leave_room_for_dropped_frames():
    time = np.r_[0:20, 50:60, 62:80]
    frames = detected(boxes_along(100 + 14 * time, 400))[:, None]
    tracks = np.concatenate(track(frames, SIZE, 30, timestamps=1e9 + time / 30))
    assert tracks[:, [4, 7]].tolist() == [[1, 0]] * len(time)
    assert tracks[:, :4] == pytest.approx(frames[:, 0, :4], abs=4)


@pytest.mark.parametrize("speed", [0, 2])
def test_sure_boxes_stay_sure_around_a_long_lapse(speed):
    """No jitter, one score, and a detector that is off for three seconds: none of that makes a box false."""
    frames = [[[x + speed * k, 300, x + speed * k + 60, 460, 0.9] for x in (200, 400)] for k in range(175)]
    frames[50:125] = [None] * 75
    tracks = np.concatenate(track(frames, (960, 540), 25))
    scores = tracks[tracks[:, 7] >= 0, 5]
    assert len(scores) == 200 and scores.min() > 0.7
