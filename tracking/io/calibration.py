"""A camera's calibration on disk: Tsai's parameters as XML, or a homography from pixels to metres as text."""

import math
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from tracking.errors import InputError
from tracking.geometry.ground import Ground, feet
from tracking.io.footage import files_of
from tracking.io.numbers import read_numbers
from tracking.table import BoxTable

MAPS = "maps"
TSAI = ("dpx", "dpy", "focal", "kappa1", "cx", "cy", "sx", "tx", "ty", "tz", "rx", "ry", "rz")
PLAUSIBLE_WIDTHS = (0.05, 30.0)  # metres


def find_calibration(folder: Path) -> Path:
    """The one calibration in a sequence's maps/."""
    found = files_of(folder / MAPS, (".xml", ".txt", ".csv")) if (folder / MAPS).is_dir() else []
    if len(found) != 1:
        amount = f"has {', '.join(path.name for path in found)}" if found else "has none"
        raise InputError(
            f"--world needs one calibration (.xml or .txt), and {folder / MAPS} {amount}: see --calibration"
        )
    return found[0]


def read_calibration(path: Path, size: tuple[int, int]) -> Ground:
    """For images of the (width, height) `size`."""
    try:
        return _tsai(path, size) if path.suffix.lower() == ".xml" else _homography(path, size)
    except (np.linalg.LinAlgError, ZeroDivisionError):
        raise InputError(f"{path} is singular: it does not map the image onto a plane") from None


def _tsai(path: Path, size: tuple[int, int]) -> Ground:
    try:
        elements = ElementTree.parse(path).iter()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not well-formed XML: {error}") from None
    texts = {name.lower(): text for element in elements for name, text in element.items()}

    def number(name: str) -> float:
        try:
            if math.isfinite(value := float(texts[name])):
                return value
        except (KeyError, ValueError):
            pass
        raise InputError(f"{path} is not a Tsai calibration: it has no number called {name}")

    ground = Ground.of_tsai({name: number(name) for name in TSAI})
    if {"width", "height"} <= texts.keys() and (number("width"), number("height")) != size:
        raise InputError(f"{path} is for {texts['width']}×{texts['height']} pixels, and not {size[0]}×{size[1]}")
    return ground


def _homography(path: Path, size: tuple[int, int]) -> Ground:
    matrix = read_numbers(path, fewest=3, most=4).values
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all():
        raise InputError(f"{path} is not a homography: expected three rows of three numbers")
    if np.linalg.matrix_rank(matrix) < 3:
        raise np.linalg.LinAlgError
    # A homography has no sign of its own. The foot of the image is on the ground.
    return Ground(matrix * np.copysign(1, matrix[2] @ [size[0] / 2, size[1], 1]))


def check_calibration(ground: Ground, detections: BoxTable, path: Path) -> None:
    """Refuses a calibration under which the detections make no sense."""
    if not len(detections):
        return
    widths = (
        np.linalg.norm(ground.jacobians(feet(detections.boxes))[..., 0], axis=1)
        * np.diff(detections.boxes[:, ::2])[:, 0]
    )
    if np.isnan(widths).mean() > 0.5:
        raise InputError(f"{path} puts most detections above the horizon: is it another camera's?")
    if not PLAUSIBLE_WIDTHS[0] <= (usual := np.nanmedian(widths)) <= PLAUSIBLE_WIDTHS[1]:
        raise InputError(f"{path} makes a usual box {usual:.3g} m wide: it must map this camera's pixels to metres")
