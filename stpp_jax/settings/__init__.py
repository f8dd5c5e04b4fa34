"""The settings of the learned parts and of their training. This package loads without JAX, so `--help` is quick."""

import dataclasses
from typing import Any, Self

from stpp_jax.settings.cues import CueSettings
from stpp_jax.settings.process import ProcessSettings
from stpp_jax.settings.training import TrainingSettings
from stpp_jax.settings.vision import VisionSettings
from tracking.errors import InputError
from tracking.settings import AssociationSettings, LinkingSettings

# The learned parts, in the order of training. Those from `look` on need sequences with frames.
BLIND_PARTS = ("outcomes", "marks", "process", "pairs", "rivals", "polish", "returns")
PARTS = (*BLIND_PARTS, "look", "second_rating", "cues", "integrator", "second_links")
# The options that shape a part's weights or what they mean, so that a checkpoint fixes them.
STRUCTURE = {
    "marks": "marks",
    **dict.fromkeys(
        ("streams", "grid_height", "grid_width", "channels", "decay", "activation", "loss", "event_maps"), "process"
    ),
    "image_stream": "process",
    "merge_layers": "process",
    "motion_units": "pairs",
    "cue_units": "cues",
    "shortest_step": "cues",
    **dict.fromkeys(("backbone", "backbone_stages", "crop_height", "look_size", "comparison"), "look"),
}


@dataclasses.dataclass(frozen=True)
class Settings:
    """Everything that a checkpoint remembers. No two groups share an option's name."""

    process: ProcessSettings = dataclasses.field(default_factory=ProcessSettings)
    vision: VisionSettings = dataclasses.field(default_factory=VisionSettings)
    cues: CueSettings = dataclasses.field(default_factory=CueSettings)
    association: AssociationSettings = dataclasses.field(default_factory=AssociationSettings)
    linking: LinkingSettings = dataclasses.field(default_factory=LinkingSettings)
    training: TrainingSettings = dataclasses.field(default_factory=TrainingSettings)

    def flat(self) -> dict[str, Any]:
        """Every option by its name."""
        return {name: value for group in vars(self).values() for name, value in vars(group).items()}

    def changed(self, **options: Any) -> Self:
        """A copy with some options set, whichever group they are in. Those of the paper's streams choose them."""
        if unknown := options.keys() - self.flat().keys():
            raise InputError(f"there is no setting called {', '.join(sorted(unknown))}")
        if self.process.streams == "outcomes" and self.process.asks_for_the_papers(options):
            options = {"streams": "sync_async"} | options
        groups = {
            name: dataclasses.replace(group, **{key: options[key] for key in options.keys() & vars(group).keys()})
            for name, group in vars(self).items()
        }
        return type(self)(**groups)
