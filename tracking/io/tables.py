"""Detections as a table: MOT text, or a CSV whose columns a header or the user names."""

import functools
import re
from pathlib import Path

import numpy as np

from tracking.errors import InputError
from tracking.io.cells import Cells, opening_cells, read_cells, refuse_lines
from tracking.io.class_names import number_names
from tracking.io.columns import AXES, CLASS_COLUMN, ORDER, SKIP, check_roles, given_roles, holds_classes, with_sides
from tracking.io.header import HARMLESS, PREFIX, plain, roles_in
from tracking.io.image_names import clip_and_frame
from tracking.io.numbers import check_width
from tracking.io.raw import RawDetections, are_fractions, by_clip
from tracking.io.rows import Rows

FEWEST_TO_CORRELATE = 10  # boxes
STRONG_CORRELATION = 0.8
ADVICE = ", or name the columns with --columns"


def read_table(path: Path, words: tuple[str, ...], names: dict[int, str]) -> dict[str, RawDetections]:
    """The detections of each clip. `words` are those of --columns, and `names` the classes that are known."""
    cells = read_cells(path)
    if not len(cells.lines):
        return {"": RawDetections(Rows(np.empty(0), np.empty((0, 4)), np.empty(0), np.empty(0), cells.refuse), names)}
    roles = _roles(cells, words)
    sides = with_sides({role: _numbers(cells, roles, role) for axis in AXES for role in axis if role in roles})
    boxes = np.column_stack([sides[role] for role in ORDER[2:6]])
    cells.refuse(~np.isfinite(boxes).all(axis=1), "a value is not finite")
    fractional = are_fractions(boxes)
    if not words and not cells.header:
        _check_mot_order(cells, boxes, fractional)
    elif (
        not words and fractional and "left" in roles and re.fullmatch(f"{PREFIX}?x", plain(cells.header[roles["left"]]))
    ):
        raise InputError(
            f"{path}: x and y in fractions may be a centre or a corner: pass --columns=cx=x,cy=y or left=x"
        )
    frames, clips = _frames_and_clips(cells, roles)
    scores = _numbers(cells, roles, "score") if "score" in roles else np.ones(len(frames))
    classes, names = _classes(cells, roles, names)
    refuse = functools.partial(refuse_lines, path, cells.lines)  # this and the copies let go of the cells
    whole = RawDetections(Rows(frames.copy(), boxes, scores.copy(), classes.copy(), refuse), names, fractional)
    return {"": whole} if clips is None else by_clip(whole, clips)


def names_no_clips(path: Path, words: tuple[str, ...]) -> bool:
    """Whether the table's opening shows that it is one clip's: its frames are numbers, and no column names a video."""
    try:
        cells = opening_cells(path)
        roles = _roles(cells, words) if len(cells.lines) else {}
    except InputError:
        return False
    return "frame" in roles and not {"video", "image"} & roles.keys() and not cells.is_text(roles["frame"])


def _roles(cells: Cells, words: tuple[str, ...]) -> dict[str, int]:
    if words and not any("=" in word for word in words):
        roles = given_roles(words, cells.header, str(cells.path))
        check_roles(roles, "--columns")
        return roles
    if not words and not cells.header:
        return _roles_by_place(cells)
    roles = given_roles(words, cells.header, str(cells.path)) if words else roles_in(cells.header)
    check_roles(roles, f"{cells.path}: the header", ADVICE)
    if "x3" in map(plain, cells.header) and not words:
        raise InputError(f"{cells.path}: the header has a polygon's corners, up to x3 or more: expected upright boxes")
    # Other trackers leave a column empty that they have nothing for.
    empty = [role for role in ("score", "class", "name") if role in roles and not cells.filled(roles[role]).any()]
    denied = [role for role in ("score", "class") if f"{role}={SKIP}" in words]
    _check_nothing_is_lost(cells, roles, denied)
    return {role: k for role, k in roles.items() if role not in empty}


def _roles_by_place(cells: Cells) -> dict[str, int]:
    check_width(cells)
    width = len(cells.columns)
    roles = {role: k for k, role in enumerate(ORDER) if role != "score" or k < width}
    if width > CLASS_COLUMN:
        rest = np.column_stack([cells.numbers(k) for k in range(CLASS_COLUMN, width)])
        named = cells.is_text(CLASS_COLUMN) and all(word[:1].isalpha() for word in set(cells.texts(CLASS_COLUMN)))
        if named or holds_classes(rest):
            roles["class"] = CLASS_COLUMN
    return roles


def _check_nothing_is_lost(cells: Cells, roles: dict[str, int], denied: list[str]) -> None:
    """Refuses a column of numbers that has no name, or that may be the score or the class under an unknown one."""
    for k in sorted(set(range(len(cells.columns))) - set(roles.values())):
        values = cells.numbers(k)
        if k >= len(cells.header):
            cells.refuse(np.isfinite(values) & (values != -1), "the row has more columns than the header")
            continue
        values = values[np.isfinite(values)]
        if HARMLESS.fullmatch(plain(cells.header[k])) or cells.is_text(k) or len(np.unique(values)) < 2:
            continue
        possible = ["score"] if (values % 1).any() or "name" in roles else ["class", "score"]
        if missing := [role for role in possible if role not in roles and role not in denied]:
            role, name = missing[0], cells.header[k]
            raise InputError(
                f"{cells.path}: the header has no {role}, and {name!r} is unknown: "
                f"pass --columns={role}={name} if that is it, and otherwise --columns={role}={SKIP}"
            )


def _check_mot_order(cells: Cells, boxes: np.ndarray, fractional: bool) -> None:
    """Refuses a table without a header whose numbers do not look like MOT's."""
    if fractional:
        cause = "its boxes are in fractions of the image, and not in pixels"
    elif _are_corners(boxes):
        cause = "columns 5 and 6 look like the right and the bottom, and not a width and a height"
    elif (abs(boxes[:, 3]) <= 1).all() and (boxes[:, 3] % 1).any():
        cause = "column 6 looks like a score, and not a height"
    else:
        ids = cells.numbers(ORDER.index("id"))
        if not (ids[np.isfinite(ids)] % 1).any():
            return
        cause = "column 2 has fractions, and so is no identity"
    example = "--columns=frame,-,x1,y1,x2,y2,score,class"
    raise InputError(f"{cells.path} has no header, and {cause}: name its columns, as in {example}")


def _are_corners(boxes: np.ndarray) -> bool:
    """A right edge is always past the left one, and moves with it. A width does neither."""
    starts, stops = boxes[:, :2], boxes[:, 2:]
    if len(boxes) < FEWEST_TO_CORRELATE or (stops < starts).any():
        return False
    with np.errstate(all="ignore"):  # a column that is constant correlates with nothing
        return any(np.corrcoef(starts[:, k], stops[:, k])[0, 1] > STRONG_CORRELATION for k in range(2))


def _numbers(cells: Cells, roles: dict[str, int], role: str) -> np.ndarray:
    values = cells.numbers(roles[role])
    cells.expect(np.isnan(values), f"a number for the {role} in column {roles[role] + 1}")
    return values


def _frames_and_clips(cells: Cells, roles: dict[str, int]) -> tuple[np.ndarray, np.ndarray | None]:
    """(N,) each. There are no clips unless a column names videos or images."""
    role = "frame" if "frame" in roles else "image"
    videos = cells.texts(roles["video"]) if "video" in roles else None
    if cells.is_text(roles[role]):
        images = cells.texts(roles[role])
        parsed = {image: found for image in set(images) if (found := clip_and_frame(image))}
        cells.expect(np.array([image not in parsed for image in images]), "an image's name that ends in its frame")
        frames = np.array([parsed[image][1] for image in images], float)
        return frames, np.array([parsed[image][0] for image in images], object) if videos is None else videos
    frames = _numbers(cells, roles, role)
    if videos is None and role == "frame" and "image" in roles and cells.is_text(roles["image"]):
        videos = _clips_of_files(cells.texts(roles["image"]), frames)
    return frames, videos


def _clips_of_files(files: np.ndarray, frames: np.ndarray) -> np.ndarray | None:
    """Files are of several clips if two of them have the same frame. Each is a video, or else one picture."""
    pairs = set(zip(files, frames.tolist(), strict=True))
    if len(pairs) == len(np.unique(frames)):
        return None
    if len(pairs) > len(set(files)):
        return files
    return np.array([(clip_and_frame(file) or (file,))[0] for file in files], object)


def _classes(cells: Cells, roles: dict[str, int], known: dict[int, str]) -> tuple[np.ndarray, dict[int, str]]:
    """The (N,) classes, and their names. The table's own go before those that are known."""
    present = [role for role in ("name", "class") if role in roles]
    text = next((role for role in present if cells.is_text(roles[role])), None)
    number = next((role for role in reversed(present) if not cells.is_text(roles[role])), None)
    classes = _numbers(cells, roles, number) if number else np.zeros(len(cells.lines))
    if not text:
        return classes, known
    words = cells.texts(roles[text])
    if not number:
        cells.expect(words == "", f"a class in column {roles[text] + 1}")
        numbers = number_names(words, known)
        classes = np.array([numbers[word] for word in words], float)
    named = np.isfinite(classes) & (words != "")
    return classes, known | {int(k): word for k, word in dict(zip(classes[named], words[named], strict=True)).items()}
