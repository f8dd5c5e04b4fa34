"""The "MOT 1.1" archive that CVAT imports and exports: gt/gt.txt, and gt/labels.txt, whose line k names class k."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tracking.io.atomic import replacing
from tracking.table import BoxTable

BOXES = "gt/gt.txt"
NAMES = "gt/labels.txt"
LEAST_SIDE = 0.01
ROW = "%d,%d,%.2f,%.2f,%.2f,%.2f,1,%d,1.0\n"  # the box counts, and is fully visible


def write_archive(path: Path, tracks: BoxTable, names: Mapping[int, str]) -> list[str]:
    """Writes tracks as labels to correct, and returns the label names, which the CVAT task must have.

    Frames, identities and classes count from 1. A class without a name is called `class_<number>`.
    """
    present, places = np.unique(tracks.classes, return_inverse=True)
    called = [" ".join(names.get(number, "").split()) or f"class_{number}" for number in present.tolist()]
    labels = list(dict.fromkeys(called))
    classes = np.array([labels.index(name) + 1 for name in called], int)[places]
    ids = tracks.ids + 1 - tracks.ids.min(initial=1)
    corners = tracks.boxes[:, :2]
    sides = np.maximum(tracks.boxes[:, 2:] - corners, LEAST_SIDE)
    columns = (column.tolist() for column in (tracks.frames + 1, ids, *corners.T, *sides.T, classes))
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            zipfile.ZipInfo(BOXES), "".join(ROW % row for row in zip(*columns, strict=True)), zipfile.ZIP_DEFLATED
        )
        archive.writestr(zipfile.ZipInfo(NAMES), "".join(f"{label}\n" for label in labels))
    return labels
