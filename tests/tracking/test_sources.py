import json

import numpy as np
import pytest

from tracking.errors import InputError
from tracking.io.class_names import given_names
from tracking.io.hints import Hints
from tracking.io.sequences import read_sequence, write_sequence
from tracking.io.sources import file_sources
from tracking.io.videos import write_video

KNOWN = Hints(fps=10, image_size=(200, 100))
MOT = "1,-1,10,20,40,60,0.9,0,-1,-1\n1,-1,100,10,80,20,0.5,2,-1,-1\n3,-1,12,20,40,60,0.8,0,-1,-1\n"
COCO = [
    {"image_id": 1, "category_id": 0, "bbox": [10, 20, 40, 60], "score": 0.9},
    {"image_id": "0001.jpg", "category_id": 2, "bbox": [100, 10, 80, 20], "score": 0.5},
    {"image_id": 3, "category_id": 0, "bbox": [12, 20, 40, 60], "score": 0.8},
]
YOLO = {
    "labels/clip2_1.txt": "0 0.15 0.5 0.2 0.6 0.9\n2 0.7 0.2 0.4 0.2 0.5\n",
    "labels/clip2_3.TXT": "0 0.16 0.5 0.2 0.6 0.8\r\n",
    "labels/classes.txt": "person\nbicycle\ncar\n",
}
FORMATS = {"a.txt": {"a.txt": MOT}, "a.json": {"a.json": json.dumps(COCO)}, "labels": YOLO}


def sources_in(folder, name, files, hints=KNOWN, video=None):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return file_sources(folder / name, video, hints)


def read(*arguments):
    first, *_ = [source.read() for source in sources_in(*arguments)]
    return first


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
    with pytest.warns(UserWarning, match="no detection of the class 5: it has 0"):
        assert not len(read(tmp_path, name, {}, KNOWN._replace(classes=(5,))).detections)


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
    copy = read_sequence(tmp_path / "copy")
    assert (copy.detections.classes.tolist(), copy.names) == ([0, 2, 0], {0: "person", 1: "bicycle", 2: "car"})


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
        ("l", {"l/a_1.txt": "0 .5 .5 .1 .1 .9\n0 .5 .5 .1 .1 .9\n0 .5 .5 .1 .1"}, "line 3: .*the 6 values"),
        ("l", {"l/a_1.txt": "0 .9 .9 .01 .01 .5 .5 .51 .5"}, "cannot tell"),
        ("a.json", {"a.json": json.dumps([COCO[0] | {"image_id": 99 * k * k} for k in range(20)])}, "unevenly"),
        ("a.json", {"a.json": json.dumps({"images": [{"id": 1}], "annotations": COCO})}, "entry 2: .*among the images"),
        ("d", {"d/a.txt": MOT, "d/A.json": "[]"}, "both have a clip called a"),
        ("d", {"d/notes.md": ""}, "has no detections"),
        ("l", {"l/a_1000000000000.txt": ""}, "limit"),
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


@pytest.mark.filterwarnings("ignore::UserWarning")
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


def shape_of(kind, rng, centre, size):
    """What Ultralytics writes for an object in that box."""
    if kind in ("polygon", "ragged", "oriented"):
        count = {"polygon": 12, "ragged": 4 * rng.integers(1, 9), "oriented": 4}[kind]
        angles = 2 * np.pi * np.arange(count) / count
        return (centre + size / 2 * np.column_stack([np.sin(angles), -np.cos(angles)])).ravel()
    points = np.column_stack([centre + size * rng.uniform(-0.45, 0.45, (17, 2)), rng.random(17)])
    points[points[:, 2] < 0.2, :2] = 0
    return np.concatenate([centre, size, points[:, : {"box": 0, "flat pose": 2, "pose": 3}[kind]].ravel()])


@pytest.mark.parametrize("kind", ["box", "polygon", "ragged", "oriented", "pose", "flat pose"])
@pytest.mark.parametrize("scored", [False, True])
@pytest.mark.parametrize("identities", [0, 1, 9])
def test_every_kind_of_yolo_row_gives_its_box_and_score(tmp_path, kind, scored, identities):
    rng, files, boxes, scores = np.random.default_rng(identities), {}, [], []
    for frame in range(1, 13):
        centre, size, score = rng.uniform(0.3, 0.7, 2), rng.uniform(0.03, 0.6, 2), rng.uniform(0.1, 1)
        identity = [1 + frame % identities] if identities and frame > 2 else []
        row = [2, *shape_of(kind, rng, centre, size), *[score] * scored, *identity]
        files[f"labels/a_{frame}.txt"] = " ".join(f"{value:g}" for value in row)
        boxes.append(np.concatenate([centre - size / 2, centre + size / 2]) * (200, 100, 200, 100))
        scores.append(score if scored else 1)
    table = read(tmp_path, "labels", files).detections
    np.testing.assert_allclose(table.boxes, boxes, atol=0.01)
    np.testing.assert_allclose(table.scores, scores, atol=1e-4)


def test_coco_images_give_the_frames_and_categories_the_names(tmp_path):
    images = [{"id": 1, "file_name": "a_9_jpg.rf.3f7.jpg"}, {"id": 3, "file_name": "a_2_jpg.rf.e21.jpg"}]
    entries = [{"image_id": k, "category_id": 7, "bbox": [1, 2, 3, 4], "confidence": k / 4} for k in (1, 3)]
    content = {"images": images, "annotations": entries, "categories": [{"id": 7, "name": "bus"}]}
    sequence = read(tmp_path, "a.json", {"a.json": json.dumps(content)}, KNOWN._replace(classes=("Bus",)))
    assert (sequence.detections.frames.tolist(), sequence.detections.scores.tolist()) == ([1, 8], [0.75, 0.25])


NAMED = "frame,x,y,w,h,score,label\n1,5,5,9,9,.5,car\n1,50,5,9,9,.9,bus\n"


@pytest.mark.parametrize(
    ("files", "class_names", "number"),
    [
        ({"a.txt": MOT, "classes.txt": "person\nbicycle\ncar\n"}, None, 2),
        ({"a.txt": MOT, "labels.txt": "0: person\n2: car\n"}, None, 2),
        ({"a.txt": MOT}, "coco", 2),
        ({"a.txt": NAMED}, None, 1),
        ({"a.txt": NAMED}, "coco91", 3),
        ({"a.txt": "frame,x,y,w,h,score,class,name\n1,5,5,9,9,.5,4,car\n1,50,5,9,9,.9,0,bus\n"}, None, 4),
    ],
)
def test_a_class_is_chosen_by_its_name(tmp_path, files, class_names, number):
    hints = KNOWN._replace(classes=("car",), class_names=class_names and given_names(class_names))
    sequence = read(tmp_path, "a.txt", files, hints)
    assert (sequence.detections.scores.tolist(), sequence.detections.classes.tolist()) == ([0.5], [number])
    assert sequence.names[number] == "car"


def test_a_table_of_boxes_is_no_list_of_names(tmp_path):
    with pytest.raises(InputError, match="no names for its classes, such as 'car'"):
        read(tmp_path, "a.txt", {"a.txt": MOT, "labels.txt": MOT}, KNOWN._replace(classes=("car",)))


LABEL = "0 .5 .5 .1 .1"


def coco_of(*images):
    return json.dumps([COCO[0] | {"image_id": image} for image in images])


@pytest.mark.parametrize(
    ("name", "files", "clips"),
    [
        ("labels", {"labels/camA_1.txt": LABEL, "labels/camB_1.txt": LABEL}, ["camA", "camB"]),
        ("run", {"run/labels/cam1_7.txt": LABEL}, ["cam1"]),
        ("street/labels", {"street/labels/frame_0001.txt": LABEL}, ["street"]),
        ("d", {"d/a/labels/1.txt": LABEL, "d/b/1.txt": LABEL}, ["a", "b"]),
        ("d", {"d/cam1.txt": MOT, "d/cam2.txt": MOT.replace(",", " "), "d/classes.txt": "cat"}, ["cam1", "cam2"]),
        ("street/det.txt", {"street/det.txt": MOT}, ["street"]),
        ("a.json", {"a.json": coco_of("camA_1", "camB_1")}, ["camA", "camB"]),
        ("a.json", {"a.json": coco_of("x/img1/01.jpg", "y/img1/01.jpg")}, ["x", "y"]),
        ("predictions.json", {"predictions.json": coco_of("street_1")}, ["street"]),
        ("a.csv", {"a.csv": "camera,frame,x,y,w,h\n01,1,5,5,9,9\n02,1,5,5,9,9"}, ["a_01", "a_02"]),
        ("a.csv", {"a.csv": "video,frame,x,y,w,h\nv/x.mp4,1,5,5,9,9\n../y.mp4,1,5,5,9,9"}, ["x", "y"]),
    ],
)
def test_clips_are_found_and_named(tmp_path, name, files, clips):
    sources = sources_in(tmp_path, name, files)
    assert [source.name for source in sources] == [source.read().name for source in sources] == clips
    assert len({len(source.read().detections) for source in sources}) == 1


def test_a_bad_file_does_not_stop_the_others(tmp_path):
    bad, good = sources_in(tmp_path, "d", {"d/a.json": "{", "d/b.txt": MOT})
    assert len(good.read().detections) == 3
    with pytest.raises(InputError, match="not JSON"):
        bad.read()


def test_videos_are_matched_by_name(tmp_path, video):
    files = {"labels/clip_12.txt": LABEL, "labels/other_12.txt": LABEL}
    filmed, unfilmed = sources_in(tmp_path, "labels", files, Hints(), video.parent)
    assert (filmed.footage, filmed.read().video.length) == (video, 12)
    with pytest.raises(InputError, match=r"needs one video called other, .* and has none"):
        unfilmed.read()
    with pytest.warns(UserWarning, match="of 2 clips, taking only clip"):
        assert len(sources_in(tmp_path, "labels", {}, Hints(), video)) == 1
    assert sources_in(tmp_path, "det.txt", {"det.txt": MOT}, Hints(), video)[0].name == "clip"
