"""What the report has to say of one sequence."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.commands.noise import Noise, noise_map, track_and_rate
from stpp_jax.point_process.ratings import NOISY
from stpp_jax.training.labels import label_detections
from tracking.io.annotations import Annotation
from tracking.io.sequences import Sequence
from tracking.io.truth import Truth, read_tracks, read_truth
from tracking.metrics.benchmark import scored
from tracking.metrics.mistakes import Matched, Mistake, list_mistakes
from tracking.metrics.suspects import list_suspects
from tracking.metrics.unlabelled import without_ignored
from tracking.table import BoxTable


class Result(NamedTuple):
    """One tracker's."""

    tracks: BoxTable  # all of them, whether they count or not
    matched: Matched | None  # None without ground truth
    mistakes: list[Mistake]  # or without it, the suspects


class Section(NamedTuple):
    sequence: Sequence
    truth: Truth | None
    results: list[Result]
    noise: Noise
    is_noisy: np.ndarray  # (N,) 1 or 0 for each detection by the ground truth, or NaN where that does not say

    def noise_maps(self) -> dict[str, np.ndarray]:
        """As rated and as labelled, where those are known."""
        boxes, video = self.sequence.detections.boxes, self.sequence.video
        chances = {"rated": self.noise.chances, "true": self.is_noisy}
        return {name: noise_map(boxes, each, video) for name, each in chances.items() if np.isfinite(each).any()}


def section_of(
    model: Model, sequence: Sequence, annotation: Annotation | None, paths: list[Path], benchmark: str | None
) -> Section:
    """For the one or two result files at `paths`."""
    video, detections = sequence.video, sequence.detections
    tracks = [read_tracks(path, sequence.first_frame, video.length) for path in paths]
    truth = read_truth(annotation, sequence, benchmark) if annotation else None
    unknown = np.full(len(detections), np.nan)
    noise = track_and_rate(model, detections, video)[1] if model.rates else Noise(unknown, unknown)
    if truth is None:
        results = [Result(each, None, list_suspects(each, video)) for each in tracks]
        return Section(sequence, None, results, noise, unknown)

    matched = [Matched.of(*scored(without_ignored(each, truth), truth.boxes)) for each in tracks]
    mistakes = [list_mistakes(own, detections, rival) for own, rival in zip(matched, matched[::-1], strict=True)]
    admitted = np.isfinite(noise.chances) if model.rates else np.ones(len(detections), bool)
    is_noisy = _is_noisy(detections, admitted, truth)
    return Section(sequence, truth, list(map(Result, tracks, matched, mistakes)), noise, is_noisy)


def _is_noisy(detections: BoxTable, admitted: np.ndarray, truth: Truth) -> np.ndarray:
    """Only the (N,) `admitted` take part, so that a copy that was never rated does not take the rated box's match."""
    judged = without_ignored(detections.replace(sources=np.arange(len(detections)))[admitted], truth)
    labels, is_noisy = label_detections(judged, truth.boxes, "unmatched"), np.full(len(detections), np.nan)
    is_noisy[judged.sources] = np.where(labels.weight > 0, labels.events[:, NOISY], np.nan)
    return is_noisy
