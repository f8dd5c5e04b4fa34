"""One sequence's folder, which the page loads as it goes: the films, an index, and the boxes in parts.

A page that was opened as a file may not fetch other files, but may run scripts. So each is JSON inside one call.
"""

import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np

from stpp_jax.commands.report.sections import Result, Section
from tracking.io.atomic import write_text
from tracking.io.rules import DISTRACTORS
from tracking.metrics.lanes import lanes
from tracking.metrics.matching import counted
from tracking.metrics.mistakes import NOBODY
from tracking.table import BoxTable

FILMS = ("video.mp4", "video.webm")  # each browser plays one or both
FILM_SIDE = 960
FILM_RATES = 1, 60  # frames a second, between which a browser can seek to a frame
BOXES_PER_PART = 50_000
UNSCORED = -2  # in place of a partner, for a box that counts neither way

Columns = dict[str, np.ndarray]


def write_viewer_files(folder: Path, section: Section) -> None:
    sequence, truth = section.sequence, section.truth
    video, film_fps = sequence.video, float(np.clip(sequence.video.fps, *FILM_RATES))
    if sequence.frames:
        from stpp_jax.commands.films import clean_films  # work on boxes alone loads no OpenCV

        clean_films([folder / name for name in FILMS], sequence, FILM_SIDE, film_fps)

    tables = _box_tables(section)
    frames = np.sort(np.concatenate([table["frame"] for table in tables.values()]))
    starts = np.union1d(0, frames[BOXES_PER_PART::BOXES_PER_PART]).tolist()
    for number, bounds in enumerate(itertools.pairwise([*starts, np.inf])):
        _write_script(folder / f"boxes-{number}.js", {name: _part(table, bounds) for name, table in tables.items()})

    index = {
        "width": video.width,
        "height": video.height,
        "fps": video.fps,
        "length": max(video.length, int(frames.max(initial=0)) + 1),  # labels may outlast the detections
        "firstFrame": sequence.first_frame,
        "films": FILMS if sequence.frames else [],
        "filmFps": film_fps,
        "labelled": truth is not None,
        "classNames": {"found": sequence.names, "true": truth.names if truth else {}},
        "partStarts": starts,
        "results": [_result_index(result) for result in section.results],
        "noiseMaps": {name: cells.round(6).tolist() for name, cells in section.noise_maps().items()},
    }
    _write_script(folder / "index.js", index)


def _write_script(path: Path, data: Any) -> None:
    write_text(path, f"deliver({json.dumps(data, separators=(',', ':'))});\n")


def _result_index(result: Result) -> dict[str, Any]:
    matched = result.matched
    return {
        "objects": lanes(matched.truth, matched.tracks_of_truth) if matched else {},
        "tracks": lanes(result.tracks, _objects_under(result)),
        "errors": [mistake._asdict() for mistake in result.mistakes],
    }


def _objects_under(result: Result) -> np.ndarray:
    """(N,) for all its boxes: an object's identity, NOBODY or UNSCORED."""
    tracks, matched = result.tracks, result.matched
    objects = np.full(tracks.sources.max(initial=0) + 1, UNSCORED)
    if matched:
        objects[matched.tracks.sources] = matched.objects_of_tracks
    return objects[tracks.sources]


def _box_tables(section: Section) -> dict[str, Columns]:
    detections = section.sequence.detections
    tables = {"detections": _columns(detections) | {"noisy": np.nan_to_num(section.noise.chances, nan=-1).round(3)}}
    for k, result in enumerate(section.results):
        tables[f"tracks{k}"] = _columns(result.tracks) | {"id": result.tracks.ids, "object": _objects_under(result)}
    if section.truth:
        truth = section.truth.boxes
        truth = truth[counted(truth) | np.isin(truth.classes, DISTRACTORS)]
        tables["truth"] = _columns(truth) | {"id": truth.ids, "class": truth.true_classes}
        for k, result in enumerate(section.results):
            tables["truth"][f"track{k}"] = tracks = np.full(len(truth), UNSCORED)
            tracks[counted(truth)] = result.matched.tracks_of_truth if result.matched else NOBODY
    return tables


def _columns(table: BoxTable) -> Columns:
    corners = dict(zip(("left", "top", "right", "bottom"), table.boxes.round(1).T, strict=True))
    return {"frame": table.frames, **corners, "score": table.scores.round(3), "class": table.classes}


def _part(table: Columns, frames: tuple[float, float]) -> dict[str, list]:
    rows = slice(*table["frame"].searchsorted(frames))
    return {name: column[rows].tolist() for name, column in table.items()}
