"""The settings of the point process."""

import dataclasses
from typing import Any

from tracking.errors import InputError
from tracking.settings import Options, option

PAPERS_OWN = ("image_stream", "merge_layers", "decay", "activation", "loss", "event_maps")


@dataclasses.dataclass(frozen=True)
class ProcessSettings(Options):
    """The point process. Equations are those of "Spatio-Temporal Point Process for Multiple Object Tracking"."""

    streams: str = option(
        "outcomes",
        "What the intensity is built from: nothing (the marks alone rate a box), one frame, the synchronous stream, "
        "both streams, or both streams on the tracker's outcomes, twice a second.",
        choices=("none", "independent", "sync", "sync_async", "outcomes"),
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
    merge_layers: int = option(0, "Further 3 × 3 layers of ψ1, over the boxes and the picture together.", high=16)
    longest_silence: float = option(60.0, "Seconds without an event, past which Eq. 9 sees no difference.", low=0.01)
    window: float = option(
        1.0,
        "With marks=none, the share of the image's sides that a training clip shows, around a box.",
        low=0.05,
        high=1,
    )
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
    sample_events: bool = option(False, "Let `ratio` count events that are drawn for each cell, not expected ones.")
    sampling_seed: int = option(0, "The seed of those samples.", high=2**31 - 1)

    def asks_for_the_papers(self, options: dict[str, Any]) -> bool:
        """Whether they change what only the paper's streams have."""
        changed = (options[name] != getattr(self, name) for name in PAPERS_OWN if name in options)
        return any(changed) or options.get("marks") == "none"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rating == "marked" and self.marks == "none":
            raise InputError("with marks=none, rating must be ratio")
        if self.streams == "outcomes" and (self.marks == "none" or self.image_stream):
            raise InputError("marks=none and image_stream need the paper's streams, such as streams=sync_async")
        if self.window < 1 and self.marks != "none":
            raise InputError("a window below 1 needs marks=none")
        if self.rating == "ratio" and self.streams == "none":
            raise InputError("with streams=none, rating must be marked")
