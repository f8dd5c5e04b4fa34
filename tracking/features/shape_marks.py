"""The marks that hold a box's shape against its class, the scene's perspective and the image's borders."""

import numpy as np

from tracking.compiled import Record, compiled, inlined

MEMORY_SECONDS = {"long": 20.0, "short": 0.5}  # a still camera is served by the first, and a moving one by the second
FIELDS = {
    "odd_aspect": (),  # the log aspect ratio, less the class's mean
    "aspect_spread": (),  # the class's standard deviation of it
    "log_aspect_spread": (),
    "odd_height": (),  # the log height, less the class's mean
    "log_height": (),  # in image heights
    "room": ("left", "top", "right", "bottom"),  # to each border: 0 at it, and near 1 from half a box away
    "perspective": MEMORY_SECONDS,  # the log ratio of the height to that of other boxes which stand in that row
    "perspective_error": MEMORY_SECONDS,  # its size
    "perspective_surprise": MEMORY_SECONDS,  # it, in usual errors
}
ROOM_UNIT = 0.25  # box sizes
FEWEST_BOXES, FIRST_MISFIT = 3, 0.2  # until it has seen so many, a line is taken to miss by this

# Running weighted means. Foot and height are in image heights; aspect and size are logarithms.
MEANS = ("aspect", "aspect2", "size", "foot", "height", "foot2", "product", "misfit")
SHAPES = np.dtype([(name, "f8") for name in ("seconds", "weight", *MEANS)])


def new_shapes() -> np.ndarray:
    shapes = np.zeros(len(MEMORY_SECONDS), SHAPES)
    shapes["seconds"] = list(MEMORY_SECONDS.values())
    return shapes


@inlined
def _misfit(shape: Record, foot: float, height: float) -> float:
    """The log ratio of a height to that of the line fitted through foot positions and heights."""
    slope = (shape.product - shape.foot * shape.height) / (max(shape.foot2 - shape.foot**2, 0.0) + 1e-4)
    return np.log(height / max(shape.height + slope * (foot - shape.foot), shape.height / 5))


@inlined
def _learn(shape: Record, foot: float, height: float, aspect: float, weight: float) -> None:
    misfit = abs(_misfit(shape, foot, height)) if shape.weight > FEWEST_BOXES else FIRST_MISFIT
    weight /= 1 + (misfit / (3 * shape.misfit + 0.1)) ** 2  # false boxes should not bend the line
    shape.weight += weight
    rate = weight / shape.weight
    shape.aspect += rate * (aspect - shape.aspect)
    shape.aspect2 += rate * (aspect**2 - shape.aspect2)
    shape.size += rate * (np.log(height) - shape.size)
    shape.foot += rate * (foot - shape.foot)
    shape.height += rate * (height - shape.height)
    shape.foot2 += rate * (foot**2 - shape.foot2)
    shape.product += rate * (foot * height - shape.product)
    shape.misfit += rate * (misfit - shape.misfit)


@inlined
def _measures(boxes: np.ndarray, i: int, image_height: float) -> tuple[float, float, float]:
    """A box's foot and height in image heights, and its log aspect ratio."""
    width, height = boxes[i, 2] - boxes[i, 0], boxes[i, 3] - boxes[i, 1]
    return boxes[i, 3] / image_height, height / image_height, np.log(width / height)


@compiled
def write(
    marks: np.ndarray, shapes: np.ndarray, boxes: np.ndarray, weights: np.ndarray, image: tuple[float, float], dt: float
) -> None:
    """First updates `shapes` with the boxes, by their (N,) weights."""
    for shape in shapes:
        shape.weight *= np.exp(-dt / shape.seconds)
        for i in range(len(boxes)):
            foot, height, aspect = _measures(boxes, i, image[1])
            _learn(shape, foot, height, aspect, weights[i])
    usual = shapes[0]
    spread = np.sqrt(max(usual.aspect2 - usual.aspect**2, 0.0))
    for i in range(len(boxes)):
        mark = marks[i]
        foot, height, aspect = _measures(boxes, i, image[1])
        mark.odd_aspect = aspect - usual.aspect
        mark.aspect_spread, mark.log_aspect_spread = spread, np.log(spread + 0.01)
        mark.log_height, mark.odd_height = np.log(height), np.log(height) - usual.size
        for k in range(2):
            unit = ROOM_UNIT * (boxes[i, k + 2] - boxes[i, k])
            mark.room[k] = np.tanh(boxes[i, k] / unit)
            mark.room[k + 2] = np.tanh((image[k] - boxes[i, k + 2]) / unit)
        for k in range(len(shapes)):
            misfit = _misfit(shapes[k], foot, height)
            mark.perspective[k], mark.perspective_error[k] = misfit, abs(misfit)
            mark.perspective_surprise[k] = np.arcsinh(misfit / (2 * shapes[k].misfit + 0.02))
