import json
import shutil

import numpy as np
import pytest

import stpp_jax
from stpp_jax import offline
from stpp_jax.checkpoints import store
from stpp_jax.commands.track import TrackJob, track_sources
from tracking import windows
from tracking.errors import InputError
from tracking.io.hints import Hints
from tracking.io.sequences import write_sequence
from tracking.io.sources import folder_sources
from tracking.metrics.benchmark import figures, tally
from tracking.scores import calibrate, new_history
from tracking.simulation.street import street_scene
from tracking.table import BoxTable, Video


def score(tracks, truth):
    assert len(set(zip(tracks.frames, tracks.ids, strict=True))) == len(tracks)
    return figures([tally(tracks, truth)])


def test_the_filter_helps_on_the_scene(shipped, scene):
    (_, video, table, *_), truth = scene
    filtered, plain = (
        score(offline.track_table(shipped.using(filter=filter), table, video), truth) for filter in (True, False)
    )
    assert filtered["MOTA"] > max(plain["MOTA"], 80)
    assert filtered["IDF1"] > 80


@pytest.mark.parametrize(
    "options", [{"linker": "density_peaks"}, {"linker": "softassign"}, {"rating": "ratio"}, {"backward": False}]
)
def test_the_variants_track_too(shipped, scene, options):
    (_, video, table, *_), truth = scene
    assert score(offline.track_table(shipped.changed(**options), table, video), truth)["MOTA"] > 50


def test_the_units_of_scores_and_pixels_do_not_matter(shipped, scene):
    _, video, table, *_ = scene[0]
    table = table.replace(scores=4 * table.scores)  # those from 0 to 1 would count at face value
    plain = offline.track_table(shipped, table, video)
    rescored = offline.track_table(shipped, table.replace(scores=128 * table.scores), video)
    np.testing.assert_equal(vars(rescored), vars(plain))
    # Not quite the same, since jitter is not told from rounding to whole pixels.
    large = offline.track_table(shipped, table.replace(boxes=4 * table.boxes), video._replace(width=3840, height=2160))
    assert score(large.replace(boxes=large.boxes / 4), plain.replace(classes=plain.classes + 1))["HOTA"] > 90


@pytest.mark.parametrize(
    "rescore", [np.ones_like, np.zeros_like, lambda s: 1.0 * (s > 0.6), lambda s: 5 * s - 2, np.log]
)
def test_any_kind_of_score_will_do(shipped, scene, rescore):
    (_, video, table, *_), truth = scene
    assert score(offline.track_table(shipped, table.replace(scores=rescore(table.scores)), video), truth)["MOTA"] > 65


@pytest.mark.parametrize("name", ["shipped", "none"])
def test_odd_sequences_give_sound_tracks(name):
    model, rng = store.load(name), np.random.default_rng(0)
    for count, length, fps in [(0, 5, 30), (1, 1, 30), (2, 2, 0.01), (60, 3, 1000), (200, 40, 2), (300, 40, 30)]:
        corner = rng.normal(300, 30, (count, 2))
        table = BoxTable.of(
            rng.integers(length, size=count),
            np.hstack([corner, corner + rng.lognormal(4, 2, (count, 2))]),
            rng.normal(size=count),
        )
        for linker in ["softassign", model.settings.linking.linker]:
            tracks = offline.track_table(model.changed(linker=linker), table, Video(640, 480, fps, length))
            assert len(set(zip(tracks.frames, tracks.ids, strict=True))) == len(tracks)
            assert (tracks.boxes[:, 2:] > tracks.boxes[:, :2]).all() and np.isfinite(tracks.boxes).all()
            assert set(tracks.frames) <= set(range(length))
            assert set(tracks.ids) == set(range(1, len(set(tracks.ids)) + 1))


def test_identities_carry_across_windows(shipped, monkeypatch):
    (_, video, table, *_), truth = street_scene(seed=2, length=600)
    whole = score(offline.track_table(shipped, table, video), truth)
    monkeypatch.setattr(windows, "WINDOW_BOXES", 100)
    monkeypatch.setattr(windows, "MARGIN_SECONDS", 3.0)
    monkeypatch.setattr(windows, "MARGINS_PER_WINDOW", 1)
    assert len(windows.windows_of(table, video)) > 4
    assert score(offline.track_table(shipped, table, video), truth)["IDF1"] > whole["IDF1"] - 3
    sources = offline.filter_table(shipped, table, video).sources
    assert len(set(sources)) == len(sources) > len(table) / 2


def test_a_long_silence_takes_no_work(shipped):
    frames = [*range(30), *range(9_000_000, 9_000_030)]
    tracks = offline.track_table(
        shipped, BoxTable.of(frames, [[100, 100, 150, 230]] * 60), Video(640, 480, 30, 10_000_000)
    )
    assert tracks[tracks.sources >= 0].ids.tolist() == [1] * 30 + [2] * 30


def test_the_functions_keep_classes_and_rows_across_a_gap():
    frames = [
        [[np.nan] * 6, [300, 60, 480, 130, 0.9, 2], [100 + 2 * t, 300, 150 + 2 * t, 430, 0.9, 0]] for t in range(60)
    ]
    frames[30:33] = None, [], None
    tracks = stpp_jax.track(frames, (960, 540), 25)
    assert [rows[:, [4, 6, 7]].tolist() for rows in tracks[29:31]] == [[[1, 2, 1], [2, 0, 2]], [[1, 2, -1], [2, 0, -1]]]
    assert tracks[31][1, :4] == pytest.approx([162, 300, 212, 430], abs=3)
    cleaned = stpp_jax.filter_detections(frames, (960, 540), 25)
    assert [rows[:, 5:].tolist() for rows in cleaned[29:31]] == [[[2, 1], [0, 2]], []]
    assert stpp_jax.track([], (960, 540)) == []


@pytest.mark.parametrize("agnostic", [False, True])
def test_a_change_of_class_cuts_no_track(agnostic):
    frames = [[[100 + 2 * t, 300, 150 + 2 * t, 430, 0.9, t // 30]] for t in range(60)]
    rows = np.concatenate(stpp_jax.track(frames, (960, 540), 25, class_agnostic=agnostic))
    assert len(set(rows[:, 4])) == 1


def changing_places(gap, size, noise):
    """Two people stand apart, are hidden, and then stand in each other's place. Returns detections and embeddings."""
    rng, detections, embeddings = np.random.default_rng(0), [], []
    people = rng.normal(size=(2, size))
    for frame in range(100 + gap):
        x, count = np.array([380, 580] if frame < 50 else [580, 380]), 0 if 50 <= frame < 50 + gap else 2
        detections.append(np.column_stack([x - 30, [300] * 2, x + 30, [460] * 2, [0.9] * 2])[:count])
        embeddings.append((people + rng.normal(0, noise, people.shape))[:count])
    return detections, embeddings


@pytest.mark.parametrize(("gap", "size", "noise"), [(75, 512, 0.5), (125, 16, 0.2), (75, 4, 0)])
@pytest.mark.parametrize("model", ["shipped", "pedestrians"])
def test_a_users_embeddings_bridge_a_long_gap(model, gap, size, noise):
    detections, embeddings = changing_places(gap, size, noise)

    def first_ones_identities(**arguments):
        tracks = stpp_jax.track(detections, (960, 540), 25, checkpoint=model, **arguments)
        return len({rows[rows[:, 7] == 0, 4].item() for rows in (tracks[0], tracks[-1])})

    assert (first_ones_identities(), first_ones_identities(embeddings=embeddings)) == (2, 1)


def test_a_checkpoint_comes_back_as_it_was(pedestrians, tmp_path):
    store.save(pedestrians.changed(patience=5.0), tmp_path)
    again = store.load(tmp_path)
    assert again.settings.association.patience == 5
    assert (again.sequences, again.backbone) == (pedestrians.sequences, pedestrians.backbone)
    assert again.architectures == pedestrians.architectures
    np.testing.assert_equal(again.weights, pedestrians.weights)


def test_wrong_checkpoints_are_named(tmp_path):
    with pytest.raises(InputError, match="not a checkpoint"):
        store.load(tmp_path)
    folder = shutil.copytree(store.SHIPPED, tmp_path / "copy")
    for path in folder.glob("weights-*"):
        path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match="damaged"):
        store.load(folder)
    (folder / "checkpoint.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="format 99"):
        store.load(folder)


@pytest.mark.parametrize("online", [False, True])
def test_a_long_videos_compact_result_is_written_the_same(shipped, scene, tmp_path, monkeypatch, online):
    table = scene[0].detections
    write_sequence(tmp_path / "clip", scene[0]._replace(detections=table.replace(classes=table.sources % 9 // 8)))
    sources, job = folder_sources(tmp_path / "clip", Hints()), TrackJob(online, csv=True, summary=True, cvat=True)
    track_sources(shipped, sources, tmp_path / "wide", job)
    monkeypatch.setattr("tracking.table.MANY_ROWS", 0)
    monkeypatch.setattr("stpp_jax.tracker.STRETCH", 7)
    track_sources(shipped, sources, tmp_path / "compact", job)
    for name in ("clip.txt", "clip.csv", "clip.summary.csv"):
        assert (tmp_path / "wide" / name).read_text() == (tmp_path / "compact" / name).read_text() != ""


@pytest.mark.parametrize("expected", [0, 10, 10_000])
def test_gathering_is_concatenating_whatever_was_expected(scene, expected):
    table = scene[0].detections.bare()
    gathered = BoxTable.gathered((table[rows] for rows in table.frame_slices(100)), expected)
    np.testing.assert_equal(vars(gathered), vars(table))


def test_each_window_is_calibrated_by_all_that_came_before(shipped):
    """The second burst's scores are all between 0 and 1, and only the first shows that they are margins."""
    frames, scores = [*range(30), *range(5000, 5030)], [*np.linspace(-1, 3, 30), *np.linspace(0.4, 0.6, 30)]
    table, rated = BoxTable.of(frames, [[100, 100, 150, 230]] * 60, scores), []
    offline.track_table(shipped, table, Video(640, 480, 30, 6000), on_rated=rated.append)
    assert len(rated) == 2
    assert BoxTable.concatenate(rated).levels.tolist() == calibrate(new_history(), table).levels.tolist()
