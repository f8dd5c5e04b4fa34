"""A multi-object tracker that learns when and where the detector goes wrong."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stpp_jax.offline import filter_detections, track
    from stpp_jax.tracker import Tracker
    from stpp_jax.video import track_video
    from stpp_jax.vision.detectors import Detector
    from tracking.errors import InputError

__all__ = ["Detector", "InputError", "Tracker", "filter_detections", "track", "track_video"]
_HOMES = {
    "Detector": "stpp_jax.vision.detectors",
    "InputError": "tracking.errors",
    "Tracker": "stpp_jax.tracker",
    "filter_detections": "stpp_jax.offline",
    "track": "stpp_jax.offline",
    "track_video": "stpp_jax.video",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `stpp --help` need not wait for Numba."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
