"""The user's own detector: an ONNX file as Ultralytics exports it, run by ONNX Runtime."""

import ast
from pathlib import Path
from typing import Any

import numpy as np

from stpp_jax.vision.detectors import Backend
from tracking.errors import InputError
from tracking.geometry.boxes import paired_iou
from tracking.io.atomic import digest_of
from tracking.io.opencv import cv2

SIZE, STRIDE, GREY = 640, 32, 114  # Ultralytics' defaults
LEAST_SCORE = 0.1
MOST_IOU = 0.7
MOST_BOXES = 1000
FINAL_COLUMNS = 6  # a box, a score and a class
BOX_TASKS = ("detect", "segment", "pose", "obb")
PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}
FATAL_ONLY = 4  # the runtime's level of logging. Its errors are raised too


def backend(path: Path, size: int | None, names: dict[int, str]) -> Backend:
    """`names` serve where the file has none."""
    digest, export = digest_of(path), Export(path, size, names)
    return Backend(export.detect, export.names, repr((digest, size, len(export.names), LEAST_SCORE, MOST_IOU)))


class Export:
    def __init__(self, path: Path, size: int | None, names: dict[int, str]) -> None:
        self.path, self.session = path, _session(path)
        self.notes = self.session.get_modelmeta().custom_metadata_map
        own_names = self._note("names", dict | list, names)
        pairs = own_names.items() if isinstance(own_names, dict) else enumerate(own_names)
        self.names = {int(number): str(name) for number, name in pairs if str(number).isdecimal()}
        self.task = self.notes.get("task", "detect")
        if self.task not in BOX_TASKS:
            raise InputError(f"{path} is a model for the task {self.task!r}, and gives no boxes")
        maker = f"{self.notes.get('head')} {self.notes.get('description')}"
        self.is_rt_detr = "rtdetr" in maker.lower().replace("-", "")
        self.is_final = self._note("end2end", bool, False) or self._note("args", dict, {}).get("nms")
        self._read_input(size)

    def _note(self, key: str, kind: Any, default: Any) -> Any:
        """The metadata are Python's literals, as text."""
        try:
            value = ast.literal_eval(self.notes[key]) if key in self.notes else default
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            value = None
        if not isinstance(value, kind):
            raise InputError(f"{self.path}: its metadata has {self.notes[key][:80]!r} for {key}, which cannot be read")
        return value

    def _read_input(self, size: int | None) -> None:
        inputs = self.session.get_inputs()
        shape = [side if isinstance(side, int) else 0 for side in inputs[0].shape] if len(inputs) == 1 else []
        if len(shape) != 4 or shape[1] not in (0, 1, 3) or inputs[0].type not in INPUT_TYPES:
            found = ", ".join(f"{each.type} {each.shape}" for each in inputs)
            raise InputError(f"{self.path} should take one tensor of floats, [batch, 3, height, width]: it has {found}")
        self.input, self.batch, self.is_grey, self.is_dynamic = inputs[0], shape[0] or 1, shape[1] == 1, 0 in shape[2:]
        sides = (size or self._note("imgsz", list | int, SIZE)) if self.is_dynamic else shape[2:]
        self.sides = np.resize(sides, 2)[::-1].astype(int)  # the width and the height
        if size and size != self.sides.max():
            raise InputError(f"{self.path} was exported for {self.sides.max()} pixels, and cannot take {size}")
        self.stride = max(self._note("stride", int, STRIDE), 1)

    def detect(self, picture: np.ndarray) -> np.ndarray:
        size = np.array(picture.shape[1::-1])
        inner, outer = self._letterbox(size)
        left, top = corner = (outer - inner) // 2
        canvas = np.full((outer[1], outer[0], 3), GREY, np.uint8)
        canvas[top : top + inner[1], left : left + inner[0]] = cv2.resize(picture, inner.tolist())
        rows = self._rows(self._run(canvas))
        rows[:, :4] *= np.tile(outer, 2) if self.is_rt_detr else 1
        rows[:, :4] = ((rows[:, :4] - np.tile(corner, 2)) * np.tile(size / inner, 2)).clip(0, np.tile(size, 2))
        return rows

    def _letterbox(self, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The width and height of the scaled picture, and of the input that has it in its middle."""
        whole_cells = -(-self.sides // self.stride) * self.stride if self.is_dynamic else self.sides
        if self.is_rt_detr:
            return whole_cells, whole_cells
        inner = np.round(size * (whole_cells / size).min()).clip(min=1).astype(int)
        return inner, inner + -inner % self.stride if self.is_dynamic else whole_cells

    def _run(self, canvas: np.ndarray) -> np.ndarray:
        """The first output, without its batch."""
        planes = cv2.cvtColor(canvas, cv2.COLOR_BGR2GRAY)[None] if self.is_grey else canvas.transpose(2, 0, 1)[::-1]
        batch = np.stack([planes] * self.batch).astype(INPUT_TYPES[self.input.type]) / 255
        try:
            output = self.session.run(None, {self.input.name: batch})[0]
        except Exception as error:  # the runtime's errors have no common class
            raise InputError(f"{self.path} failed to run: {_first_line(error)}") from None
        if np.ndim(output) != 3:
            raise self._unknown(np.shape(output))
        return output[0].astype(np.float64)

    def _rows(self, output: np.ndarray) -> np.ndarray:
        """(N, 6) in the input's own units, from any of the layouts."""
        (height, width), classes = output.shape, len(self.names)
        ends_in_a_class = width == FINAL_COLUMNS and not (output[:, -1] % 1).any()
        if (self.is_final and width >= FINAL_COLUMNS) or ends_in_a_class:
            centred = self.is_rt_detr or self.task == "obb"
            rows = np.column_stack([self._corners(output) if centred else output[:, :4], output[:, 4:6]])
            return rows[rows[:, 4] > LEAST_SCORE]
        if self.is_rt_detr:
            candidates, chances = output, output[:, 4:]
        elif height == 4 + classes > 4 or (self.task != "detect" and height > 4 + classes > 4):
            candidates, chances = output.T, output.T[:, 4 : 4 + classes]  # masks, keypoints or an angle may follow
        elif width == 5 + classes > 5:
            candidates, chances = output, output[:, 4:5] * output[:, 5:]  # YOLOv5 has a chance of any object
        elif not classes and 4 < height < width:
            candidates, chances = output.T, output.T[:, 4:]
        else:
            raise self._unknown((self.batch, height, width))
        rows = np.column_stack([self._corners(candidates), chances.max(axis=1), chances.argmax(axis=1)])
        rows = rows[rows[:, 4] > LEAST_SCORE]
        return rows if self.is_rt_detr else _suppressed(rows)

    def _corners(self, rows: np.ndarray) -> np.ndarray:
        """(N, 4) from rows that begin cx, cy, w, h. A turned box, whose angle ends its row, gives its bounds."""
        centres, sides = rows[:, :2], rows[:, 2:4]
        if self.task == "obb":
            sides = abs(np.cos(rows[:, -1:])) * sides + abs(np.sin(rows[:, -1:])) * sides[:, ::-1]
        return np.hstack([centres - sides / 2, centres + sides / 2])

    def _unknown(self, shape: tuple[int, ...]) -> InputError:
        classes = f"{len(self.names)} classes" if self.names else "classes that it does not name (see --class_names)"
        return InputError(f"{self.path} gives the shape {shape} for {classes}, which is no layout of Ultralytics'")


def _suppressed(rows: np.ndarray) -> np.ndarray:
    """The (N, 6) detections, best first, without any that overlaps a better one of its class."""
    rest, kept = rows[np.argsort(-rows[:, 4], kind="stable")], [rows[:0]]
    while len(rest) and len(kept) <= MOST_BOXES:
        best, rest = rest[:1].copy(), rest[1:]
        overlaps = paired_iou(rest[:, :4].copy(), best[:, :4].repeat(len(rest), axis=0))
        rest = rest[(overlaps <= MOST_IOU) | (rest[:, 5] != best[0, 5])]
        kept.append(best)
    return np.concatenate(kept)


def _session(path: Path) -> Any:
    try:
        import onnxruntime
    except ImportError:
        raise InputError(f"{path} needs ONNX Runtime: run `pip install onnxruntime`") from None
    options = onnxruntime.SessionOptions()
    options.log_severity_level = FATAL_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # decoding and tracking need the cores
    providers = [name for name in PROVIDERS if name in onnxruntime.get_available_providers()]
    try:
        return onnxruntime.InferenceSession(str(path), options, providers, enable_fallback=False)
    except Exception as error:  # the runtime's errors have no common class
        raise InputError(f"{path} is damaged, or is no ONNX model: {_first_line(error)}") from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]
