import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest

from stpp_jax.settings import Settings
from tracking.io.truth import read_tracks
from tracking.io.videos import write_video
from tracking.metrics.benchmark import figures, tally
from tracking.simulation.street import street_scene

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_examples_run(tmp_path, monkeypatch, write_scene, capsys):
    folder = write_scene(tmp_path / "MOT17/train/MOT17-09-FRCNN", length=30, frames=True)
    for path in folder.glob("img1/*"):
        cv2.imwrite(str(path), cv2.copyMakeBorder(cv2.imread(str(path)), 0, 540, 0, 960, cv2.BORDER_CONSTANT))
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(examples("docs/python.md", "python")), names)
    assert re.search(r"[1-9]\d* identities\n[1-9]\d* of \d+ boxes", capsys.readouterr().out)
    exec(examples("README.md", "python")[0], names | {"frame": cv2.imread(str(path))})


def test_the_commands_for_your_own_video_run(tmp_path, monkeypatch, stpp, pictures_of):
    (_, video, table, *_), truth = street_scene(0, 30)
    monkeypatch.chdir(tmp_path)
    write_video(Path("street.mp4"), pictures_of(video, truth), video[:2], video.fps)
    corner, size = table.boxes[:, :2], table.boxes[:, 2:] - table.boxes[:, :2]
    labels = np.column_stack([table.classes, (corner + size / 2) / video[:2], size / video[:2], table.scores])
    (folder := Path("runs/detect/predict/labels")).mkdir(parents=True)
    for frame, rows in enumerate(table.frame_slices(30), 1):
        np.savetxt(folder / f"street_{frame}.txt", labels[rows], "%g")
    results = zip(table.frames.tolist(), np.hstack([corner, size]).tolist(), table.scores, strict=True)
    Path("street.json").write_text(json.dumps([{"image_id": k + 1, "bbox": b, "score": s} for k, b, s in results]))
    Path("ground.txt").write_text("2.7 0 -1300\n0 0 2500\n0 1 -170\n")

    for line in "".join(examples("docs/your-video.md", "sh")).splitlines():
        result = stpp(*line.split()[1:])
        assert result.returncode == 0, result.stderr
    for name in ("results", "boxes-only", "metres"):
        assert figures([tally(read_tracks(Path(f"{name}/street.txt"), 1, 30), truth)])["MOTA"] > 60
    assert Path("report/index.html").exists() and "world_x" in Path("metres/street.csv").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_flag_that_is_named_exists(page):
    code = "".join(
        path.read_text()
        for path in [*ROOT.glob("launch/*.py"), *ROOT.glob("benchmarks/*.py"), ROOT / "stpp_jax/commands/cli.py"]
    )
    known = {*re.findall(r'"-*(\w+)"', code), *Settings().flat(), "flagfile", "logdir"}
    assert {name for name in re.findall(r"--([a-z]\w+)", page.read_text()) if not {name, name[2:]} & known} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("config", sorted(ROOT.glob("launch/configs/*.cfg")), ids=lambda config: config.name)
def test_flagfiles_set_only_settings(config):
    names = re.findall(r"^--(\w+)", config.read_text(), re.MULTILINE)
    assert [name for name in names if not {name, name.removeprefix("no")} & Settings().flat().keys()] == []
