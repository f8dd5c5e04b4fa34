"""Finding a lost track again by its own last crop, with normalised cross-correlation. Nothing here is trained."""

import numpy as np

from stpp_jax.vision.crops import crops
from tracking.association.motion import estimates
from tracking.association.redetection import Verifier
from tracking.association.state import aligned
from tracking.io.opencv import cv2
from tracking.table import BoxTable, State

SIDE = 24  # pixels of a template
MARGIN = 5  # by which the area that is searched is larger on each side
RENEWAL_SECONDS = 0.09
INNER = 0.85  # the share of a box's sides that a template has, since its edges are mostly background
EVEN_CORRELATION = 0.75  # at which a sighting is as likely right as wrong
STEEPNESS = 15.0  # log odds for each unit of correlation above that


def keep_templates(state: State, tracks: np.ndarray, picture: np.ndarray) -> None:
    """Renews, now and then, those of the tracks that have just taken a box. `state` starts empty."""
    serials = state.get("serials", np.empty(0, np.int64))
    pixels = aligned(state.get("pixels", np.empty((0, SIDE, SIDE, 3), np.uint8)), serials, tracks)
    due = aligned(state.get("due", np.empty(0)), serials, tracks)  # by each track's age
    renewed = (tracks["row"] >= 0) & (tracks["age"] >= due)
    pixels[renewed] = crops(picture, estimates(tracks)[renewed], (SIDE, SIDE), (INNER, INNER))
    due[renewed] = tracks["age"][renewed] + RENEWAL_SECONDS
    state.update(serials=tracks["serial"].copy(), pixels=pixels, due=due)


def template_verifier(state: State, picture: np.ndarray) -> Verifier:
    """Moves each box to where its track's template fits best."""

    def verify(sought: BoxTable) -> BoxTable:
        side = SIDE + 2 * MARGIN
        areas = crops(picture, sought.boxes, (side, side), (INNER * side / SIDE,) * 2)
        templates = state["pixels"][np.searchsorted(state["serials"], sought.ids)]
        correlations, places = map(np.array, zip(*map(_best_fit, areas, templates), strict=True))
        shifts = (places - MARGIN) * (sought.boxes[:, 2:] - sought.boxes[:, :2]) * INNER / SIDE
        log_odds = STEEPNESS * (correlations - EVEN_CORRELATION)
        return sought.replace(boxes=sought.boxes + np.tile(shifts, 2), scores=log_odds)

    return verify


def _best_fit(area: np.ndarray, template: np.ndarray) -> tuple[float, np.ndarray]:
    """The highest correlation, and its x and y. A blank template would fit anywhere, and so fits nowhere."""
    _, correlation, _, place = cv2.minMaxLoc(cv2.matchTemplate(area, template, cv2.TM_CCOEFF_NORMED))
    return correlation * bool(np.ptp(template, axis=(0, 1)).any()), np.array(place)
