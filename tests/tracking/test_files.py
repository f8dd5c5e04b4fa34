import tracemalloc

import numpy as np
import pytest

from tracking.errors import InputError
from tracking.io.annotations import Annotation
from tracking.io.atomic import replacing
from tracking.io.results import write_boxes
from tracking.io.sequences import find_sequences, read_sequence, read_video_info
from tracking.io.tables import read_table
from tracking.io.truth import read_labels, read_tracks

CLEAN = "1,-1,10.5,20,30,60,0.9,-1,-1,-1\n1,-1,50,20,30,60,0.5,-1,-1,-1\n3,-1,12,21,30,60,0.8,-1,-1,-1\n"
INFO = "[Sequence]\nframeRate=25\nseqLength=5\nimWidth=640\nimHeight=480\n"
CORNERS = "".join(f"1,-1,{k},20,{k + 30},80,0.9\n" for k in range(0, 200, 10))
ROWS = [(1, 10.5, 20, 30, 60, 0.9), (1, 50, 20, 30, 60, 0.5), (3, 12, 21, 30, 60, 0.8)]


def written(header, row):
    names = [dict(zip("fxywhs", values, strict=True), i=i) for i, values in enumerate(ROWS)]
    names = [n | {"r": n["x"] + n["w"], "b": n["y"] + n["h"]} for n in names]
    return "\n".join([header, *(row.format(**n) for n in names)])


FORMS = {
    "index and name": written(",frame,x1,y1,x2,y2,conf,name,note", '{i},{f},{x},{y},{r},{b},{s},car,"a, b"'),
    "supervision": written("x_min,y_min,x_max,y_max,confidence,tracker_id,frame_index", "{x},{y},{r},{b},{s},,{f}"),
    "prefixes": written("frame,box_x1,box_y1,box_x2,box_y2,probability", "{f},{x},{y},{r},{b},{s}"),
    "corners from 0": written("frame,x0,y0,x1,y1,score", "{f},{x},{y},{r},{b},{s}"),
    "numbered header": written("0,1,2,3,4,5,6", "{f},-1,{x},{y},{w},{h},{s}"),
    "numbered with index": written(",0,1,2,3,4,5,6", "{i},{f},-1,{x},{y},{w},{h},{s}"),
    "image names": written("filename,width,height,xmin,ymin,xmax,ymax,score", "a_{f}.jpg,99,99,{x},{y},{r},{b},{s}"),
    "spaced header": written("# frame x1 y1 x2 y2 score", "{f} {x} {y} {r} {b} {s}"),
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


def read(tmp_path, text, columns=""):
    (tmp_path / "det.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    (raw,) = read_table(tmp_path / "det.txt", tuple(columns.split()), {}).values()
    return raw.table("det.txt", 5, (100, 100))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(tmp_path, form):
    table, first_frame = read(tmp_path, FORMS[form])
    assert first_frame == 1
    assert table.frames.tolist() == [0, 0, 2]
    assert table.boxes.tolist() == [[10.5, 20, 40.5, 80], [50, 20, 80, 80], [12, 21, 42, 81]]
    assert table.scores.tolist() == [0.9, 0.5, 0.8]


def test_plain_numbers_take_little_memory(tmp_path):
    read(tmp_path, CLEAN)  # loads the compiled code
    text = "".join(f"{1 + k % 5},-1,{k},20.25,30.5,60.75,0.9,-1,-1,-1\n" for k in range(20_000)).encode()
    tracemalloc.start()
    table, _ = read(tmp_path, text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(table) == 20_000 and peak < 200 * len(table)


@pytest.mark.parametrize("text", ["", "\n\n", "frame,id,x,y,w,h,score\n"])
def test_an_empty_file_has_no_boxes(tmp_path, text):
    assert len(read(tmp_path, text)[0]) == 0


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("", "- frame x1 y1 x2 y2 score"),
        ("a,b,c,d,e,f,g", "- frame x1 y1 x2 y2 score"),
        ("n,t,x1,y1,x2,y2,sureness", "frame=t score=sureness class=-"),
    ],
)
def test_the_user_may_name_the_columns(tmp_path, header, columns):
    table, _ = read(tmp_path, written(header, "{i},{f},{x},{y},{r},{b},{s}"), columns)
    assert (table.boxes[0].tolist(), table.scores.tolist()) == ([10.5, 20, 40.5, 80], [0.9, 0.5, 0.8])


@pytest.mark.parametrize(
    ("columns", "cause"),
    [("frame what", "has 'what'"), ("frame x y", "box's width"), ("score=p", "no column called 'p'"), ("a=b", "ROLE")],
)
def test_bad_names_for_columns(tmp_path, columns, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, CLEAN, columns)


@pytest.mark.parametrize(("word", "names"), [("car", {0: "car"}), ("−1", {})])
def test_words_in_column_8_are_class_names(tmp_path, word, names):
    (tmp_path / "det.txt").write_text(f"1,-1,5,5,9,9,0.5,{word}", encoding="utf-8")
    assert read_table(tmp_path / "det.txt", (), {})[""].names == names


def test_fractions_under_a_header_are_scaled(tmp_path):
    assert read(tmp_path, "frame,cx,cy,w,h\n1,.5,.5,.25,.5\n")[0].boxes.tolist() == [[37.5, 25, 62.5, 75]]


def test_dropping_most_rows_is_said(tmp_path):
    with pytest.warns(UserWarning, match="leaving out 4 of 7 boxes, because their width or height"):
        read(tmp_path, CLEAN + "2,-1,5,5,-3,10,0.9\n" * 4)


def test_frames_from_zero_are_written_back_from_zero(tmp_path):
    write_boxes(tmp_path / "out.txt", *read(tmp_path, "0,-1,1,2,3,4\n"))
    assert (tmp_path / "out.txt").read_text() == "0,-1,1.00,2.00,3.00,4.00,1.0000,-1,-1,-1\n"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("2,-1,ten,20,30,60,0.9", "expected a number for the"),
        ("2,-1,10,20", "expected a number for the"),
        ("2,-1,,20,30,60,0.9,1", "expected a number for the"),
        ("2,-1,inf,20,30,60,0.9", "not finite"),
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
    with pytest.raises(InputError, match="line 1: expected a number for the score"):
        read(tmp_path, "1,-1,10,20,30,60\n" + CLEAN)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("hello\n", "line 1"),
        ("id,time,x,y,w,h\n" + CLEAN, "no column for the frame"),
        ("frame,id,x1,y1,x2,high,score\n" + CLEAN, "no column for the box's height: call them left, top"),
        (CLEAN.replace(".", ","), "decimal commas"),
        ("1;-1;10;20;30;60;0,9\n1;-1;1.080;20;30;60;0,9\n", "line 2: there is a point"),
        ("t,who,a,b,c,d,e\n" + CLEAN, "no column for the frame"),
        ("frame,x,y,w,h,sureness\n1,5,5,9,9,0.5\n2,5,5,9,9,0.6\n", "pass --columns=score=sureness"),
        ("frame,x,y,w,h,score,kind\n1,5,5,9,9,1,0\n2,5,5,9,9,1,2\n", "pass --columns=class=kind"),
        ("frame,x,y,w,h,score\n1,1,5,5,9,9,0.5\n", "line 2: the row has more columns than the header"),
        ("frame,x,y,w,h\n1,.5,.5,.1,.1\n", "a centre or a corner"),
        ("frame,x1,y1,x2,y2,x3,y3,x4,y4\n1,1,1,5,1,5,5,1,5\n", "polygon"),
        ("image,x,y,w,h\na_1.jpg,5,5,9,9\ncat.jpg,5,5,9,9\n", "line 3: expected an image's name"),
        ("1,-1,.5,.5,.1,.1,.9\n", "no header, and its boxes are in fractions"),
        ("1,10,20,40,80,.9,0\n", "column 6 looks like a score"),
        (CORNERS, "look like the right and the bottom"),
        ("1,-1,1,1,1,1\n" * 5000, "4,096 boxes"),
    ],
)
def test_files_that_are_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", ["clean", "decimal commas", "spaces", "index and name", "numbered with index"])
def test_damage_never_gives_another_error(tmp_path, form):
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(120):
        text = list(FORMS[form])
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
