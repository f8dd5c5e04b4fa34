"""The learned parts: which of them a run needs, what each reads, and its task."""

import functools
from collections.abc import Iterable, Iterator
from pathlib import Path

import jax

from stpp_jax.checkpoints.model import Model
from stpp_jax.networks import linking
from stpp_jax.networks.scorer import Inputs, arguments_of, score
from stpp_jax.settings import PARTS, Settings
from stpp_jax.training.cue_tasks import cue_task, integrator_task
from stpp_jax.training.dataset import Dataset
from stpp_jax.training.encounters import Cases, encounter_cases
from stpp_jax.training.labels import Labels, label_detections, label_proposals
from stpp_jax.training.loop import Task
from stpp_jax.training.outcome_task import outcome_task
from stpp_jax.training.process_task import Clips, process_task
from stpp_jax.training.returns import return_cases
from stpp_jax.training.scorer_task import Recipe, Rows, scorer_task
from stpp_jax.vision import verdicts
from tracking.features.likeness import LIKENESS
from tracking.features.marks import mark_names
from tracking.features.pairs import PAIRS
from tracking.features.returns import RETURNS
from tracking.features.rivals import RIVALS
from tracking.features.track_boxes import TRACK_BOXES
from tracking.threads import in_parallel

PAIR_WIDTHS = (96, 48, 24)
SCENE_NOISE = 0.8  # the polish has none: it must know an exact detector when it sees one
RETURN_CLIPS = 200  # fewer simulated clips show too few objects that come back
CUE_EXCERPT_STRIDE = 8  # of the excerpts without frames, the cues learn from one in so many


def parts_of(settings: Settings, seeing: bool) -> list[str]:
    """The parts that these settings call for, in the order of training. `seeing` is whether there are frames."""
    process, learned = settings.process, settings.linking.linker == "learned"
    vision, learned_appearance = settings.vision, "appearance" in settings.cues.names
    seeing = seeing and (vision.second_look or vision.sightings or learned_appearance)
    cues = seeing or bool(settings.cues.blind_names)
    returns = settings.cues.longest_absence > 0 and settings.training.simulated_clips >= RETURN_CLIPS
    needed = {
        "marks": process.marks != "none",
        "outcomes": process.streams == "outcomes",
        "process": process.streams not in ("none", "outcomes"),
        "returns": returns and learned,
        "look": seeing,
        "second_rating": seeing and process.rating == "marked",
        "cues": cues and learned,
        "integrator": cues and learned,
        "second_links": seeing and learned and learned_appearance,
    }
    return [part for part in PARTS if needed.get(part, learned)]


def recipes_of(settings: Settings, start: Model | None) -> dict[str, Recipe]:
    """For the parts that are scorers. A new one reads every feature, and one that is fine-tuned keeps its own."""
    training, units = settings.training, settings.linking.motion_units
    marks = mark_names(history=settings.process.marks == "history")
    rivals = "pair_logit", *RIVALS, *linking.hidden_names(PAIR_WIDTHS[-1])
    recipes = {
        "marks": Recipe(marks, (64, 32), training.mark_steps, training.mark_noise, scene_noise=SCENE_NOISE),
        "pairs": Recipe(tuple(PAIRS), PAIR_WIDTHS, training.link_steps, training.link_noise, units, SCENE_NOISE),
        "rivals": Recipe(rivals, (64, 32), training.link_steps // 2, training.link_noise / 2, scene_noise=SCENE_NOISE),
        "polish": Recipe(tuple(TRACK_BOXES), (48, 32), training.polish_steps, training.link_noise),
        "returns": Recipe(tuple(RETURNS), (48, 24), training.cue_steps, training.link_noise, units),
        "second_rating": Recipe(verdicts.FEATURES, (48,), training.second_steps, training.mark_noise),
        "second_links": Recipe(("pair_logit", *LIKENESS), (64, 32), training.second_steps, training.link_noise / 2),
    }
    for part, architecture in start.architectures.items() if start else ():
        recipes[part] = recipes[part]._replace(features=architecture.features)
    return recipes


class Tasks:
    """A method for each part, which makes its `Task` with the weights that the data set's model has by then."""

    def __init__(self, data: Dataset, start: Model | None, cache: Path) -> None:
        self.data, self.settings, self.cache = data, data.model.settings, cache
        self.recipes, self.inherited = recipes_of(self.settings, start), start.architectures if start else {}

    def _scorer(self, part: str, excerpts: Iterable[tuple[Inputs, Labels]]) -> Task:
        recipe = self.recipes[part]
        rows = (Rows(arguments_of(inputs, recipe.features), labels) for inputs, labels in excerpts)
        return scorer_task(recipe, rows, self.settings.training.seed, self.inherited.get(part))

    def outcomes(self) -> Task:
        return outcome_task(self.data.excerpts, self.data.labels, self.settings)

    def marks(self) -> Task:
        names = self.recipes["marks"].features
        inputs: list[Inputs] = [(dict(zip(names, each.T, strict=True)), {}) for each in self.data.marks(names)]
        return self._scorer("marks", zip(inputs, self.data.labels, strict=True))

    def process(self) -> Task:
        data, names = self.data, self.data.model.features("marks")
        return process_task(data.model, Clips(data.excerpts, data.marks(names), data.labels, data.settings))

    def pairs(self) -> Task:
        return self._scorer("pairs", ((linking.pair_inputs(evidence), labels) for evidence, labels in self.data.links))

    def rivals(self) -> Task:
        model = self.data.model
        return self._scorer("rivals", ((linking.rival_inputs(model, each), labels) for each, labels in self.data.links))

    def polish(self) -> Task:
        def excerpts() -> Iterator[tuple[Inputs, Labels]]:
            for proposals, truth in self.data.proposals():
                table, inputs = linking.polish_inputs(proposals, self.recipes["polish"].features)
                yield inputs, label_proposals(table, truth)

        return self._scorer("polish", excerpts())

    def returns(self) -> Task:
        names = self.recipes["returns"].features
        cases = (return_cases(each, names, self.settings) for each in self.data.associated)
        return self._scorer("returns", (case for some in cases for case in some))

    def look(self) -> Task:
        from stpp_jax.training.look_task import crops_of, look_task  # late, since it loads OpenCV

        model = self.data.model
        return look_task(in_parallel(lambda each: crops_of(each, model, self.cache), self.data.filmed), model)

    def second_rating(self) -> Task:
        def sequences() -> Iterator[tuple[Inputs, Labels]]:
            for (_, _, detections, truth, *_), moments in self.data.encoded:
                labels = label_detections(detections, truth, self.settings.training.noisy_rule)
                inputs = verdicts.inputs_of(moments, detections)
                looked = detections.verdicts.any(axis=1)
                yield jax.tree.map(lambda column, rows=looked: column[rows], (inputs, labels))

        return self._scorer("second_rating", sequences())

    @functools.cached_property
    def cases(self) -> list[Cases]:
        filmed = self.data.filmed_excerpts if "look" in self.data.model.weights and self.data.filmed else []
        return encounter_cases(filmed + self.data.rated[::CUE_EXCERPT_STRIDE], self.settings)

    def cues(self) -> Task:
        return cue_task(self.cases, self.settings)

    def integrator(self) -> Task:
        return integrator_task(self.cases, self.data.model)

    def second_links(self) -> Task:
        def levels() -> Iterator[tuple[Inputs, Labels]]:
            for evidence, labels in self.data.filmed_links():
                logits = score(self.data.model, "pairs", linking.pair_inputs(evidence))
                yield linking.appearance_inputs(evidence, logits), labels

        return self._scorer("second_links", levels())
