"""The association core's state: one record for each track, and one for the scene."""

import dataclasses
from typing import Any

import numpy as np

from tracking.settings import AssociationSettings

Record = Any  # one element of a structured array

# The first guesses at what `motion.adapt` then learns from the video.
BOX_NOISE = (0.03, 0.03, 0.075, 0.045)
AGILITY = 0.033

# The four axes are centre x and y in pixels, log width and log height.
TRACK = np.dtype(
    [
        ("position", "f8", 4),
        ("velocity", "f8", 4),  # a second
        ("position_variance", "f8", 4),
        ("covariance", "f8", 4),
        ("velocity_variance", "f8", 4),
        ("surprise", "f8", 4),  # the last box less its prediction, with x and y in box heights
        ("height", "f8"),  # pixels, as predicted
        ("age", "f8"),  # seconds since the first box
        ("unseen", "f8"),  # seconds since the last box or sighting
        ("undetected", "f8"),  # seconds since the last box
        ("absence", "f8"),  # seconds between the last two boxes
        ("evidence", "f8"),  # the sum of the scores
        ("recent_score", "f8"),
        ("level", "f8"),  # the detector's score of the last few boxes
        ("fit", "f8"),  # IoU of the last box with its prediction
        ("recent_fit", "f8"),
        ("presence", "f8"),  # the share of recent frames that had a box
        ("lead", "f8"),  # by how much the last match beat its best rival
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
        ("births", "i8"),
        ("identities", "i8"),
    ]
)


def new_scene(settings: AssociationSettings, fps: float) -> np.ndarray:
    """A (1,) array, so that compiled code can change it in place."""
    scene = np.zeros(1, SCENE)
    for name, value in dataclasses.asdict(settings).items():
        scene[name] = value
    scene["noise"] = np.square(BOX_NOISE)
    scene["patience"] = max(settings.patience, 1.5 / fps)
    scene["agility"] = AGILITY
    return scene
