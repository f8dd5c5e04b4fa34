import subprocess
import sys

import numpy as np
import pytest
import trackeval

from tracking.errors import InputError
from tracking.io.annotations import in_sequence
from tracking.io.results import write_boxes
from tracking.io.truth import read_labels
from tracking.metrics.benchmark import figures, tally
from tracking.metrics.evaluation import evaluate
from tracking.metrics.mismatches import mismatched
from tracking.metrics.precision import average_precision
from tracking.table import BoxTable

BOX = [0, 0, 10, 20]
METRICS = trackeval.metrics.HOTA(), trackeval.metrics.CLEAR(), trackeval.metrics.Identity()


def test_one_switch_and_one_miss_worked_out_on_paper():
    truth = BoxTable.of(range(5), [BOX] * 5, ids=1, classes=1)
    tracks = BoxTable.of(range(4), [BOX] * 4, ids=[7, 7, 7, 8])
    found = figures([tally(tracks, truth)])
    assert (found["FP"], found["FN"], found["IDSW"]) == (0, 1, 1)
    assert found["MOTA"] == pytest.approx(60)
    assert found["IDF1"] == pytest.approx(100 * 6 / 9)
    assert found["HOTA"] == pytest.approx(100 * np.sqrt(4 / 5 * (3 * 3 / 5 + 1 / 5) / 4))
    assert mismatched(tracks, truth).tolist() == [False, False, False, True]


def test_no_tracks_miss_everything():
    truth = BoxTable.of(range(5), [BOX] * 5, ids=1, classes=1)
    found = figures([tally(truth[:0], truth)])
    assert (found["FN"], found["HOTA"], found["MOTA"]) == (5, 0, 0)


def test_average_precision_worked_out_on_paper():
    assert average_precision(np.array([1, 0, 1, 0]), np.array([4, 3, 2, 1])) == pytest.approx((1 + 2 / 3) / 2)
    assert average_precision(np.array([1, 0, 0, 0]), np.ones(4)) == 0.25


@pytest.mark.parametrize("benchmark", ["MOT15", "MOT16", "MOT17", "MOT20"])
def test_figures_are_those_of_trackevals_own_pipeline(tmp_path, write_scene, benchmark):
    rng, folder = np.random.default_rng(0), write_scene(tmp_path / "data/S-01-X")
    rows = np.loadtxt(folder / "gt/gt.txt", delimiter=",")[:, :9]
    rows[:, 7] = np.array([1, 1, 6, 1, 7, 3, 1, 12])[rows[:, 1].astype(int) % 8]
    rows[:, 6] = (rows[:, 7] == 1) & (rng.random(len(rows)) < 0.95)
    np.savetxt(folder / "gt/gt.txt", rows, "%g", ",")
    truth = read_labels(in_sequence(folder)).boxes
    tracks = truth.replace(classes=np.zeros(len(truth), int)).replace(
        boxes=truth.boxes + rng.normal(0, 5, truth.boxes.shape), ids=truth.ids + 100 * (truth.frames // 25)
    )
    write_boxes(tmp_path / "ours/S-01-X.txt", tracks[(rng.random(len(tracks)) < 0.9) & (tracks.frames != 30)])

    folders = {
        "GT_FOLDER": str(folder.parent),
        "TRACKERS_FOLDER": str(tmp_path),
        "TRACKER_SUB_FOLDER": "",
        "SKIP_SPLIT_FOL": True,
    }
    dataset = trackeval.datasets.MotChallenge2DBox(
        folders | {"TRACKERS_TO_EVAL": ["ours"], "BENCHMARK": benchmark, "SEQ_INFO": {"S-01-X": 60}}
    )
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "S-01-X"), "pedestrian")
    hota, clear, identity = (metric.eval_sequence(data) for metric in METRICS)

    table = evaluate(folder.parent, tmp_path / "ours", benchmark)
    assert list(table) == ["S-01-X", "X", "ALL"]
    assert [table["ALL"][name] for name in ("FP", "FN", "IDSW", "MT")] == [
        clear[name] for name in ("CLR_FP", "CLR_FN", "IDSW", "MT")
    ]
    shares = [table["ALL"][name] / 100 for name in ("HOTA", "MOTA", "IDF1")]
    assert shares == pytest.approx([hota["HOTA"].mean(), clear["MOTA"], identity["IDF1"]])


def huddle(rng, count, length=30):
    """Boxes that jump about on a coarse grid, so many are twins or overlap by just a half. Some frames are empty."""
    frames, ids = np.nonzero((rng.random((length, count)) < rng.random(count)) & (rng.random((length, 1)) < 0.9))
    lefts = (ids + rng.integers(0, 3, len(ids))) % 5
    return BoxTable.of(frames, np.outer(lefts, [10, 0, 10, 0]) + np.array([0, 0, 30, 60]), ids=ids, classes=1)


def trackevals_results(tracks, truth, length=30):
    data = {"num_timesteps": length}
    for name, table in (("gt", truth), ("tracker", tracks)):
        names, ids = np.unique(table.ids, return_inverse=True)
        data[f"{name}_ids"] = [ids[rows] for rows in table.frame_slices(length)]
        data[f"num_{name}_ids"], data[f"num_{name}_dets"] = len(names), len(table)
    ious = trackeval.datasets.MotChallenge2DBox._calculate_box_ious
    frames = zip(truth.frame_slices(length), tracks.frame_slices(length), strict=True)
    data["similarity_scores"] = [ious(truth.boxes[true], tracks.boxes[found], "x0y0x1y1") for true, found in frames]
    return [metric.eval_sequence(data) for metric in METRICS]


@pytest.mark.parametrize("seed", range(20))
def test_figures_are_trackevals_among_twins_and_empty_frames(seed):
    rng = np.random.default_rng(seed)
    sequences = [(huddle(rng, rng.integers(7)), huddle(rng, rng.integers(7))) for _ in range(3)]
    results = zip(*(trackevals_results(*each) for each in sequences), strict=True)
    hota, clear, identity = (
        metric.combine_sequences(dict(enumerate(each))) for metric, each in zip(METRICS, results, strict=True)
    )
    shares = {name: hota[name].mean() for name in ("HOTA", "DetA", "AssA")} | {"IDF1": identity["IDF1"]}
    shares |= {"MOTA": clear["MOTA"], "MOTP": clear["MOTP"], "MT%": clear["MTR"], "ML%": clear["MLR"]}
    counts = {"FP": clear["CLR_FP"], "FN": clear["CLR_FN"]} | {name: clear[name] for name in ("IDSW", "MT", "ML")}
    expected = {name: 100 * share for name, share in shares.items()} | counts
    assert figures([tally(*each) for each in sequences]) == pytest.approx(expected)


def test_a_missing_result_is_an_error(tmp_path, write_scene):
    with pytest.raises(InputError, match="no result for clip"):
        evaluate(write_scene(tmp_path / "clip"), tmp_path)


def test_the_package_imports_neither_jax_nor_opencv():
    script = """
import pkgutil, sys, tracking
for module in pkgutil.walk_packages(tracking.__path__, "tracking."):
    if not module.name.endswith(("flow", "drawing", "keyframes", "opencv", "streams")):
        __import__(module.name)
print([name for name in ("jax", "stpp_jax", "cv2", "tracking.polish.timeline") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "['tracking.polish.timeline']"
