import numpy as np
import pytest

from tracking.features.rivals import RIVALS, Contest
from tracking.geometry.boxes import to_points
from tracking.geometry.camera import with_camera_path
from tracking.linking.density_peaks import density_peaks, local_density, nearest_denser
from tracking.linking.kmeans import kmeans_tracklets
from tracking.linking.paper_trackers import baseline_tracker, density_peak_tracker
from tracking.linking.similarity import tracklet_similarity
from tracking.linking.softassign import softassign
from tracking.linking.successors import best_successors
from tracking.linking.tracklets import Tracklets, fit_lines
from tracking.metrics.benchmark import figures, tally
from tracking.polish.timeline import interpolate, smooth
from tracking.scores import calibrate, new_history
from tracking.settings import AssociationSettings, LinkingSettings
from tracking.table import BoxTable, Video


def walkers(*spans):
    """A tracklet for each (first frame, last frame, x at frame 0, pixels a frame)."""
    tables = []
    for identity, (first, last, x, speed) in enumerate(spans):
        frames = np.arange(first, last + 1)
        tables.append(
            BoxTable.of(frames, np.outer(x + speed * frames, [1, 0, 1, 0]) + np.array([0, 0, 40, 100]), ids=identity)
        )
    return Tracklets.of(BoxTable.concatenate(tables))


def test_equations_5_and_6_worked_out_on_paper():
    pairs, similarity = np.array([[0, 1], [0, 2], [1, 2], [1, 3], [2, 3]]), np.array([0.9, 0.4, 0.8, 0.6, 0.3])
    assert local_density(4, pairs, similarity, 0.5).tolist() == [1, 3, 1, 1]
    highest, parent = nearest_denser(np.array([1, 0, 2, 3]), pairs, similarity)
    assert highest.tolist() == [0.9, 0, 0.8, 0.6]
    assert parent.tolist() == [1, -1, 1, 1]


def test_equally_dense_tracklets_still_join():
    groups = density_peaks(walkers((0, 9, 0, 0), (12, 21, 0, 0)), np.array([[0, 1]]), np.array([0.9]), 0.5)
    assert groups[0] == groups[1]


@pytest.mark.parametrize("linker", [density_peaks, softassign, best_successors])
def test_no_linker_joins_simultaneous_tracklets(linker):
    rng = np.random.default_rng(0)
    for _ in range(30):
        starts = rng.integers(0, 60, 12)
        tracklets = walkers(*((start, start + rng.integers(1, 15), 0, 0) for start in starts))
        pairs = np.ascontiguousarray(np.argwhere(tracklets.ends[:, None] < tracklets.starts))
        joined = tracklets.joined(linker(tracklets, pairs, rng.random(len(pairs)).round(1), 0.5)).table
        assert joined.ids.max() < 11
        assert len(set(zip(joined.frames, joined.ids, strict=True))) == len(joined)


@pytest.mark.parametrize("linker", [softassign, best_successors])
def test_two_fair_links_beat_one_good_one(linker):
    tracklets = walkers((0, 5, 0, 0), (0, 5, 0, 0), (8, 12, 0, 0), (8, 12, 0, 0))
    assert linker(tracklets, np.array([[0, 2], [0, 3], [1, 2]]), np.array([0.9, 0.8, 0.8]), 0.5).tolist() == [
        0,
        1,
        1,
        0,
    ]


def test_whole_tracklets_follow_a_crossing_that_terminal_boxes_miss():
    tracklets = walkers((0, 20, 0, 3), (0, 20, 180, -3), (40, 60, 0, 3), (40, 60, 180, -3))
    for whole, groups in ((True, [0, 1, 0, 1]), (False, [0, 1, 1, 0])):
        assert best_successors(tracklets, *tracklet_similarity(tracklets, 30, 2, whole=whole), 0.5).tolist() == groups


def test_appearance_can_forbid_a_link():
    tracklets = walkers((0, 9, 0, 1), (12, 21, 0, 1))
    looks = np.ones((20, 2)), np.eye(2).repeat(10, axis=0), np.zeros((20, 2))
    alike, unlike, unseen = (Tracklets.of(tracklets.table.replace(embeddings=each)) for each in looks)
    assert tracklet_similarity(alike, 30, 2)[1] > 0.9 and tracklet_similarity(unlike, 30, 2)[1] == 0
    assert tracklet_similarity(unseen, 30, 2)[1] == tracklet_similarity(tracklets, 30, 2)[1]


def test_lines_recover_the_speed():
    tracklets = walkers((0, 59, 10, 2))
    lines = fit_lines(tracklets, to_points(tracklets.table.boxes), tracklets.last, 30, memory=1)
    assert lines.velocity[0] == pytest.approx([60, 0, 0, 0], abs=0.5)
    assert lines.position[0, 0] == pytest.approx(10 + 118 + 20, abs=0.5)


def test_a_rival_is_the_best_other_pair_of_the_same_tracklet():
    contest = Contest(np.array([[0, 2], [0, 3], [1, 2]]), np.ones(3), np.array([4.0, 2.0, -1.0]))
    features = RIVALS.compute(["rival_logit_tail", "rival_logit_head", "of_another_catalogue"], contest)
    assert {name: column.tolist() for name, column in features.items()} == {
        "rival_logit_tail": [2, 4, -8],
        "rival_logit_head": [-1, -8, 4],
    }


def test_kmeans_keeps_people_apart():
    table = walkers((0, 5, 0, 1), (0, 5, 200, -1)).table.by_frame()
    found = kmeans_tracklets(table, 30)
    assert found.sizes.tolist() == [6, 6]
    assert np.ptp(found.table.boxes[:6, 0]) == 5


def test_interpolation_is_linear_and_marks_its_boxes():
    tracks = walkers((0, 1, 0, 2), (5, 5, 0, 2)).joined(np.zeros(2, int))
    filled = interpolate(tracks)
    assert filled.boxes[:, 0] == pytest.approx([0, 2, 4, 6, 8, 10])
    assert (filled.sources < 0).tolist() == [False, False, True, True, True, False]


def test_smoothing_stays_within_a_track():
    values, ids = np.repeat([1.0, 5.0], 10)[:, None], np.repeat([0, 1], 10)
    assert smooth(values, np.ones(20), ids, 4.0) == pytest.approx(values)


@pytest.mark.parametrize("shake", [0, 6])
def test_the_camera_path_is_found_from_the_boxes(shake):
    rng = np.random.default_rng(0)
    table = walkers(*((0, 99, 100 * k, rng.normal(0, 2)) for k in range(10))).table
    steps = rng.normal(0, shake, (99, 2))
    path = np.vstack([[0, 0], np.cumsum(steps - steps.mean(axis=0), axis=0)])
    table = table.replace(boxes=table.boxes + np.tile(path[table.frames] + rng.normal(0, 0.5, (1000, 2)), 2))
    found = with_camera_path(Video(640, 480, 30, 100), table.replace(serials=table.ids)).camera_path
    assert np.diff(found[:, 1]) == pytest.approx(np.diff(path @ [1, 1j]), abs=1.2)


def test_the_papers_trackers_track_the_scene(scene):
    sequence, truth = scene
    detections = sequence.detections.replace(scores=calibrate(new_history(), sequence.detections).levels)
    peaks = density_peak_tracker(detections, sequence.video, AssociationSettings(), LinkingSettings())
    baseline = baseline_tracker(detections, sequence.video, LinkingSettings())
    for tracks, least in ((peaks, 60), (baseline, 40)):
        assert len(set(zip(tracks.frames, tracks.ids, strict=True))) == len(tracks)
        assert figures([tally(tracks, truth)])["IDF1"] > least
