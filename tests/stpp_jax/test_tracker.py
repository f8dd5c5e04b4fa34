import copy
import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import pytest
import supervision

from stpp_jax import InputError, Tracker, step
from stpp_jax.point_process.ratings import apply_ratings
from stpp_jax.tracker import track_online
from tracking.metrics.benchmark import figures, tally
from tracking.scores import calibrate

SIZE = (960, 540)


@pytest.fixture(params=[False, True], ids=["plain", "filtered"])
def new(request):
    return lambda **options: Tracker(SIZE, 25, filter=request.param, **options)


@pytest.fixture
def frames(scene):
    table = scene[0].detections
    return [np.column_stack([table.boxes[rows], table.scores[rows]]) for rows in table.frame_slices(100)]


def pair(frame, classes=(0, 0)):
    return np.array(
        [[100 + 2 * frame, 200, 150 + 2 * frame, 330, 0.9, classes[0]], [600, 250, 660, 400, 0.9, classes[1]]], float
    )


def same(a, b):
    return len(a) == len(b) and all(map(np.array_equal, a, b))


@pytest.mark.parametrize("nothing", [[], None, np.empty((0, 5)), np.empty((0, 6)), np.array([])])
def test_an_empty_frame_gives_an_empty_array(new, nothing):
    tracker = new()
    assert tracker.update(nothing).shape == (0, 8)
    for frame in range(10):
        tracker.update(pair(frame))
    assert tracker.update(nothing).shape == (0, 8)
    assert tracker.update(pair(11))[:, 4].tolist() == [1, 2]


def test_broken_rows_change_nothing(new, frames):
    broken = np.array(
        [
            [5, 5, 5, 50, 1],
            [90, 90, 10, 10, 1],
            [np.nan, 0, 9, 9, 1],
            [0, 0, np.inf, 9, 1],
            [0, 0, 9, 9, np.nan],
            [0, 0, 1e200, 1e200, 1],
        ]
    )
    clean, dirty = new(), new()
    assert same(
        [clean.update(frame) for frame in frames], [dirty.update(np.vstack([frame, broken])) for frame in frames]
    )


def test_a_shrinking_box_and_then_a_gap(new):
    tracker = new()
    for size in np.geomspace(300, 0.01, 60):
        tracker.update([[400, 200, 400 + size / 2, 200 + size, 0.9]])
    for _ in range(100):
        tracker.update(None)
        assert np.isfinite(tracker.coasting()).all()
    tracks = [tracker.update(pair(frame)) for frame in range(10)][-1]
    assert tracks[:, :4] == pytest.approx(pair(9)[:, :4], abs=5)


def test_identities_belong_to_the_instance_and_have_no_holes(new, frames):
    first, second = new(), new()
    runs = list(zip(*((first.update(frame), second.update(frame)) for frame in frames), strict=True))
    first.reset()
    assert same(*runs) and same(runs[0], [first.update(frame) for frame in frames])
    ids = np.unique(np.concatenate(runs[0])[:, 4])
    assert ids.tolist() == list(range(1, len(ids) + 1))
    assert all(len(set(tracks[:, 4])) == len(tracks) for tracks in runs[0])


@pytest.mark.parametrize("agnostic", [False, True])
def test_a_track_follows_a_change_of_class(new, agnostic):
    tracker = new(class_agnostic=agnostic)
    tracks = [tracker.update(pair(frame, (3 if frame < 10 else 5, 0))) for frame in range(20)][-1]
    assert tracks[:, [4, 6]].tolist() == [[1, 5], [2, 0]]
    if agnostic:
        tracker.update(None)
        assert tracker.coasting()[:, [4, 6, 7]].tolist() == [[1, 5, -1], [2, 0, -1]]


def test_cars_among_people_are_kept(new, frames):
    tracker, rng = new(), np.random.default_rng(0)
    for t, frame in enumerate(frames):
        cars = np.array(
            [[50 + 5 * t, 60, 230 + 5 * t, 130, 0.7, 2], [700 - t, 150, 790 - t, 190, 0.65, 2]]
        ) + rng.normal(size=(2, 6)) * [1, 1, 1, 1, 0.03, 0]
        tracks = tracker.update(np.vstack([np.pad(frame, [(0, 0), (0, 1)]), cars]))
        assert t < 10 or (tracks[:, 6] == 2).sum() == 2


def test_each_row_points_to_its_input_which_is_left_alone(new, frames):
    tracker = new()
    for frame in frames:
        frame.flags.writeable = False
        tracks = tracker.update(frame)
        assert len(tracks) and (np.diff(tracks[:, 7]) > 0).all()
        assert tracks[:, :4] == pytest.approx(frame[tracks[:, 7].astype(int), :4], abs=45)


def test_a_restored_tracker_carries_on(new, frames, tmp_path):
    tracker, looks = new(patience=3.0), np.random.default_rng(0).normal(1, 0.2, (100, 40, 4))

    def play(tracker, times):
        return [tracker.update(frames[t], embeddings=looks[t, : len(frames[t])]) for t in times]

    play(tracker, range(50))
    tracker.save(tmp_path / "camera")
    assert same(play(Tracker.load(tmp_path / "camera"), range(50, 100)), play(tracker, range(50, 100)))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda tracker: pickle.loads(pickle.dumps(tracker))])
def test_a_copy_goes_its_own_way(new, frames, duplicate):
    tracker = new()
    for frame in frames[:50]:
        tracker.update(frame)
    twin = duplicate(tracker)
    assert same(list(map(twin.update, frames[50:])), list(map(tracker.update, frames[50:])))


def test_a_tracker_goes_to_a_worker_process(frames):
    tracker = Tracker(SIZE, 25)
    for frame in frames[:50]:
        tracker.update(frame)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert same([pool.apply(tracker.update, [frames[50]])], [tracker.update(frames[50])])


def test_without_the_filter_jax_is_never_loaded():
    script = "import sys, stpp_jax; stpp_jax.Tracker((9, 9), filter=False).update([[1, 1, 5, 5, 1]], embeddings=[[1]])"
    assert subprocess.check_output([sys.executable, "-c", f"{script}; print('jax' in sys.modules)"]) == b"False\n"


def test_the_fused_step_is_the_full_one(frames):
    """Embeddings that say nothing take a frame through the full step."""
    fused, full = (Tracker(SIZE, 25, filter=False) for _ in range(2))
    for frame in frames:
        np.testing.assert_allclose(fused.update(frame), full.update(frame, embeddings=np.zeros((len(frame), 1))))


def test_a_file_that_is_no_tracker(tmp_path):
    (tmp_path / "junk").write_text("junk")
    with pytest.raises(InputError, match="not a tracker"):
        Tracker.load(tmp_path / "junk")


def test_timestamps_bridge_dropped_frames(new):
    def last_ids(stamped):
        tracker = new()
        rows = ((np.array([[12 * t, 200, 12 * t + 50, 330, 0.9]]), t / 25) for t in [*range(20), *range(40, 45)])
        return [tracker.update(boxes, timestamp=time if stamped else None) for boxes, time in rows][-1][:, 4].tolist()

    assert (last_ids(True), last_ids(False)) == ([1], [2])


def test_supervision_fields_are_kept(new):
    tracker = new()
    for frame in range(5):
        rows = pair(frame)
        given = supervision.Detections(
            rows[:, :4], confidence=rows[:, 4], class_id=np.array([4, 7]), data={"name": np.array(["a", "b"])}
        )
        tracked = tracker.update(given)
    assert given.tracker_id is None
    assert (tracked.tracker_id.tolist(), tracked.class_id.tolist(), tracked.data["name"].tolist()) == (
        [1, 2],
        [4, 7],
        ["a", "b"],
    )
    assert len(tracker.update(supervision.Detections.empty()).tracker_id) == 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Tracker(SIZE, 0, filter=False), "fps"),
        (lambda: Tracker((0, 5), filter=False), "image_size"),
        (lambda: Tracker(SIZE, filter=False, patients=3), "no setting called patients"),
        (lambda: Tracker(SIZE, device="abacus"), "device 'abacus'"),
        (lambda: Tracker(SIZE, channels=64), "cannot be changed"),
        (lambda: Tracker(SIZE, filter=False).update(np.zeros((3, 4))), r"\(3, 4\)"),
        (lambda: Tracker(SIZE, filter=False).update(np.zeros((5000, 5))), "limit"),
        (lambda: Tracker(SIZE, filter=False).update(pair(0), embeddings=np.ones((3, 8))), "embeddings"),
    ],
)
def test_bad_arguments_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_a_crowd_compiles_nothing_and_the_state_stays_small(new, tmp_path):
    import jax

    tracker, rng, compilations = new(), np.random.default_rng(0), []
    jax.monitoring.register_event_duration_secs_listener(lambda name, *_, **__: compilations.append(name))
    sizes = []
    for _ in range(3):
        for count in [3, 100, 0, 600, 3000, *[5] * 60]:
            corner = rng.uniform(0, 900, (count, 2))
            tracker.update(np.column_stack([corner, corner + 20, rng.random(count)]).astype(np.float32))
        tracker.save(tmp_path / "state")
        sizes.append((tmp_path / "state").stat().st_size)
    assert not compilations
    assert sizes[2] < 1.2 * sizes[0]


def test_stepping_equals_the_stages_on_the_whole_video(shipped, scene):
    _, video, table, *_ = scene[0]
    table, state = table.replace(classes=np.arange(len(table)) % 7 // 6), step.new_state(shipped, video)
    frames = [table.replace(frames=0 * table.frames)[rows] for rows in table.frame_slices(video.length)]
    stepped = table.concatenate(step.step(shipped, state, frame, video._replace(length=1)) for frame in frames)

    state = step.new_state(shipped, video)
    rated = step.rate(shipped, state, calibrate(state["scores"], table), video)
    whole = step.associate(shipped, state, apply_ratings(rated, shipped.settings.process), video)
    assert (stepped.sources.tolist(), stepped.serials.tolist()) == (whole.sources.tolist(), whole.serials.tolist())
    np.testing.assert_allclose(stepped.scores, whole.scores, atol=1e-4)
    np.testing.assert_allclose(stepped.boxes, whole.boxes, atol=0.01)


def test_online_mode_never_looks_ahead(shipped, scene):
    (_, video, table, *_), truth = scene
    whole, short = (
        track_online(shipped, table, video),
        track_online(shipped, table[table.frames < 60], video._replace(length=60)),
    )
    assert same(list(vars(whole[whole.frames < 60]).values()), list(vars(short).values()))
    assert (whole.sources < 0).any()
    assert figures([tally(whole, truth)])["MOTA"] > 70
