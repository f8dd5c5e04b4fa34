import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import optax
import pytest

import stpp_jax
from stpp_jax import InputError
from stpp_jax.checkpoints import store
from stpp_jax.networks import layers
from stpp_jax.training.loop import Progress, train_step
from stpp_jax.vision import networks

SIZE, BOXES = (64, 48), [[10, 10, 20, 40, 0.9]]
FORKING = f"""
import multiprocessing, sys, numpy as np, stpp_jax

tracker = stpp_jax.Tracker({SIZE})
def work(frame):
    try:
        return len([tracker.update({BOXES}, frame) for _ in range(20)][-1])
    except stpp_jax.InputError as error:
        return str(error)

def forked(frame):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply_async(work, [frame]).get(200))

picture = np.zeros((48, 64, 3), np.uint8)
forked(None)
print([name for name in ("jax", "pandas", "cv2") if name in sys.modules])
work(picture)
forked(picture)
"""


def run(program, **environment):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)


def test_a_fork_works_on_boxes_and_fails_at_once_after_jax_has_started():
    on_boxes, libraries, on_frames = run(FORKING).stdout.splitlines()
    assert (on_boxes, libraries) == ("1", "[]")
    assert "spawn" in on_frames


@pytest.mark.parametrize(
    "call",
    [
        functools.partial(stpp_jax.Tracker, SIZE, filter=False),
        functools.partial(stpp_jax.track, [BOXES], SIZE),
        functools.partial(stpp_jax.filter_detections, [BOXES], SIZE),
        functools.partial(stpp_jax.track_video, "road.mp4"),
    ],
)
def test_a_missing_device_is_refused_at_once(call):
    with pytest.raises(InputError, match="device 'tpu'"):
        call(device="tpu")


def test_offline_work_keeps_its_device_in_worker_threads(monkeypatch):
    model, asked = store.load(Path(__file__).with_name("format-1")), []
    monkeypatch.setattr(jax, "local_devices", lambda backend: asked.append(backend) or jax.devices("cpu"))
    stpp_jax.track([BOXES] * 3, SIZE, checkpoint=model, device="gpu")
    assert len(asked) > 1 and set(asked) == {"gpu"}


def test_no_product_is_left_to_an_accelerators_rounding():
    weights, optimiser, rows = layers.new_mlp(np.random.default_rng(0), 3, 2, 1), optax.sgd(0.1), np.ones((4, 3))
    step = functools.partial(train_step, lambda params, carry, x: (layers.mlp(params, x).sum(), carry), optimiser)
    projection = {"centre": 0.0, "projection": rows.T}
    programs = [
        jax.jit(step).lower(Progress(weights, optimiser.init(weights), ()), rows),
        jax.jit(networks.describe).lower(np.ones((1, 4, 2, 5)), np.ones((1, 4, 2, 3))),
        jax.jit(networks.project).lower(projection, rows),
    ]
    for program in programs:
        products = re.findall(r"dot_general.*", program.as_text())
        assert products and all("HIGHEST, HIGHEST" in product for product in products)


def test_xla_has_a_cache_where_the_home_cannot_be_written(tmp_path):
    (tmp_path / "file").touch()
    program = """
import os, pathlib
del os.environ["JAX_COMPILATION_CACHE_DIR"]
from stpp_jax import runtime
runtime.prepare_jax()
import jax
jax.jit(abs)(-1.0)
print(any(pathlib.Path(jax.config.jax_compilation_cache_dir).iterdir()))
"""
    done = run(program, XDG_CACHE_HOME=str(tmp_path / "file"), JAX_COMPILATION_CACHE_DIR="")
    assert (done.stdout, done.stderr) == ("True\n", "")
