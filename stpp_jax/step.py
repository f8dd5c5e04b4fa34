"""The causal step: all that happens to a frame, in order.

The live tracker calls `step`. Offline tracking and training call the same stages, on many frames at once. A stage adds
columns to the table, and keeps what it must remember in its own branch of the state, which it changes in place.

A stage loads JAX or OpenCV only when it has a use for them.
"""

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.point_process import passes
from stpp_jax.point_process.ratings import apply_ratings
from tracking.association import redetection, sequence
from tracking.association.motion import ON_TIME
from tracking.association.reunion import reunite
from tracking.association.state import new_state as new_association
from tracking.association.state import tracks_of
from tracking.geometry.swarms import without_swarms
from tracking.scores import calibrate, new_history
from tracking.table import BoxTable, State, Video


def step(model: Model, state: State, detections: BoxTable, video: Video, picture: np.ndarray | None = None) -> BoxTable:
    """Takes a video of one frame, which comes 1 / fps seconds after the last. Returns the detections that it kept."""
    detections = admit(state["scores"], detections, model.rates)
    if picture is not None:
        detections, video = encode(model, state, detections, video, picture)
        if video.cuts[0]:
            open_shot(state)
    detections = rate(model, state, detections, video)
    detections = apply_ratings(detections, model.settings.process)
    detections = associate(model, state, detections, video)
    if model.calibrates_appearance and detections.embeddings.size:
        reunite(state["association"])
    if picture is not None and (model.redetects or model.settings.vision.templates):
        redetect(model, state, video, picture)
    return detections


def new_state(model: Model, video: Video) -> State:
    """The other branches appear when their stages first run."""
    return {"scores": new_history(), "association": new_association(model.settings.association, video)}


def open_shot(state: State) -> None:
    """Ends all tracks, and forgets what was known of places. What is known of the detector and of looks stays."""
    for branch in ("marks", "process", "returns"):
        state.pop(branch, None)
    scene = state["association"]["scene"]
    scene["count"], scene["flow"] = 0, 0


def admit(history: np.ndarray, detections: BoxTable, to_be_rated: bool) -> BoxTable:
    """Calibrates the scores. Boxes that are to be rated lose their swarms first, since no box of one stands out."""
    return calibrate(history, without_swarms(detections) if to_be_rated else detections)


def encode(
    model: Model, state: State, detections: BoxTable, video: Video, picture: np.ndarray
) -> tuple[BoxTable, Video]:
    """Adds one picture's `verdicts` and `embeddings` to the table, and its warp, cut and features to the video."""
    from stpp_jax.vision.encoder import encode_picture

    return encode_picture(model, state.setdefault("encoder", {}), detections, video, picture)


def rate(model: Model, state: State, detections: BoxTable, video: Video, backward: bool = False) -> BoxTable:
    """Adds the point process's `ratings`, which the second look amends. Only with `backward` does it look ahead."""
    if model.rates:
        detections = passes.rated(model, state, detections, video, backward)
    if "verdicts" in detections:
        from stpp_jax.vision.second_look import amend

        detections = amend(model, state.setdefault("verdicts", {}), detections)
    return detections


def associate(model: Model, state: State, detections: BoxTable, video: Video) -> BoxTable:
    """Matches the boxes to the tracks, and adds `serials` and `margins`."""
    cues = sequence.Cues(cosine=model.calibrates_appearance)
    if names := model.cue_names(seeing="verdicts" in state or detections.embeddings.size > 0):
        from stpp_jax.cues.costs import learned_costs

        cues = cues._replace(learned=learned_costs(model, names), embedding_size=model.settings.vision.look_size)
    return sequence.associate(state["association"], detections, video, cues)


def redetect(model: Model, state: State, video: Video, picture: np.ndarray) -> None:
    """Now and then, looks for the lost tracks in the picture: with the trained head, or else by their own crops."""
    dt = 1 / video.fps
    if model.redetects:
        from stpp_jax.vision.second_look import verifier

        verify = verifier(model, state["verdicts"], video, lambda: picture)
    elif state["association"]["scene"]["interval"][0] > ON_TIME * dt:
        return  # between the runs of a detector that skips frames, the filter's prediction does better than a crop
    else:
        from stpp_jax.vision.templates import keep_templates, template_verifier

        keep_templates(state.setdefault("templates", {}), tracks_of(state["association"]), picture)
        verify = template_verifier(state["templates"], picture)
    state["since_search"] = state.get("since_search", 0.0) + dt
    if state["since_search"] + dt / 2 >= 1 / redetection.SEARCHES_PER_SECOND:
        state["since_search"] = 0.0
        redetection.redetect(state["association"], video, verify)
