"""The association core's state: one record for each track, and one for the scene."""

import dataclasses

import numpy as np

from tracking.association.fitted import FITTED, read_fitted
from tracking.settings import AssociationSettings
from tracking.table import State, Video

BOX_NOISE = (0.03, 0.03, 0.075, 0.045)  # the first guess at the spread of a detector's error on each axis
FLOW_COLUMNS, FLOW_ROWS = 8, 4
LEVEL_BINS = 10

Columns = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # (N, 4) boxes, and (N,) scores, levels and classes

# The four axes are centre x and y in pixels, log width and log height. Errors in x and y are in box heights.
TRACK = np.dtype(
    [
        ("position", "f8", 4),
        ("velocity", "f8", 4),  # a second
        ("position_variance", "f8", 4),
        ("covariance", "f8", 4),
        ("velocity_variance", "f8", 4),
        ("drift", "f8", 4),  # the recent mean of `residual`, in standard deviations
        ("residual", "f8", 4),  # the last box less the filter's prediction
        ("offset", "f8", 4),  # the last box less the filter's estimate, in the units of `position`
        ("swerve", "f8", 4),  # by how much the last box changed `offset`
        ("expected", "f8", 4),  # where this frame's box should be: `position`, and what lasts of `offset`
        ("error", "f8", 4),  # the recent mean square of boxes less `expected`
        ("point", "f8", 4),  # the last box
        ("origin", "f8", 2),  # the centre of the first box
        ("wobble", "f8", 2),  # the last change of log width and height, less the predicted one
        ("width", "f8"),  # pixels, as expected
        ("height", "f8"),
        ("stretch", "f8"),  # its aspect ratio over the scene's usual one
        ("age", "f8"),  # seconds since the first box
        ("unseen", "f8"),  # seconds since the last box or sighting
        ("undetected", "f8"),  # seconds since the last box
        ("last_gap", "f8"),  # seconds between the last two boxes
        ("evidence", "f8"),  # the sum of the scores, less those of boxes that doubled an older track
        ("recent_score", "f8"),
        ("level", "f8"),  # the detector's score of the last few boxes
        ("mean_level", "f8"),  # and that of all of them
        ("fit", "f8"),  # IoU of the last box with its prediction
        ("recent_fit", "f8"),
        ("presence", "f8"),  # the share of the detector's recent frames that had a box
        ("gain", "f8"),  # of the last match
        ("margin", "f8"),  # by how much the last match beat its best rival
        ("overlap", "f8"),  # the largest IoU of its last box with a stronger track's
        ("doubling", "f8"),  # the same with an older track's box, or with where a lost one should be
        ("recent_doubling", "f8"),
        ("nesting", "f8"),  # the largest share of either of those two boxes that lay in the other
        ("cover", "f8"),  # the largest share of it that lies in another box of this frame
        ("chance", "f8"),  # that its last box was right, as the live tracker has judged it without a rating
        ("ceiling", "f8"),  # of the scores that it reports
        ("hits", "i8"),
        ("misses", "i8"),  # frames since its last box or sighting that had boxes, but none for it
        ("row", "i8"),  # this frame's box, or -1
        ("label", "i8"),  # the class of most of its recent boxes
        ("votes", "i8"),  # by how many boxes that class leads
        ("reported_class", "f8"),  # that of its last box
        ("serial", "i8"),  # from 0, in order of birth
        ("identity", "i8"),  # from 1, in order of confirmation; 0 until then
    ]
)

# The velocities that tracks have had in one part of the image, with x and y in box heights a second.
FLOW = np.dtype([("mean", "f8", 4), ("square", "f8", 4), ("count", "f8")])

SCENE = np.dtype(
    [
        ("fitted", FITTED),
        *((field.name, "f8") for field in dataclasses.fields(AssociationSettings)),
        ("size", "f8", 2),  # of the image
        ("clock", "f8"),  # seconds since the first frame
        ("count", "i8"),  # of the tracks
        ("births", "i8"),
        ("identities", "i8"),
        # How often the detector runs.
        ("runs", "i8"),  # frames that had boxes
        ("silence", "f8"),  # seconds since the last of them
        ("interval", "f8"),  # the usual seconds between them
        # How things move.
        ("noise", "f8", 4),  # the detector's variance on each axis
        ("agility", "f8", 4),  # the variance that a velocity gains in a second
        ("samples", "f8"),  # residuals that those have been tuned by
        ("error", "f8", 4),  # the usual `error` of a track
        ("moments", "f8", (5, 4)),  # sums for the regression of a residual on `offset` and `swerve`
        ("inertia", "f8", (2, 4)),  # its two coefficients
        ("flow", FLOW, FLOW_COLUMNS * FLOW_ROWS + 1),  # the last is for the whole image
        ("jolt", "f8"),  # the recent mean square of the camera's jolts, in box heights
        # What the detector is like.
        ("wobbles", "f8", (3, 2)),  # sums of a weight, of `wobble` squared and of its product with the one before
        ("jitter", "f8", 2),  # the variance of log width and height that is new in each frame
        ("boxes", "f8"),  # how many have been on tracks
        ("aspect", "f8"),  # their usual log ratio of width to height
        ("log_height", "f8"),
        ("level", "f8"),  # their mean level
        ("doubt", "f8"),  # the mean log of what their levels lack of 1
        ("top_level", "f8"),
        ("fits", "f8", (2, LEVEL_BINS)),  # for each range of levels, a count of boxes and their mean `fit`
        ("survival", "f8", 2),  # a count of new tracks, and the share that found a box in the next frame
        ("recall", "f8", 2),  # the same for settled tracks
    ]
)


def new_state(settings: AssociationSettings, video: Video) -> State:
    """The pool has the tracks, in order of birth, and then spare records. Compiled code changes both in place."""
    scene = np.zeros(1, SCENE)
    for name, value in dataclasses.asdict(settings).items():
        scene[name] = value
    scene["fitted"] = read_fitted()
    scene["size"] = video.width, video.height
    scene["interval"] = 1 / video.fps
    scene["noise"] = scene["error"] = np.square(BOX_NOISE)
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
