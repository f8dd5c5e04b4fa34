"""The point process one frame at a time."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from stpp_jax.batching import CAPACITIES, capacity_for
from stpp_jax.checkpoints.model import Model
from stpp_jax.layers import forward
from stpp_jax.marks.columns import MARK_COUNT
from stpp_jax.marks.marker import Marker
from stpp_jax.point_process.heads import embed
from stpp_jax.point_process.network import Frame, PointProcess, State, first_state
from stpp_jax.point_process.passes import unit_boxes, unit_moves
from tracking.table import Video

# One array carries a frame to the device, since each transfer costs more than the data. Its columns:
BOXES, DT, MARKS = slice(0, 4), 4, slice(5, 5 + MARK_COUNT)

_programs: dict[Any, dict[int, Callable]] = {}


def _step(model: Model, state: State, packed: jax.Array, *sights: jax.Array | None) -> tuple[State, jax.Array]:
    settings = model.settings.process
    embedding, prior = embed(settings, model.weights.get("marks"), packed[None, :, MARKS])
    if settings.streams == "none":
        return state, prior[0]
    frame = Frame(packed[None, :, BOXES], embedding, prior, packed[:1, DT], *sights)
    state, prediction = forward(PointProcess(settings), model.weights["process"], state, frame)
    return state, prediction.rating[0]


class LiveRater:
    """Rates each frame's boxes from that frame and the past."""

    def __init__(self, model: Model, video: Video, device: jax.Device) -> None:
        self.model, self.video, self.device = model, video, device
        self.marker = Marker(video.width, video.height, video.fps)
        self.state = jax.device_put(first_state(model.settings.process, 1), device)
        self.programs: dict[bool, dict[int, Callable]] = {False: self._compile(())}

    def _compile(self, sights: tuple) -> dict[int, Callable]:
        """A program for each capacity, all made at once, so that no crowd can stall the stream. Trackers share them."""
        key = self.model.digest, self.model.settings.process, self.device, bool(sights)
        if key not in _programs:
            step = jax.jit(functools.partial(_step, self.model), donate_argnums=0)
            blanks = {size: np.zeros((size, MARKS.stop), np.float32) for size in CAPACITIES}
            _programs[key] = {size: step.lower(self.state, blanks[size], *sights).compile() for size in CAPACITIES}
        return _programs[key]

    def rate(
        self,
        boxes: np.ndarray,
        scores: np.ndarray,
        classes: np.ndarray,
        dt: float,
        move: np.ndarray | None = None,
        scenery: np.ndarray | None = None,
    ) -> np.ndarray:
        """(N, RATING_SIZE) for (N, 4) usable boxes, `dt` seconds after the last frame. A picture gives the last two."""
        count, size = len(boxes), self.video[:2]
        sights: tuple = ()
        if move is not None:
            sights = unit_moves(move[None], *size), None if scenery is None else scenery[None]
            if True not in self.programs:
                self.programs[True] = self._compile(sights)
        packed = np.zeros((capacity_for(count), MARKS.stop), np.float32)
        packed[:count, BOXES] = unit_boxes(boxes, *size)
        packed[:count, MARKS] = self.marker.step(boxes, scores, classes, dt, move)
        packed[0, DT] = dt
        self.state, ratings = self.programs[bool(sights)][len(packed)](self.state, packed, *sights)
        return np.asarray(ratings)[:count]

    def arrays(self) -> dict[str, np.ndarray]:
        """The whole state, for `restore`."""
        arrays = {f"process/{k}": np.array(leaf) for k, leaf in enumerate(jax.tree.leaves(self.state))}
        return arrays | self.marker.arrays()

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        structure = jax.tree.structure(self.state)
        leaves = [arrays[f"process/{k}"] for k in range(len(jax.tree.leaves(self.state)))]
        self.state = jax.device_put(jax.tree.unflatten(structure, leaves), self.device)
        self.marker.restore(arrays)
