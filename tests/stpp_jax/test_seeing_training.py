import re
from pathlib import Path

import jax
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from stpp_jax import offline
from stpp_jax.checkpoints import store
from stpp_jax.checkpoints.model import Model
from stpp_jax.cues import kinds
from stpp_jax.settings import Settings
from stpp_jax.training.examples import read_examples
from stpp_jax.training.look_task import crops_of, look_task
from stpp_jax.training.loop import fit
from stpp_jax.training.parts import parts_of
from stpp_jax.training.run import train


@pytest.fixture(scope="module")
def examples(tmp_path_factory, write_scene):
    folder = tmp_path_factory.mktemp("data")
    return read_examples([write_scene(folder / "filmed", 0, 40, frames=True), write_scene(folder / "plain", 1, 40)])


def differs(a, b):
    return not all(jax.tree.leaves(jax.tree.map(np.array_equal, a, b)))


def test_every_part_trains_with_frames_and_the_documented_cue(examples, tiny, tmp_path, monkeypatch):
    source = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/cues.md").read_text(), re.DOTALL)[1]
    (tmp_path / "pace.py").write_text(source)
    monkeypatch.setattr(kinds, "__path__", [*kinds.__path__, str(tmp_path)])
    seeing = {"image_stream": True, "second_look": True, "sightings": True, "cues": "appearance,pace"}
    settings = Settings().changed(**tiny | seeing, tune_cues=True, log_every=5)
    train(examples, settings, tmp_path / "run")

    model, filmed = store.load(tmp_path / "run"), examples[0]
    assert sorted(model.weights) == sorted(parts_of(settings, seeing=True))
    assert sorted(model.weights["cues"]) == ["appearance", "interaction", "motion", "pace"]
    untuned = store.load(tmp_path / "run/progress/cues/trained").weights["cues"]
    assert differs(model.weights["cues"]["pace"]["cue"], untuned["pace"]["cue"])
    assert list(model.weights["cues"]["pace"]) == ["cue"] and list(model.weights["integrator"]) == ["integrator"]
    assert "image_features" in model.weights["process"]["params"]
    for pictures in (filmed.frames.read, None):
        assert len(offline.track_table(model.changed(keep_chance=0), filmed.detections, filmed.video, pictures))
    curves = EventAccumulator(str(tmp_path / "run/progress/look")).Reload()
    assert [event.step for event in curves.Scalars("loss")] == [5, 10]


@pytest.mark.parametrize("paper", [False, True])
def test_the_backbone_and_the_projection_learn_only_in_the_papers_form(examples, tiny, tmp_path, paper):
    form = {"tune_backbone": True, "comparison": "concatenate", "backbone_stages": 1} if paper else {}
    settings = Settings().changed(**tiny | form | {"look_steps": 3})
    task = look_task([crops_of(examples[0], Model(settings), tmp_path)], Model(settings))
    trained = fit(task, settings.training, tmp_path / "run")
    changed = {name for name in trained if differs(trained[name], task.params[name])}
    assert changed == {"head"} | ({"backbone", "siamese", "matcher"} if paper else set())
