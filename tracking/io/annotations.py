"""Where a clip's labels lie: in its sequence folder, in CVAT's archive, or in a bare gt.txt."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import NamedTuple, cast

from tracking.errors import InputError
from tracking.io import cvat
from tracking.io.footage import VIDEO_SUFFIXES
from tracking.io.sequences import GROUND_TRUTH, name_of

NAMES, REGIONS = "labels.txt", "ignore.txt"
NOT_BOXES = (NAMES, REGIONS, "classes.txt")
USUAL_NAME = "gt.txt"

File = Path | zipfile.Path


class Annotation(NamedTuple):
    """One clip's labels, not yet read."""

    name: str
    path: Path  # an archive, or the text file of the boxes
    folder: Path | None = None  # the sequence, whose seqinfo.ini applies

    def files(self) -> tuple[File, File, File]:
        """The boxes, the class names and the ignore regions. The last two need not exist."""
        boxes: File = cvat.boxes_in(self.path) if self.path.suffix.lower() == ".zip" else self.path
        regions = REGIONS if boxes.name == USUAL_NAME else f"{boxes.stem}.{REGIONS}"  # they belong to one clip
        folder = cast(File, boxes.parent)
        return boxes, folder / NAMES, folder / regions


def in_sequence(folder: Path) -> Annotation:
    return Annotation(name_of(folder), folder / GROUND_TRUTH, folder)


def find_annotations(path: Path) -> list[Annotation]:
    """An archive, a gt.txt or a sequence; or a folder of any of them."""
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if single := _annotation_at(path):
        return [single]
    if path.name in NOT_BOXES:
        raise InputError(f"{path} is named as a file that goes beside the boxes: pass the gt.txt, or rename it")
    if not path.is_dir():
        raise InputError(f"{path} is neither a .zip that CVAT exported as MOT 1.1, nor a .txt of boxes")
    found: dict[str, Annotation] = {}
    for each in filter(None, map(_annotation_at, sorted(path.glob("[!.]*")))):
        if (first := found.setdefault(_plain(each.name), each)) is not each:
            raise InputError(f"{first.path} and {each.path} are both labels of {each.name}: keep one of them there")
    if not found:
        raise InputError(f"{path} holds no labels: no .zip, no .txt, and no folder with {GROUND_TRUTH}")
    return list(found.values())


def _annotation_at(path: Path) -> Annotation | None:
    if path.is_dir():
        if (path / GROUND_TRUTH).is_file():
            return in_sequence(path)
        return _annotation_at(path / USUAL_NAME) if (path / USUAL_NAME).is_file() else None
    if path.name == USUAL_NAME:
        folder = path.absolute().parent
        return in_sequence(folder.parent) if folder.name == "gt" else Annotation(name_of(folder), path)
    if path.suffix.lower() == ".zip":
        task = Path(cvat.task_of(path) or path.stem)
        return Annotation(task.stem if task.suffix.lower() in VIDEO_SUFFIXES else task.name, path)
    if path.suffix.lower() != ".txt" or path.name in NOT_BOXES or path.name.endswith(f".{REGIONS}"):
        return None
    return Annotation(path.stem, path)


def paired(annotations: list[Annotation], clips: list[str]) -> list[Annotation]:
    """The labels under the names of their clips, in any letter case. A lone clip takes lone labels of any name."""
    if len(annotations) == len(clips) == 1:
        return [annotations[0]._replace(name=clips[0])]
    spelled = {_plain(clip): clip for clip in clips} | {clip: clip for clip in clips}
    names = [spelled.get(each.name) or spelled.get(_plain(each.name), each.name) for each in annotations]
    return [each._replace(name=name) for each, name in zip(annotations, names, strict=True)]


def _plain(name: str) -> str:
    return re.sub(r"\s", "_", name.casefold())


def annotations_of(clips: list[str], path: Path) -> dict[str, Annotation]:
    """The labels at `path`, by clip. A clip may have none, but all labels must have a clip."""
    found = {each.name: each for each in paired(find_annotations(path), clips)}
    if strays := [each for name, each in found.items() if name not in clips]:
        raise InputError(f"{strays[0].path} is named after none of the clips, such as {clips[0]}: rename it")
    if bare := [clip for clip in clips if clip not in found]:
        warnings.warn(
            f"{path} has no labels for {len(bare)} of the {len(clips)} clips, such as {bare[0]}", stacklevel=1
        )
    return found
