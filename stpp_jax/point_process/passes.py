"""Rating detections, in one frame or many. Only a process that steps through every frame loads JAX."""

from typing import Any

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.networks.scorer import score_rows
from tracking.features.marks import mark
from tracking.table import BoxTable, State, Video


def predict(model: Model, state: State, detections: BoxTable, video: Video) -> np.ndarray:
    """(N, RATING_SIZE) for calibrated detections. Only after a video of one frame is `state` fit to go on from."""
    marks = mark(state.setdefault("marks", {}), model.features("marks"), detections, video)
    if "process" in model.weights:
        from stpp_jax.point_process.scans import rate_by_frames

        return rate_by_frames(model, state, marks, detections, video)
    return score_rows(model, "marks", {"features": marks})


def compile_ahead(model: Model, video: Video) -> None:
    """So that no crowd can stall a stream."""
    if "process" in model.weights:
        from stpp_jax.point_process import scans

        scans.compile_ahead(model, video)


def __getattr__(name: str) -> Any:
    from stpp_jax.point_process import scans

    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(scans, name)
