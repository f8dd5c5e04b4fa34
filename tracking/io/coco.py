"""COCO JSON: a list of results, or a data set with images, categories and annotations."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tracking.errors import InputError
from tracking.io.cells import read_text
from tracking.io.image_names import clip_and_frame
from tracking.io.raw import RawDetections, are_fractions
from tracking.io.rows import Rows

SCORE_KEYS = ("score", "confidence", "conf", "probability", "prob")
MALFORMED = (AttributeError, KeyError, TypeError, ValueError, OverflowError)
FEWEST_TO_JUDGE = 10  # gaps between frames
WIDEST_UNEVEN_GAP = 60  # frames

Place = tuple[str, float]  # an image's clip and frame


def read_coco(path: Path, names: dict[int, str]) -> dict[str, RawDetections]:
    """The detections of each clip. The file's categories go before the `names` that are known."""
    try:
        content = json.loads(read_text(path).strip() or "[]")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from None
    content = content if isinstance(content, dict) else {"annotations": content}
    if not isinstance(entries := content.get("annotations"), list):
        raise InputError(f"{path} is not a list of COCO results")
    images = _images(path, content.get("images") or [])
    names = names | _categories(path, content.get("categories") or [])
    rows, clips = _rows(path, entries, images)
    fractional = are_fractions(rows.boxes)
    places = set(images.values())
    found = {}
    for clip in sorted({*clips, *(clip for clip, _ in places)}) or [""]:
        own = rows.part(clips == clip)
        _check_frames(path, own.frames)
        found[clip] = RawDetections(own, names, fractional, has_frame_zero=(clip, 0) in places)
    return found


def _images(path: Path, images: Any) -> dict[str, Place]:
    """By their ids, which say nothing of the order."""
    try:
        listed = [(str(image["id"]), image.get("file_name", image.get("frame_id", image["id"]))) for image in images]
        videos = [image.get("video_id") for image in images]
    except MALFORMED:
        raise InputError(f"{path}: expected images with an id and a file_name each") from None
    placed: dict[Place, str] = {}
    for (image_id, name), video in zip(listed, videos, strict=True):
        if not (found := clip_and_frame(str(name))):
            raise InputError(f"{path}: the image {name!r} does not end in its frame's number")
        place = (found[0] or ("" if video is None else str(video)), found[1])
        if placed.setdefault(place, image_id) != image_id:
            raise InputError(f"{path}: the images {placed[place]} and {image_id} would both be the frame {found[1]}")
    if len(set(placed.values())) < len(placed):
        raise InputError(f"{path}: two images have the same id")
    return {image_id: place for place, image_id in placed.items()}


def _categories(path: Path, categories: Any) -> dict[int, str]:
    try:
        return {int(category["id"]): str(category["name"]) for category in categories}
    except MALFORMED:
        raise InputError(f"{path}: expected categories with a number as id and a name each") from None


def _rows(path: Path, entries: list[Any], images: dict[str, Place]) -> tuple[Rows, np.ndarray]:
    """With the (N,) clip of each row."""
    values, clips = np.empty((len(entries), 7)), np.empty(len(entries), object)
    for k, entry in enumerate(entries):
        expected = "an image_id that is among the images" if images else "an image_id that is or ends in the frame"
        try:
            clips[k], values[k, 0] = images[str(entry["image_id"])] if images else _place(entry)
            expected = "a bbox of four numbers, and numbers as score and category_id"
            values[k, 1:] = _measures(entry)
        except MALFORMED:
            raise InputError(f"{path}, entry {k + 1}: expected {expected}") from None

    def refuse(faulty: np.ndarray | np.bool, cause: str) -> None:
        if faulty.any():
            raise InputError(f"{path}, entry {faulty.argmax() + 1}: {cause}")

    scored = np.array([any(key in entry for key in SCORE_KEYS) for entry in entries], bool)
    refuse(~scored & scored.any(), "there is no score, though other entries have one")
    refuse(~np.isfinite(values).all(axis=1), "a value is not finite")
    return Rows(values[:, 0], values[:, 1:5], values[:, 5], values[:, 6], refuse), clips


def _place(entry: Any) -> Place:
    image = entry.get("file_name") or entry["image_id"]
    if not isinstance(image, str):
        return str(entry.get("video_id", "")), float(image)
    if not (found := clip_and_frame(image)):
        raise ValueError(image)
    return found


def _measures(entry: Any) -> list[float]:
    left, top, width, height = entry["bbox"] if isinstance(entry["bbox"], list) else []
    score = next((entry[key] for key in SCORE_KEYS if key in entry), 1)
    return [float(value) for value in (left, top, width, height, score, entry.get("category_id", 0))]


def _check_frames(path: Path, frames: np.ndarray) -> None:
    """A detector may skip frames, but does not leave gaps that are both wide and all different."""
    gaps = np.diff(np.unique(frames))
    if len(gaps) >= FEWEST_TO_JUDGE and np.median(gaps) > WIDEST_UNEVEN_GAP and len(np.unique(gaps)) > gaps.size**0.5:
        raise InputError(
            f"{path}: the images' numbers lie too far and unevenly apart to be a video's frames: "
            "add `images`, with a file_name that ends in the frame for each id"
        )
