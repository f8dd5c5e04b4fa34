"""What `stpp track` leaves in its output folder, run in this process."""

import csv
import os
import re
import shutil
import signal
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest

from stpp_jax.checkpoints import store
from stpp_jax.commands import track as command
from stpp_jax.commands.track import TrackJob, filter_sources, track_sources
from tracking.errors import InputError
from tracking.io import atomic
from tracking.io import clips as finder
from tracking.io.footage import describe_footage, own_times
from tracking.io.hints import Hints
from tracking.io.sequences import Sequence, write_sequence
from tracking.io.sources import Source, file_sources, folder_sources
from tracking.io.videos import write_video
from tracking.shortfall import warn_of_shortfall
from tracking.table import BoxTable, Video

VIDEO = Video(640, 480, 10, 20)
BOX = np.array([20.0, 50, 60, 150])
STEP = np.array([1, 0, 1, 0])


def walkers(classes=(0,), scores=0.9):
    frames, lanes = (each.ravel() for each in np.indices((VIDEO.length, len(classes))))
    return BoxTable.of(frames, BOX + np.outer(2 * frames + 200 * lanes, STEP), scores, classes=np.take(classes, lanes))


def clips(folder, *names, table=None):
    for name in names:
        write_sequence(folder / name, Sequence(name, VIDEO, walkers() if table is None else table))
    return folder_sources(folder, Hints())


@pytest.fixture
def track(tmp_path):
    """Tracks into tmp_path/out, and returns what was said."""

    def run(sources, **job):
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            track_sources(store.load("none"), sources, tmp_path / "out", TrackJob(**job))
        return "\n".join(sorted(str(each.message) for each in said if each.category is UserWarning))

    return run


def read_csv(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_classes_and_their_names_reach_every_output(tmp_path, track, capsys):
    sequence = Sequence("a", VIDEO, walkers((0, 2, 5)), names={0: 'bus, "long"', 2: "=1+1"})
    source = Source("a", lambda: sequence, tmp_path, (tmp_path / "a.json",))
    assert track([source], csv=True, cvat=True, zip=True, annotate=True) == ""
    assert set(np.loadtxt(tmp_path / "out/a.txt", delimiter=",")[:, 7]) == {0, 2, 5}
    named = {(row["class"], row["name"]) for row in read_csv(tmp_path / "out/a.csv")}
    assert named == {("0", 'bus, "long"'), ("2", "'=1+1"), ("5", "")}
    submitted = zipfile.ZipFile(tmp_path / "out/submission.zip").read("a.txt").splitlines()
    assert np.loadtxt(submitted, delimiter=",")[:, 7:].tolist() == [[-1, -1, -1]] * 60
    assert zipfile.is_zipfile(tmp_path / "out/a.cvat.zip") and "class_5" in capsys.readouterr().out
    with pytest.raises(InputError, match="cannot go with --every"):
        track([source], cvat=True, every=2)


def test_another_clips_result_is_not_replaced(tmp_path, track):
    monday, tuesday = clips(tmp_path / "monday", "a"), clips(tmp_path / "tuesday", "a", table=walkers((0, 0)))
    assert track(monday) == track(monday) == ""
    before = (tmp_path / "out/a.txt").read_text()
    with pytest.raises(InputError, match=r"a\.txt is the result of .*monday.*--overwrite"):
        track(tuesday)
    with pytest.raises(InputError, match="two clips of the same name"):
        track(monday + tuesday, overwrite=True)
    assert (tmp_path / "out/a.txt").read_text() == before
    track(tuesday, overwrite=True)
    assert (tmp_path / "out/a.txt").read_text() != before
    shutil.rmtree(tmp_path / "tuesday")
    track(monday)
    (tmp_path / "out/.stpp/a.json").write_text("[1")
    track(monday)
    assert (tmp_path / "out/a.txt").read_text() == before


def test_the_filter_does_not_replace_another_clips_detections(tmp_path):
    monday, tuesday = clips(tmp_path / "monday", "a"), clips(tmp_path / "tuesday", "a", table=walkers((0, 0)))
    model, cleaned = store.load("none"), tmp_path / "out/a/det/det.txt"
    for _ in range(2):
        filter_sources(model, monday, tmp_path / "out")
    with pytest.raises(InputError, match=r"det\.txt is the result of .*monday.*--overwrite"):
        filter_sources(model, tuesday, tmp_path / "out")
    assert cleaned.read_text().count("\n") == 20
    filter_sources(model, tuesday, tmp_path / "out", overwrite=True)
    assert cleaned.read_text().count("\n") == 40


def test_each_file_of_a_folder_is_parsed_once(tmp_path, monkeypatch):
    parsed, read_file = [], finder.read_file
    monkeypatch.setattr(finder, "read_file", lambda path, hints: parsed.append(path.name) or read_file(path, hints))
    (tmp_path / "a.txt").write_text("1,-1,5,5,20,40,0.9\n")
    (tmp_path / "b.csv").write_text("camera,frame,left,top,width,height\nnorth,1,5,5,20,40\nsouth,1,9,5,20,40\n")
    (tmp_path / "c.json").write_text('[{"image_id": 1, "bbox": [7, 5, 20, 40], "score": 0.9}]')
    sources = file_sources(tmp_path, None, Hints(fps=10, image_size=(64, 64)))
    assert parsed == ["b.csv", "c.json"]  # another shard's plain table is never parsed
    assert [source.read().detections.boxes[0, 0] for source in sources] == [5, 5, 9, 7]
    assert sorted(parsed) == ["a.txt", "b.csv", "c.json"]


STUCK = """
import pathlib, sys, threading
from stpp_jax.commands import cli
from tracking.io.atomic import replacing
from tracking.threads import in_parallel

def work(path):
    with replacing(path) as scratch:
        scratch.write_text("half")
        print(flush=True)
        threading.Event().wait()

cli.run(lambda: in_parallel(work, [pathlib.Path("a.txt")]))
"""


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_waits_for_no_work_and_leaves_no_scratch_file_for_good(tmp_path, ending, status):
    (tmp_path / "a.txt").write_text("earlier")
    with subprocess.Popen([sys.executable, "-c", STUCK], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        atomic.write_text(tmp_path / "b.txt", "beside a run that is alive")
        assert len(list(tmp_path.glob(".*.part"))) == 1
        process.send_signal(ending)
    if ending == signal.SIGKILL:
        atomic._sweep.cache_clear()  # as in a new process
        atomic.write_text(tmp_path / "b.txt", "after it")
    assert process.returncode == status and (tmp_path / "a.txt").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.txt", "b.txt"]


def test_the_manuals_recipe_runs_on_a_local_cluster(tmp_path, monkeypatch):
    from distributed import LocalCluster

    clips(tmp_path / "in", *"abcde")
    (tmp_path / "in/c/det/det.txt").write_text("1,-1,oops,1,5,5,1\n")
    page, names = (Path(__file__).parents[2] / "docs/batches.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    flags = [f"--data_dir={tmp_path / 'in'}", f"--output_dir={tmp_path / 'out'}", "--checkpoint=none"]
    layout = {"n_workers": 2, "threads_per_worker": 1, "processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    with LocalCluster(**layout, dashboard_address="127.0.0.1:0") as cluster:
        errors = names["track_on_cluster"](cluster.scheduler_address, flags, 2)
    assert errors.count("\n") == 1 and "c/det/det.txt, line 1" in errors
    assert [path.read_text().count("\n") for path in sorted(tmp_path.glob("out/*.txt"))] == [20] * 4


def test_the_footage_tells_clips_apart_where_it_is_named(tmp_path, track):
    def filmed(folder, footage):
        (tmp_path / footage).mkdir(exist_ok=True)
        return [clips(tmp_path / folder, "a")[0]._replace(footage=tmp_path / footage)]

    track(filmed("one_detector", "north"))
    track(filmed("another_detector", "north"))
    with pytest.raises(InputError, match="north"):
        track(filmed("another_detector", "south"))


def test_a_batch_that_broke_off_resumes(tmp_path, track, monkeypatch):
    sources, write = clips(tmp_path / "in", *"abcd"), command.write_boxes

    def break_off(**job):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(command, "write_boxes", killed_at_d)
            track(sources, **job)

    def killed_at_d(path, *arguments):
        if path.stem == "d":
            raise KeyboardInterrupt
        write(path, *arguments)

    break_off()
    clips(tmp_path / "in", "b", table=walkers(scores=0.8))
    (tmp_path / "out/c.txt").unlink()
    assert track(sources) == "a: skipped, since an unfinished run has already tracked it"
    assert sorted(path.stem for path in tmp_path.glob("out/*.txt")) == list("abcd")
    assert track(sources) == ""
    break_off()
    assert track(sources, class_agnostic=True) == ""


def test_a_submission_gathers_its_benchmark_and_names_what_is_missing(tmp_path, track):
    track(clips(tmp_path / "train", "MOT20-01", "MOT20-02", "MOT20-03", "MOT20-05", "mine"))
    said = track(clips(tmp_path / "test", "MOT20-04", "MOT20-06"), zip=True)
    assert "also holds 4" in said and "lacks 2 of the 8" in said and said.endswith("MOT20-07, MOT20-08")
    assert zipfile.ZipFile(tmp_path / "out/submission.zip").namelist() == [f"MOT20-0{k}.txt" for k in range(1, 7)]


def test_a_run_that_keeps_almost_nothing_says_so(tmp_path, track):
    said = track(clips(tmp_path / "in", "a", table=walkers(scores=np.linspace(0.01, 0.08, 20))))
    assert said.startswith("a: kept only 0 of 20 detections. The scores are low") and "the highest is 0.08" in said


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (walkers().replace(boxes=BOX + np.outer(np.arange(20) * 251 % 570, STEP)), "do not go on from frame to frame"),
        (walkers().replace(frames=np.zeros(20, int)), "all in one frame"),
        (walkers(), "too short or too doubtful"),
    ],
)
def test_the_other_causes_of_a_shortfall(table, cause):
    with pytest.warns(UserWarning, match=f"kept only 1 of 20 .*{cause}"):
        warn_of_shortfall("a", table, table[:1], start_score=0.65)


@pytest.mark.parametrize("online", [False, True])
def test_uneven_frames_are_tracked_at_their_own_times(tmp_path, track, online):
    seconds = np.append(np.arange(15), np.arange(30, 45)) / 30
    (folder := tmp_path / "a/det").mkdir(parents=True)
    write_video(path := tmp_path / "a/a.mp4", [np.zeros((120, 240, 3), "u1")] * 30, (240, 120), 30, seconds)
    (folder / "det.txt").write_text("".join(f"{k},-1,{100 * t},10,30,80,0.9\n" for k, t in enumerate(seconds, 1)))
    track(folder_sources(path.parent, Hints()), csv=True, annotate=True, online=online)
    rows = read_csv(tmp_path / "out/a.csv")
    assert {row["id"] for row in rows} == {"1"} and len(rows) >= 27
    assert all(float(row["seconds"]) == round(seconds[int(row["frame"]) - 1], 4) for row in rows)
    film = tmp_path / "out/a.mp4"
    np.testing.assert_allclose(own_times(film, describe_footage(film)), seconds)
