"""Checkpoints that users have stored must open in every later release. The folders here are never made anew."""

from pathlib import Path

import numpy as np
import pytest

from stpp_jax import pipeline
from stpp_jax.checkpoints import store
from stpp_jax.settings import PARTS
from tracking.io import mot
from tracking.io.sequences import read_sequence

FORMAT_1 = Path(__file__).with_name("format-1")


def test_format_1_opens_whole():
    model = store.load(FORMAT_1)
    assert sorted(model.weights) == sorted(PARTS) and model.sequences == ("street",)
    assert (FORMAT_1 / f"weights-{model.digest}").is_dir()
    assert (model.settings.process.channels, model.settings.vision.look_size) == (4, 8)


@pytest.mark.parametrize("name", ["boxes", "frames"])
def test_format_1_tracks_as_it_did(name):
    sequence = read_sequence(FORMAT_1 / "street")
    pictures = sequence.frames.read if name == "frames" else None
    tracks = pipeline.track(store.load(FORMAT_1), sequence.detections, sequence.video, True, pictures)
    stored = mot.read_tracks(FORMAT_1 / f"{name}.txt", 1, sequence.video.length)
    assert (tracks.frames.tolist(), tracks.ids.tolist()) == (stored.frames.tolist(), stored.ids.tolist())
    np.testing.assert_allclose(tracks.boxes, stored.boxes, atol=0.2)
    np.testing.assert_allclose(tracks.scores, stored.scores, atol=0.01)
