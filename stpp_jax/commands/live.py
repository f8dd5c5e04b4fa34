"""`stpp track` on a camera or a stream: it writes as it goes, and drops the frames that it has no time for."""

import contextlib
import itertools
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TextIO

import numpy as np
from tqdm import tqdm

from stpp_jax.checkpoints.model import Model
from stpp_jax.commands.detect import SAVED, DetectJob
from stpp_jax.commands.track import TrackJob
from stpp_jax.tracker import Tracker
from stpp_jax.vision.detectors import Detector
from tracking.errors import InputError
from tracking.geometry.ground import Ground, feet
from tracking.geometry.positions import on_the_ground
from tracking.io import drawing
from tracking.io.calibration import read_calibration
from tracking.io.hints import USUAL_FPS, Hints
from tracking.io.results import write_boxes, write_csv, write_detections_csv
from tracking.io.streams import Shot, Stream
from tracking.io.videos import video_writer
from tracking.table import BoxTable

REHEARSAL_SIZE = (1280, 720)
NEEDS_AN_END = ("summary", "cvat", "zip")


def track_stream(model: Model, address: str, hints: Hints, detect: DetectJob, output_dir: Path, job: TrackJob) -> None:
    """Until the stream ends or breaks, or the user interrupts. Each way leaves whole files."""
    _check_job(job)
    stream, detector = Stream(address), Detector(detect.detector(hints), classes=hints.classes or ())
    sees = hints.frames and model.sees
    _rehearse(model, detector, sees)
    with contextlib.closing(stream.shots(detect.every or 1)) as shots, contextlib.ExitStack() as files:
        first = next(shots)
        size = first.picture.shape[1], first.picture.shape[0]
        ground = read_calibration(job.calibration, size) if job.calibration else None
        tracker = _tracker(model, size, job.class_agnostic, ground)
        writer = Writer(files, output_dir, _free_name(output_dir, stream.name, job), job, detector, size, ground)
        tqdm.write(f"Tracking {stream.shown} into {writer.tracks.name}. Ctrl-C stops it.")
        try:
            _follow(itertools.chain([first], shots), detector, tracker, writer, sees)
        finally:
            files.close()  # as after success, so that the film is kept


def _check_job(job: TrackJob) -> None:
    if asked := [name for name in NEEDS_AN_END if getattr(job, name)]:
        raise InputError(f"--{asked[0]} needs a whole video, so it cannot go with a camera or a stream")
    if not job.online:
        raise InputError("a camera or a stream has no end to look back from: pass --mode=online")
    if job.world and not job.calibration:
        raise InputError("--world needs --calibration with a camera or a stream")


def _tracker(model: Model, size: tuple[int, int], agnostic: bool = False, ground: Ground | None = None) -> Tracker:
    return Tracker(size, USUAL_FPS, filter=model.filter, checkpoint=model, class_agnostic=agnostic, calibration=ground)


def _rehearse(model: Model, detector: Detector, sees: bool) -> None:
    """Loads and compiles before the stream is opened, whose first seconds would otherwise be lost."""
    blank, tracker = np.zeros((*REHEARSAL_SIZE[::-1], 3), np.uint8), _tracker(model, REHEARSAL_SIZE)
    detector(blank)
    for _ in range(2):
        tracker.update([[0, 0, 50, 50, 1]], blank if sees else None)


def _follow(shots: Iterator[Shot], detector: Detector, tracker: Tracker, writer: "Writer", sees: bool) -> None:
    with tqdm(shots, unit="frame", disable=None, leave=False) as bar:
        for done, shot in enumerate(bar):
            found = detector.everything(shot.picture)
            picture = shot.picture if sees else None
            reported = tracker.update(detector.chosen(found), picture, timestamp=shot.seconds)
            writer.write(shot, found, np.concatenate([reported, tracker.coasting()]))
            bar.set_postfix(dropped=shot.number - done, tracks=len(reported), refresh=False)


def _free_name(output_dir: Path, name: str, job: TrackJob) -> str:
    """What a camera saw cannot be had again, so an earlier result stays."""
    for each in itertools.chain([name], (f"{name}-{k}" for k in itertools.count(2))):
        paths = *job.outputs(output_dir, each), output_dir / SAVED / f"{each}.csv"
        if job.overwrite or not any(path.exists() for path in paths):
            break
    return each


class Writer:
    """The outputs of a live run. The text grows by whole frames, and the film appears when `files` closes."""

    def __init__(
        self,
        files: contextlib.ExitStack,
        output_dir: Path,
        name: str,
        job: TrackJob,
        detector: Detector,
        size: tuple[int, int],
        ground: Ground | None,
    ) -> None:
        def opened(path: Path) -> TextIO:
            return files.enter_context(path.open("w" if job.overwrite else "x", encoding="utf-8"))

        (output_dir / SAVED).mkdir(parents=True, exist_ok=True)
        self.names, self.ground, self.seconds = detector.names, ground, list[float]()
        self.with_classes = len(detector.classes or detector.names) != 1
        self.tracks, self.detections = opened(output_dir / f"{name}.txt"), opened(output_dir / SAVED / f"{name}.csv")
        self.csv = opened(output_dir / f"{name}.csv") if job.csv else None
        film = video_writer(output_dir / f"{name}.mp4", size, USUAL_FPS, self.seconds)
        self.film = files.enter_context(film) if job.annotate else None
        self.beside = files.enter_context(ThreadPoolExecutor(1))

    def write(self, shot: Shot, found: np.ndarray, rows: np.ndarray) -> None:
        """Takes the (N, 6) detections and the (M, 8) tracks. Ctrl-C cannot break into the thread that writes them."""
        self.beside.submit(self._write, shot, found, rows).result()

    def _write(self, shot: Shot, found: np.ndarray, rows: np.ndarray) -> None:
        ids, classes, sources = rows[:, [4, 6, 7]].astype(np.int64).T
        tracks = BoxTable.of([shot.number] * len(rows), rows[:, :4], rows[:, 5], ids, classes).replace(sources=sources)
        tracks = tracks[on_the_ground(tracks, self.ground)] if self.ground else tracks
        positions = self.ground.positions(feet(tracks.boxes)) if self.ground else None
        write_boxes(self.tracks, tracks, 1, positions, self.with_classes)
        write_detections_csv(self.detections, shot.number, found, self.names)
        if self.csv:
            write_csv(self.csv, tracks, 1, np.full(len(tracks), shot.seconds), positions, self.names)
        if self.film:
            picture = shot.picture.copy()
            drawing.draw_tracks(picture, tracks, self.names)
            self.seconds.append(shot.seconds)
            self.film(picture)
