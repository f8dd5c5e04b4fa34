"""From a picture to boxes. A kind of model is one module, with a `Backend` that `_backend_of` knows."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stpp_jax.inputs import detection_array
from tracking.association.live import usable_rows
from tracking.errors import InputError
from tracking.io.class_names import chosen_numbers

BUILT_IN = "detr"
SIZES = range(32, 2049)  # pixels


class Backend(NamedTuple):
    """One model."""

    detect: Callable[[np.ndarray], Any]  # from (H, W, 3) BGR uint8 to anything that `Tracker.update` takes
    names: dict[int, str]  # of the classes
    identity: str = ""  # it changes whenever the boxes would
    rate: float = math.inf  # runs for each second of video, unless the user says otherwise
    usual_classes: list[int] | None = None  # what is kept likewise. None is all


class Detector:
    """Called with a BGR picture, it gives (N, 6): x1, y1, x2, y2 in pixels, the score and the class.

    Args:
        model: "detr" for the built-in one, the path of an .onnx file as Ultralytics exports it, or any function from
            a picture to what `Tracker.update` takes.
        classes: Names or numbers to keep, or "all". By default, "detr" keeps what moves, and other models keep all.
        size: Pixels that the picture is scaled to: its shorter side for "detr", and its longer for a dynamic export.
        names: Of the classes, in place of the model's own.
    """

    def __init__(
        self,
        model: str | Path | Callable[[np.ndarray], Any] = BUILT_IN,
        *,
        classes: str | Iterable[int | str] = (),
        size: int | None = None,
        names: dict[int, str] | None = None,
    ) -> None:
        if size is not None and size not in SIZES:
            raise InputError(f"the detector's size must be from {SIZES[0]} to {SIZES[-1]:,} pixels, and not {size}")
        self.backend = _backend_of(model, size, names or {})
        self.names = names or self.backend.names
        self.classes = chosen_numbers(classes, self.names, self.backend.usual_classes)

    def __call__(self, picture: np.ndarray) -> np.ndarray:
        return self.chosen(self.everything(picture))

    def everything(self, picture: np.ndarray) -> np.ndarray:
        """(N, 6) of every class."""
        picture = np.asarray(picture)
        if picture.shape[2:] != (3,) or picture.dtype != np.uint8 or not picture.size:
            raise InputError(f"a picture must be (height, width, 3) BGR uint8, and not {picture.dtype} {picture.shape}")
        found = detection_array(self.backend.detect(picture))
        rows = np.pad(found, [(0, 0), (0, 6 - found.shape[1])])
        return rows[usable_rows(rows)]

    def chosen(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.classes is None else rows[np.isin(rows[:, 5], self.classes)]


def _backend_of(model: Any, size: int | None, names: dict[int, str]) -> Backend:
    if isinstance(model, Detector):
        return model.backend._replace(names=model.names, usual_classes=model.classes)
    if callable(model):
        return Backend(model, names)
    if model == BUILT_IN:
        from stpp_jax.vision.detectors import detr

        return detr.backend(size)
    if str(model).lower().endswith(".onnx"):
        from stpp_jax.vision.detectors import ultralytics

        return ultralytics.backend(Path(model).expanduser(), size, names)
    advice = f": `yolo export model={model} format=onnx` makes one" if str(model).endswith(".pt") else ""
    raise InputError(f"the detector must be {BUILT_IN} or an .onnx file, and not {model}{advice}")
