"""Which column of a table of boxes is which: by the user's word, by its header, or by its place."""

from collections.abc import Collection

import numpy as np

from tracking.errors import InputError
from tracking.io.header import PATTERNS, plain, roles_in
from tracking.io.numbers import Numbers

ORDER = ("frame", "id", "left", "top", "width", "height", "score")
CLASS_COLUMN = 7
AXES = (("left", "width", "right", "cx"), ("top", "height", "bottom", "cy"))
SKIP = "-"
BOX_NAMES = "left, top, width, height; or x1, y1, x2, y2; or cx, cy, w, h"


def columns_of(numbers: Numbers) -> dict[str, np.ndarray]:
    """By the header if there is one, and otherwise by their places. Columns of text are left out."""
    values = numbers.values
    if not numbers.header:
        classes = {"class": values[:, CLASS_COLUMN]} if holds_classes(values[:, CLASS_COLUMN:]) else {}
        return dict(zip(ORDER, values.T, strict=False)) | classes
    numeric = np.flatnonzero(~np.isnan(values).all(axis=0))
    roles = {role: k for role, k in roles_in(numbers.header).items() if k in numeric}
    check_roles(roles.keys() - {"image"}, f"{numbers.path}: the header")
    return with_sides({role: values[:, k] for role, k in roles.items()})


def holds_classes(rest: np.ndarray) -> bool:
    """Whether the first of the (N, C) columns after the score does, and is neither filler nor a world position."""
    if not rest.shape[1] or not np.isfinite(rest[:, 0]).all():
        return False
    return bool((rest[:, 0] >= 0).all() and (rest[:, 0] % 1 == 0).all() and (rest[:, 2:] == -1).all())


def given_roles(words: tuple[str, ...], header: tuple[str, ...], origin: str) -> dict[str, int]:
    """The column of each role by --columns: names in the columns' order, or pairs that add to the header."""
    if not any("=" in word for word in words):
        roles = roles_in(words)
        if unknown := [word for k, word in enumerate(words) if word != SKIP and k not in roles.values()]:
            raise InputError(f"--columns has {unknown[0]!r}: it takes {SKIP}, and once each {', '.join(PATTERNS)}")
        return roles
    names = [plain(name) for name in header]
    given = dict(map(_pair, words))
    if absent := [name for name in given.values() if name != SKIP and plain(name) not in names]:
        raise InputError(f"{origin} has no column called {absent[0]!r}, which --columns names")
    chosen = {role: names.index(plain(name)) for role, name in given.items() if name != SKIP}
    unclaimed = ["" if k in chosen.values() else name for k, name in enumerate(header)]
    return {role: k for role, k in roles_in(unclaimed).items() if role not in given} | chosen


def _pair(word: str) -> tuple[str, str]:
    role, _, name = word.partition("=")
    if not name or not (roles := roles_in([role])):
        raise InputError(f"--columns has {word!r}: a pair is ROLE=HEADER, with a role among {', '.join(PATTERNS)}")
    return next(iter(roles)), name.strip()


def check_roles(roles: Collection[str], origin: str, advice: str = "") -> None:
    """Refuses columns that do not give a frame and a box."""
    if "frame" not in roles and "image" not in roles:
        raise InputError(f"{origin} has no column for the frame: call it frame{advice}")
    for start, size, stop, centre in AXES:
        if not any({*pair} <= {*roles} for pair in ((start, stop), (start, size), (centre, size))):
            missing = size if start in roles or centre in roles else start
            raise InputError(f"{origin} has no column for the box's {missing}: call them {BOX_NAMES}{advice}")


def with_sides(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """With left, top, width and height. Corners go first, since a width beside them may be the image's."""
    columns = dict(columns)
    for start, size, stop, centre in AXES:
        with np.errstate(invalid="ignore", over="ignore"):  # what is not finite is refused later, by its line
            if {start, stop} <= columns.keys():
                columns[size] = columns[stop] - columns[start]
            elif {centre, size} <= columns.keys():
                columns[start] = columns[centre] - columns[size] / 2
    return columns
