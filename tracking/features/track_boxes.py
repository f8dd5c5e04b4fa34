"""The features of a box that a track might have, for the polish to keep, move or drop it."""

import numpy as np

from tracking.features import AXES, PLANE, Catalogue, magnitude
from tracking.features.outcomes import TRUTHS, log_intensities_of
from tracking.geometry.boxes import share_inside
from tracking.geometry.surroundings import border_room
from tracking.polish.proposals import OPINIONS, Proposals

TRACK_BOXES = Catalogue()
SPREADS = {"near": 0.1, "around": 0.4, "far": 1.5}  # seconds
COVERS = {"hidden": "hidden", "iou": "overlap"}
HABITS = {"jitter": "steady_brief", "sway": "steady_long", "correction": "raw_box"}  # the opinion that shows each
LONGEST_INWARD, LONGEST_SUPPORT, HABIT_SECONDS = 3.0, 8.0, 2.0  # seconds
FASTEST = 5.0  # box heights a second


def _inward_seconds(boxes: Proposals) -> np.ndarray:
    """To the nearer end of the track. Negative beyond it."""
    frames, ids = boxes.timeline.frames, boxes.timeline.ids
    return np.minimum(frames - boxes.tracks.starts[ids], boxes.tracks.ends[ids] - frames) / boxes.video.fps


def _seconds_around(boxes: Proposals) -> list[np.ndarray]:
    """To the track's detection before, and to that after."""
    timeline, frames = boxes.timeline, boxes.tracks.table.frames
    return [(frames[rows] - timeline.frames) / boxes.video.fps for rows in (timeline.before, timeline.after)]


@TRACK_BOXES.feature()
def detected(boxes: Proposals) -> np.ndarray:
    return boxes.timeline.seen


@TRACK_BOXES.feature()
def score_logit(boxes: Proposals) -> np.ndarray:
    scores = boxes.table.scores
    return np.where(boxes.timeline.seen, np.log((scores + 0.01) / (1.01 - scores)), np.nan)


@TRACK_BOXES.feature()
def beyond_the_end(boxes: Proposals) -> np.ndarray:
    return _inward_seconds(boxes) < 0


@TRACK_BOXES.feature()
def inward(boxes: Proposals) -> np.ndarray:
    """The time to the nearer end of the track, on a log scale."""
    return np.arcsinh(_inward_seconds(boxes).clip(max=LONGEST_INWARD) / 0.2)


@TRACK_BOXES.feature()
def time_to_detection(boxes: Proposals) -> np.ndarray:
    return magnitude(np.abs(_seconds_around(boxes)).min(axis=0), 0.07)


@TRACK_BOXES.feature()
def gap(boxes: Proposals) -> np.ndarray:
    """The length of the gap that the box is in."""
    return magnitude(np.subtract(*_seconds_around(boxes)), 0.1)


@TRACK_BOXES.feature()
def link_doubt(boxes: Proposals) -> np.ndarray:
    """The chance that the link across that gap is wrong."""
    timeline = boxes.timeline
    return (timeline.before != timeline.after) * (1 - boxes.tracks.table.link_chances[timeline.after])


@TRACK_BOXES.feature()
def track_support(boxes: Proposals) -> np.ndarray:
    """The seconds of detections that the track has, weighted by their scores."""
    seconds = boxes.tracks.total(boxes.tracks.table.scores) / boxes.video.fps
    return magnitude(np.minimum(seconds, LONGEST_SUPPORT), 0.2)[boxes.timeline.ids]


@TRACK_BOXES.feature()
def track_score(boxes: Proposals) -> np.ndarray:
    return boxes.tracks.mean(boxes.tracks.table.scores)[boxes.timeline.ids]


@TRACK_BOXES.feature()
def track_presence(boxes: Proposals) -> np.ndarray:
    """The share of its frames that have a detection."""
    return (boxes.tracks.sizes / (boxes.tracks.ends - boxes.tracks.starts + 1))[boxes.timeline.ids]


@TRACK_BOXES.feature(seconds=SPREADS)
def presence(boxes: Proposals, seconds: float) -> np.ndarray:
    """The same, around the box."""
    return boxes.smoothed(boxes.timeline.seen, seconds)


@TRACK_BOXES.feature(seconds=SPREADS)
def score(boxes: Proposals, seconds: float) -> np.ndarray:
    """The mean score of those detections."""
    return boxes.smoothed(boxes.table.scores, seconds) / (presence(boxes, seconds) + 1e-6)


@TRACK_BOXES.feature(cover=COVERS | {"covered": "covered"})
def among_detected(boxes: Proposals, cover: str) -> np.ndarray:
    """How the detections of other tracks cover the box."""
    return getattr(boxes.among_detected, cover)


@TRACK_BOXES.feature(cover=COVERS)
def lately(boxes: Proposals, cover: str) -> np.ndarray:
    """The same, around the box in time."""
    return boxes.smoothed(among_detected(boxes, cover), 0.5)


@TRACK_BOXES.feature()
def outscored(boxes: Proposals) -> np.ndarray:
    """By how much the detection that it overlaps most scores higher, times their IoU."""
    around = boxes.among_detected
    return around.overlap * (np.append(boxes.detected.scores, 0)[around.nearest] - boxes.table.scores)


@TRACK_BOXES.feature()
def filled_iou(boxes: Proposals) -> np.ndarray:
    """With the boxes that fill other tracks' gaps."""
    return boxes.among(boxes.table[boxes.timeline.before != boxes.timeline.after].by_frame()).overlap


@TRACK_BOXES.feature()
def inside(boxes: Proposals) -> np.ndarray:
    """The share of the box that is in the image."""
    return share_inside(boxes.table.boxes, boxes.video.width, boxes.video.height)


@TRACK_BOXES.feature()
def log_height(boxes: Proposals) -> np.ndarray:
    """In image heights."""
    return np.log((boxes.table.boxes[:, 3] - boxes.table.boxes[:, 1]) / boxes.video.height)


@TRACK_BOXES.feature(axis=PLANE)
def room(boxes: Proposals, axis: int) -> np.ndarray:
    """To the nearer border: 0 at it, and near 1 from a box away."""
    return np.tanh(2 * border_room(boxes.table.boxes, boxes.video)[:, axis])


@TRACK_BOXES.feature()
def level(boxes: Proposals) -> np.ndarray:
    """The detector's own score."""
    return np.where(boxes.timeline.seen, boxes.tracks.table.levels[boxes.timeline.before], np.nan)


@TRACK_BOXES.feature()
def level_around(boxes: Proposals) -> np.ndarray:
    return boxes.smoothed(boxes.timeline.between(boxes.tracks.table.levels[:, None])[:, 0], 0.3, boxes.weights)


@TRACK_BOXES.feature()
def spare_iou(boxes: Proposals) -> np.ndarray:
    """With the detections that are on no track."""
    return boxes.among_spare.overlap


@TRACK_BOXES.feature()
def spare_score(boxes: Proposals) -> np.ndarray:
    return np.append(boxes.spare.scores, 0)[boxes.among_spare.nearest]


@TRACK_BOXES.feature()
def speed(boxes: Proposals) -> np.ndarray:
    """Across the image, as a still camera would see it."""
    steps = np.diff(boxes.steady_paths["short"][:, 0], prepend=0) * (np.diff(boxes.timeline.ids, prepend=-1) == 0)
    return magnitude((steps * boxes.video.fps / np.exp(boxes.steady[:, 3])).clip(-FASTEST, FASTEST), 0.1)


@TRACK_BOXES.feature()
def travel(boxes: Proposals) -> np.ndarray:
    """How far the whole track gets, in box heights, as a still camera would see it."""
    ends = boxes.steady[boxes.timeline.seen][[boxes.tracks.first, boxes.tracks.last],]
    distance = np.linalg.norm(ends[1, :, :2] - ends[0, :, :2], axis=1) / np.exp(ends[..., 3].mean(axis=0))
    return magnitude(distance, 0.2)[boxes.timeline.ids]


@TRACK_BOXES.feature()
def track_level(boxes: Proposals) -> np.ndarray:
    return boxes.tracks.mean(boxes.tracks.table.levels)[boxes.timeline.ids]


@TRACK_BOXES.feature()
def video_level(boxes: Proposals) -> np.ndarray:
    """The mean of the detector's own scores on all tracks."""
    levels = boxes.tracks.table.levels
    return np.full(len(boxes.table), levels.sum() / max(len(levels), 1))


@TRACK_BOXES.feature()
def video_misses(boxes: Proposals) -> np.ndarray:
    """The share of all tracks' frames that have no detection, on a log scale."""
    frames = (boxes.tracks.ends - boxes.tracks.starts + 1).sum()
    return np.full(len(boxes.table), np.log(1.005 - len(boxes.tracks.table) / max(frames, 1)))


@TRACK_BOXES.feature()
def log_frame_rate(boxes: Proposals) -> np.ndarray:
    return np.full(len(boxes.table), np.log(boxes.video.fps))


@TRACK_BOXES.feature(event={name: column for column, name in enumerate(TRUTHS)})
def log_intensity(boxes: Proposals, event: int) -> np.ndarray:
    """What the point process expects of the track's nearest detections."""
    return boxes.timeline.between(log_intensities_of(boxes.tracks.table)[:, event, None])[:, 0]


@TRACK_BOXES.feature(opinion={name: name for name in OPINIONS}, axis=PLANE)
def distance(boxes: Proposals, opinion: str, axis: int) -> np.ndarray:
    """How far an opinion would move the box's farther edge."""
    offsets = boxes.opinions[opinion]
    return magnitude(abs(offsets[:, axis]) + abs(offsets[:, axis + 2]) / 2, 0.02)


@TRACK_BOXES.feature(opinion=HABITS, axis=AXES)
def usual(boxes: Proposals, opinion: str, axis: int) -> np.ndarray:
    """How much this track's boxes jitter, how much they truly move about, and how much they needed correcting."""
    sizes = abs(boxes.opinions[opinion][:, axis])
    return magnitude(boxes.smoothed(sizes, HABIT_SECONDS, boxes.timeline.seen + 1e-6), 0.01)
