"""Settings as frozen dataclasses whose fields carry their own help text and allowed values."""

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
