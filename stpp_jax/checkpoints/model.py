"""A trained model in memory."""

import hashlib
from typing import Any, NamedTuple, Self

from stpp_jax.settings import STRUCTURE, Settings
from tracking.errors import InputError

Params = Any  # nested dictionaries of arrays
Array = Any  # NumPy's on the host, and JAX's once it is traced
BLIND = "the checkpoint has no parts that read pictures, so the frames are ignored"


def digest(weights: Params) -> str:
    """A short name for exactly these values."""
    content = (
        "".join(name + digest(weights[name]) for name in sorted(weights)).encode()
        if isinstance(weights, dict)
        else weights.tobytes()
    )
    return hashlib.sha256(content).hexdigest()[:12]


class Model(NamedTuple):
    """`weights` has an entry for each learned part. `sequences` names all that any part has learned from."""

    settings: Settings
    weights: dict[str, Params]
    sequences: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        return digest(self.weights)

    @property
    def rates(self) -> bool:
        """Whether it can rate detections."""
        return "marks" in self.weights or "process" in self.weights

    @property
    def sees(self) -> bool:
        """Whether it has any use for pictures."""
        return "look" in self.weights or self.settings.process.image_stream

    def changed(self, **options: Any) -> Self:
        """The same weights under other settings, which must be ones that they can serve."""
        before, settings = self.settings.flat(), self.settings.changed(**options)
        for name in STRUCTURE:
            if options.get(name, before[name]) != before[name]:
                raise InputError(f"the checkpoint was trained with {name}={before[name]}, which cannot be changed")
        if settings.linking.linker == "learned" and "polish" not in self.weights:
            raise InputError("the checkpoint has no learned linker: choose density_peaks or softassign")
        return self._replace(settings=settings)
