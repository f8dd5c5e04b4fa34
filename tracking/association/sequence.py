"""The association stage: the core, frame after frame, with the camera's warps and with what the cues add."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tracking.association import core, gallery, motion
from tracking.association.histories import Meeting, new_histories
from tracking.association.state import reserve, tracks_of
from tracking.table import BoxTable, State, Video

ALLOWANCE = 8.0  # cues are asked about the pairs that the core would refuse by no more than this


class Cues(NamedTuple):
    """What adds costs to the matches."""

    cosine: bool = False  # the embeddings do, by their cosine in the metric that the video gives
    learned: Callable[[Meeting, np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None  # see `_step`
    embedding_size: int = 0  # that the learned cues take. With `cosine` they get zeros


def associate(state: State, detections: BoxTable, video: Video, cues: Cues) -> BoxTable:
    """Takes calibrated detections of one or more frames, and adds `serials` and `margins`."""
    serials, margins = np.full(len(detections), -1), np.zeros(len(detections))
    for rows in steps(state, detections, video, cues):
        core.write_matches(tracks_of(state), serials[rows], margins[rows])
    return detections.replace(serials=serials, margins=margins)


def steps(state: State, detections: BoxTable, video: Video, cues: Cues) -> Iterator[slice]:
    """Takes the frames in turn, and yields each one's rows once the tracks have taken them."""
    for number, rows in enumerate(detections.frame_slices(video.length)):
        if (warp := video.warp(number)) is not None:
            motion.carry(tracks_of(state), warp)
        columns = detections.boxes[rows], detections.scores[rows], detections.levels[rows], detections.classes[rows]
        pool = reserve(state, rows.stop - rows.start)
        if cues.learned or detections.embeddings.size:
            _step(state, detections[rows], columns, video, warp, cues)
        else:
            core.step(pool, state["scene"], columns, 1 / video.fps)
        yield rows


def _step(
    state: State, frame: BoxTable, columns: core.Columns, video: Video, warp: np.ndarray | None, cues: Cues
) -> None:
    """The core's two halves, with costs in between. Learned cues give (P,) for the tracks, (P, 2) pairs and gains."""
    dt, tracks = 1 / video.fps, tracks_of(state)
    proposal = core.propose(state["pool"], state["scene"], columns, dt)
    pairs, gains = proposal[:2]
    if cues.learned:
        histories = state.setdefault("histories", new_histories(cues.embedding_size))
        meeting = Meeting(histories, frame.bare() if cues.cosine else frame, dt, video.ground)
        meeting.align(tracks)
        meeting.carry(warp)
        asked = gains > -ALLOWANCE
        gains[asked] -= cues.learned(meeting, tracks, pairs[asked], gains[asked])
    if cues.cosine and frame.embeddings.size:
        gains += gallery.evidence(state, tracks, frame.embeddings, pairs)
    core.resolve(state["pool"], state["scene"], columns, dt, proposal)
    if cues.learned:
        meeting.record(tracks_of(state))
    if frame.embeddings.size:
        gallery.record(state, tracks_of(state), frame, learning=cues.cosine)
