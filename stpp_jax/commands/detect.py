"""Detections for a video alone. They are saved, so that no command makes them twice."""

import functools
import hashlib
import itertools
import json
import re
import warnings
from pathlib import Path
from typing import NamedTuple, Self

import filelock
import numpy as np

from stpp_jax.video import detect_frames, frames_to_detect
from stpp_jax.vision.detectors import BUILT_IN, Detector
from tracking.errors import InputError
from tracking.io.atomic import digest_of, write_text
from tracking.io.cells import refuse_lines
from tracking.io.class_names import chosen_numbers
from tracking.io.footage import IMAGE_SUFFIXES, Frames, files_of
from tracking.io.hints import Hints
from tracking.io.results import write_detections_csv
from tracking.io.rows import Rows
from tracking.io.sequences import Sequence
from tracking.io.sources import Source, video_sources
from tracking.table import BoxTable

SAVED = "detections"  # the folder, beside the results
SURE_SCORE = 0.9
MOST_NAMED = 5  # of the classes that were left out


class DetectJob(NamedTuple):
    """What the user says of the detector."""

    model: str | None = None
    size: int | None = None
    every: int | None = None

    def detector(self, hints: Hints) -> Detector:
        """It keeps the classes that are usual for it."""
        return Detector(self.model or BUILT_IN, size=self.size, names=hints.class_names)


class Note(NamedTuple):
    """What saved detections were made of."""

    footage: str  # a digest of the content
    recipe: str  # a digest of the detector, and of the frames that it saw
    names: dict[int, str]
    usual_classes: list[int] | None

    @classmethod
    def read(cls, path: Path) -> Self | None:
        try:
            note = cls(**json.loads(path.read_bytes()))
            return note._replace(names={int(number): str(name) for number, name in note.names.items()})
        except (OSError, ValueError, TypeError, AttributeError):  # no note, or a damaged one
            return None


class Saved:
    """One video's detections of every class, on disk."""

    def __init__(self, results_dir: Path, name: str) -> None:
        self.folder, self.name = results_dir / SAVED, name
        self.table, self.note_file = self.folder / f"{name}.csv", self.folder / f".{name}.json"

    @property
    def note(self) -> Note | None:
        return Note.read(self.note_file) if self.table.is_file() else None

    def holds(self, wanted: Note) -> bool:
        return (note := self.note) is not None and note[:2] == wanted[:2]

    def make(self, wanted: Note, detector: Detector, frames: Frames, numbers: list[int]) -> None:
        """Rows go to a draft as they come, from which a run that was stopped goes on."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self.folder / f".{self.name}.lock"):
            if self.holds(wanted):  # another process has just made them
                return
            if self.table.exists() and not self.note_file.exists():
                raise InputError(f"{self.table} is not of stpp's detector, and would be lost: move it away")
            draft = self.folder / f"{self.name}.{_digest(wanted[:2])}.unfinished"
            start = _cut_to_whole_frames(draft)
            with draft.open("a", encoding="utf-8") as file:
                for number, rows in detect_frames(detector, frames, [k for k in numbers if k >= start]):
                    write_detections_csv(file, number, rows, detector.names)
            write_text(self.note_file, "")  # so that a kill leaves no note about other rows
            draft.replace(self.table)
            write_text(self.note_file, json.dumps(wanted._asdict()) + "\n")

    def read(self, length: int) -> BoxTable:
        """Without the column of names, whose text would take most of the memory."""
        try:
            with self.table.open(encoding="utf-8") as file:
                lines = itertools.chain(["1,0,0,0,0,0,0"], itertools.islice(file, 1, None))  # no box, for the header
                values = np.loadtxt(lines, delimiter=",", usecols=range(7), comments=None, ndmin=2)
        except ValueError as error:
            raise InputError(f"{self.table} is damaged, so delete it to detect again: {error}") from None
        refuse = functools.partial(refuse_lines, self.table, np.arange(len(values)) + 1)
        return Rows(values[:, 0], values[:, 1:5], values[:, 5], values[:, 6], refuse).detections(1, length)


def detected_sources(path: Path, hints: Hints, job: DetectJob, results_dir: Path, any_saved: bool) -> list[Source]:
    """With `any_saved` and no word on the detector, a video's saved detections serve whichever detector made them."""
    detector = job.detector(hints)

    def detect(name: str, frames: Frames) -> Sequence:
        saved, numbers = Saved(results_dir, name), frames_to_detect(detector, frames.video, job.every)
        recipe = _digest((detector.backend.identity, numbers))
        note = Note(_digest_of_footage(frames.path), recipe, detector.names, detector.classes)
        if any_saved and job == DetectJob() and (earlier := saved.note) and earlier.footage == note.footage:
            note = earlier._replace(names=hints.class_names or earlier.names)
        classes = chosen_numbers(hints.classes or (), note.names, note.usual_classes)
        if not saved.holds(note):
            saved.make(note, detector, frames, numbers)
        found = saved.read(frames.video.length)
        kept = np.full(len(found), True) if classes is None else np.isin(found.classes, classes)
        if not hints.classes:
            _tell_of_the_rest(name, found[~kept], note.names)
        return Sequence(name, frames.video, found[kept], frames=frames, names=note.names)

    return video_sources(path, hints, detect)


def _tell_of_the_rest(name: str, rest: BoxTable, names: dict[int, str]) -> None:
    classes, counts = np.unique(rest.classes[rest.scores > SURE_SCORE], return_counts=True)
    if listed := ", ".join(names.get(k, str(k)) for k in classes[np.argsort(-counts)][:MOST_NAMED].tolist()):
        warnings.warn(f"{name}: tracking what moves, and not {listed}: see --classes", stacklevel=1)


def _cut_to_whole_frames(draft: Path) -> int:
    """Takes off the draft's last frame, which may be incomplete. Returns its number, from 0."""
    draft.touch()
    with draft.open("r+b") as file:
        content = file.read()
        last = re.match(rb".*(\n([0-9]+),)", content, re.DOTALL)
        file.truncate(content.index(last[1]) + 1 if last else 0)
    return int(last[2]) - 1 if last else 0


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _digest_of_footage(path: Path) -> str:
    """Of the content, so that a video may be moved or copied along with its results."""
    return _digest(list(map(digest_of, files_of(path, IMAGE_SUFFIXES) if path.is_dir() else [path])))
