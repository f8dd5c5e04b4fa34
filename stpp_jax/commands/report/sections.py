"""What the report has to say of one sequence."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.commands.films import Noise, film, noise_chances, noise_maps
from stpp_jax.point_process.ratings import NOISY
from stpp_jax.training.labels import label_detections
from tracking.io.annotations import Annotation
from tracking.io.sequences import Sequence
from tracking.io.truth import Truth, read_tracks, read_truth
from tracking.metrics.benchmark import Tally, scored, tally
from tracking.metrics.classes import Scored
from tracking.metrics.lanes import Lane, track_lanes, truth_lanes
from tracking.metrics.unlabelled import without_ignored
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
    scored: list[Scored]  # likewise
    lanes: list[Lane]  # of the first result set: true objects, or without ground truth its tracks
    false_lanes: list[Lane]
    chances: np.ndarray  # (N,) that each detection is noisy; empty if the model does not rate
    verdicts: np.ndarray  # (n, 3): whether a detection is noisy, that chance, and the detector's own score


def section_of(
    model: Model,
    sequence: Sequence,
    annotation: Annotation | None,
    results: list[Path],
    benchmark: str | None,
    film_path: Path,
) -> Section:
    """Writes the sequence's film, and works out the rest."""
    video, detections = sequence.video, sequence.detections
    tracks = [read_tracks(path, sequence.first_frame, video.length) for path in results]
    truth = read_truth(annotation, sequence, benchmark) if annotation else None
    chances = noise_chances(model, sequence)
    noise = Noise(detections[chances > 0.5], noise_maps(model, sequence)) if model.rates else None
    film(film_path, sequence, tracks[0], FILM_SIDE, noise)
    tallies, judged, verdicts = [], [], np.empty((0, 3))
    if truth is None:
        lanes, false_lanes = track_lanes(tracks[0]), list[Lane]()
    else:
        judged = [Scored(*scored(without_ignored(each, truth), truth.boxes), truth.names) for each in tracks]
        lanes, false_lanes = truth_lanes(judged[0].tracks, judged[0].truth)
        tallies = [tally(each.tracks, each.truth) for each in judged]
        verdicts = _verdicts(sequence, truth, chances) if model.rates else verdicts
    about = sequence.name, video, sequence.first_frame, film_path.name, bool(sequence.frames)
    counts = [_counts(each, video) for each in tracks]
    return Section(*about, counts, tallies, judged, lanes, false_lanes, chances, verdicts)


def _counts(tracks: BoxTable, video: Video) -> dict[str, float]:
    count = len(np.unique(tracks.ids))
    return {"Tracks": count, "Boxes": len(tracks), "Seconds a track": len(tracks) / video.fps / max(count, 1)}


def _verdicts(sequence: Sequence, truth: Truth, chances: np.ndarray) -> np.ndarray:
    detections = calibrate(new_history(), sequence.detections).replace(sources=np.arange(len(chances)))
    detections = without_ignored(detections, truth)
    labels = label_detections(detections, truth.boxes, "unmatched")
    return np.column_stack([labels.events[:, NOISY], chances[detections.sources], detections.levels])[labels.weight > 0]
