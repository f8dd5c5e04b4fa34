"""The learned parts: which of them a run needs, and the task of each."""

import functools
from pathlib import Path

from stpp_jax.checkpoints.model import Model
from stpp_jax.settings import PARTS, Settings
from stpp_jax.training.cue_tasks import cue_task, integrator_task
from stpp_jax.training.encounters import Cases, encounter_cases
from stpp_jax.training.examples import Example, people_in_view
from stpp_jax.training.linking_tasks import pair_task, polish_task, rival_task, second_link_task
from stpp_jax.training.loop import Task
from stpp_jax.training.material import Material
from stpp_jax.training.process_task import Clips, process_task
from stpp_jax.training.rating_tasks import mark_task, second_rating_task


def parts_of(settings: Settings, seeing: bool) -> list[str]:
    """The parts that these settings call for, in the order of training. `seeing` is whether there are frames."""
    process, learned = settings.process, settings.linking.linker == "learned"
    cues = seeing or bool(settings.cues.blind_names)
    needed = {
        "marks": process.marks != "none",
        "process": process.streams != "none",
        "look": seeing,
        "second_rating": seeing and process.rating == "marked",
        "cues": cues and learned,
        "integrator": cues and learned,
        "second_links": seeing and learned,
    }
    return [part for part in PARTS if needed.get(part, learned)]


class Tasks:
    """A method for each part, which makes its `Task` with the weights that `model` has by then."""

    def __init__(self, examples: list[Example], model: Model, cache: Path) -> None:
        self.model, self.settings, self.training = model, model.settings, model.settings.training
        self.boxes, self.seen = Material(examples, model), None
        if filmed := [example for example in self.boxes.examples if example.frames and len(people_in_view(example))]:
            from stpp_jax.training.seen_material import SeenMaterial

            self.seen = SeenMaterial(filmed, model, cache)

    def marks(self) -> Task:
        return mark_task(self.boxes.marks, self.boxes.labels, self.training, self.settings.process.marks == "history")

    def process(self) -> Task:
        return process_task(self.model, Clips(self.boxes.excerpts, self.boxes.marks, self.boxes.labels, self.training))

    def pairs(self) -> Task:
        return pair_task(self.boxes.lessons, self.settings)

    def rivals(self) -> Task:
        return rival_task(self.boxes.lessons, self.model)

    def polish(self) -> Task:
        return polish_task(self.boxes.proposals(), self.settings)

    def look(self) -> Task:
        assert self.seen
        return self.seen.look_task()

    def second_rating(self) -> Task:
        assert self.seen
        return second_rating_task(self.seen.rated_looks(), self.training)

    @functools.cached_property
    def cases(self) -> list[Cases]:
        scenes = [*(self.seen.scenes if self.seen else ()), *self.boxes.scenes[::8]]
        return encounter_cases(scenes, self.settings)

    def cues(self) -> Task:
        return cue_task(self.cases, self.settings)

    def integrator(self) -> Task:
        return integrator_task(self.cases, self.model)

    def second_links(self) -> Task:
        assert self.seen
        return second_link_task(self.seen.lessons, self.model)
