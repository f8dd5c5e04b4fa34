import json
import socket
import time
from pathlib import Path

import jax
import numpy as np
import pytest

from stpp_jax import offline
from stpp_jax.checkpoints import store
from stpp_jax.settings import Settings
from stpp_jax.training.crossval import crossval
from stpp_jax.training.examples import read_examples
from stpp_jax.training.labels import label_detections
from stpp_jax.training.run import train
from tracking.errors import InputError
from tracking.features.marks import MARKS

CONFIGS = Path(__file__).parents[2] / "launch/configs"


@pytest.fixture(scope="module")
def root(tmp_path_factory, write_scene):
    folder = tmp_path_factory.mktemp("data")
    for seed, name in enumerate(["MOT17/train/MOT17-01-A", "MOT17/train/MOT17-02-A", "MOT17-YOLOX/train/MOT17-01-B"]):
        write_scene(folder / name, seed)
    return folder


@pytest.fixture(scope="module")
def options(tiny):
    """The point process and its marks, without the linker."""
    return tiny | {"streams": "sync_async", "linker": "density_peaks", "log_every": 2, "save_every": 0}


@pytest.fixture(scope="module")
def command(root, options):
    return ["train", f"--data_dir={root / 'MOT17/train'}", *(f"--{name}={value}" for name, value in options.items())]


@pytest.fixture(scope="module")
def reference(root, options, tmp_path_factory):
    return train(
        read_examples([root / "MOT17/train"]), Settings().changed(**options), tmp_path_factory.mktemp("reference")
    )


def assert_close(folder, reference):
    for a, b in zip(jax.tree.leaves(store.load(folder).weights), jax.tree.leaves(reference.weights), strict=True):
        np.testing.assert_allclose(a, b, atol=2e-4)


def kill_while_training(process, folder):
    while not any(path.name.isdigit() for path in folder.glob("progress/process/*")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.005)
    process.kill()
    process.communicate()
    assert not (folder / "checkpoint.json").exists()


def test_a_killed_run_resumes_to_the_same_weights(stpp, command, reference, tmp_path):
    kill_while_training(stpp(*command, f"--output_dir={tmp_path}", wait=False), tmp_path)
    resumed = stpp(*command, f"--output_dir={tmp_path}")
    assert "training process" in resumed.stderr and "training marks" not in resumed.stderr
    assert store.load(tmp_path).digest == reference.digest


def test_a_run_moves_from_four_devices_to_one(stpp, command, root, options, reference, tmp_path):
    kill_while_training(stpp(*command, f"--output_dir={tmp_path}", wait=False, JAX_NUM_CPU_DEVICES="4"), tmp_path)
    train(read_examples([root / "MOT17/train"]), Settings().changed(**options), tmp_path)
    assert_close(tmp_path, reference)


def test_two_hosts_of_two_devices_give_one_devices_weights(stpp, command, reference, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        flags = [f"--output_dir={tmp_path}", f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--process_count=2"]
    hosts = [stpp(*command, *flags, f"--process_id={k}", wait=False, JAX_NUM_CPU_DEVICES="2") for k in range(2)]
    try:
        errors = [host.communicate(timeout=240)[1] for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    assert [host.returncode for host in hosts] == [0, 0], errors
    assert_close(tmp_path, reference)


def test_fine_tuning_starts_from_the_weights_and_inherits_their_sequences(root, reference, tmp_path):
    examples, settings = read_examples([root / "MOT17-YOLOX/train"]), reference.changed(learning_rate=1e-9).settings
    tuned = train(examples, settings, tmp_path, start=reference)
    assert tuned.sequences == ("MOT17-01-A", "MOT17-01-B", "MOT17-02-A")
    assert_close(tmp_path, reference)
    with pytest.raises(InputError, match=r"another run .*seed"):
        train(examples, settings.changed(seed=1), tmp_path, start=reference)


def test_a_new_feature_is_read_by_new_runs_alone(root, options, scene, tmp_path, monkeypatch):
    examples, settings = read_examples([root / "MOT17/train"]), Settings().changed(**options | {"streams": "none"})
    older = train(examples, settings, tmp_path)
    before = offline.track_table(older, scene[0].detections, scene[0].video)

    monkeypatch.setitem(MARKS, "left_edge", lambda detections: detections.boxes[:, 0])
    after = offline.track_table(store.load(tmp_path), scene[0].detections, scene[0].video)
    np.testing.assert_equal(vars(after), vars(before))
    with pytest.raises(InputError, match="trained on other features: pass --redo=marks"):
        train(examples, settings, tmp_path)
    assert "left_edge" not in train(examples, settings, tmp_path / "tuned", start=older).features("marks")

    newer = train(examples, settings, tmp_path, redo="marks").architectures["marks"]
    assert newer.features[-1] == "left_edge" and 200 < newer.centres[-1] < 900 and newer.scales[-1] > 100
    monkeypatch.delitem(MARKS, "left_edge")
    with pytest.raises(InputError, match="reads the feature left_edge"):
        offline.track_table(store.load(tmp_path), scene[0].detections, scene[0].video)


def test_the_papers_method_learns_to_find_noise_in_a_street_that_it_never_saw(stpp, root, tmp_path):
    unseen = root / "MOT17-YOLOX/train"
    sizes = {"channels": 4, "grid_height": 18, "grid_width": 32, "window": 0.5, "batch_size": 8, "clip_length": 2}
    schedule = {"process_steps": 200, "learning_rate": 0.01, "copies": 8}
    folders = {"data_dir": root / "MOT17/train", "validation_dir": unseen, "output_dir": tmp_path}
    flags = (f"--{name}={value}" for name, value in (sizes | schedule | folders).items())
    result = stpp("train", f"--flagfile={CONFIGS / 'paper.cfg'}", *flags)
    assert result.returncode == 0, result.stderr

    model, ((_, video, detections, truth, _),) = store.load(tmp_path), read_examples([unseen])
    assert list(model.weights) == ["process"]
    noisy = label_detections(detections, truth, "no_overlap").events[:, 0]
    assert json.loads((tmp_path / "progress/process/metrics.jsonl").read_text())["validation_ap"] > 2 * noisy.mean()
    assert len(offline.track_table(model, detections, video))


def test_crossval_holds_a_video_out_under_every_detector(root, tiny, tmp_path):
    settings, splits = Settings().changed(**tiny, streams="none"), [["01"], ["02"]]
    table = crossval(root, tmp_path, settings, splits, folds=[1])
    assert json.loads((tmp_path / "fold1/training.json").read_text())["sequences"] == ["MOT17-02-A"]
    assert list(table) == ["MOT17-01-A", "A", "ALL"]

    before = store.load(tmp_path / "fold1").weights
    crossval(root, tmp_path, settings.changed(polish_steps=5), splits, folds=[1], redo="polish")
    after = store.load(tmp_path / "fold1").weights
    same = {part: all(jax.tree.leaves(jax.tree.map(np.array_equal, before[part], after[part]))) for part in before}
    assert same == {"marks": True, "pairs": True, "rivals": True, "polish": False}
