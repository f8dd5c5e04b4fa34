"""COCO results: a JSON list of objects with image_id, bbox and perhaps score and category_id."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from tracking.errors import InputError
from tracking.io.numbers import read_text
from tracking.io.rows import Rows
from tracking.limits import MAX_FRAMES
from tracking.table import BoxTable

EXPECTED = "expected an image_id that is or ends in the frame's number, a bbox of four numbers, and a number as score"


def read_results(path: Path) -> tuple[BoxTable, int]:
    """The detections, and the number of the first frame. A whole COCO file gives its `annotations`."""
    try:
        content = json.loads(read_text(path).strip() or "[]")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    entries = content.get("annotations") if isinstance(content, dict) else content
    if not isinstance(entries, list):
        raise InputError(f"{path} is not a list of COCO results")
    values = np.empty((len(entries), 7))
    for k, entry in enumerate(entries):
        try:
            values[k] = _row(entry)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise InputError(f"{path}, entry {k + 1}: {EXPECTED}") from None

    def refuse(faulty: np.ndarray, cause: str) -> None:
        if faulty.any():
            raise InputError(f"{path}, entry {faulty.argmax() + 1}: {cause}")

    return Rows(values[:, 0], values[:, 1:5], values[:, 5], values[:, 6], refuse).detections(MAX_FRAMES)


def _row(entry: Any) -> list[float]:
    frame = entry["image_id"]
    if isinstance(frame, str):
        frame = re.split(r"\D", re.sub(r"\.[A-Za-z]+$", "", frame))[-1]
    left, top, width, height = entry["bbox"] if isinstance(entry["bbox"], list) else []
    return [
        float(value) for value in (frame, left, top, width, height, entry.get("score", 1), entry.get("category_id", 0))
    ]
