"""Labelled sequences."""

import hashlib
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracking.cadence import Cadence
from tracking.errors import InputError
from tracking.geometry.boxes import share_inside
from tracking.geometry.surroundings import surroundings
from tracking.io.annotations import Annotation, annotations_of, in_sequence
from tracking.io.footage import Frames
from tracking.io.hints import Hints
from tracking.io.sequences import GROUND_TRUTH, Sequence, find_sequences, read_sequence
from tracking.io.sources import Source
from tracking.io.truth import read_truth
from tracking.linking.paper_trackers import density_peak_tracker
from tracking.metrics.matching import counted
from tracking.metrics.mismatches import mismatched
from tracking.metrics.unlabelled import unlabelled_classes, without_ignored
from tracking.scores import calibrate, new_history
from tracking.settings import AssociationSettings, LinkingSettings
from tracking.simulation.clips import simulate
from tracking.table import BoxTable, Video
from tracking.threads import in_parallel

MOST_CLIPS = 1_000_000  # so that no two seeds share a clip
LONG_CLIP_EVERY, LONG_CLIP_STRETCH = 8, 3  # in a long clip there is time to get to know a place
IN_VIEW = 0.2  # nobody can be found of whom less is to be seen
UNFILTERED = AssociationSettings(start_score=0.6)


class Example(NamedTuple):
    """A sequence with its ground truth. The detections have the column `confusing`, and `sources` counts their rows."""

    name: str
    video: Video
    detections: BoxTable
    truth: BoxTable
    frames: Frames | None = None


def read_examples(data_dirs: list[Path], frames: bool = True, benchmark: str | None = None) -> list[Example]:
    """Every sequence of some folders, each of which is a sequence or holds several."""
    folders = [folder for data_dir in data_dirs for folder in find_sequences(data_dir)]
    return [_read_example(folder, frames, benchmark) for folder in folders]


def labelled_examples(sources: list[Source], labels: Path, benchmark: str | None = None) -> list[Example]:
    """The clips that have labels at `labels`: an archive from CVAT, a gt.txt, or a folder of them."""
    annotations = annotations_of([source.name for source in sources], labels)
    return [_labelled(each.read(), annotations[each.name], benchmark) for each in sources if each.name in annotations]


def simulated_examples(count: int, seed: int) -> list[Example]:
    """A detector that skips frames is left out, since offline tracking takes its frames as a slower video."""

    def example(number: int) -> Example:
        stretch = 1 if (number + 1) % LONG_CLIP_EVERY else LONG_CLIP_STRETCH
        return example_of(*simulate(seed * MOST_CLIPS + number, stretch=stretch, skipping=False, calibrated=True))

    return in_parallel(example, range(count))


def _read_example(folder: Path, frames: bool, benchmark: str | None) -> Example:
    sequence = read_sequence(folder, Hints(frames=frames))
    if not (folder / GROUND_TRUTH).is_file():
        raise InputError(f"{folder} has no {GROUND_TRUTH} to learn from")
    return _labelled(sequence, in_sequence(folder), benchmark)


def _labelled(sequence: Sequence, annotation: Annotation, benchmark: str | None) -> Example:
    """Without the detections of what nobody labelled, which would be learned as noise."""
    truth = read_truth(annotation, sequence, benchmark)
    detections = without_ignored(sequence.detections, truth)
    if classes := unlabelled_classes(detections, truth.boxes):
        unlabelled = np.isin(detections.classes, classes)
        listed = ", ".join(sequence.names.get(number, str(number)) for number in classes)
        message = (
            f"{sequence.name} has no labels for class {listed}: training leaves out {unlabelled.sum():,} detections"
        )
        warnings.warn(message, stacklevel=1)
        detections = detections[~unlabelled]
    return example_of(*_at_own_pace(sequence._replace(detections=detections), truth.boxes))


def _at_own_pace(sequence: Sequence, truth: BoxTable) -> tuple[Sequence, BoxTable]:
    """Without the frames that the detector skipped, if it did, since offline tracking leaves them out too."""
    if not (cadence := Cadence.of(sequence.detections, sequence.video)):
        return sequence, truth
    detections, video = cadence.slowed(sequence.detections, sequence.video)
    truth, _ = cadence.slowed(truth[np.isin(truth.frames, cadence.frames)], sequence.video)
    frames = sequence.frames and sequence.frames._replace(chosen=cadence.frames)
    return sequence._replace(video=video, detections=detections, frames=frames), truth


def example_of(sequence: Sequence, truth: BoxTable) -> Example:
    """Labels as confusing the detections that the tracklet tracker mismatches when it runs without a filter."""
    detections = sequence.detections.replace(sources=np.arange(len(sequence.detections)))
    levelled = detections.replace(scores=calibrate(new_history(), detections).levels)
    tracks = density_peak_tracker(levelled, sequence.video, UNFILTERED, LinkingSettings())
    tracks = tracks[tracks.sources >= 0]
    confusing = np.zeros(len(detections), bool)
    confusing[tracks.sources] = mismatched(tracks, truth)
    return Example(sequence.name, sequence.video, detections.replace(confusing=confusing), truth, sequence.frames)


def fingerprint(examples: list[Example], *details: object) -> str:
    """A digest of some examples, and of anything else that has a `repr`."""
    digest = hashlib.sha256(repr(details).encode())
    for example in examples:
        digest.update(repr((example.name, example.video[:4], example.frames is not None)).encode())
        for table in (example.detections, example.truth):
            digest.update(b"".join(column.tobytes() for column in vars(table.bare()).values()))
    return digest.hexdigest()[:32]


def people_in_view(example: Example) -> BoxTable:
    """The true boxes that can be seen. Their score is the share that neither others nor the border hide."""
    truth = example.truth
    inside = share_inside(truth.boxes, example.video.width, example.video.height)
    visible = inside * (1 - surroundings(truth.frames, truth.boxes, truth.ids, truth).hidden)
    return truth.replace(scores=visible)[counted(truth) & (visible > IN_VIEW)]
