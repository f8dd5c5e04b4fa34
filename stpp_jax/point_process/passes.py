"""Rating detections, in one frame or many. Only a process that steps through every frame loads JAX."""

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.networks.scorer import score_rows
from stpp_jax.point_process import outcomes
from tracking.features.marks import mark
from tracking.features.outcomes import MIRRORED_TRUTHS, TRUTHS
from tracking.table import BoxTable, State, Video

TRUTH_MARKS = tuple(f"log_intensity_{name}" for name in TRUTHS)


def rated(model: Model, state: State, detections: BoxTable, video: Video, backward: bool = False) -> BoxTable:
    """Adds `ratings`, `causal_ratings` and `log_intensities` to calibrated detections.

    With `backward`, the process also runs from the last frame to the first, and the two passes are averaged.
    """
    ratings, log_intensities = _one_pass(model, state, detections, video)
    causal_ratings = ratings
    if backward:
        unseen = detections.replace(embeddings=detections.embeddings[:, :0])  # which would be copied to no purpose
        hindsight, coming = _one_pass(model, {}, unseen.reversed(video.length), video.reversed())
        ratings, coming = (ratings + hindsight[::-1]) / 2, coming[::-1, MIRRORED_TRUTHS]
        log_intensities = np.where(np.isnan(log_intensities), coming, log_intensities)
        log_intensities = np.where(np.isnan(coming), log_intensities, (log_intensities + coming) / 2)
    return detections.replace(ratings=ratings, causal_ratings=causal_ratings, log_intensities=log_intensities)


def _one_pass(model: Model, state: State, detections: BoxTable, video: Video) -> tuple[np.ndarray, np.ndarray]:
    """(N, RATING_SIZE) and (N, TRUTHS). Only after a video of one frame is `state` fit to go on from."""
    marks = marks_of(model, state, model.features("marks") + TRUTH_MARKS, detections, video)
    marks, log_intensities = marks[:, : -len(TRUTHS)], marks[:, -len(TRUTHS) :].copy()
    if "process" in model.weights:
        from stpp_jax.point_process.scans import rate_by_frames

        return rate_by_frames(model, state, marks, detections, video), log_intensities
    if model.settings.process.rating == "ratio" and "process" in state:
        return outcomes.rate_by_ratio(state["process"], log_intensities, model.settings.process), log_intensities
    return score_rows(model, "marks", {"features": marks}), log_intensities


def marks_of(model: Model, state: State, names: tuple[str, ...], detections: BoxTable, video: Video) -> np.ndarray:
    """(N, len(names)). The process over outcomes, if there is one, takes its ticks in between."""
    memory = state.setdefault("marks", {})
    if "outcomes" not in model.weights or not video.length:
        return mark(memory, names, detections, video)
    if "process" not in state:
        state["process"] = outcomes.new_state(model.settings.process)
    pieces = []
    for boxes, part, due in outcomes.spans(state["process"], detections, video):
        pieces.append(mark(memory, names, boxes, part, state["process"]))
        if due:
            outcomes.observe(model.weights["outcomes"], state["process"], video)
    return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def compile_ahead(model: Model, video: Video) -> None:
    """So that no crowd can stall a stream."""
    if "process" in model.weights:
        from stpp_jax.point_process import scans

        scans.compile_ahead(model, video)
