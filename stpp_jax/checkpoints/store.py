"""Checkpoints on disk.

checkpoint.json               the format, the settings, each scorer's architecture and the backbone's release
training.json                 the sequences that any part has learned from
weights-<digest>.safetensors  plain arrays, which open on any device, and without JAX
"""

import functools
import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from stpp_jax.checkpoints import migrations
from stpp_jax.checkpoints.model import Architecture, Model, Params, Release, flatten, unflatten
from stpp_jax.settings import Settings
from tracking.errors import InputError
from tracking.io.atomic import replacing, write_text

FORMAT = 2
MANIFEST = "checkpoint.json"
TRAINING = "training.json"
SHIPPED = Path(__file__).parents[1] / "shipped"
PACKAGED = {"shipped": SHIPPED, "pedestrians": SHIPPED / "pedestrians"}


def save(model: Model, folder: Path) -> None:
    """An earlier checkpoint in `folder` stays whole until the manifest names the new weights."""
    weights = folder / f"weights-{model.digest}.safetensors"
    content = safetensors.numpy.save({path: np.ascontiguousarray(x) for path, x in flatten(model.weights).items()})
    with replacing(weights) as scratch:
        scratch.write_bytes(content)
    manifest = {
        "format": FORMAT,
        "settings": model.settings.flat(),
        "weights": weights.name,
        "digest": model.digest,
        "checksum": _checksum(content),
        "backbone": model.backbone and model.backbone._asdict(),
        "architectures": {part: shape._asdict() for part, shape in model.architectures.items()},
    }
    write_text(folder / TRAINING, json.dumps({"sequences": model.sequences}, indent=1) + "\n")
    write_text(folder / MANIFEST, json.dumps(manifest, indent=1) + "\n")
    for stale in set(folder.glob("weights-*")) - {weights}:
        shutil.rmtree(stale) if stale.is_dir() else stale.unlink()


def load(checkpoint: str | Path) -> Model:
    """Opens a checkpoint folder. The words in PACKAGED stand for the package's own, and `none` for no weights."""
    if checkpoint == "none":
        return Model(Settings().changed(linker="density_peaks"))
    return _packaged(str(checkpoint)) if checkpoint in PACKAGED else _read(Path(checkpoint))


@functools.cache
def _packaged(name: str) -> Model:
    return _read(PACKAGED[name])


def _read(folder: Path) -> Model:
    if not (folder / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if folder.exists() else "it does not exist"
        if (folder / "progress").is_dir():
            cause = "its training has not finished, so run that again to resume it"
        raise InputError(f"{folder} is not a checkpoint: {cause}")
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if manifest["format"] not in range(1, FORMAT + 1):
            raise InputError(f"it has format {manifest['format']}, and this release of stpp reads up to {FORMAT}")
        path = folder / Path(manifest["weights"]).name
        weights = _read_format_1(path, manifest) if manifest["format"] == 1 else _read_weights(path, manifest)
        sequences = json.loads((folder / TRAINING).read_text(encoding="utf-8"))["sequences"]
        return model_of(manifest, weights).using(sequences=tuple(sequences))
    except Exception as error:  # Orbax reports a damaged file in many ways, down to a bare Exception
        cause = str(error) if isinstance(error, InputError) else f"it is damaged ({type(error).__name__}: {error})"
        raise InputError(f"cannot open the checkpoint {folder}: {' '.join(cause.split())[:200]}") from error


def model_of(manifest: dict[str, Any], weights: Params) -> Model:
    """From the stored data of any format."""
    while manifest["format"] < FORMAT:
        manifest, weights = migrations.CHECKPOINTS[manifest["format"]](manifest, weights)
    architectures = {}
    for part, stored in manifest["architectures"].items():
        lists = {name: tuple(value) for name, value in stored.items() if isinstance(value, list)}
        architectures[part] = Architecture(**stored | lists)
    backbone = manifest["backbone"] and Release(**manifest["backbone"])
    settings = Settings().changed(**migrations.UNSTATED | manifest["settings"])
    return Model(settings, weights, architectures, backbone, stored_digest=manifest["digest"])


def _read_weights(path: Path, manifest: dict[str, Any]) -> Params:
    return unflatten(safetensors.numpy.load(_checked(path, manifest["checksum"])))


def _read_format_1(folder: Path, manifest: dict[str, Any]) -> Params:
    """The files are checked first, since Orbax's other reads go on to print tracebacks once one has failed."""
    for name, checksum in manifest["files"].items():
        _checked(folder / name, checksum)
    return read_orbax(folder)


def read_orbax(folder: Path) -> Params:
    import orbax.checkpoint as ocp  # late, since it takes a second to load

    return ocp.PyTreeCheckpointer().restore(folder.resolve())


def _checked(path: Path, checksum: str) -> bytes:
    if not path.is_file() or _checksum(content := path.read_bytes()) != checksum:
        raise InputError(f"{path.name} is missing or damaged")
    return content


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]
