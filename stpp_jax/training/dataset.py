"""What the parts learn from: augmented excerpts, and each stage's output on them.

Everything is made when a part first asks for it, with the weights that `model` has by then.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stpp_jax import step
from stpp_jax.checkpoints.model import Model
from stpp_jax.networks.linking import Evidence, gather_evidence, link_chances
from stpp_jax.offline import associate_window, encode_windows
from stpp_jax.point_process.passes import marks_of
from stpp_jax.point_process.ratings import apply_ratings
from stpp_jax.training.augment import EXCERPT_FRAMES, augment, either_way, excerpt_in_time, replay
from stpp_jax.training.examples import Example, people_in_view, simulated_examples
from stpp_jax.training.labels import Labels, label_detections, label_links, true_identities
from stpp_jax.training.process_task import CLIPS_PER_RUN
from tracking.errors import InputError
from tracking.features.likeness import LIKENESS
from tracking.features.pairs import PAIRS
from tracking.linking.candidates import Candidates
from tracking.linking.levels import link
from tracking.metrics.matching import counted, match
from tracking.polish.proposals import Proposals
from tracking.scores import new_history
from tracking.settings import LinkingSettings
from tracking.table import BoxTable, State
from tracking.threads import in_parallel
from tracking.windows import Window

MISSED_LINKS = 0.2  # the share of true links that teacher forcing misses at a level, as a model would
FRAMES_PER_COPY = 20
FILMED_SECONDS = 120.0  # of each sequence
FILMED_EXCERPT_FRAMES = 400
COPIES_PER_FILMED_EXCERPT = 4
LOOKS_PER_SECOND = 450.0  # training need not keep up with the video


class LabelledLinks(NamedTuple):
    """The candidates of one level."""

    evidence: Evidence
    labels: Labels


class Dataset:
    def __init__(self, examples: list[Example], model: Model) -> None:
        matched = ((match(each.detections, each.truth[counted(each.truth)]) >= 0).any() for each in examples)
        if not (any(matched) if examples else model.settings.training.simulated_clips):
            raise InputError("no detection matches a ground-truth box that counts, so there is nothing to learn from")
        self.examples = [example for example in examples if len(example.detections)]
        self.filmed = [example for example in self.examples if example.frames and len(people_in_view(example))]
        self.model, self.settings = model, model.settings.training
        self._marks: list[np.ndarray] = []

    @functools.cached_property
    def excerpts(self) -> list[Example]:
        """Augmented and calibrated."""
        rng = np.random.default_rng(self.settings.seed)
        frames = max(EXCERPT_FRAMES, CLIPS_PER_RUN * self.settings.clip_length)
        turns = range(self._copies())
        vary = replay if self.model.settings.process.marks == "none" else augment
        excerpts = [vary(self.examples[turn % len(self.examples)], rng, frames) for turn in turns]
        simulated = simulated_examples(self.settings.simulated_clips, self.settings.seed)
        excerpts += [either_way(example, rng) for example in simulated if len(example.detections)]
        excerpts = [excerpt for excerpt in excerpts if len(excerpt.detections)] or self.examples
        admitted = (step.admit(new_history(), excerpt.detections, to_be_rated=True) for excerpt in excerpts)
        return [excerpt._replace(detections=table) for excerpt, table in zip(excerpts, admitted, strict=True)]

    def _copies(self) -> int:
        """Beside simulated clips, a little video gets little say: many copies of it would be learned by heart."""
        worth = sum(example.video.length for example in self.examples) // FRAMES_PER_COPY
        copies = min(self.settings.copies, worth) if self.settings.simulated_clips else self.settings.copies
        return max(copies, len(self.examples))

    @functools.cached_property
    def labels(self) -> list[Labels]:
        rule = self.settings.noisy_rule
        return in_parallel(lambda each: label_detections(each.detections, each.truth, rule), self.excerpts)

    def marks(self, names: tuple[str, ...]) -> list[np.ndarray]:
        if not self._marks:  # a run has one set of names
            self._marks = in_parallel(
                lambda each: marks_of(self.model, {}, names, each.detections, each.video), self.excerpts
            )
        return self._marks

    @functools.cached_property
    def rated(self) -> list[Example]:
        """The excerpts, with the detections that rating keeps."""
        self._marks = []  # no later part needs them, and they are large
        return in_parallel(lambda each: self._kept(each, self._rate({}, each)), self.excerpts)

    def _rate(self, state: State, example: Example) -> BoxTable:
        return step.rate(self.model, state, example.detections, example.video, self.model.settings.process.backward)

    def _kept(self, example: Example, rated: BoxTable) -> Example:
        return example._replace(detections=apply_ratings(rated, self.model.settings.process))

    @functools.cached_property
    def associated(self) -> list[Example]:
        return in_parallel(self._associate, self.rated)

    def _associate(self, example: Example) -> Example:
        state = step.new_state(self.model, example.video)
        detections, video = associate_window(self.model, state, example.detections, example.video)
        return example._replace(detections=detections, video=video)

    @functools.cached_property
    def links(self) -> list[LabelledLinks]:
        return self._links(self.associated)

    def _links(self, examples: list[Example]) -> list[LabelledLinks]:
        """Teacher forcing: links by the ground truth, and notes the candidates at each level."""

        def run(number: int) -> list[LabelledLinks]:
            example, rng, levels = examples[number], np.random.default_rng([self.settings.seed, number]), []

            def teacher(candidates: Candidates) -> np.ndarray:
                labels = label_links(candidates)
                levels.append(LabelledLinks(gather_evidence(candidates, (*PAIRS, *LIKENESS)), labels))
                taken = labels.events[:, 0] & (rng.random(len(candidates.gaps)) > MISSED_LINKS)
                return taken * (1 + 1 / candidates.gaps)

            detections = example.detections.replace(true_ids=true_identities(example.detections, example.truth))
            link(detections, example.video, teacher, LinkingSettings())
            return levels

        return [level for levels in in_parallel(run, range(len(examples))) for level in levels]

    def proposals(self) -> Iterator[tuple[Proposals, BoxTable]]:
        """Each excerpt's, and its ground truth."""
        judge = functools.partial(link_chances, self.model)
        for _, video, detections, truth, *_ in self.associated:
            yield Proposals(link(detections, video, judge, self.model.settings.linking), detections, video), truth

    @functools.cached_property
    def encoded(self) -> list[tuple[Example, State]]:
        """The start of each filmed sequence, encoded and rated, and the moments of its verdicts."""
        model = self.model.changed(looks_per_second=LOOKS_PER_SECOND)

        def run(example: Example) -> tuple[Example, State]:
            assert example.frames
            length = min(example.video.length, round(FILMED_SECONDS * example.video.fps))
            calibrated = step.admit(new_history(), example.detections, to_be_rated=True)
            windows = [Window(0, 0, length, length)]
            ((detections, video, _),) = encode_windows(model, calibrated, example.video, example.frames.read, windows)
            example, state = example._replace(detections=detections, video=video), State()
            return example._replace(detections=self._rate(state, example)), state["verdicts"]

        return in_parallel(run, self.filmed)

    @functools.cached_property
    def filmed_excerpts(self) -> list[Example]:
        """Like `rated`. Pictures are dear, so each sequence is encoded once, and its excerpts differ in time alone."""
        from stpp_jax.vision.second_look import amend

        rng = np.random.default_rng(self.settings.seed)
        wholes = [self._kept(example, amend(self.model, {}, example.detections)) for example, _ in self.encoded]
        turns = range(max(self.settings.copies // COPIES_PER_FILMED_EXCERPT, len(wholes)))
        excerpts = [excerpt_in_time(wholes[turn % len(wholes)], rng, FILMED_EXCERPT_FRAMES) for turn in turns]
        return [excerpt for excerpt in excerpts if len(excerpt.detections)] or wholes

    def filmed_links(self) -> list[LabelledLinks]:
        return self._links(in_parallel(self._associate, self.filmed_excerpts))
