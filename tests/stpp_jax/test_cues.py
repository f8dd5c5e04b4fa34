from pathlib import Path

import jax
import numpy as np

from stpp_jax.checkpoints import store
from stpp_jax.cues.kinds import motion
from stpp_jax.settings import Settings
from tracking.association.histories import STEPS, Encounters


def velocity_read(settings, monkeypatch):
    """What the motion LSTM is given for a candidate that has moved at one body height a second for a frame of 30."""
    seconds, read = np.array([[0.2] * STEPS + [1 / 30]]), []

    def note(cue, values, units):
        read.append(values)
        return values, values[:, 0]

    monkeypatch.setattr(motion, "read_history", note)
    steps = np.stack([seconds, 0 * seconds], axis=-1)
    motion.Cue(settings).init(jax.random.key(0), Encounters(steps, seconds, None, None, None, np.zeros(1)))
    return motion.SPEED_UNIT * np.sinh(read[0][0, -1, 0])


def test_the_candidates_velocity_is_true_and_stored_cues_keep_the_one_they_learned(monkeypatch):
    np.testing.assert_allclose(velocity_read(Settings(), monkeypatch), 1, 1e-4)
    stored = store.load(Path(__file__).with_name("format-1")).settings
    np.testing.assert_allclose(velocity_read(stored, monkeypatch), 1 / 4.5, 1e-4)
