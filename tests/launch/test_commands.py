import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

LAUNCH = Path(__file__).parents[2] / "launch"


def one_line_error(result, cause):
    assert result.returncode == 1
    assert cause in result.stderr and len(result.stderr.splitlines()) == 1, result.stderr


@pytest.mark.parametrize("command", ["demo", "track", "filter", "evaluate", "report", "train", "crossval"])
def test_help_lists_the_flags_without_loading_the_library(stpp, command):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", LAUNCH / f"{command}.py", "--help"], capture_output=True, text=True
    )
    assert result.returncode == 0 and "_dir" in result.stdout
    assert not {"jax", "numba", "numpy"} & set(result.stderr.split())
    assert stpp(command, "--help").stdout.count("--") == result.stdout.count("--")


def test_the_demo_then_track_filter_and_evaluate(stpp, tmp_path):
    demo = stpp("demo", f"--output_dir={tmp_path}", "--length=50")
    assert "synthetic" in demo.stdout and "without the filter" in demo.stdout, demo.stderr
    assert cv2.VideoCapture(str(tmp_path / "demo.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 50

    data = f"--data_dir={tmp_path / 'synthetic-street'}"
    for mode in ("offline", "online"):
        assert stpp("track", data, f"--output_dir={tmp_path / mode}", f"--mode={mode}", "--noframes").returncode == 0
        assert (
            json.loads(stpp("evaluate", data, f"--results_dir={tmp_path / mode}", "--json").stdout)["ALL"]["MOTA"] > 60
        )

    assert stpp("filter", data, f"--output_dir={tmp_path / 'clean'}").returncode == 0
    given, cleaned = (
        np.loadtxt(folder / "synthetic-street/det/det.txt", delimiter=",") for folder in (tmp_path, tmp_path / "clean")
    )
    assert (np.bincount(cleaned[:, 0].astype(int), minlength=51) <= np.bincount(given[:, 0].astype(int))).all()
    assert 0 <= cleaned[:, 6].min() < cleaned[:, 6].max() <= 1
    one_line_error(stpp("filter", data, f"--output_dir={tmp_path}"), "overwrite the input")


def test_a_bad_sequence_keeps_its_old_result_while_the_rest_finish(stpp, tmp_path, write_scene):
    for name in "abc":
        write_scene(tmp_path / "in" / name)
    (tmp_path / "in/a/det/det.txt").write_text("1,-1,1,1,5,5,1\n2,-1,oops,1,5,5,1\n")
    (tmp_path / "in/c/det/det.txt").write_text("")
    (tmp_path / "a.txt").write_text("earlier")
    one_line_error(
        stpp("track", f"--data_dir={tmp_path / 'in'}", f"--output_dir={tmp_path}", "--checkpoint=none"),
        "det.txt, line 2",
    )
    assert [(tmp_path / name).read_text()[:7] for name in ("a.txt", "c.txt")] == ["earlier", ""]
    assert (tmp_path / "b.txt").read_text().startswith("1,1,")


def test_processes_share_the_sequences(stpp, tmp_path, write_scene):
    for name in "abc":
        write_scene(tmp_path / name)
    stpp(
        "track",
        f"--data_dir={tmp_path}",
        f"--output_dir={tmp_path}",
        "--checkpoint=none",
        "--shard_count=2",
        "--shard=0",
    )
    assert sorted(path.name for path in tmp_path.glob("*.txt")) == ["a.txt", "c.txt"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dance"], "no command 'dance'"),
        (["track", "--data_dir=nowhere", "--output_dir=out"], "nowhere does not exist"),
        (["demo", "--checkpoint=nowhere"], "not a checkpoint"),
        (["crossval", "--data_root=.", "--output_dir=out", "--start_score=7"], "start_score is 7"),
        (["track"], "either --data_dir or --detections"),
        (["track", "--detections=x", "--image_size=big"], "--image_size takes whole numbers"),
        (["track", "--colour=red"], "colour"),
        (["evaluate", "--data_dir=."], "--results_dir is required"),
        (["train", "--flagfile=nowhere.cfg"], "nowhere.cfg"),
        (["crossval", "--data_root=nowhere", "--output_dir=out"], "does not exist"),
    ],
)
def test_bad_arguments_get_one_line(stpp, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    one_line_error(stpp(*arguments), cause)
    assert not list(tmp_path.iterdir())
