"""The header of a table of boxes: which line it is, and what its names mean."""

import csv
import re

MARKS = ";|\t,"  # what may separate columns. The comma is last, since it may be a decimal point
FEWEST_NAMES = 5  # a frame and a box
FEWEST_KNOWN = 3  # a title may happen to have a word or two that a header could have
PREFIX = "(bb|bbox|box|boundingbox|rect|det|detection|pred|object|obj)"
CLASS = "(class|cls|category|cat|label|type)"
# What people call the columns, in lower case and without punctuation. An earlier pattern goes before a later one.
PATTERNS = {
    "frame": ("frames?(id|no|nr|num|number|idx|index|count)?",),
    "image": ("(image|img|file|frame)(file)?(name|path)?|path|source", "(image|img)(id|idx|index|no|num|number)"),
    "video": ("(video|camera|cam|clip|sequence|seq)(id|name|file|path)?",),
    "id": ("(track|tracker|tracking)?id",),
    "left": ("left|xmin|minx|xtl|tlx|x0", "x1", "x"),
    "top": ("top|ymin|miny|ytl|tly|y0", "y1", "y"),
    "right": ("right|xmax|maxx|xbr|brx|x2", "x1"),
    "bottom": ("bottom|ymax|maxy|ybr|bry|y2", "y1"),
    "cx": ("cx|xc|xcent(er|re)|cent(er|re)x",),
    "cy": ("cy|yc|ycent(er|re)|cent(er|re)y",),
    "width": ("w|width",),
    "height": ("h|height",),
    "score": ("conf|confidence|(conf|confidence)?scores?|prob|probability", "notignored|consider(ed)?"),
    "class": (f"{CLASS}(id|idx|index|no|num|number)", CLASS),
    "name": (f"{CLASS}?name", CLASS),
}
# Columns of numbers that are neither a score nor a class.
HARMLESS = re.compile(
    r"|unnamed\d+|index|idx|row|seconds|time(stamp)?(s|ms|sec)?|fps|interpolated|(world)?[xyz]|visibility|area"
    r"|(image|img|frame)(w|h|width|height)"
)


def plain(name: str) -> str:
    """In lower case, and without punctuation or a unit in brackets."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.lower())


def separator_of(line: str) -> str | None:
    """None stands for spaces."""
    unquoted = re.sub(r'"[^"]*"', "", line).strip()
    return next((mark for mark in MARKS if unquoted.count(mark) > 1), None)


def cells_of(line: str) -> list[str]:
    separator = separator_of(line)
    cells = next(csv.reader([line if separator else " ".join(line.split())], delimiter=separator or " "))
    return [cell.strip(" \"'") for cell in cells]


def header_among(titles: list[str], width: int, separator: str | None) -> tuple[str, ...]:
    """The names of the columns, if one of the lines above a table of `width` columns has the look of a header."""
    headers = []
    for title in titles:
        names = cells_of(title.lstrip("# "))
        filled = sum(map(bool, names))
        shaped = filled >= FEWEST_NAMES and (separator_of(title) or (separator is None and filled == width))
        if shaped or len(roles_in(names)) >= FEWEST_KNOWN:
            headers.append(names)
    return tuple(max(headers, key=lambda names: len(roles_in(names)), default=()))


def roles_in(header: list[str] | tuple[str, ...]) -> dict[str, int]:
    """The column of each role. The first of two with one name counts: MOT's header has a second x and y."""
    unclaimed = dict(enumerate(map(plain, header)))
    roles = {}
    for role, patterns in PATTERNS.items():
        forms = [f"{prefix}({pattern})" for pattern in patterns for prefix in (PREFIX, "")]
        matches = [k for form in forms for k, name in unclaimed.items() if re.fullmatch(form, name)]
        if matches:
            roles[role] = matches[0]
            del unclaimed[matches[0]]
    return roles
