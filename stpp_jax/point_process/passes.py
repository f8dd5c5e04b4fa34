"""Running the point process over whole sequences, on its own predictions."""

import functools
from collections.abc import Iterator

import jax
import numpy as np

from stpp_jax.batching import capacity_for, frame_slots, map_rows, scattered
from stpp_jax.checkpoints.model import Model, Params
from stpp_jax.marks.marker import mark_sequence
from stpp_jax.point_process.heads import embed
from stpp_jax.point_process.network import Frame, PointProcess, State, first_state, scan_frames
from stpp_jax.point_process.ratings import NOISY
from stpp_jax.settings import ProcessSettings
from tracking.table import BoxTable, Video

CHUNK_FRAMES = 32

_embed = jax.jit(embed, static_argnums=0)


@functools.partial(jax.jit, static_argnums=0)
def _scan_clip(settings: ProcessSettings, params: Params, state: State, clip: Frame) -> tuple:
    return scan_frames(PointProcess(settings), params, state, jax.tree.map(lambda x: x[:, None], clip))


def unit_boxes(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    """(N, 4) pixels to fractions of the image."""
    return boxes / (width, height, width, height)


def unit_moves(moves: np.ndarray, width: float, height: float) -> np.ndarray:
    """(..., 2) complex moves of the camera as `grid.carry` takes them. A roll is too small to matter to the grid."""
    zoom, centre = abs(moves[..., 0]), complex(width, height) / 2
    shift = moves @ [centre, 1] - zoom * centre
    return np.stack([zoom, shift.real / width, shift.imag / height], axis=-1).astype(np.float32)


def _embedded(model: Model, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return map_rows(functools.partial(_embed, model.settings.process), model.weights.get("marks"), marks)


def _run_process(
    model: Model, detections: BoxTable, video: Video, marks: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields, chunk by chunk, the (T, H, W, E) intensity of its frames and the (n, RATING_SIZE) rating of its boxes."""
    settings = model.settings.process
    embedding, prior = _embedded(model, marks)
    columns = unit_boxes(detections.boxes, video.width, video.height), embedding, prior
    slots, state = frame_slots(detections.frames), first_state(settings, 1)
    dt = np.full(CHUNK_FRAMES, 1 / video.fps, np.float32)
    for start in range(0, video.length, CHUNK_FRAMES):
        rows = detections.between(start, start + CHUNK_FRAMES)
        where = detections.frames[rows] - start, slots[rows]
        shape = CHUNK_FRAMES, capacity_for(slots[rows].max(initial=0) + 1)
        clip = Frame._make([*(scattered(column[rows], where, shape) for column in columns), dt, None, None])
        frames = np.minimum(np.arange(start, start + CHUNK_FRAMES), video.length - 1)
        if video.moves is not None:
            clip = clip._replace(move=unit_moves(video.moves[frames], video.width, video.height))
        if video.scenery:
            clip = clip._replace(scenery=np.stack([video.scenery[frame] for frame in frames]))
        state, (intensity, rating) = _scan_clip(settings, model.weights["process"], state, clip)
        yield np.asarray(intensity)[: video.length - start, 0], np.asarray(rating)[:, 0][where]


def intensity_maps(model: Model, detections: BoxTable, video: Video) -> Iterator[np.ndarray]:
    """In chunks of (T, H, W): the intensity of noisy events, or of all events if they share one map."""
    chunks = _run_process(model, detections, video, mark_sequence(detections, video))
    return (maps[..., NOISY] for maps, _ in chunks)


def _one_pass(model: Model, detections: BoxTable, video: Video) -> np.ndarray:
    marks = mark_sequence(detections, video)
    if model.settings.process.streams == "none":
        return _embedded(model, marks)[1]
    return np.concatenate([rating for _, rating in _run_process(model, detections, video, marks)])


def rate(model: Model, detections: BoxTable, video: Video) -> np.ndarray:
    """(N, RATING_SIZE), from a pass through time, or the mean of a forward and a backward pass."""
    forward = _one_pass(model, detections, video)
    if not model.settings.process.backward:
        return forward
    return (forward + _one_pass(model, detections.reversed(video.length), video.reversed())[::-1]) / 2
