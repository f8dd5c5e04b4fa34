"""Checkpoints on disk.

checkpoint.json   the format version, the settings, and the weights' folder with a checksum of each file
training.json     the sequences that any part has learned from
weights-<digest>  an Orbax tree of NumPy arrays, which opens on any device
"""

import contextlib
import functools
import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp

from stpp_jax.checkpoints.model import Model, Params
from stpp_jax.settings import Settings
from tracking.errors import InputError
from tracking.io.atomic import write_text

FORMAT = 1
SPARE_BYTES = 1 << 20
MANIFEST = "checkpoint.json"
TRAINING = "training.json"
SHIPPED = Path(__file__).parents[1] / "shipped"


@contextlib.contextmanager
def saving(folder: Path, tree: Any) -> Iterator[None]:
    """Around a save of `tree`. The room is tried first: on a full disk, Orbax's threads print pages of tracebacks."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as trial:
            trial.writelines(bytes(size) for size in (SPARE_BYTES, *(leaf.nbytes for leaf in jax.tree.leaves(tree))))
        yield
    except (OSError, ValueError) as error:
        raise InputError(f"cannot save in {folder}: {str(error).splitlines()[0][:200]}") from error


def write_weights(folder: Path, weights: Params) -> None:
    """The folder appears whole or not at all."""
    with saving(folder.parent, weights):
        ocp.PyTreeCheckpointer().save(folder.resolve(), jax.device_get(weights), force=True)
    for receipt in folder.glob("commit_success.txt"):
        receipt.write_text("")  # Orbax notes the full path there, and checkpoints get shared


def read_weights(folder: Path) -> Params:
    return ocp.PyTreeCheckpointer().restore(folder.resolve())


def _checksum(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:12] if path.is_file() else None


def save(model: Model, folder: Path) -> None:
    """An earlier checkpoint in `folder` stays whole until the manifest names the new weights."""
    weights = folder / f"weights-{model.digest}"
    if not weights.exists():
        write_weights(weights, model.weights)
    if jax.process_index() == 0:
        files = {
            path.relative_to(weights).as_posix(): _checksum(path)
            for path in sorted(weights.rglob("*"))
            if path.is_file()
        }
        manifest = {"format": FORMAT, "settings": model.settings.flat(), "weights": weights.name, "files": files}
        write_text(folder / TRAINING, json.dumps({"sequences": model.sequences}, indent=1) + "\n")
        write_text(folder / MANIFEST, json.dumps(manifest, indent=1) + "\n")
        for stale in set(folder.glob("weights-*")) - {weights}:
            shutil.rmtree(stale)


def load(checkpoint: str | Path) -> Model:
    """Opens a checkpoint folder. The word `shipped` stands for the package's own, and `none` for no weights at all."""
    if checkpoint == "none":
        return Model(Settings().changed(linker="density_peaks"), {})
    return _shipped() if checkpoint == "shipped" else _read(Path(checkpoint))


@functools.cache
def _shipped() -> Model:
    return _read(SHIPPED)


def _read(folder: Path) -> Model:
    if not (folder / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if folder.exists() else "it does not exist"
        if (folder / "progress").is_dir():
            cause = "its training has not finished, so run that again to resume it"
        raise InputError(f"{folder} is not a checkpoint: {cause}")
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        if manifest["format"] != FORMAT:
            raise InputError(f"it has format {manifest['format']}, and this release of stpp reads format {FORMAT}")
        weights = folder / Path(manifest["weights"]).name
        # Checked first, since Orbax's other reads go on to print tracebacks once one has failed.
        for name, checksum in manifest["files"].items():
            if _checksum(weights / name) != checksum:
                raise InputError(f"{weights.name}/{name} is missing or damaged")
        sequences = json.loads((folder / TRAINING).read_text(encoding="utf-8"))["sequences"]
        return Model(Settings().changed(**manifest["settings"]), read_weights(weights), tuple(sequences))
    except Exception as error:  # Orbax reports a damaged file in many ways, down to a bare Exception
        cause = str(error) if isinstance(error, InputError) else f"it is damaged ({type(error).__name__}: {error})"
        raise InputError(f"cannot open the checkpoint {folder}: {' '.join(cause.split())[:200]}") from error
