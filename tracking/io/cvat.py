"""The "MOT 1.1" archive that CVAT imports and exports: gt/gt.txt, and gt/labels.txt, whose line k names class k."""

import re
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from tracking.errors import InputError
from tracking.io.atomic import replacing
from tracking.io.results import sides_of
from tracking.table import BoxTable

BOXES = "gt/gt.txt"
NAMES = "gt/labels.txt"
ROW = "%d,%d,%.2f,%.2f,%.2f,%.2f,1,%d,1.0\n"  # the box counts, and is fully visible
MAX_TEXT_BYTES = 2**29
# Ours is <clip>.cvat, and CVAT's is task_<name>_annotations_2025_01_31_09_30_00_mot 1.1, or the like with hyphens.
ARCHIVE_NAME = re.compile(r"(.+)\.cvat|(?:task|job)_(.+?)(?:_annotations|_dataset)?[-_]\d{4}(?:_\d\d){5}[-_]mot.*")


def write_archive(path: Path, tracks: BoxTable, names: Mapping[int, str]) -> list[str]:
    """Writes tracks as labels to correct, and returns the label names, which the CVAT task must have.

    Frames, identities and classes count from 1. A class without a name is called `class_<number>`.
    """
    present, places = np.unique(tracks.classes, return_inverse=True)
    called = [" ".join(names.get(number, "").split()) or f"class_{number}" for number in present.tolist()]
    labels = list(dict.fromkeys(called))
    classes = np.array([labels.index(name) + 1 for name in called], int)[places]
    ids = tracks.ids + 1 - tracks.ids.min(initial=1)
    columns = (column.tolist() for column in (tracks.frames + 1, ids, *sides_of(tracks), classes))
    texts = {
        BOXES: "".join(ROW % row for row in zip(*columns, strict=True)),
        NAMES: "".join(f"{label}\n" for label in labels),
    }
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, text in texts.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)  # undated, so the bytes repeat
    return labels


def task_of(path: Path) -> str | None:
    """The name of the clip or the task, if the archive's own name has the usual form."""
    found = ARCHIVE_NAME.fullmatch(path.stem)
    return found and (found[1] or found[2])


def boxes_in(path: Path) -> zipfile.Path:
    """An archive's gt.txt. It and the text files beside it are known to be readable; nothing is unpacked to disk."""
    try:
        archive = zipfile.ZipFile(path)
        found = [name for name in archive.namelist() if f"/{name}".endswith(f"/{BOXES}")]
        if len(found) != 1:
            raise InputError(f"{path} has {len(found) or 'no'} {BOXES}: export one task or job from CVAT as MOT 1.1")
        folder = found[0].removesuffix("gt.txt")
        texts = [each for each in archive.infolist() if each.filename.startswith(folder)]
        if sum(each.file_size for each in texts) > MAX_TEXT_BYTES:
            raise InputError(f"{path}: {folder} unpacks to more than the limit of {MAX_TEXT_BYTES >> 20} MiB")
        for each in texts:
            with archive.open(each) as file:
                file.read(each.file_size + 1)  # past the end, where the checksum is compared
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read as a zip archive: {error}") from None
    return zipfile.Path(archive, found[0])
