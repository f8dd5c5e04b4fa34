import json
import re
import shlex
import zipfile
from pathlib import Path

import numpy as np
import pytest

from stpp_jax.training.examples import read_examples
from stpp_jax.training.labels import label_detections
from tracking.io.videos import write_video
from tracking.metrics.matching import match
from tracking.simulation.street import street_scene

RECIPE = Path(__file__).parents[2] / "docs/labelling.md"
NAMES = ("person", "car", "bus")
LENGTH = 40


def write_detections(path, detections, truth):
    """The class of an object goes by its identity. False boxes are people."""
    classes = np.append(truth.ids % len(NAMES), 0)[match(detections, truth, 0.2)]
    rows = zip(detections.frames + 1, detections.boxes, detections.scores, classes, strict=True)
    lines = [f"{frame},{','.join(map(str, box))},{score},{NAMES[k]}" for frame, box, score, k in rows]
    path.write_text("\n".join(["frame,x1,y1,x2,y2,score,name", *lines]))


def correct(draft, export, truth):
    """Stands in for CVAT, whose task lists the labels in an order of its own."""
    with zipfile.ZipFile(draft) as archive:
        labels = archive.read("gt/labels.txt").decode().split()[::-1]
    assert sorted(labels) == sorted(NAMES)
    numbers = np.array([labels.index(name) + 1 for name in NAMES])[truth.ids % len(NAMES)]
    rows = zip(truth.frames + 1, truth.ids, truth.boxes, numbers, strict=True)
    lines = [f"{frame},{who},{x},{y},{x2 - x},{y2 - y},1,{k},1.0\r\n" for frame, who, (x, y, x2, y2), k in rows]
    with zipfile.ZipFile(export, "w") as archive:
        archive.writestr("gt/gt.txt", "".join(lines))
        archive.writestr("gt/labels.txt", "\n".join(labels))


def test_the_recipe_keeps_every_class(tmp_path, monkeypatch, stpp, pictures_of, tiny):
    (_, video, detections, *_), truth = street_scene(0, LENGTH)
    monkeypatch.chdir(tmp_path)
    write_video(Path("street.mp4"), pictures_of(video, truth), video[:2], video.fps)
    write_detections(Path("street.csv"), detections, truth)
    short = [f"--{name}={value}" for name, value in tiny.items() if name.endswith(("steps", "copies", "batch_size"))]
    extras = {"train": [*short, "--simulated_clips=0"], "evaluate": ["--json"]}

    for line in "".join(re.findall(r"```sh\n(.*?)```", RECIPE.read_text(), re.DOTALL)).splitlines():
        _, command, *flags = shlex.split(line)
        result = stpp(command, *flags, *extras.get(command, []))
        assert result.returncode == 0, result.stderr
        if "--cvat" in flags:
            correct("drafts/street.cvat.zip", "street.zip", truth)
    table = json.loads(result.stdout)
    assert min(table[f"class {name}"]["MOTA"] for name in NAMES) > 50, table


def test_training_learns_every_labelled_class_and_leaves_out_the_rest(tmp_path):
    """Class 9 is not labelled, and the last detection lies in an ignore region."""
    files = {
        "det/det.txt": [f"-1,{100 * k},0,40,40,0.9,{kind},-1,-1" for k, kind in enumerate([0, 2, 5, 9, 2, 2])],
        "gt/gt.txt": [f"{k},{100 * k},0,40,40,1,{k + 1},1" for k in range(3)],
        "gt/ignore.txt": ["-1,490,0,60,60"],
    }
    for name, rows in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("".join(f"{frame},{row}\n" for frame in (1, 2, 3) for row in rows))
    (tmp_path / "seqinfo.ini").write_text("[Sequence]\nframeRate=10\nseqLength=3\nimWidth=640\nimHeight=480\n")
    with pytest.warns(UserWarning, match="no labels for class 9: training leaves out 3 detections"):
        (example,) = read_examples([tmp_path])
    labels = label_detections(example.detections, example.truth, "unmatched")
    noisy = dict(zip(example.detections.boxes[:, 0].tolist(), labels.events[:, 0].tolist(), strict=True))
    assert noisy == {0: 0, 100: 0, 200: 0, 400: 1} and labels.weight.all()
