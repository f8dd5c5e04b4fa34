"""The settings of the learned parts and of their training. This module loads without JAX, so `--help` is quick."""

import dataclasses
from typing import Any, Self

from tracking.errors import InputError
from tracking.settings import AssociationSettings, LinkingSettings, Options, option

# The learned parts, in the order of training. Those from `look` on need sequences with frames.
PARTS = ("marks", "process", "pairs", "rivals", "polish", "look", "second_rating", "cues", "integrator", "second_links")
# The options that shape a part's weights or what they mean, so that a checkpoint fixes them.
STRUCTURE = {
    "marks": "marks",
    **dict.fromkeys(
        ("streams", "grid_height", "grid_width", "channels", "decay", "activation", "loss", "event_maps"), "process"
    ),
    "image_stream": "process",
    "motion_units": "pairs",
    "cue_units": "cues",
    **dict.fromkeys(("backbone", "backbone_stages", "crop_height", "look_size", "comparison"), "look"),
}
BOOKKEEPING = ("save_every", "log_every", "validate_every")  # these leave the weights as they are
# Training on simulation starts from these. It has scenes enough to learn for longer, and with less noise.
SIMULATION = {
    "simulated_clips": 600,
    "mark_steps": 12000,
    "link_steps": 16000,
    "polish_steps": 16000,
    "mark_noise": 0.5,
    "link_noise": 0.15,
    "weight_decay": 0.1,
}
# Fine-tuning starts from these. The simulated clips keep it from forgetting what a few sequences do not show.
FINE_TUNING = {
    "learning_rate": 0.0003,
    "weight_decay": 0.1,
    "mark_noise": 0.3,
    "link_noise": 0.15,
    "copies": 160,
    "simulated_clips": 60,
    "batch_size": 16,
    "mark_steps": 3000,
    "process_steps": 150,
    "link_steps": 2000,
    "polish_steps": 3000,
}
# For the benchmarks on people, which are crowded, and whose labels go on while a person is hidden.
PEDESTRIANS = {"start_score": 0.75, "match_bonus": -1.0, "coast_chance": 0.3, "fill_chance": 0.5}
PEDESTRIANS |= {"learning_rate": 0.0015, "weight_decay": 0.2, "link_noise": 0.25}  # and have video enough to learn more


@dataclasses.dataclass(frozen=True)
class ProcessSettings(Options):
    """The point process. Equations are those of "Spatio-Temporal Point Process for Multiple Object Tracking"."""

    streams: str = option(
        "sync_async",
        "What the intensity is built from: nothing (the marks alone rate a box), one frame, the synchronous stream, "
        "or both streams.",
        choices=("none", "independent", "sync", "sync_async"),
    )
    marks: str = option(
        "history",
        "What the process knows of each box: its place in its frame and on its trail, the first of these alone, or (as "
        "in the paper) nothing but the detection mask.",
        choices=("history", "frame", "none"),
    )
    image_stream: bool = option(False, "Let the synchronous stream read the whole picture too (Eq. 7).")
    grid_height: int = option(18, "Rows of the intensity map.", low=1, high=512)
    grid_width: int = option(32, "Columns of the intensity map.", low=1, high=512)
    channels: int = option(8, "Hidden channels of each ConvLSTM. Time grows with their square.", low=4, high=4096)
    decay: str = option("learned", "How past events fade (Eq. 9).", choices=("learned", "exponential"))
    activation: str = option("softplus", "The σ of Eq. 10.", choices=("softplus", "elu", "biased_relu", "sigmoid"))
    loss: str = option(
        "likelihood",
        "The loss of the intensity map. `likelihood` is Eq. 11, and `paper_likelihood` is Eq. 12.",
        choices=("likelihood", "paper_likelihood", "cross_entropy", "squared_error"),
    )
    event_maps: int = option(2, "2 gives noisy and confusing events a map each; 1 joins them.", low=1, high=2)
    rating: str = option(
        "marked",
        "`marked` rescores and corrects each box. `ratio` deletes the boxes that cover too many events.",
        choices=("marked", "ratio"),
    )
    event_threshold: float = option(0.5, "A box rated above this is an event, and `ratio` deletes it.", high=1)
    backward: bool = option(True, "Offline, run the process backwards in time too, and take the mean rating.")
    min_rating: float = option(0.05, "`marked` drops the boxes that are less likely than this to be good.", high=1)
    sample_events: bool = option(False, "Let `ratio` count sampled events, and not expected ones.")
    sampling_seed: int = option(0, "The seed of those samples.", high=2**31 - 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rating == "marked" and self.marks == "none":
            raise InputError("with marks=none, rating must be ratio")
        if self.rating == "ratio" and self.streams == "none":
            raise InputError("with streams=none, rating must be marked")


@dataclasses.dataclass(frozen=True)
class VisionSettings(Options):
    """What is made of the frames, where there are any."""

    backbone: str = option("resnet18", "The ImageNet network.", choices=("resnet18", "resnet50", "vgg16"))
    backbone_stages: int = option(2, "How many of its four stages run.", low=1, high=4)
    crop_height: int = option(
        64, "Pixels of a crop, which is half as wide. Time grows with their square.", low=32, high=512
    )
    look_size: int = option(128, "Values in an appearance vector.", low=2, high=4096)
    comparison: str = option(
        "distance",
        "What the pair classifier reads of two appearance vectors: their distance and angle, or both whole.",
        choices=("distance", "concatenate"),
    )
    looks_per_second: float = option(240.0, "Detections looked at in a second of video. In a crowd they take turns.")
    scenery_seconds: float = option(0.5, "Seconds between the pictures that the image stream reads.")
    camera: bool = option(True, "Follow the camera's motion in the pictures.")
    second_look: bool = option(True, "Verify and correct the detections in the pictures.")
    sightings: bool = option(True, "Look for lost tracks: in their gaps, and past their ends.")


@dataclasses.dataclass(frozen=True)
class CueSettings(Options):
    """The learned cues, which add costs to the frame-to-frame matching."""

    cues: str = option("appearance", "Any of appearance (with frames), motion and interaction, separated by commas.")
    cue_weight: float = option(2.5, "The cost of a match for each unit of log odds that the cues take from it.")
    cue_units: int = option(128, "Units of the motion cue's LSTM. The interaction cue has a quarter.", low=1, high=1024)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.cues.lower().replace(",", " ").split()) - {"none"}))

    @property
    def blind_names(self) -> tuple[str, ...]:
        """Those that need no pictures."""
        return tuple(name for name in self.names if name != "appearance")


@dataclasses.dataclass(frozen=True)
class TrainingSettings(Options):
    """How the parts are trained."""

    seed: int = option(0, "Seeds the first weights, the augmentation and the batches.", high=2**31 - 1)
    noisy_rule: str = option(
        "unmatched",
        "A noisy box is one left over by a one-to-one match, or (the paper's rule) one that overlaps no true box.",
        choices=("unmatched", "no_overlap"),
    )
    copies: int = option(240, "Augmented excerpts of your sequences, up to 300 frames each, to learn from.", low=1)
    simulated_clips: int = option(0, "Simulated clips that they learn from as well.", high=10_000)
    mark_steps: int = option(6000, "Steps for the network that rates a box by its marks.", low=1)
    process_steps: int = option(400, "Steps for the point process.", low=1)
    link_steps: int = option(
        3000, "Steps for the network that scores a pair of tracklets; half as many for its rivals.", low=2
    )
    polish_steps: int = option(5000, "Steps for the network that keeps, moves or drops the boxes of a track.", low=1)
    look_crops: int = option(
        8000, "Crops of each sequence that the second look and the Siamese network learn from.", low=100
    )
    look_steps: int = option(2500, "Steps for those two.", low=1)
    tune_backbone: bool = option(False, "Train the backbone with them, and store it in the checkpoint. It wants a GPU.")
    second_steps: int = option(1500, "Steps for each network that amends another in the light of the pictures.", low=1)
    cue_steps: int = option(1000, "Steps for the cues alone, and as many for their integrator.", low=1)
    tune_cues: bool = option(False, "Fine-tune the cues along with their integrator, and do not leave them frozen.")
    link_noise: float = option(0.3, "Noise added to the evidence for links and for polish.")
    batch_size: int = option(16, "Clips in a step of the point process, over all devices.", low=1)
    clip_length: int = option(6, "Frames that the gradient flows back through.", low=1)
    label_share: float = option(0.0, "The share of clips whose event stream reads labels, not predictions.", high=1)
    learning_rate: float = option(0.003, "Adam's highest learning rate.", low=1e-12, high=1)
    weight_decay: float = option(0.2, "Decoupled weight decay.")
    mark_noise: float = option(0.4, "Noise added to the marks, which keeps the networks from learning scenes.")
    decay_every: int = option(0, "Take a tenth of the first rate off after this many steps. 0 gives a cosine.")
    bfloat16: bool = option(False, "Run the convolutions in bfloat16. Weights stay float32.")
    save_every: float = option(60.0, "Seconds between the saves that a killed run resumes from.")
    log_every: int = option(200, "Steps between the rows of the metrics log.", low=1)
    validate_every: int = option(5000, "Steps between validations of the point process.", low=1)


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
        """A copy with some options set, whichever group they are in."""
        if unknown := options.keys() - self.flat().keys():
            raise InputError(f"there is no setting called {', '.join(sorted(unknown))}")
        groups = {
            name: dataclasses.replace(group, **{key: options[key] for key in options.keys() & vars(group).keys()})
            for name, group in vars(self).items()
        }
        return type(self)(**groups)
