import json
import resource
import subprocess
import sys
import zipfile

import cv2
import numpy as np

from tracking.geometry.ground import Ground, feet
from tracking.io.results import write_boxes
from tracking.simulation.street import HORIZON, PERSON_HEIGHT, street_scene

METRES = 1.7 / PERSON_HEIGHT
STREET = np.array([[METRES, 0, -480 * METRES], [0, 0, 900 * METRES], [0, 1, -HORIZON]])


def test_every_third_frame_of_a_bare_file_with_all_the_outputs(stpp, tmp_path):
    (tmp_path / "=cam 1.txt").write_text("".join(f"{t};-1;{100 + 2 * t};50;40;100;0,9;3\n" for t in range(0, 31, 3)))
    flags = [f"--detections={tmp_path / '=cam 1.txt'}", "--fps=10", "--image_size=321x240", "--checkpoint=none"]
    assert "would overwrite the input" in stpp("track", *flags, f"--output_dir={tmp_path}").stderr
    result = stpp("track", *flags, f"--output_dir={tmp_path / 'out'}", "--csv", "--annotate", "--zip")
    assert (result.returncode, result.stderr) == (0, "")
    table = np.genfromtxt(tmp_path / "out/=cam 1.csv", delimiter=",", names=True)
    assert table["frame"].tolist() == list(range(31)) and table[4].tolist()[:8] == (4, 0.4, 1, 3, 108, 50, 40, 100)
    assert table["interpolated"].tolist() == [t % 3 > 0 for t in range(31)]
    assert (
        zipfile.ZipFile(tmp_path / "out/submission.zip").read("=cam 1.txt")
        == (tmp_path / "out/=cam 1.txt").read_bytes()
    )
    assert cv2.VideoCapture(str(tmp_path / "out/=cam 1.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 31


def test_tracking_and_scoring_on_the_ground(stpp, tmp_path, write_scene):
    folder, truth = write_scene(tmp_path / "street"), street_scene(0, 60)[1]
    write_boxes(folder / "gt/gt.txt", truth, positions=Ground(STREET).positions(feet(truth.boxes)))
    track = "track", f"--data_dir={folder}", f"--output_dir={tmp_path}", "--world"
    assert "maps has none" in stpp(*track).stderr
    (folder / "maps").mkdir()
    np.savetxt(folder / "maps/ground.txt", STREET)
    assert "boxes above the horizon" in stpp(*track, "--cues=motion").stderr
    assert (np.loadtxt(tmp_path / "street.txt", delimiter=",")[:, 8] > 0).all()
    evaluate = "evaluate", f"--data_dir={folder}", f"--results_dir={tmp_path}", "--world", "--json"
    assert json.loads(stpp(*evaluate).stdout)["ALL"]["MOTA"] > 70
    write_boxes(tmp_path / "street.txt", truth)
    assert "no world positions" in stpp(*evaluate).stderr


def test_frames_without_the_backbone_say_what_to_do(stpp, tmp_path, write_scene):
    track = "track", f"--data_dir={write_scene(tmp_path / 'a', length=10, frames=True)}", f"--output_dir={tmp_path}"
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty"), "STPP_BACKBONE_DIR": ""}
    assert stpp(*track, "--noappearance", **offline).returncode == 0  # following the camera takes no backbone
    result = stpp(*track, **offline)
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1
    assert "STPP_BACKBONE_DIR" in result.stderr and "--noframes" in result.stderr
    assert "frames are ignored" in stpp(*track, "--checkpoint=none", **offline).stderr


def with_little_room(size, *arguments):
    """As on a full disk, no file can grow past `size` bytes."""
    start = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, ({size}, {size}))"
    command = [sys.executable, "-Bc", f"{start}; from stpp_launch.main import main; main()", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_a_full_disk_leaves_the_old_result(stpp, tmp_path, write_scene):
    track = (
        "track",
        f"--data_dir={write_scene(tmp_path / 'a')}",
        f"--output_dir={tmp_path / 'out'}",
        "--checkpoint=none",
    )
    assert stpp(*track).returncode == 0
    before = (tmp_path / "out/a.txt").read_text()
    result = with_little_room(4000, *track, "--shortest_track=1")
    assert result.returncode == 1 and result.stderr == f"stpp: {tmp_path / 'out/a.txt'}: File too large\n"
    assert {path.name: path.read_text() for path in (tmp_path / "out").iterdir() if path.is_file()} == {"a.txt": before}


def test_a_full_disk_in_training_leaves_the_last_checkpoint(stpp, tmp_path, write_scene, tiny):
    options = [f"--{name}={value}" for name, value in (tiny | {"linker": "density_peaks", "streams": "none"}).items()]
    train = "train", f"--data_dir={write_scene(tmp_path / 'a')}", f"--output_dir={tmp_path / 'run'}", *options
    assert stpp(*train).returncode == 0
    kept = [tmp_path / "run/checkpoint.json", *tmp_path.glob("run/weights-*")]
    before = [path.read_bytes() for path in kept]
    result = with_little_room(20_000, *train, "--redo=marks", "--seed=1")
    assert result.returncode == 1 and "File too large" in result.stderr.splitlines()[-1], result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    assert [path.read_bytes() for path in kept] == before
