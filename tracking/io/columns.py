"""Which column of MOTChallenge text is which: by its header, or by its place."""

import re

import numpy as np

from tracking.errors import InputError
from tracking.io.numbers import MAX_COLUMNS, Numbers

ORDER = ("frame", "id", "left", "top", "width", "height", "score")
# What people call the columns, in lower case and without punctuation.
HEADER_NAMES = {
    "frame": "frames?(id|no|num|number|idx|index)?",
    "id": "(track|tracker|object|obj)?id",
    "left": "(bb|bbox)?(left|x|x1|xmin)",
    "top": "(bb|bbox)?(top|y|y1|ymin)",
    "width": "(bb|bbox)?(w|width)",
    "height": "(bb|bbox)?(h|height)",
    "right": "(bb|bbox)?(right|x2|xmax)",
    "bottom": "(bb|bbox)?(bottom|y2|ymax)",
    "cx": "cx|xc|xcent(er|re)|cent(er|re)x",
    "cy": "cy|yc|ycent(er|re)|cent(er|re)y",
    "score": "conf|confidence|score",
    "class": "(class|cls|category|label)(id)?",
}


def columns_of(numbers: Numbers) -> dict[str, np.ndarray]:
    """By the header if that names the frame and the box, and otherwise by their places."""
    values, named = numbers.values, _named(numbers)
    columns = {name: values[:, column] for name, column in named.items()}
    for start, size, stop, centre in (("left", "width", "right", "cx"), ("top", "height", "bottom", "cy")):
        if {start, stop} <= columns.keys():
            columns[size] = columns[stop] - columns[start]
        elif {centre, size} <= columns.keys():
            columns[start] = columns[centre] - columns[size] / 2
    misplaced = [name for name in sorted(named, key=named.__getitem__) if ORDER[named[name] :][:1] not in ((name,), ())]
    if not misplaced:  # whatever else it says, it is MOT's order
        columns |= dict(zip(ORDER, values.T, strict=False))
    elif missing := [name for name in ("frame", *ORDER[2:6]) if name not in columns]:
        place = f"{misplaced[0]} in column {named[misplaced[0]] + 1}"
        raise InputError(f"{numbers.path}: the header has {place}, but no column that is called {missing[0]}")
    if "class" not in columns and not misplaced and _holds_classes(values):
        columns["class"] = values[:, 7]
    return columns


def _named(numbers: Numbers) -> dict[str, int]:
    """The column of each of HEADER_NAMES that the header has. That is the title which has most of them."""
    named = max(map(_names_in, numbers.titles), key=len, default={})
    if len(named) < 3:  # a title may happen to have a word or two of them
        return {}
    if len(numbers.lines) and named.get("score", 0) >= numbers.values.shape[1] >= 7:
        raise InputError(f"{numbers.path}: a column up to that of the score, {named['score'] + 1}, is not all numbers")
    return {name: column for name, column in named.items() if column < numbers.values.shape[1]}


def _names_in(title: str) -> dict[str, int]:
    """The first of two columns of one name counts: MOT's own header has a second x and y, of the world."""
    words = re.split(r"[,;|\t]" if re.search(r"[,;|\t]", title) else r"\s+", title.lstrip("# ").lower())
    words = [re.sub(r"\(.*\)|\[.*\]|[^a-z0-9]", "", word) for word in words[:MAX_COLUMNS]]
    matches = (
        (name, k) for k, word in enumerate(words) for name in HEADER_NAMES if re.fullmatch(HEADER_NAMES[name], word)
    )
    return dict(reversed(list(matches)))


def _holds_classes(values: np.ndarray) -> bool:
    """Whether column 8 does, and is neither filler nor the start of a world position."""
    if values.shape[1] < 8 or not np.isfinite(values[:, 7]).all():
        return False
    return bool((values[:, 7] >= 0).all() and (values[:, 7] % 1 == 0).all() and (values[:, 9:] == -1).all())
