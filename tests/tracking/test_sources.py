import json

import numpy as np
import pytest

from tracking.errors import InputError
from tracking.io.hints import Hints
from tracking.io.sequences import read_sequence, write_sequence
from tracking.io.sources import file_source
from tracking.io.videos import write_video

KNOWN = Hints(fps=10, image_size=(200, 100))
MOT = "1,-1,10,20,40,60,0.9,0,-1,-1\n1,-1,100,10,80,20,0.5,2,-1,-1\n3,-1,12,20,40,60,0.8,0,-1,-1\n"
COCO = [
    {"image_id": 1, "category_id": 0, "bbox": [10, 20, 40, 60], "score": 0.9},
    {"image_id": "clip2_0001.jpg", "category_id": 2, "bbox": [100, 10, 80, 20], "score": 0.5},
    {"image_id": 3, "category_id": 0, "bbox": [12, 20, 40, 60], "score": 0.8},
]
YOLO = {
    "labels/clip2_1.txt": "0 0.15 0.5 0.2 0.6 0.9\n2 0.7 0.2 0.4 0.2 0.5\n",
    "labels/clip2_3.TXT": "0 0.16 0.5 0.2 0.6 0.8\r\n",
    "labels/classes.txt": "person\nbicycle\ncar\n",
}
FORMATS = {"a.txt": {"a.txt": MOT}, "a.json": {"a.json": json.dumps(COCO)}, "labels": YOLO}


def read(folder, name, files, hints=KNOWN, video=None):
    for path, text in files.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)
    return file_source(folder / name, video, hints).read()


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """Twelve frames, each 20 brighter than the last."""
    path = tmp_path_factory.mktemp("video") / "clip.mp4"
    write_video(path, (np.full((100, 200, 3), 20 * k, np.uint8) for k in range(12)), (200, 100), 10)
    return path


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_detections(tmp_path, name):
    sequence = read(tmp_path, name, FORMATS[name])
    table = sequence.detections
    assert (sequence.video[:4], sequence.first_frame) == ((200, 100, 10, 3), 1)
    assert (table.frames.tolist(), table.classes.tolist(), table.scores.tolist()) == (
        [0, 0, 2],
        [0, 2, 0],
        [0.9, 0.5, 0.8],
    )
    np.testing.assert_allclose(table.boxes, [[10, 20, 50, 80], [100, 10, 180, 30], [12, 20, 52, 80]])
    assert read(tmp_path, name, {}, KNOWN._replace(classes=(2,))).detections.scores.tolist() == [0.5]
    with pytest.raises(InputError, match="no detection of a chosen class: it has 0, 2"):
        read(tmp_path, name, {}, KNOWN._replace(classes=(5,)))


@pytest.mark.parametrize(
    ("name", "files"), [("a.txt", {"a.txt": ""}), ("a.json", {"a.json": "[]"}), ("l", {"l/a_1.txt": ""})]
)
def test_an_empty_file_is_an_empty_sequence(tmp_path, name, files):
    assert len(read(tmp_path, name, files).detections) == 0


def test_an_empty_label_file_can_show_that_frames_count_from_zero(tmp_path):
    sequence = read(tmp_path, "labels", YOLO | {"labels/clip2_0.txt": ""})
    assert (sequence.first_frame, sequence.detections.frames.tolist()) == (0, [1, 1, 3])


def test_what_is_assumed_is_said(tmp_path):
    (tmp_path / "det").mkdir()
    (tmp_path / "det/det.txt").write_text(MOT)
    with pytest.warns(UserWarning, match=r"no seqinfo\.ini, .* --fps=30 --image_size=180x80"):
        assert read_sequence(tmp_path).video[:4] == (180, 80, 30, 3)


def test_classes_survive_being_written(tmp_path):
    write_sequence(tmp_path / "copy", read(tmp_path, "labels", YOLO))
    assert read_sequence(tmp_path / "copy").detections.classes.tolist() == [0, 2, 0]


def test_a_class_that_leaves_early_is_no_sign_of_skipped_frames(tmp_path, video):
    sequence = read(tmp_path, "a.txt", {"a.txt": MOT + "12,-1,1,1,9,9,1,0,-1,-1"}, Hints(classes=(2,)), video)
    assert (sequence.video.length, len(sequence.detections)) == (12, 1)


@pytest.mark.parametrize(
    ("name", "files", "cause"),
    [
        ("a.json", {"a.json": "[{"}, "not JSON: .*line 1"),
        ("a.json", {"a.json": "[" * 100_000}, "not JSON"),
        ("a.json", {"a.json": "7"}, "not a list"),
        ("a.json", {"a.json": json.dumps([COCO[0], {"image_id": 2, "bbox": "1234"}])}, "entry 2"),
        ("a.json", {"a.json": json.dumps([COCO[0] | {"image_id": "cat"}])}, "entry 1"),
        ("a.json", {"a.json": json.dumps([COCO[0] | {"image_id": 10**12}])}, "entry 1: .*limit"),
        ("a.json", {"a.json": json.dumps([COCO[0] | {"score": 10**400}])}, "entry 1"),
        ("l", {"l/a_1.txt": "0 .5 .5 .1 .1\n0 .5 .5 .1 x\n"}, r"a_1\.txt, line 2"),
        ("l", {"l/a_1.txt": "0 .5 .5 .1 .1", "l/a_2.txt": "\n0.5 .5 .5 .1 .1"}, r"a_2\.txt, line 2: the class"),
        ("l", {"l/a_1.txt": "0 50 50 10 10"}, "not in fractions"),
        ("l", {"l/a_1.txt": "0 .1 .1 .2 .1 .2 .2 .1 .2"}, "polygon"),
        ("l", {"l/a_1000000000000.txt": ""}, "limit"),
        ("l", {"l/a_1.txt": "", "l/b_2.txt": ""}, "several videos"),
        ("l", {"l/a_1.txt": "", "l/a_01.txt": ""}, "same number"),
        ("a.txt", {"a.txt": "1,-1,900,20,40,60,1"}, "outside the 200×100 pixels"),
    ],
)
def test_bad_input_is_named(tmp_path, name, files, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, name, files)


def test_the_video_gives_the_size_the_rate_and_every_nth_picture(tmp_path, video):
    sequence = read(tmp_path, "labels", YOLO, Hints(every=4), video)
    assert sequence.video[:4] == (200, 100, 2.5, 3)
    assert [picture.mean() for picture in sequence.frames.read()] == pytest.approx([60, 140, 220], abs=4)


@pytest.mark.parametrize(
    ("text", "hints", "cause"),
    [
        (MOT, Hints(), r"spans 3 frames, but .*clip\.mp4 has 12: pass --every"),
        (MOT + "13,-1,1,1,9,9,1,0,-1,-1", Hints(), r"spans 13 frames, but .*clip\.mp4 has only 12"),
        (MOT, Hints(image_size=(400, 200)), r"clip\.mp4 is 200×100 pixels"),
    ],
)
def test_a_video_that_disagrees_is_named(tmp_path, video, text, hints, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "a.txt", {"a.txt": text}, hints, video)


@pytest.mark.parametrize("name", FORMATS)
def test_damage_never_gives_another_error(tmp_path, name):
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(200):
        path, text = next(iter(FORMATS[name].items()))
        letters = list(text)
        for place in rng.integers(len(text), size=rng.integers(1, 4)):
            letters[place] = rng.choice([*',;\t "#\n\0-.e9[]{}:', "", "inf", "NaN", "null", "1e400"])
        try:
            outcomes.add(bool(np.isfinite(read(tmp_path, name, {path: "".join(letters)}).detections.boxes).all()))
        except InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
