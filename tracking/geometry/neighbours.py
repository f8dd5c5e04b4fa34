"""Finding the boxes that overlap, in time that grows with their number and not with its square."""

import numpy as np

from tracking.compiled import compiled, inlined
from tracking.geometry.boxes import intersection

BOXES_PER_CELL = 12


@inlined
def _cell(value: float, low: float, high: float, side: int) -> int:
    return int(min(max((value - low) / (high - low) * side, 0.0), side - 1.0)) if side > 1 else 0


@inlined
def _cells(boxes: np.ndarray, i: int, extent: tuple[float, float, float, float], side: int) -> tuple[range, range]:
    """The columns and rows that box i touches, on a side × side grid over `extent`."""
    left, top, right, bottom = extent
    columns = range(_cell(boxes[i, 0], left, right, side), _cell(boxes[i, 2], left, right, side) + 1)
    return columns, range(_cell(boxes[i, 1], top, bottom, side), _cell(boxes[i, 3], top, bottom, side) + 1)


@compiled
def _bucket(boxes: np.ndarray, extent: tuple[float, float, float, float], side: int) -> tuple[np.ndarray, np.ndarray]:
    """Lists the boxes that touch cell c as members[starts[c]:starts[c + 1]]."""
    starts = np.zeros(side * side + 2, np.int64)
    for i in range(len(boxes)):
        columns, rows = _cells(boxes, i, extent, side)
        for y in rows:
            for x in columns:
                starts[y * side + x + 2] += 1
    for cell in range(2, len(starts)):
        starts[cell] += starts[cell - 1]
    members = np.empty(starts[-1], np.int64)
    for i in range(len(boxes)):
        columns, rows = _cells(boxes, i, extent, side)
        for y in rows:
            for x in columns:
                members[starts[y * side + x + 1]] = i
                starts[y * side + x + 1] += 1
    return starts, members


@compiled
def _with_room(pairs: np.ndarray, needed: int) -> np.ndarray:
    larger = np.empty((2 * needed, 2), np.int64)
    for k in range(len(pairs)):
        larger[k, 0], larger[k, 1] = pairs[k, 0], pairs[k, 1]
    return larger


@inlined
def _tried_in_turn(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`overlapping` for so few boxes that a grid would cost more than it saves."""
    pairs, count = np.empty((len(a) * len(b) + 1, 2), np.int64), np.uint64(0)
    for i in range(len(a)):
        left, top, right, bottom = a[i, 0], a[i, 1], a[i, 2], a[i, 3]
        for j in range(len(b)):
            pairs[count, 0], pairs[count, 1] = i, j
            across, down = min(right, b[j, 2]) - max(left, b[j, 0]), min(bottom, b[j, 3]) - max(top, b[j, 1])
            count += np.uint64(min(across, down) > 0)
    return pairs[:count]


@compiled
def overlapping(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(P, 2): every i, j for which a[i] and b[j] share some area, in order of i."""
    if len(b) < 4 * BOXES_PER_CELL:
        return _tried_in_turn(a, b)
    left, top, right, bottom = np.inf, np.inf, -np.inf, -np.inf
    for j in range(len(b)):
        left, top, right, bottom = min(left, b[j, 0]), min(top, b[j, 1]), max(right, b[j, 2]), max(bottom, b[j, 3])
    extent, side = (left, top, right, bottom), max(int(np.sqrt(len(b) / BOXES_PER_CELL)), 1)
    starts, members = _bucket(b, extent, side)
    visitor = np.full(len(b), -1)
    pairs, count = np.empty((4 * (len(a) + len(b)), 2), np.int64), 0
    for i in range(len(a) if len(b) else 0):
        if count + len(b) >= len(pairs):
            pairs = _with_room(pairs, count + len(b))
        columns, rows = _cells(a, i, extent, side)
        for y in rows:
            for k in range(starts[y * side + columns.start], starts[y * side + columns.stop]):
                j = members[k]
                # Writing before the test spares a branch that the processor cannot predict.
                pairs[count, 0], pairs[count, 1] = i, j
                count += (visitor[j] != i) & (intersection(a, i, b, j) > 0)
                visitor[j] = i
    return pairs[:count]


@compiled
def overlapping_by_frame(a: np.ndarray, frames_a: np.ndarray, b: np.ndarray, frames_b: np.ndarray) -> np.ndarray:
    """`overlapping` among the boxes of each frame. Both arrays of frame numbers are sorted."""
    pairs, count = np.empty((len(a), 2), np.int64), 0
    stop_a = stop_b = 0
    while stop_a < len(a):
        start_a, start_b = stop_a, stop_b
        while stop_a < len(a) and frames_a[stop_a] == frames_a[start_a]:
            stop_a += 1
        while stop_b < len(b) and frames_b[stop_b] <= frames_a[start_a]:
            start_b += frames_b[stop_b] < frames_a[start_a]
            stop_b += 1
        found = overlapping(a[start_a:stop_a], b[start_b:stop_b])
        if count + len(found) > len(pairs):
            pairs = _with_room(pairs, count + len(found))
        for k in range(len(found)):
            pairs[count + k, 0], pairs[count + k, 1] = found[k, 0] + start_a, found[k, 1] + start_b
        count += len(found)
    return pairs[:count]
