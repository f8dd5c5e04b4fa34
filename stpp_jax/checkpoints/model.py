"""A trained model in memory. This module loads without JAX."""

import dataclasses
import hashlib
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

from stpp_jax.devices import claim_jax, device_called
from stpp_jax.settings import STRUCTURE, Settings
from tracking.errors import InputError

Params = Any  # nested dictionaries of arrays
Array = Any  # NumPy's on the host, and JAX's once it is traced


class Architecture(NamedTuple):
    """What gives a scoring network's weights their meaning. It reads (feature − centre) / scale, and 0 for NaN."""

    features: tuple[str, ...]
    centres: tuple[float, ...]
    scales: tuple[float, ...]
    limit: float  # of a standardised feature's size
    widths: tuple[int, ...]  # of the hidden layers
    outputs: int
    lstm_units: int = 0


class Release(NamedTuple):
    """One exact file of a backbone's weights on the Hugging Face hub."""

    repository: str
    revision: str
    sha256: str


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """The first six fields are stored in a checkpoint. The next three say how it is to be run."""

    settings: Settings
    weights: dict[str, Params] = dataclasses.field(default_factory=dict)  # for each learned part
    architectures: dict[str, Architecture] = dataclasses.field(default_factory=dict)  # for those that are scorers
    backbone: Release | None = None
    sequences: tuple[str, ...] = ()  # all that any part has learned from
    stored_digest: str = ""  # which the weights keep through a migration
    device: str | None = None  # a JAX platform, or None for JAX's choice
    filter: bool = True
    external_embeddings: bool = False  # the user's take the place of those from the pictures
    _on_devices: dict = dataclasses.field(default_factory=dict, repr=False)

    @property
    def digest(self) -> str:
        """A short name for these weights."""
        return self.stored_digest or _digest(self.weights)

    @property
    def rates(self) -> bool:
        return self.filter and ("marks" in self.weights or "process" in self.weights)

    @property
    def sees(self) -> bool:
        """Whether it has any use for pictures. Any weights can follow the camera, and compare looks."""
        follows = (self.settings.vision.camera or self.settings.vision.templates) and bool(self.weights)
        return follows or self.embeds or self.looks_again or self.settings.process.image_stream

    @property
    def looks_again(self) -> bool:
        """Whether the trained head reads the crops. The embeddings are then its own."""
        vision = self.settings.vision
        return "look" in self.weights and (vision.second_look or vision.sightings or self.learned_appearance)

    @property
    def embeds(self) -> bool:
        """Whether the crops are wanted for the video's own metric."""
        return self.calibrates_appearance and not self.external_embeddings and bool(self.weights)

    @property
    def learned_appearance(self) -> bool:
        """Whether trained networks compare the embeddings. They know the trained head's only."""
        return "look" in self.weights and "appearance" in self.settings.cues.names and not self.external_embeddings

    @property
    def calibrates_appearance(self) -> bool:
        """Whether the video itself is to say what embeddings are worth."""
        return self.settings.vision.appearance and not self.learned_appearance

    @property
    def redetects(self) -> bool:
        """Only our own embeddings can tell whether a crop shows a lost object."""
        return "look" in self.weights and self.settings.vision.sightings and not self.external_embeddings

    @property
    def links_by_appearance(self) -> bool:
        return self.external_embeddings or self.learned_appearance

    def cue_names(self, seeing: bool) -> tuple[str, ...]:
        """The learned cues that are at work. That of appearance knows our own embeddings only."""
        if "integrator" not in self.weights:
            return ()
        cues = self.settings.cues
        return cues.names if seeing and self.learned_appearance else cues.blind_names

    def features(self, part: str) -> tuple[str, ...]:
        """What a part reads, or nothing if there is no such scorer."""
        return self.architectures[part].features if part in self.architectures else ()

    def params(self, part: str, load: Callable[[], Params] | None = None) -> Params:
        """A part's weights, or else what `load` gives, on the device. Computation follows them there, in any thread."""
        claim_jax()
        if (key := (part, self.device)) not in self._on_devices:
            self._on_devices[key] = self.placed(load() if load else self.weights.get(part))
        return self._on_devices[key]

    def placed(self, tree: Any) -> Any:
        import jax

        return jax.device_put(tree, device_called(self.device))

    def using(self, **fields: Any) -> Self:
        """The same weights, with other fields."""
        return dataclasses.replace(self, **fields)

    def changed(self, **options: Any) -> Self:
        """The same weights under other settings, which must be ones that they can serve."""
        before, settings = self.settings.flat(), self.settings.changed(**options)
        for name in STRUCTURE:
            if options.get(name, before[name]) != before[name]:
                raise InputError(f"the checkpoint was trained with {name}={before[name]}, which cannot be changed")
        if settings.linking.linker == "learned" and "polish" not in self.weights:
            raise InputError("the checkpoint has no learned linker: choose density_peaks or softassign")
        if "cues" in options and settings.cues.names and "integrator" not in self.weights:
            warnings.warn("the checkpoint has no learned cues, so they are ignored: try `pedestrians`", stacklevel=2)
        return self.using(settings=settings)

    def with_part(self, part: str, params: Params, architecture: Architecture | None = None) -> Self:
        architectures = self.architectures | ({part: architecture} if architecture else {})
        weights = self.weights | {part: params}
        return self.using(weights=weights, architectures=architectures, stored_digest="", _on_devices={})

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_on_devices": {}}

    def __deepcopy__(self, _: dict) -> Self:
        return self  # it never changes


def _digest(weights: Params) -> str:
    if isinstance(weights, dict):
        content = "".join(name + _digest(weights[name]) for name in sorted(weights)).encode()
    else:
        content = weights.tobytes()
    return hashlib.sha256(content).hexdigest()[:12]


def flatten(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """The leaves of nested dictionaries, by their paths."""
    leaves: dict[str, Any] = {}
    for name, value in tree.items():
        leaves |= flatten(value, f"{prefix}{name}/") if isinstance(value, dict) else {prefix + name: value}
    return leaves


def unflatten(leaves: dict[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, value in leaves.items():
        *parents, name = path.split("/")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = value
    return tree
