"""The tracker's settings. Distances are in box heights, times in seconds, and scores run from 0 to 1."""

import dataclasses
import math
from typing import Any

from tracking.errors import InputError


def option(default: Any, text: str, *, low: float = 0, high: float = math.inf, choices: tuple[str, ...] = ()) -> Any:
    """A field that becomes a flag. A number must lie from `low` to `high`, and a string among any `choices`."""
    return dataclasses.field(default=default, metadata={"help": text, "low": low, "high": high, "choices": choices})


@dataclasses.dataclass(frozen=True)
class Options:
    """Checks every `option` on construction."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value, rule = getattr(self, field.name), field.metadata
            if isinstance(field.default, str):
                if not isinstance(value, str):
                    raise InputError(f"{field.name} is {value!r}, but must be text")
                if rule["choices"] and value not in rule["choices"]:
                    raise InputError(f"{field.name} is {value!r}, but must be one of {', '.join(rule['choices'])}")
            elif rule and not (isinstance(value, int | float) and rule["low"] <= value <= rule["high"]):
                raise InputError(f"{field.name} is {value!r}, but must be from {rule['low']} to {rule['high']}")


@dataclasses.dataclass(frozen=True)
class AssociationSettings(Options):
    """Frame-to-frame association."""

    min_score: float = option(0.4, "Boxes below this score are ignored.", high=1)
    start_score: float = option(0.65, "A box needs this score to start a track.", high=1)
    confirm_chance: float = option(
        0.55, "Online, a track shows once one of its boxes is so likely to be right.", high=1
    )
    report_chance: float = option(0.35, "After that, its boxes show if they are so likely to be right.", high=1)
    patience: float = option(4.0, "Seconds that a lost track is kept. More bridges longer gaps, and mistakes more.")
    coast: float = option(1.0, "The most seconds for which online mode reports a lost track's predicted box.")
    coast_chance: float = option(0.55, "A predicted box shows if it is so likely to be right.", high=1)
    most_sightings: int = option(12, "With frames, the most lost tracks that are looked for in one picture.")
    match_bonus: float = option(0.0, "Added to the log odds of every match. More accepts poorer matches.", low=-100)
    adaptation: float = option(0.2, "The rate at which the filter's noise levels follow the video. 0 fixes them.")
    camera_shake: float = option(0.07, "The spread of the camera's jolt in one frame. 0 ignores the camera.")


@dataclasses.dataclass(frozen=True)
class LinkingSettings(Options):
    """Offline linking and polish."""

    linker: str = option(
        "learned",
        "`learned` links and polishes with trained networks. `density_peaks` is the paper's tracker, and `softassign` "
        "its baseline; both fill gaps linearly.",
        choices=("learned", "density_peaks", "softassign"),
    )
    min_lead: float = option(0.0, "Cut a tracklet where a match beat its rival by less.", low=-100)
    max_confusion: float = option(0.15, "Cut a tracklet at a box that is likelier than this to be confusing.", high=1)
    cut_gap: float = option(0.15, "Cut a tracklet where it was unseen for more seconds.")
    motion_units: int = option(16, "Units of the LSTM over velocities. 0 leaves the linear prior alone.", high=1024)
    link_chance: float = option(0.5, "The learned linker joins tracklets above this chance.", high=1)
    keep_chance: float = option(
        0.5, "The learned polish keeps boxes above this chance. Less finds more, and invents more.", high=1
    )
    fill_chance: float = option(0.6, "A box that stands for no detection needs this chance too.", high=1)
    similarity_cutoff: float = option(0.5, "The s_c of Eq. 5 and 6: less similar tracklets stay apart.", high=1)
    longest_gap: float = option(2.0, "The longest gap, in seconds, that the paper's linkers bridge.", high=10)
    shortest_track: float = option(0.1, "Drop the tracks that were seen for fewer seconds.")
    score_threshold: float = option(0.7, "The baseline drops boxes below this score.", high=1)
