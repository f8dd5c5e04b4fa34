"""What the report has to say of one sequence."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.commands.films import Noise, film, noise_chances, noise_maps
from stpp_jax.point_process.ratings import NOISY
from stpp_jax.training.labels import label_detections
from tracking.io.sequences import GROUND_TRUTH, Sequence
from tracking.io.truth import read_tracks, read_truth
from tracking.metrics.benchmark import Tally, scored, tally
from tracking.metrics.lanes import Lane, track_lanes, truth_lanes
from tracking.scores import calibrate, new_history
from tracking.table import BoxTable, Video

FILM_SIDE = 960


class Section(NamedTuple):
    name: str
    video: Video
    first_frame: int
    film: str  # its file's name
    filmed: bool  # whether that shows the sequence's own frames
    counts: list[dict[str, float]]  # for each result set
    tallies: list[Tally]  # likewise, or none without ground truth
    lanes: list[Lane]  # of the first result set: true objects, or without ground truth its tracks
    false_lanes: list[Lane]
    chances: np.ndarray  # (N,) that each detection is noisy; empty if the model does not rate
    verdicts: np.ndarray  # (n, 3): whether a detection is noisy, that chance, and the detector's own score


def section_of(
    model: Model, sequence: Sequence, folder: Path, results: list[Path], benchmark: str, film_path: Path
) -> Section:
    """Writes the sequence's film, and works out the rest. `folder` may have its ground truth."""
    video, detections = sequence.video, sequence.detections
    tracks = [read_tracks(path, sequence.first_frame, video.length) for path in results]
    truth = read_truth(folder, sequence) if (folder / GROUND_TRUTH).is_file() else None
    chances = noise_chances(model, sequence)
    noise = Noise(detections[chances > 0.5], noise_maps(model, sequence)) if model.rates else None
    film(film_path, sequence, tracks[0], FILM_SIDE, noise)
    tallies, verdicts = [], np.empty((0, 3))
    if truth is None:
        lanes, false_lanes = track_lanes(tracks[0]), list[Lane]()
    else:
        lanes, false_lanes = truth_lanes(*scored(tracks[0], truth, benchmark))
        tallies = [tally(each, truth, benchmark) for each in tracks]
        verdicts = _verdicts(sequence, truth, chances) if model.rates else verdicts
    about = sequence.name, video, sequence.first_frame, film_path.name, bool(sequence.frames)
    return Section(*about, [_counts(each, video) for each in tracks], tallies, lanes, false_lanes, chances, verdicts)


def _counts(tracks: BoxTable, video: Video) -> dict[str, float]:
    count = len(np.unique(tracks.ids))
    return {"Tracks": count, "Boxes": len(tracks), "Seconds a track": len(tracks) / video.fps / max(count, 1)}


def _verdicts(sequence: Sequence, truth: BoxTable, chances: np.ndarray) -> np.ndarray:
    detections = calibrate(new_history(), sequence.detections)
    labels = label_detections(detections, truth, "unmatched")
    return np.column_stack([labels.events[:, NOISY], chances, detections.levels])[labels.weight > 0]
