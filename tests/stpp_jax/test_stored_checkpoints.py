"""What users have stored must open in every later release. The files in format-1/ are never made anew."""

import json
import shutil
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest

from stpp_jax import InputError, Tracker, offline
from stpp_jax.checkpoints import migrations, store
from stpp_jax.cues.integrator import Integrator
from stpp_jax.training.examples import read_examples
from stpp_jax.training.run import train
from tracking.features import likeness, marks, pairs, rivals, track_boxes
from tracking.io.truth import read_tracks
from tracking.metrics.benchmark import figures, tally

FORMAT_1 = Path(__file__).with_name("format-1")
WEIGHTS_1 = FORMAT_1 / "weights-3d7cf1131925"


@pytest.fixture(scope="module")
def street():
    return read_examples([FORMAT_1 / "street"])[0]


def values(weights):
    return np.sort(np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(weights)]))


def test_format_1_opens_whole():
    model, stored = store.load(FORMAT_1), store.read_orbax(WEIGHTS_1)
    assert sorted(model.weights) == sorted(stored) and len(stored) == 10 and model.sequences == ("street",)
    settings = json.loads((FORMAT_1 / "checkpoint.json").read_text())["settings"]
    changed = {name for name, _ in settings.items() - model.settings.flat().items()}
    assert changed == {*migrations.RETIRED, "min_lead", "min_score"}
    stored["marks"]["params"]["MLP_1"]["Dense_0"]["bias"] += np.float32([-2, -5, 0, 0, 0, 0])  # once added in code
    for part in stored:
        np.testing.assert_array_equal(values(model.weights[part]), values(stored[part]))


def test_a_migrated_lstm_is_the_plain_numpy_one():
    old, rng = store.read_orbax(WEIGHTS_1)["integrator"]["integrator"]["params"], np.random.default_rng(0)
    features, hidden, cell = rng.normal(size=(5, 6, 24)), np.zeros((5, 24)), 0
    for step in np.pad(features, [(0, 0), (0, 0), (0, 2)]).swapaxes(0, 1):
        gates = step @ old["Dense_0"]["kernel"] + old["Dense_0"]["bias"] + hidden @ old["Dense_1"]["kernel"]
        write, forget, show = np.split(1 / (1 + np.exp(-gates[:, :72])), 3, axis=1)
        cell = forget * cell + write * np.tanh(gates[:, 72:])
        hidden = show * np.tanh(cell)
    first, last = old["MLP_0"].values()
    expected = 3 * (np.maximum(hidden @ first["kernel"] + first["bias"], 0) @ last["kernel"] + last["bias"])
    params, neutral_gap = store.load(FORMAT_1).weights["integrator"]["integrator"], np.full(5, np.exp(-2) - 0.03)
    np.testing.assert_allclose(Integrator().apply(params, [features], np.zeros(5), neutral_gap)[:, -1:], expected, 1e-3)


@pytest.mark.parametrize("name", ["boxes", "frames"])
def test_format_1_tracks_as_well_after_features_are_added(street, name, monkeypatch):
    for catalogue in (marks.MARKS, pairs.PAIRS, likeness.LIKENESS, rivals.RIVALS, track_boxes.TRACK_BOXES):
        monkeypatch.setitem(catalogue, "novelty", lambda _: pytest.fail("no network has asked for this"))
    pictures = street.frames.read if name == "frames" else None
    tracks = offline.track_table(store.load(FORMAT_1), street.detections, street.video, pictures)
    stored = read_tracks(FORMAT_1 / f"{name}.txt", 1, street.video.length)
    now, then = (figures([tally(each, street.truth)])["HOTA"] for each in (tracks, stored))
    assert now > then - 1 > 50


def test_a_run_of_format_1_keeps_its_parts_through_a_redo(street, tmp_path):
    folder, old = shutil.copytree(FORMAT_1, tmp_path / "run"), store.load(FORMAT_1)
    train([street._replace(frames=None)], old.settings.changed(streams="none", linker="density_peaks"), tmp_path / "a")
    record = json.loads((tmp_path / "a/progress/run.json").read_text())
    origins = {"data": record["data"], "starting checkpoint": old.digest}  # fine-tuning keeps the old features
    (folder / "progress").mkdir()
    (folder / "progress/run.json").write_text(json.dumps(origins | old.settings.flat()))
    for part, weights in store.read_orbax(WEIGHTS_1).items():
        ocp.PyTreeCheckpointer().save(folder / "progress" / part / "weights", weights)
    new = train([street._replace(frames=None)], old.settings.changed(polish_steps=5), folder, old, redo="polish")
    kept = "marks", "process", "pairs", "rivals"
    same = {part: np.array_equal(values(new.weights[part]), values(old.weights[part])) for part in (*kept, "polish")}
    assert same == dict.fromkeys(kept, True) | {"polish": False}
    assert new.architectures["marks"] == old.architectures["marks"]


def go_on(tracker, street, frames, seeing=False, embeddings=False):
    """The identity of each frame's input rows."""
    table, found = street.detections, {}
    for frame, picture in zip(frames, street.frames.read(frames), strict=True):
        rows = np.column_stack([table.boxes, table.scores])[table.frames == frame]
        vectors = np.ones((len(rows), 4)) if embeddings else None
        tracks = tracker.update(rows, picture if seeing else None, embeddings=vectors)
        found |= {(frame, row): identity for identity, row in tracks[:, [4, 7]]}
    return found


def assert_same_identities(found, expected):
    shared = found.keys() & expected.keys()
    assert len(shared) > 0.7 * len(expected)
    assert [found[key] for key in shared] == [expected[key] for key in shared]


@pytest.mark.parametrize("name", ["plain", "shipped", "seeing"])
def test_a_tracker_of_format_1_goes_on(street, name):
    tracker = Tracker.load(FORMAT_1 / f"trackers/{name}.npz", FORMAT_1 if name == "seeing" else "shipped")
    found = go_on(tracker, street, range(8, 16), seeing=name == "seeing", embeddings=name == "plain")
    expected = np.loadtxt(FORMAT_1 / f"trackers/{name}.txt")
    assert_same_identities(found, {(frame, row): identity for frame, row, identity in expected})
    association = tracker._model.settings.association
    assert (association.patience == 3, association.coast == 0.5) == (name == "plain", name == "shipped")


def test_a_tracker_with_weights_of_its_own_needs_them():
    with pytest.raises(InputError, match="pass the same checkpoint"):
        Tracker.load(FORMAT_1 / "trackers/seeing.npz")


@pytest.mark.parametrize("seeing", [False, True])
def test_a_saved_tracker_goes_on_after_the_shipped_weights_have_changed(street, tmp_path, monkeypatch, seeing):
    tracker = Tracker(street.video[:2], street.video.fps, patience=3)
    go_on(tracker, street, range(8), seeing)
    tracker.save(tmp_path / "camera")
    expected = go_on(tracker, street, range(8, 10), seeing)  # no longer, since the later weights are barely trained
    monkeypatch.setattr(store, "_packaged", lambda _: store.load(FORMAT_1))  # of other sizes throughout
    later = Tracker.load(tmp_path / "camera")
    found = go_on(later, street, range(8, 10), seeing)
    assert found and all(expected.get(key, identity) == identity for key, identity in found.items())
    assert later._model.settings.association.patience == 3
