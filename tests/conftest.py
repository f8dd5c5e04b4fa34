import os
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from stpp_jax import runtime
from tracking.io import drawing
from tracking.io.results import write_boxes
from tracking.io.sequences import write_sequence
from tracking.simulation.street import street_scene

ROOT = Path(__file__).parents[1]
os.environ["JAX_NUM_CPU_DEVICES"] = "1"  # the commands then add in the same order as this process
runtime.cache_compiled_code()
# A shell starts a background job with Ctrl-C ignored, and the commands that the tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def scene():
    """A synthetic sequence and its ground truth."""
    return street_scene(seed=1, length=100)


@pytest.fixture(scope="session")
def shipped():
    from stpp_jax.checkpoints import store

    return store.load("shipped")


@pytest.fixture(scope="session")
def pedestrians():
    from stpp_jax.checkpoints import store

    return store.load("pedestrians")


@pytest.fixture(scope="session")
def pictures_of():
    """Draws the frames of a synthetic scene, from its video and ground truth."""
    return lambda video, truth: [drawing.street(video, truth[rows]) for rows in truth.frame_slices(video.length)]


@pytest.fixture(scope="session")
def write_scene(pictures_of):
    def write(folder, seed=0, length=60, frames=False):
        sequence, truth = street_scene(seed, length)
        write_sequence(folder, sequence._replace(name=folder.name))
        write_boxes(folder / "gt/gt.txt", truth)
        for number, picture in enumerate(pictures_of(sequence.video, truth) if frames else (), 1):
            (folder / "img1").mkdir(exist_ok=True)
            cv2.imwrite(str(folder / f"img1/{number:06d}.jpg"), picture)
        return folder

    return write


@pytest.fixture(scope="session")
def stpp():
    """Starts this checkout's command. With `wait`, returns its exit status, output and errors."""

    def run(*arguments, wait=True, **environment):
        command = [sys.executable, "-c", "from launch.main import main; main()", *map(str, arguments)]
        environment = {"PYTHONPATH": os.pathsep.join([str(ROOT), *sys.path])} | environment
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "env": os.environ | environment}
        return subprocess.run(command, timeout=400, **pipes) if wait else subprocess.Popen(command, **pipes)

    return run


@pytest.fixture(scope="session")
def tiny():
    """Options that train every part in seconds."""
    sizes = {"grid_height": 4, "grid_width": 6, "channels": 4, "motion_units": 2, "batch_size": 4, "clip_length": 2}
    sizes |= {"crop_height": 32, "look_size": 8, "cue_units": 4}
    sizes |= {"look_crops": 200, "look_steps": 10, "second_steps": 10, "cue_steps": 10}
    return sizes | {"copies": 3, "mark_steps": 30, "process_steps": 12, "link_steps": 20, "polish_steps": 20}
