import numpy as np
import pytest

from tracking.errors import InputError
from tracking.io import mot
from tracking.io.annotations import Annotation
from tracking.io.atomic import replacing
from tracking.io.results import write_boxes
from tracking.io.sequences import find_sequences, read_sequence, read_video_info
from tracking.io.truth import read_labels, read_tracks

CLEAN = "1,-1,10.5,20,30,60,0.9,-1,-1,-1\n1,-1,50,20,30,60,0.5,-1,-1,-1\n3,-1,12,21,30,60,0.8,-1,-1,-1\n"
INFO = "[Sequence]\nframeRate=25\nseqLength=5\nimWidth=640\nimHeight=480\n"
FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title and header": "Camera 2, 3 May 2024\n\nFrame,id,x,y,w,h,conf,x,y,z\n" + CLEAN,
    "dated title": "2024, camera two\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n,,,\n \n"),
    "seven columns": CLEAN.replace(",-1,-1,-1", ""),
    "trailing commas": CLEAN.replace(",-1,-1,-1", ",,"),
    "unsorted": "".join(CLEAN.splitlines(keepends=True)[::-1]),
    "float frames": CLEAN.replace("1,-1,10", "1.0,-1,10").replace("\n3,", "\n3.000e+00,"),
    "ragged ends": CLEAN.replace("0.5,-1,-1,-1", "0.5,person"),
    "corners": "Frame,X1 (px),Y1,X2,Y2,Conf\n-,px,px,px,px,-\n"
    "1,10.5,20,40.5,80,0.9\n1,50,20,80,80,0.5\n3,12,21,42,81,0.8\n",
    "centres": "score;frame;cx;cy;w;h\n0,9;1;25,5;50;30;60\n0,5;1;65;50;30;60\n0,8;3;27;51;30;60\n",
    "our own table": "frame,seconds,id,class,left,top,width,height,score,interpolated\n"
    "1,0,1,0,10.5,20,30,60,0.9,0\n1,0,2,0,50,20,30,60,0.5,0\n3,0.08,1,0,12,21,30,60,0.8,0\n",
    "empty box": CLEAN + "2,-1,5,5,0,10,0.9,-1,-1,-1\n",
}


def read(tmp_path, text):
    (tmp_path / "det.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return mot.read_detections(tmp_path / "det.txt", length=5)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(tmp_path, form):
    table, first_frame = read(tmp_path, FORMS[form])
    assert first_frame == 1
    assert table.frames.tolist() == [0, 0, 2]
    assert table.boxes.tolist() == [[10.5, 20, 40.5, 80], [50, 20, 80, 80], [12, 21, 42, 81]]
    assert table.scores.tolist() == [0.9, 0.5, 0.8]


@pytest.mark.parametrize("text", ["", "\n\n", "frame,id,x,y,w,h,score\n"])
def test_an_empty_file_has_no_boxes(tmp_path, text):
    assert len(read(tmp_path, text)[0]) == 0


def test_frames_from_zero_are_written_back_from_zero(tmp_path):
    write_boxes(tmp_path / "out.txt", *read(tmp_path, "0,-1,1,2,3,4\n"))
    assert (tmp_path / "out.txt").read_text() == "0,-1,1.00,2.00,3.00,4.00,1.0000,-1,-1,-1\n"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,-1,ten,20,30,60,0.9", "expected 7 numbers"),
        ("2,-1,10,20", "expected 7 numbers"),
        ("2,-1,,20,30,60,0.9,1", "expected 7 numbers"),
        ("2,-1,nan,20,30,60,0.9", "not finite"),
        ("2.5,-1,10,20,30,60,0.9", "whole number"),
        ("6,-1,10,20,30,60,0.9", "seqLength"),
        ("1000000000000,-1,10,20,30,60,0.9", "limit"),
        ("2,-1,1e9,20,30,60,0.9", "pixels"),
    ],
)
def test_a_bad_row_is_named_wherever_it_stands(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"det.txt, line 5: .*{cause}"):
        read(tmp_path, f"{CLEAN}\n{row}\n")
    with pytest.raises(InputError, match=r"det\.txt, line 1: "):
        read(tmp_path, f"{row}\n{CLEAN}")


def test_a_first_row_without_a_score_does_not_cost_the_others_theirs(tmp_path):
    with pytest.raises(InputError, match="line 1: expected 7 numbers"):
        read(tmp_path, "1,-1,10,20,30,60\n" + CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("hello\n", "line 1"),
        ("id,time,x,y,w,h\n" + CLEAN, "id in column 1, but no column that is called frame"),
        ("frame,id,x1,y1,x2,high,score\n" + CLEAN, "no column that is called height"),
        (CLEAN.replace(".", ","), "decimal commas"),
        ("1;-1;10;20;30;60;0,9\n1;-1;1.080;20;30;60;0,9\n", "line 2: there is a point"),
        ("frame,id,class,x,y,w,h,name,score\n1,1,0,5,5,9,9,cat,0.5\n", "the score, 9, is not all numbers"),
        ("1,-1,1,1,1,1\n" * 5000, "4,096 boxes"),
    ],
)
def test_files_that_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_damage_never_gives_another_error(tmp_path):
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(300):
        text = list(CLEAN)
        for place in rng.integers(len(text), size=rng.integers(1, 5)):
            text[place] = rng.choice([*',;\t "#\n\0-.e9', "", "inf", "1e400"])
        try:
            outcomes.add(bool(np.isfinite(read(tmp_path, "".join(text))[0].boxes).all()))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_ten_column_ground_truth_has_no_classes(tmp_path):
    for row, label in (("1,1,5,5,9,9,1,7,0.5", 7), ("1,1,5,5,9,9,1,7,5.5,0", 1)):
        (tmp_path / "gt.txt").write_text(row)
        assert read_labels(Annotation("clip", tmp_path / "gt.txt"), "own").boxes.true_classes.tolist() == [label]


def test_an_identity_may_not_repeat_in_a_frame(tmp_path):
    (tmp_path / "r.txt").write_text("1,4,5,5,9,9,1\n1,4,50,5,9,9,1\n")
    with pytest.raises(InputError, match="line 2: the identity appears twice"):
        read_tracks(tmp_path / "r.txt", 1, 5)


def test_sequence_info_in_any_letter_case(tmp_path):
    (tmp_path / "SeqInfo.INI").write_text("\ufeff" + INFO.upper().replace("=", " = "))
    assert read_video_info(tmp_path)[:4] == (640, 480, 25, 5)


@pytest.mark.parametrize(
    ("text", "cause"),
    [(INFO.replace("imWidth", "w"), "no imWidth"), (INFO.replace("25", "0"), "frameRate is 0"), ("x", "seqinfo.ini")],
)
def test_bad_sequence_info(tmp_path, text, cause):
    (tmp_path / "seqinfo.ini").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_video_info(tmp_path)


def test_a_folder_is_one_sequence_or_several(tmp_path, write_scene):
    folders = [write_scene(tmp_path / name) for name in "ab"]
    assert find_sequences(tmp_path) == folders
    assert find_sequences(folders[0]) == folders[:1]
    assert read_sequence(folders[0]).video[:4] == (960, 540, 25, 60)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "result").write_text("old")
    with pytest.raises(OSError, match="full"), replacing(tmp_path / "result") as scratch:
        scratch.write_text("half")
        raise OSError("full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("result", "old")]
