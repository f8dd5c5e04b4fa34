"""The settings of the learned cues."""

import dataclasses

from tracking.settings import Options, option


@dataclasses.dataclass(frozen=True)
class CueSettings(Options):
    """The learned cues, which add costs to the frame-to-frame matching, and know an object that comes back."""

    cues: str = option("none", "Any of appearance (with frames), motion and interaction, separated by commas.")
    cue_weight: float = option(1.0, "The cost of a match for each unit of log odds that the cues take from it.")
    cue_units: int = option(128, "Units of the motion cue's LSTM. The interaction cue has a quarter.", low=1, high=1024)
    shortest_step: float = option(0.01, "The motion cue takes a step to last at least these seconds.", low=0.001)
    longest_absence: float = option(
        8.0, "Seconds within which an object that left the image may get its identity back. 0 never gives it.", high=60
    )
    return_chance: float = option(0.45, "It does if it is so likely to be the same object.", low=0.001, high=0.999)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.cues.lower().replace(",", " ").split()) - {"none"}))

    @property
    def blind_names(self) -> tuple[str, ...]:
        """Those that need no pictures."""
        return tuple(name for name in self.names if name != "appearance")
