"""Running the frame-by-frame point process through one frame or many."""

import functools
from collections.abc import Callable, Iterator

import jax
import numpy as np

from stpp_jax.checkpoints.model import Architecture, Array, Model, Params
from stpp_jax.layers import unrounded
from stpp_jax.networks.batching import CAPACITIES, capacity_for, frame_slots, scattered
from stpp_jax.networks.scorer import scorer
from stpp_jax.point_process.grid import unit_warps
from stpp_jax.point_process.network import Frame, PointProcess, TeacherForcing, first_state, scan_frames
from stpp_jax.settings.process import ProcessSettings
from tracking.table import BoxTable, State, Video

CHUNK_FRAMES = 32
# One array carries the frames to the device, since each transfer costs more than the data. Its columns:
DT, BOXES, MARKS = 0, slice(1, 5), slice(5, None)


def rate_by_frames(model: Model, state: State, marks: np.ndarray, detections: BoxTable, video: Video) -> np.ndarray:
    """(N, RATING_SIZE) for calibrated detections and their (N, F) marks."""
    return np.concatenate([ratings for _, ratings in chunks(model, state, marks, detections, video)])


def compile_ahead(model: Model, video: Video) -> None:
    """For single frames of any number of boxes, so that no crowd can stall a stream."""
    for capacity in CAPACITIES:
        packed = np.zeros((1, capacity, MARKS.start + len(model.features("marks"))), np.float32)
        _advance(model, {}, packed, video, 0)


def chunks(
    model: Model, state: State, marks: np.ndarray, detections: BoxTable, video: Video, events: Array = None
) -> Iterator[tuple[Array, np.ndarray]]:
    """Yields each chunk's (T, 1, H, W, E) intensity, still on the device, and its boxes' (n, RATING_SIZE) ratings.

    The event stream reads the true (N, 2) `events`, if they are given, in place of the model's own.
    """
    boxes, slots = unit_boxes(detections.boxes, video.width, video.height), frame_slots(detections.frames)
    length = 1 if video.length == 1 else CHUNK_FRAMES
    for start in range(0, video.length, length):
        rows = detections.between(start, start + length)
        frames, places = detections.frames[rows] - start, slots[rows]
        packed = np.zeros((length, capacity_for(places.max(initial=0) + 1), MARKS.start + marks.shape[1]), np.float32)
        packed[:, 0, DT] = 1 / video.fps
        packed[frames, places, BOXES] = boxes[rows]
        packed[frames, places, MARKS] = marks[rows]
        true_events = None if events is None else scattered(events[rows], (frames, places), packed.shape[:2])
        intensity, ratings = _advance(model, state, packed, video, start, true_events)
        yield intensity, np.asarray(ratings)[frames, 0, places]


def _advance(model: Model, state: State, packed: np.ndarray, video: Video, start: int, events: Array = None) -> tuple:
    settings, warps, image_features = model.settings.process, None, None
    if video.warps is not None or video.image_features:
        frames = np.minimum(np.arange(start, start + len(packed)), video.length - 1)
        warps = None if video.warps is None else unit_warps(video.warps[frames], video.width, video.height)
        image_features = np.stack([video.image_features[frame] for frame in frames]) if video.image_features else None
    memory = state.get("process") or first_state(settings, 1)
    if isinstance(memory["frame"], np.ndarray):  # it is new or was restored, and would be compiled for anew
        memory = model.placed(memory)
    program = _program(settings, model.architectures.get("marks"))
    params = model.params("marks"), model.params("process")
    state["process"], prediction = program(*params, memory, packed, warps, image_features, events)
    return prediction


@functools.cache
def _program(settings: ProcessSettings, architecture: Architecture | None) -> Callable:
    def run(marks: Params, process: Params, memory: State, *inputs: Array) -> tuple:
        packed, warps, image_features, events = jax.tree.map(lambda x: x[:, None], inputs)  # a batch of one
        embedding, prior = embed_marks(architecture, marks, packed[..., MARKS])
        frames = Frame(packed[..., BOXES], embedding, prior, packed[..., 0, DT], warps, image_features)
        forcing = None if events is None else TeacherForcing(events, np.ones(events.shape[:2], bool))
        return scan_frames(PointProcess(settings), process, memory, frames, forcing)

    return jax.jit(run)


@unrounded
def embed_marks(architecture: Architecture | None, params: Params, marks: Array, noise: Array = None) -> tuple:
    """Each box's embedding, and its rating by (..., F) marks alone. Without that network, both are empty."""
    return scorer(architecture, params, marks, noise=noise) if architecture else (marks, marks)


def unit_boxes(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    """(N, 4) pixels to fractions of the image."""
    return boxes / (width, height, width, height)
