import functools
import json
import re

import jax
import numpy as np
import optax
import pytest

from stpp_jax.checkpoints.model import Model
from stpp_jax.point_process.network import Frame, PointProcess, TeacherForcing, first_state, scan_frames
from stpp_jax.settings import Settings
from stpp_jax.settings.training import TrainingSettings
from stpp_jax.training.augment import augment
from stpp_jax.training.examples import Example, example_of
from stpp_jax.training.labels import Labels, label_detections
from stpp_jax.training.loop import Progress, Task, fit, learning_rate, train_step
from stpp_jax.training.process_task import Clips, process_task
from tracking.errors import InputError
from tracking.io.sequences import Sequence
from tracking.table import BoxTable, Video

PAPER = {"marks": "none", "rating": "ratio", "event_maps": 1, "label_share": 1.0, "channels": 4}


def test_labels_worked_out_on_paper():
    truth = BoxTable.of([0, 0], [[0, 0, 10, 20], [100, 0, 110, 20]], scores=[1, 0], ids=[1, 2], classes=[1, 7])
    exact, double, stray, on_statue = [0, 0, 10, 20], [1, 0, 11, 20], [50, 0, 60, 20], [100, 0, 110, 20]
    detections = BoxTable.of([0] * 4, [exact, double, stray, on_statue]).replace(confusing=np.ones(4, bool))
    labels = label_detections(detections, truth, "unmatched")
    assert labels.events.tolist() == [[0, 1], [1, 0], [1, 0], [0, 0]]
    assert labels.weight.tolist() == [1, 1, 1, 0]
    assert labels.offsets[1] == pytest.approx([-1, 0, 0, 0])
    assert label_detections(detections, truth, "no_overlap").events[:, 0].tolist() == [0, 0, 1, 0]


def test_a_box_is_confusing_where_the_tracker_swaps_identities():
    xs = 2.0 * abs(np.arange(60) - 29.5)  # two people meet and turn back, which looks like a crossing
    boxes = np.stack([300 - xs, 300 + xs], axis=1).reshape(-1, 1) * [1, 0, 1, 0] + [0, 0, 40, 100]
    truth = BoxTable.of(np.arange(120) // 2, boxes, ids=np.arange(120) % 2, classes=1)
    confusing = example_of(
        Sequence("x", Video(640, 480, 30, 60), BoxTable.of(truth.frames, boxes)), truth
    ).detections.confusing
    assert confusing.sum() == 2
    assert (abs(truth.frames[confusing] - 30) < 6).all()


def test_augmentation_keeps_detections_on_their_people(scene):
    example, rng = Example(*scene[0][:3], scene[1]), np.random.default_rng(0)
    for _ in range(40):
        excerpt = augment(example, rng)
        frames = excerpt.detections.frames
        assert (np.diff(frames) >= 0).all() and frames[0] >= 0 and frames[-1] < excerpt.video.length
        assert label_detections(excerpt.detections, excerpt.truth, "unmatched").events[:, 0].mean() < 0.5


def test_the_papers_schedule():
    rate = learning_rate(TrainingSettings(learning_rate=1e-3, decay_every=40_000), 150_000)
    assert [float(rate(step)) for step in (0, 39_999, 40_000, 149_999)] == pytest.approx([1e-3, 1e-3, 9e-4, 7e-4])


def self_exciting(rng, length):
    """Six places, each with a box in every frame. An event has a chance of 0.7 after one at its place, or else 0.1."""
    events = np.zeros((length + 1, 6))
    for t in range(length):
        events[t + 1] = rng.random(6) < 0.1 + 0.6 * events[t]
    corners = np.array([[x, y, x + 1, y + 1] for y in range(2) for x in range(3)], float)
    table = BoxTable.of(np.arange(length).repeat(6), np.tile(corners, (length, 1)))
    count = len(table)
    labels = Labels(np.outer(events[1:], [1, 0]), np.ones(count), np.zeros((count, 4)), np.zeros(count))
    return Example("x", Video(3, 2, 30, length), table, table), labels, events


def test_training_recovers_a_self_exciting_process(tmp_path):
    rng = np.random.default_rng(0)
    settings = Settings().changed(
        **PAPER, grid_height=2, grid_width=3, process_steps=400, batch_size=8, learning_rate=0.02, weight_decay=0.0
    )
    example, labels, _ = self_exciting(rng, 5000)
    clips = Clips([example], [np.zeros((30_000, 0))], [labels], settings.training)
    params = fit(process_task(Model(settings, {}), clips), settings.training, tmp_path)

    example, labels, events = self_exciting(rng, 400)
    boxes, nothing = example.detections.boxes.reshape(400, 1, 6, 4) / [3, 2, 3, 2], np.zeros((400, 1, 6, 0))
    frames, forcing = (
        Frame(boxes, nothing, nothing, np.full((400, 1), 1 / 30)),
        TeacherForcing(labels.events.reshape(400, 1, 6, 2), np.ones((400, 1), bool)),
    )
    intensity = scan_frames(PointProcess(settings.process), params, first_state(settings.process, 1), frames, forcing)[
        1
    ].intensity
    assert abs(np.reshape(intensity, (400, 6)) - (0.1 + 0.6 * events[:-1])).mean() < 0.05


def line_task(poison=None):
    def loss(params, carry, batch):
        return ((batch @ params["w"] - batch.sum(axis=1)) ** 2).mean(), carry + 1

    def batch(step):
        if step == poison:
            return np.full((4, 3), np.nan, np.float32)
        return np.random.default_rng(step).normal(size=(4, 3)).astype(np.float32)

    return Task({"w": np.zeros(3, np.float32)}, loss, batch, 20, np.zeros(4))


def test_a_loss_that_is_not_finite_is_never_saved_and_the_run_resumes(tmp_path):
    settings = TrainingSettings(save_every=0, log_every=4)
    with pytest.raises(InputError, match="not finite by step 12"):
        fit(line_task(poison=10), settings, tmp_path / "broken")
    assert (
        fit(line_task(), settings, tmp_path / "broken")["w"] == fit(line_task(), settings, tmp_path / "whole")["w"]
    ).all()
    logs = [(tmp_path / name / "metrics.jsonl").read_text() for name in ("broken", "whole")]
    assert re.sub(r'"time": [\d.]+', "", logs[0]) == re.sub(r'"time": [\d.]+', "", logs[1])
    assert [json.loads(line)["step"] for line in logs[0].splitlines()] == [4, 8, 12, 16, 20]


@pytest.mark.parametrize("bfloat16", [False, True])
def test_the_step_runs_under_pmap(bfloat16):
    settings = Settings().changed(**PAPER, grid_height=2, grid_width=3, batch_size=2, bfloat16=bfloat16)
    example, labels, _ = self_exciting(np.random.default_rng(0), 100)
    task = process_task(Model(settings, {}), Clips([example], [np.zeros((600, 0))], [labels], settings.training))
    optimiser = optax.sgd(0.1)
    arguments = Progress(task.params, optimiser.init(task.params), task.carry), task.batch(0)
    step = functools.partial(train_step, task.loss, optimiser)
    plain, loss = jax.jit(step)(*arguments)
    mapped, losses = jax.pmap(functools.partial(step, axis_name="devices"), "devices")(
        *jax.tree.map(lambda x: x[None], arguments)
    )
    assert float(losses[0]) == pytest.approx(float(loss))
    for a, b in zip(jax.tree.leaves(plain.params), jax.tree.leaves(mapped.params), strict=True):
        assert a.dtype == np.float32
        np.testing.assert_allclose(a, b[0], atol=1e-4)
