import zipfile

import numpy as np
import pytest

from tracking.errors import InputError
from tracking.io import cvat
from tracking.io.annotations import Annotation, annotations_of, find_annotations
from tracking.io.sequences import Sequence
from tracking.io.truth import read_labels, read_positions, read_tracks, read_truth
from tracking.metrics.evaluation import evaluate, evaluate_labels
from tracking.metrics.matching import counted
from tracking.table import BoxTable, Video

FRAMES = range(1, 5)
NAMES = "car\r\nperson\r\nbus\r\n"


def rows(*objects, ending=""):
    """Each object stands still: its identity, its place in a row, column 7 and its class."""
    lines = (f"{f},{i},{100 * x},0,40,40,{flag},{kind},{ending or 1}" for f in FRAMES for i, x, flag, kind in objects)
    return "\r\n".join(lines) + "\r\n"


def result(*objects):
    return rows(*((identity, place, 0.9, kind) for identity, place, kind in objects), ending="-1,-1")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def export(path, boxes, prefix=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{prefix}gt/gt.txt", boxes)
        archive.writestr(f"{prefix}gt/labels.txt", NAMES)
        archive.writestr(f"{prefix}img1/frame_000000.jpg", b"\xff")
    return path


THREE = rows((1, 0, 1, 1), (2, 1, 1, 2), (3, 2, 1, 3))


@pytest.mark.parametrize(
    ("marks", "benchmark", "counting"),
    [
        ({1: 1, 2: 0, 7: 0}, None, [1]),
        ({1: 1, 2: 1, 3: 1}, None, [1, 2, 3]),
        ({3: 1}, None, [3]),
        ({0: 1, 7: 1}, None, [0, 7]),
        (dict.fromkeys(range(1, 9), 1), None, list(range(1, 9))),
        ({1: 1, 2: 1, 3: 0}, None, "never class 3.*--benchmark"),
        ({1: 1, 7: 1}, None, "1, 7 may be.*--benchmark"),
        ({1: 1, 7: 1}, "own", [1, 7]),
        ({1: 1, 7: 1}, "MOT17", [1]),
        ({1: 1, 20: 1}, "MOT17", "line 2.*--benchmark=own"),
    ],
)
def test_whose_labels_they_are(tmp_path, marks, benchmark, counting):
    write(tmp_path, {"gt.txt": rows(*((kind, kind, flag, kind) for kind, flag in marks.items()))})
    annotation = Annotation("clip", tmp_path / "gt.txt")
    if isinstance(counting, str):
        with pytest.raises(InputError, match=counting):
            read_labels(annotation, benchmark)
    else:
        boxes = read_labels(annotation, benchmark).boxes
        assert np.unique(boxes.true_classes[counted(boxes)]).tolist() == counting


@pytest.mark.parametrize("classes", [(2, 0, 5), (-1, -1, -1)], ids=["the detector's classes", "none"])
def test_each_class_has_a_row_whatever_the_result_calls_it(tmp_path, classes):
    car, person, bus = classes
    found = result((7, 0, car), (8, 1, person), (9, 2, bus)).replace("4,9,200", "4,9,900")
    write(tmp_path, {"a/gt/gt.txt": THREE, "a/gt/labels.txt": NAMES, "results/a.txt": found})
    table = evaluate(tmp_path / "a", tmp_path / "results")
    assert {name: (row["FP"], row["FN"]) for name, row in table.items()} == {
        "a": (1, 1),
        "class car": (0, 0),
        "class person": (0, 0),
        "class bus": (1, 1),
        "ALL": (1, 1),
    }


def test_a_class_that_is_false_in_one_clip_is_known_from_another(tmp_path):
    found = result((7, 0, 2), (8, 1, 0), (9, 2, 5))
    write(
        tmp_path, {"gt/a.txt": THREE, "gt/b.txt": rows((1, 0, 1, 1), (2, 1, 1, 2)), "r/a.txt": found, "r/b.txt": found}
    )
    with pytest.warns(UserWarning, match="class 5 seems unlabelled"):
        table = evaluate_labels(tmp_path / "gt", tmp_path / "r")
    assert [table[f"class {number}"]["FP"] for number in (1, 2, 3)] == [0, 0, 4]


def test_one_folder_has_one_set_of_rules(tmp_path):
    write(tmp_path, {"gt/a.txt": THREE, "gt/b.txt": rows((1, 0, 1, 1), (2, 1, 0, 3)), "r/a.txt": "", "r/b.txt": ""})
    with pytest.raises(InputError, match="--benchmark"):
        evaluate_labels(tmp_path / "gt", tmp_path / "r")
    assert evaluate_labels(tmp_path / "gt", tmp_path / "r", "own")["ALL"]["FN"] == 16


def test_ignore_regions_and_small_boxes_excuse_only_what_matches_nothing(tmp_path):
    boxes = ["0,0,40,40", "100,0,40,40", "130,0,40,40", "300,0.1,40,25", "400,0,40,26"]
    files = {
        "a/gt/gt.txt": "1,1,0,0,40,40,1,1,1",
        "a/gt/ignore.txt": "1,-1,0,0,150,50",
        "a/seqinfo.ini": "[Sequence]\nframeRate=10\nseqLength=1\nimWidth=640\nimHeight=480\nminHeight=25\n",
        "results/a.txt": "\n".join(f"1,{identity},{box},1" for identity, box in enumerate(boxes)),
    }
    write(tmp_path, files)
    found = evaluate(tmp_path / "a", tmp_path / "results")["ALL"]
    assert (found["FP"], found["FN"]) == (2, 0)


def test_rows_without_an_identity(tmp_path):
    write(tmp_path, {"some.txt": result((-1, 0, 0), (-1, 1, 0), (4, 2, 0)), "all.txt": result((-1, 0, 0))})
    assert read_tracks(tmp_path / "some.txt", 1, 4).ids.tolist() == [4] * 4
    with pytest.warns(UserWarning, match="4 of 4 rows"):
        assert not len(read_tracks(tmp_path / "all.txt", 1, 4))
    with pytest.warns(UserWarning, match="8 of 12 boxes"):
        boxes = read_labels(Annotation("clip", tmp_path / "some.txt")).boxes
    assert counted(boxes).sum() == 4 and len(np.unique(boxes.ids)) == 9
    with pytest.raises(InputError, match="must be tracks"):
        read_labels(Annotation("clip", tmp_path / "all.txt"))
    with pytest.raises(InputError, match="no world positions"):
        read_positions(tmp_path / "some.txt")


def test_a_header_does_not_hide_column_7(tmp_path):
    annotation, boxes = Annotation("clip", tmp_path / "gt.txt"), rows((1, 0, 1, 1), (2, 1, 0, 1))
    write(tmp_path, {"gt.txt": "frame,id,x,y,w,h,conf,class,visibility\n" + boxes})
    assert counted(read_labels(annotation).boxes).sum() == 4
    write(tmp_path, {"gt.txt": "frame,id,x,y,w,h,wanted,class,visibility\n" + boxes})
    with pytest.raises(InputError, match="call it conf"):
        read_labels(annotation)


def test_the_archive_is_as_cvat_reads_it(tmp_path):
    tracks = BoxTable.of([0, 0, 1], [[1, 2, 11, 22]] * 3, scores=0.4, ids=[0, 1, 1], classes=[5, 0, 0])
    assert cvat.write_archive(tmp_path / "a.cvat.zip", tracks, {5: "school bus"}) == ["class_0", "school bus"]
    with zipfile.ZipFile(tmp_path / "a.cvat.zip") as archive:
        assert archive.namelist() == ["gt/gt.txt", "gt/labels.txt"]
        assert archive.read("gt/gt.txt").startswith(b"1,1,1.00,2.00,10.00,20.00,1,2,1.0\n1,2,")
    (annotation,) = find_annotations(tmp_path)
    truth = read_labels(annotation)
    assert [truth.names[number] for number in truth.boxes.true_classes] == ["school bus", "class_0", "class_0"]
    assert annotation.name == "a" and counted(truth.boxes).all()


def test_cvats_frames_are_the_videos_whatever_the_detector_counts_from(tmp_path):
    (annotation,) = find_annotations(export(tmp_path / "a.zip", THREE, prefix="export/"))
    sequence = Sequence("a", Video(640, 480, 10, 4), BoxTable.of([], []), first_frame=0)
    assert read_truth(annotation, sequence).boxes.frames.min() == 0
    write(tmp_path, {"results/other.txt": "\n".join(f"{frame - 1},1,0,0,40,40,1" for frame in FRAMES)})
    assert evaluate_labels(annotation.path, tmp_path / "results")["class car"]["MOTA"] == 100


def test_labels_find_their_clips_by_name(tmp_path):
    export(tmp_path / "task_cam a.mp4_annotations_2025_01_31_09_30_00_mot 1.1.zip", THREE)
    export(tmp_path / "task_cam_a_2-2023_01_31_09_30_00-mot 1.1.zip", THREE)
    write(tmp_path, {"third/gt/gt.txt": THREE, "my_labels.txt": THREE})
    clips = ["Cam A", "cam_a_2", "third", "my_labels"]
    with pytest.warns(UserWarning, match="no labels for 1 of the 5 clips, such as spare"):
        assert set(annotations_of([*clips, "spare"], tmp_path)) == set(clips)
    with pytest.raises(InputError, match="named after none"):
        annotations_of(clips[1:], tmp_path)
    export(tmp_path / "third.cvat.zip", THREE)
    with pytest.raises(InputError, match="both labels of third"):
        find_annotations(tmp_path)


def test_a_bad_archive_is_refused_in_one_line(tmp_path, monkeypatch):
    annotation = Annotation("a", export(tmp_path / "a.zip", THREE + "5,1,x"))
    with pytest.raises(InputError, match=r"a\.zip/gt/gt\.txt, line 13"):
        read_labels(annotation)
    whole, rng = export(annotation.path, THREE).read_bytes(), np.random.default_rng(0)
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[rng.integers(len(whole))] = rng.integers(256)
        annotation.path.write_bytes(damaged)
        try:
            assert len(read_labels(annotation).boxes) in (0, 12)
        except InputError as error:
            assert "\n" not in str(error)
    monkeypatch.setattr(cvat, "MAX_TEXT_BYTES", 100)
    with pytest.raises(InputError, match="limit"):
        read_labels(Annotation("a", export(annotation.path, THREE)))
