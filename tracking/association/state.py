"""The association core's state: one record for each track, and one for the scene."""

import dataclasses

import numpy as np

from tracking.settings import AssociationSettings
from tracking.table import State

# The first guesses at what `motion.adapt` then learns from the video.
BOX_NOISE = (0.03, 0.03, 0.075, 0.045)
AGILITY = 0.033
FEWEST_FRAMES_OF_PATIENCE = 1.5  # so that a track lasts from one frame to the next at any rate

# The four axes are centre x and y in pixels, log width and log height.
TRACK = np.dtype(
    [
        ("position", "f8", 4),
        ("velocity", "f8", 4),  # a second
        ("position_variance", "f8", 4),
        ("covariance", "f8", 4),
        ("velocity_variance", "f8", 4),
        ("residual", "f8", 4),  # the last box less its prediction, with x and y in box heights
        ("height", "f8"),  # pixels, as predicted
        ("age", "f8"),  # seconds since the first box
        ("unseen", "f8"),  # seconds since the last box or sighting
        ("undetected", "f8"),  # seconds since the last box
        ("last_gap", "f8"),  # seconds between the last two boxes
        ("evidence", "f8"),  # the sum of the scores
        ("recent_score", "f8"),
        ("level", "f8"),  # the detector's score of the last few boxes
        ("fit", "f8"),  # IoU of the last box with its prediction
        ("recent_fit", "f8"),
        ("presence", "f8"),  # the share of recent frames that had a box
        ("margin", "f8"),  # by how much the last match beat its best rival
        ("hits", "i8"),
        ("row", "i8"),  # this frame's box, or -1
        ("label", "i8"),  # the class that it matches
        ("reported_class", "f8"),  # that of its last box, which differs only where tracking is class-agnostic
        ("serial", "i8"),  # from 0, in order of birth
        ("identity", "i8"),  # from 1, in order of confirmation; 0 until then
    ]
)

SCENE = np.dtype(
    [
        *((field.name, "f8") for field in dataclasses.fields(AssociationSettings)),
        ("noise", "f8", 4),  # the detector's variance on each axis
        ("agility", "f8"),  # the variance that a velocity gains in a second
        ("clock", "f8"),  # seconds since the first frame
        ("count", "i8"),  # of the tracks
        ("births", "i8"),
        ("identities", "i8"),
    ]
)


def new_state(settings: AssociationSettings, fps: float) -> State:
    """The pool has the tracks, in order of birth, and then spare records. Compiled code changes both in place."""
    scene = np.zeros(1, SCENE)
    for name, value in dataclasses.asdict(settings).items():
        scene[name] = value
    scene["patience"] = max(settings.patience, FEWEST_FRAMES_OF_PATIENCE / fps)
    scene["noise"] = np.square(BOX_NOISE)
    scene["agility"] = AGILITY
    return {"pool": np.zeros(0, TRACK), "scene": scene}


def tracks_of(state: State) -> np.ndarray:
    return state["pool"][: state["scene"]["count"][0]]


def reserve(state: State, boxes: int) -> np.ndarray:
    """The pool, with a spare record for each of so many boxes."""
    needed = state["scene"]["count"].item() + boxes
    if needed > len(state["pool"]):
        state["pool"] = np.concatenate([state["pool"], np.zeros(needed, TRACK)], dtype=TRACK)
    return state["pool"]


def aligned(values: np.ndarray, serials: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """The rows of `values`, which belong to the rising `serials`, in the order of `tracks`. A new track gets zeros."""
    rows = np.searchsorted(serials, tracks["serial"])
    known = np.append(serials, -1)[rows] == tracks["serial"]
    out = np.zeros((len(tracks), *values.shape[1:]), values.dtype)
    out[known] = values[rows[known]]
    return out
