"""What the parts learn from: labelled sequences, augmented excerpts of them, and each stage's output on those."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stpp_jax import pipeline
from stpp_jax.checkpoints.model import Model
from stpp_jax.linking.linker import link, link_chances
from stpp_jax.marks.marker import mark_sequence
from stpp_jax.settings import Settings
from stpp_jax.training.augment import EXCERPT_FRAMES, augment
from stpp_jax.training.examples import Example, Labels, label
from stpp_jax.training.process_task import CLIPS_PER_RUN
from stpp_jax.training.track_labels import Lesson, link_lessons
from tracking.errors import InputError
from tracking.io.hints import Hints
from tracking.io.sequences import GROUND_TRUTH, Sequence, find_sequences, read_sequence, read_truth
from tracking.linking.context import Context
from tracking.linking.paper_trackers import density_peak_tracker
from tracking.linking.tracklets import Tracklets
from tracking.metrics.matching import counted, match
from tracking.metrics.mismatches import mismatched
from tracking.polish.proposals import Proposals, propose
from tracking.scores import calibrated
from tracking.settings import AssociationSettings, LinkingSettings
from tracking.table import BoxTable
from tracking.threads import in_parallel


def read_examples(data_dirs: list[Path], frames: bool = True) -> list[Example]:
    """Every sequence of some folders, each of which is a sequence or holds several."""
    return [read_example(folder, frames) for data_dir in data_dirs for folder in find_sequences(data_dir)]


def read_example(folder: Path, frames: bool = True) -> Example:
    sequence = read_sequence(folder, Hints(frames=frames))
    if not (folder / GROUND_TRUTH).is_file():
        raise InputError(f"{folder} has no {GROUND_TRUTH} to learn from")
    return example_of(sequence, read_truth(folder, sequence))


def example_of(sequence: Sequence, truth: BoxTable) -> Example:
    """Labels as confusing the detections that the tracklet tracker mismatches when it runs without a filter."""
    detections = sequence.detections.replace(sources=np.arange(len(sequence.detections)))
    tracks = density_peak_tracker(
        calibrated(detections), sequence.video, AssociationSettings(start_score=0.6), LinkingSettings()
    )
    tracks = tracks[tracks.sources >= 0]
    confusing = np.zeros(len(detections), bool)
    confusing[tracks.sources] = mismatched(tracks, truth)
    return Example(sequence.name, sequence.video, detections, truth, confusing, sequence.frames)


def with_scenery(example: Example, settings: Settings) -> Example:
    """The example with the input of the image stream, if there is that stream and the example has frames."""
    if not (settings.process.image_stream and example.frames) or example.video.scenery:
        return example
    from stpp_jax.vision.scenery import scenery_of

    return example._replace(video=example.video._replace(scenery=scenery_of(example.frames, settings)))


class Scene(NamedTuple):
    """An excerpt whose detections have been rated."""

    clip: pipeline.Clip
    truth: BoxTable


class TrackMaterial:
    """Everything is made from `scenes` when a part first asks for it, with the weights that `model` has by then."""

    model: Model

    @functools.cached_property
    def scenes(self) -> list[Scene]:
        raise NotImplementedError

    @functools.cached_property
    def tracklets(self) -> list[tuple[Tracklets, Context]]:
        return in_parallel(lambda scene: pipeline.tracklets_of(self.model, scene.clip), self.scenes)

    @functools.cached_property
    def lessons(self) -> list[Lesson]:
        def teach(k: int) -> list[Lesson]:
            rng = np.random.default_rng([self.model.settings.training.seed, k])
            return link_lessons(*tracklets[k], self.scenes[k].truth, rng)

        tracklets = self.tracklets
        return [lesson for lessons in in_parallel(teach, range(len(tracklets))) for lesson in lessons]

    def proposals(self) -> Iterator[tuple[Proposals, BoxTable]]:
        """Each scene's proposals, and its ground truth."""
        judge = functools.partial(link_chances, self.model)
        for (tracklets, context), scene in zip(self.tracklets, self.scenes, strict=True):
            tracks, certainty = link(tracklets, context, judge, self.model.settings.linking)
            yield propose(tracks, context, certainty), scene.truth


class Material(TrackMaterial):
    """From the boxes of augmented excerpts."""

    def __init__(self, examples: list[Example], model: Model) -> None:
        if not any(
            (match(example.detections, example.truth[counted(example.truth)]) >= 0).any() for example in examples
        ):
            raise InputError("no detection matches a ground-truth box of class 1, so there is nothing to learn from")
        self.examples = [example for example in examples if len(example.detections)]
        self.model, self.settings = model, model.settings.training

    @functools.cached_property
    def excerpts(self) -> list[Example]:
        rng = np.random.default_rng(self.settings.seed)
        frames = max(EXCERPT_FRAMES, CLIPS_PER_RUN * self.settings.clip_length)
        turns = range(max(self.settings.copies, len(self.examples)))
        excerpts = (augment(self.examples[turn % len(self.examples)], rng, frames) for turn in turns)
        return [excerpt for excerpt in excerpts if len(excerpt.detections)] or self.examples

    @functools.cached_property
    def labels(self) -> list[Labels]:
        return in_parallel(lambda excerpt: label(excerpt, self.settings.noisy_rule), self.excerpts)

    @functools.cached_property
    def marks(self) -> list[np.ndarray]:
        return in_parallel(lambda excerpt: mark_sequence(excerpt.detections, excerpt.video), self.excerpts)

    @functools.cached_property
    def scenes(self) -> list[Scene]:
        return in_parallel(lambda e: Scene(pipeline.clip_of(self.model, e.detections, e.video), e.truth), self.excerpts)
