"""Saved trackers: one .npz file, with a JSON header and the leaves of the state by their paths."""

import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stpp_jax.checkpoints import migrations, store
from stpp_jax.checkpoints.model import Model, flatten, unflatten
from stpp_jax.settings import STRUCTURE
from tracking.errors import InputError
from tracking.features.marks import new_class_state
from tracking.geometry.ground import Ground
from tracking.io.atomic import replacing
from tracking.settings import AssociationSettings
from tracking.table import State, Video

FORMAT = 2
# What only the weights that made it can read. It is learned again within seconds, and no track depends on it.
LEARNED_BRANCHES = ("process/", "verdicts/", "encoder/image/", "association/histories/")
GALLERY = "association/gallery/"  # likewise, unless the embeddings were the user's
RENEWED_FIELDS = {"fitted", *vars(AssociationSettings())}  # they come from this release, and from the options


class Saved(NamedTuple):
    arguments: dict[str, Any]  # of `Tracker`
    external_embeddings: bool
    state: State


def save(path: Path, model: Model, video: Video, class_agnostic: bool, options: dict[str, Any], state: State) -> None:
    """Only the user's own options are kept, so that the others can follow the weights."""
    header = {
        "format": FORMAT,
        "weights": model.digest,
        "packaged": next((name for name in store.PACKAGED if store.load(name).digest == model.digest), None),
        "external_embeddings": model.external_embeddings,
        "ground": video.ground and [np.asarray(part).tolist() for part in video.ground],
        "arguments": {
            "image_size": video[:2],
            "fps": video.fps,
            "class_agnostic": class_agnostic,
            "filter": model.filter,
        },
        "options": options,
    }
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, header=json.dumps(header), **flatten(state))


def load(path: Path, model: Model) -> Saved:
    """What is to go on under `model`. A tracker that had the shipped weights may go on under any.

    One that had other packaged weights may go on under today's of that name.
    """
    try:
        with np.load(path, allow_pickle=False) as file:
            arrays = dict(file)
        header = json.loads(str(arrays.pop("header")))
        while header["format"] != FORMAT:
            header, arrays = migrations.TRACKERS[header["format"]](header, arrays)
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path} is not a tracker that this release of stpp, or an earlier one, saved") from None
    if header["weights"] != model.digest:
        packaged = header["packaged"]
        if packaged != "shipped" and not (packaged and store.load(packaged).digest == model.digest):
            raise InputError(f"{path} was saved with other weights: pass the same checkpoint")
        stale = LEARNED_BRANCHES if header["external_embeddings"] else (*LEARNED_BRANCHES, GALLERY)
        arrays = {name: array for name, array in arrays.items() if not name.startswith(stale)}
    ground = header["ground"] and Ground(np.array(header["ground"][0]), *header["ground"][1:])
    options = {name: value for name, value in header["options"].items() if name not in STRUCTURE}
    arguments = header["arguments"] | options | {"calibration": ground}
    return Saved(arguments, header["external_embeddings"], unflatten(arrays))


def restored(fresh: State, stored: State, video: Video) -> State:
    """A new tracker's state, filled with a stored one."""
    classes = {label: new_class_state(video) for label in stored.get("marks", {})}
    return _filled(fresh | {"marks": classes}, stored) | {"time": float(stored["time"])}


def _filled(fresh: Any, stored: Any) -> Any:
    """Records are filled field by field, so they may gain and lose fields. Those that hold settings stay fresh."""
    if isinstance(stored, dict):
        fresh = fresh or {}
        return fresh | {name: _filled(fresh.get(name), branch) for name, branch in stored.items()}
    if not (isinstance(fresh, np.ndarray) and fresh.dtype.names):
        return stored
    records = fresh if len(fresh) == len(stored) else np.zeros(len(stored), fresh.dtype)
    for name in set(fresh.dtype.names) & set(stored.dtype.names) - RENEWED_FIELDS:
        records[name] = stored[name]
    return records
