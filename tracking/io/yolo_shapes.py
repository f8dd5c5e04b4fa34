"""What the rows of YOLO labels hold, which Ultralytics does not write down.

After the class comes a shape, then perhaps a score, then perhaps an identity. The shape is cx, cy, w, h; or a polygon's
points; or an oriented box's four corners; or cx, cy, w, h and keypoints, as x, y or as x, y and a confidence.
"""

import numpy as np

from tracking.io.rows import Refuse

BOX = 4  # values
CORNERS = 8
VISIBILITIES = (0, 1, 2)  # of the keypoints in a data set's labels
MOST = 0.8  # the share of rows that settles a question
REACH = 0.75  # how far a keypoint may lie from the box's centre, in box sizes
CENTRAL = 0.35  # how far the box's centre may lie from the middle of its keypoints, in their spans
CLEARLY_LESS = 0.8
ROUNDING = 2e-3


def boxes_and_scores(rows: list[np.ndarray], refuse: Refuse) -> tuple[np.ndarray, np.ndarray]:
    """(N, 4) left, top, width, height and (N,) scores, from the values after the class in all of one clip's rows."""
    if not rows:
        return np.empty((0, BOX)), np.empty(0)
    rows = _without_identities(rows)
    lengths = np.array([len(row) for row in rows])
    usual = _commonest(lengths)
    alike = np.array([row for row in rows if len(row) == usual])
    refuse((lengths < BOX) & (usual <= BOX + 1), "expected a class and at least cx cy w h")
    stride = _keypoint_stride(alike) if 2 * len(alike) > len(rows) else None  # only polygons are ragged
    boxes_among_polygons = usual == BOX < lengths.max() and not (lengths % 2).any()  # as a data set may have
    if stride or (usual <= BOX + 1 and not boxes_among_polygons):
        refuse(lengths != usual, f"the row does not have the {usual + 1} values of the others")
        scored = (usual - BOX) % (stride or 2) == 1
        return _from_centres(alike[:, :BOX]), alike[:, -1] if scored else np.ones(len(rows))
    if (lengths == usual).all() and not _are_outlines(alike):
        refuse(lengths == usual, f"cannot tell whether {usual + 1} values are a polygon or a box with keypoints")
    refuse(lengths % 2 != usual % 2, "the polygon has a value more or less than its points need")
    scored = usual % 2 == 1
    boxes = np.array([_bounds(row[:-1]) if scored else _box_or_bounds(row) for row in rows])
    return boxes, np.array([row[-1] if scored else 1.0 for row in rows])


def _commonest(values: np.ndarray) -> int:
    return int(np.bincount(values).argmax())


def _without_identities(rows: list[np.ndarray]) -> list[np.ndarray]:
    """In track mode most rows end in one, but not those of a frame where nothing has a track yet."""
    lengths, lasts = np.array([(len(row), row[-1] if len(row) else 0.5) for row in rows]).T
    lengths = lengths.astype(int)
    whole = (lasts % 1 == 0) & (lengths != BOX)
    if all(map(_ends_in_visibility, rows)) or not (whole & (lasts > 0)).any():
        return rows
    # A 0 or a 1 may also be a score or a coordinate. The parity of the row's length then tells.
    parities = lengths % 2
    if (certain := whole & (lasts > 1)).any():
        tracked = whole & (parities == _commonest(parities[certain]))
    elif whole.all():
        tracked = parities == _commonest(parities[lasts > 0])
    else:
        tracked = whole & (parities != _commonest(parities[~whole]))
    return [row[:-1] if has_id else row for row, has_id in zip(rows, tracked, strict=True)]


def _ends_in_visibility(row: np.ndarray) -> bool:
    triples, rest = divmod(len(row) - BOX, 3)
    return triples > 0 and not rest and all(value in VISIBILITIES for value in row[BOX + 2 :: 3])


def _keypoint_stride(values: np.ndarray) -> int | None:
    """How many values each keypoint has, if the (N, C) rows are poses."""
    if values.shape[1] <= BOX + 1 or _are_oriented_boxes(values):
        return None
    tail = values[:, BOX:]
    if tail.shape[1] % 3 < 2 and tail.shape[1] > 2 and _repeats_in_threes(tail) and _lie_inside(values, 3):
        return 3
    if _lie_inside(values, 2) and (_surround_the_centre(values) or not _are_outlines(values)):
        return 2
    return None


def _points(values: np.ndarray, stride: int) -> np.ndarray:
    """(N, K, 2) from (N, C), without what is left over at the end."""
    count = values.shape[1] // stride
    return values[:, : count * stride].reshape(len(values), count, stride)[..., :2]


def _repeats_in_threes(tail: np.ndarray) -> bool:
    """Whether a value is more like the third after it than the second. One triple alone does not tell."""
    tail = tail[:, : tail.shape[1] // 3 * 3]
    if tail.shape[1] == 3:
        return bool(np.isin(tail[:, 2], VISIBILITIES).all())
    shown = np.ma.masked_equal(tail, 0)
    third_steps = abs(np.diff(_points(shown, 3), axis=1))
    second_steps = abs(shown[:, 2:] - shown[:, :-2])
    return not np.ma.count(third_steps) or bool(third_steps.mean() < CLEARLY_LESS * second_steps.mean())


def _lie_inside(values: np.ndarray, stride: int) -> bool:
    """Whether the keypoints do, in the box. A hidden one is written as 0, 0."""
    points = _points(values[:, BOX:], stride)
    inside = (abs(points - values[:, None, :2]) <= REACH * values[:, None, 2:BOX]).all(axis=2)
    return bool((inside | ~points.any(axis=2)).mean() > MOST)


def _surround_the_centre(values: np.ndarray) -> bool:
    """Keypoints do. A polygon's first point is on its edge."""
    points = np.ma.masked_equal(_points(values[:, BOX:], 2), 0)
    low, high = points.min(axis=1), points.max(axis=1)
    central = abs((low + high) / 2 - values[:, :2]) <= CENTRAL * (high - low) + ROUNDING
    return bool(central.filled(True).all(axis=1).mean() > 0.5)


def _are_oriented_boxes(values: np.ndarray) -> bool:
    if values.shape[1] not in (CORNERS, CORNERS + 1):
        return False
    first, second, third, fourth = _points(values, 2).transpose(1, 0, 2)
    return bool((abs(first + third - second - fourth) < ROUNDING).all(axis=1).mean() > MOST)


def _are_outlines(values: np.ndarray) -> bool:
    """Whether the third and fourth values are a point near the others, as a width and a height need not be."""
    points = _points(values, 2)
    others = np.delete(points, 1, axis=1)
    low, high = others.min(axis=1), others.max(axis=1)
    distance = np.linalg.norm(points[:, 1] - points[:, 1].clip(low, high), axis=1)
    return bool((distance <= np.linalg.norm(high - low, axis=1)).mean() > MOST)


def _from_centres(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2] - boxes[..., 2:] / 2, boxes[..., 2:]], axis=-1)


def _box_or_bounds(shape: np.ndarray) -> np.ndarray:
    return _from_centres(shape) if len(shape) == BOX else _bounds(shape)


def _bounds(polygon: np.ndarray) -> np.ndarray:
    """An empty mask has no points, and so no area."""
    points = polygon.reshape(-1, 2)
    return np.concatenate([points.min(axis=0), np.ptp(points, axis=0)]) if len(points) else np.zeros(BOX)
