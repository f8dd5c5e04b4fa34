"""What the parts that read pictures learn from: each stage's output on the sequences that have frames."""

import functools
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from stpp_jax import pipeline
from stpp_jax.checkpoints.model import Model
from stpp_jax.point_process.passes import rate
from stpp_jax.point_process.ratings import NOISY, chance
from stpp_jax.training.augment import excerpt_of, frames_of_excerpt
from stpp_jax.training.examples import Example, Labels, label
from stpp_jax.training.look_task import crops_of, look_task
from stpp_jax.training.loop import Task
from stpp_jax.training.material import Scene, TrackMaterial
from stpp_jax.vision.standards import LOOKED, Standards
from stpp_jax.vision.survey import Survey, survey
from tracking.threads import in_parallel
from tracking.windows import Window

LONGEST_SECONDS = 120.0  # of each sequence
LOOKS_PER_SECOND = 450.0  # training need not keep up with the video
EXCERPT_FRAMES = 400


class SeenMaterial(TrackMaterial):
    """Looks are dear, so each sequence is looked at once, and its excerpts differ in time alone."""

    def __init__(self, examples: list[Example], model: Model, cache: Path) -> None:
        self.examples, self.model, self.cache = examples, model, cache

    def look_task(self) -> Task:
        settings = self.model.settings
        return look_task(in_parallel(lambda each: crops_of(each, settings, self.cache), self.examples), settings)

    @functools.cached_property
    def surveys(self) -> list[Survey]:
        model = self.model.changed(sightings=False, looks_per_second=LOOKS_PER_SECOND)

        def run(example: Example) -> Survey:
            assert example.frames
            length = min(example.video.length, round(LONGEST_SECONDS * example.video.fps))
            window, pictures = Window(0, 0, length, length), example.frames.read(range(length))
            return next(survey(model, example.detections, example.video, pictures, [window]))

        return in_parallel(run, self.examples)

    def rated_looks(self) -> Iterator[tuple[np.ndarray, np.ndarray, Labels]]:
        """The ratings, standard verdicts and labels of each sequence's detections that were looked at."""
        for example, seen in zip(self.examples, self.surveys, strict=True):
            detections, standards = seen.detections, Standards()
            ratings = rate(self.model, detections, seen.video)
            standards.learn(seen.verdicts, chance(-ratings[:, NOISY]), detections.classes)
            verdicts = standards.apply(seen.verdicts, detections.classes)
            labels = label(example._replace(detections=detections), self.model.settings.training.noisy_rule)
            yield jax.tree.map(lambda x, rows=verdicts[:, LOOKED] > 0: x[rows], (ratings, verdicts, labels))

    @functools.cached_property
    def scenes(self) -> list[Scene]:
        training = self.model.settings.training
        rng = np.random.default_rng(training.seed)
        clips = in_parallel(functools.partial(pipeline.seen_clip, self.model), self.surveys)
        wholes = [Scene(clip, example.truth) for clip, example in zip(clips, self.examples, strict=True)]
        scenes = (_excerpt(wholes[turn % len(wholes)], rng) for turn in range(max(training.copies // 4, len(wholes))))
        return [scene for scene in scenes if len(scene.clip.rated.levels)] or wholes


def _excerpt(scene: Scene, rng: np.random.Generator) -> Scene:
    """Some of the frames, and half of the time backwards."""
    (rated, video, _), frames = scene.clip, frames_of_excerpt(scene.clip.video, rng, EXCERPT_FRAMES)
    rated = rated.select(np.isin(rated.detections.frames, frames))
    rated = rated._replace(detections=excerpt_of(rated.detections, frames))
    video, truth = video.part(frames.start, frames.stop, frames.step), excerpt_of(scene.truth, frames)
    if rng.random() < 0.5:
        rated, video, truth = rated.reversed(video.length), video.reversed(), truth.reversed(video.length)
    return Scene(pipeline.Clip(rated, video), truth)
