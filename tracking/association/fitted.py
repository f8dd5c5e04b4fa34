"""All that the association core takes from simulation: the constants of its filter, and three very small networks.

`benchmarks/fit_core.py` fits them, and writes fitted.json.
"""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from tracking.compiled import Record, inlined, vectorised

FILE = Path(__file__).with_name("fitted.json")
MOST_INPUTS = 35
HIDDEN_UNITS = 32

# Distances are in box sizes, which are the roots of their areas. Times are in seconds.
MOTION = np.dtype(
    [
        (name, "f8")
        for name in (
            "start_speed",  # the spread of a new track's velocity, before the video has shown any
            "start_growth",  # the same for the rate at which its log size changes
            "start_doubt",  # how much more a new track's velocity varies than those seen in its place
            "start_agility",  # the first guess at the variance that a velocity gains in a second
            "size_agility",  # the same for the rate of growth
            "wander",  # the variance that a centre gains in a second, apart from its velocity
            "size_wander",  # the same for a log size
            "damping",  # the rate at which a velocity fades
            "size_damping",  # the same for growth
            "perspective",  # how much faster an object moves as it grows. It would be 2 for a point in space
            "weak_noise",  # how much noisier a box of score 0 is than one of score 1
            "covered_noise",  # the same for a box that lies wholly in another
            "outlier",  # a residual of more variances than this counts for less
            "manoeuvre",  # how much agility an object gains when its residuals keep to one side
            "drift_rate",  # the weight of the latest residual in judging that
            "camera_inertia",  # the share of a jolt that goes on in later frames
            "offset_seconds",  # how long a lost object keeps its offset from the filter's estimate
            "usual_lag",  # the correlation in sign of successive residuals, once the filter is tuned
            "quick_start",  # how fast the first residuals of a video tune the filter
            "correction",  # the share of a detector's jitter that is taken off a reported box
        )
    ]
)

# One hidden layer of rectified units. The centre and scale of each input are folded into the weights.
NETWORK = np.dtype(
    [
        ("weights", "f4", (MOST_INPUTS, HIDDEN_UNITS)),
        ("biases", "f4", HIDDEN_UNITS),
        ("readout", "f4", HIDDEN_UNITS),
        ("offset", "f8"),
    ]
)
FITTED = np.dtype([("match", NETWORK), ("detected", NETWORK), ("lost", NETWORK), ("motion", MOTION)])


def input_record(*names: str) -> np.dtype:
    """A record of a network's named inputs, padded with spare ones so that every network has one shape."""
    spare = [f"spare{k}" for k in range(len(names), MOST_INPUTS)]
    return np.dtype([(name, "f4") for name in (*names, *spare)])


@functools.cache
def read_fitted() -> np.ndarray:
    """A (1,) array of FITTED."""
    fitted = np.zeros(1, FITTED)
    for part, fields in json.loads(FILE.read_text(encoding="utf-8")).items():
        for name, values in fields.items():
            fitted[part][name] = values
    return fitted


@vectorised
def log_odds(network: Record, inputs: np.ndarray) -> np.ndarray:
    """(N,) outputs of a NETWORK for (N,) records of its inputs."""
    values, outputs = inputs.view(np.float32), np.empty(len(inputs))
    for row in range(len(inputs)):
        own, output = values[row * MOST_INPUTS : (row + 1) * MOST_INPUTS], np.float32(0)
        for unit in range(HIDDEN_UNITS):
            total = network.biases[unit]
            for k in range(MOST_INPUTS):
                total += own[k] * network.weights[k, unit]
            output += max(total, np.float32(0)) * network.readout[unit]
        outputs[row] = output + network.offset
    return outputs


@inlined
def rough_log(value: float) -> Any:
    """The base 2 logarithm to within 0.09, read from a float's bits. It is many times quicker than the true one."""
    return np.float32(np.float32(value).view(np.int32)) * np.float32(2.0**-23) - np.float32(127)
