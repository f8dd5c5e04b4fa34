"""A training run: each learned part in turn, on the output of the ones before it."""

import json
import shutil
import sys
from pathlib import Path

import jax
from tqdm import tqdm

from stpp_jax.checkpoints import store
from stpp_jax.checkpoints.model import Model, Params
from stpp_jax.settings import BOOKKEEPING, PARTS, STRUCTURE, Settings
from stpp_jax.training.examples import Example, fingerprint
from stpp_jax.training.loop import fit
from stpp_jax.training.material import with_scenery
from stpp_jax.training.parts import Tasks, parts_of
from stpp_jax.training.validation import box_verdicts, precision_of
from tracking.errors import InputError
from tracking.io.atomic import write_text

ORIGINS = ("data", "starting checkpoint")


def train(
    examples: list[Example],
    settings: Settings,
    folder: Path,
    start: Model | None = None,
    validation: list[Example] | None = None,
    redo: str | None = None,
    cache: Path | None = None,
) -> Model:
    """Trains into `folder`, which then serves as a checkpoint. Run again, it resumes, and comes to the same weights.

    Args:
        start: Weights to fine-tune.
        validation: Sequences whose AP goes into the point process's log. They steer nothing.
        redo: A part to train afresh, along with those after it. The settings may then differ from the earlier run's.
        cache: Where the backbone's features of the training crops are kept. The default is in `folder`.
    """
    if settings.training.batch_size % jax.device_count():
        raise InputError(f"batch_size must be a multiple of the {jax.device_count()} devices")
    sequences = {example.name for example in examples}.union(start.sequences if start else ())
    model = Model(settings, {}, tuple(sorted(sequences)))
    examples, validation = ([with_scenery(each, settings) for each in some] for some in (examples, validation or []))
    tasks = Tasks(examples, model, cache or folder / "progress" / "features")
    parts = parts_of(settings, seeing=bool(tasks.seen))
    _claim(folder, _identity(examples, settings, start), redo)

    def validate(params: Params) -> dict[str, float]:
        so_far = model._replace(weights=model.weights | {"process": params})
        return {"validation_ap": precision_of([box_verdicts(so_far, example) for example in validation])}

    for part in PARTS:
        if part not in parts:
            # Fine-tuning without frames leaves the parts that read them as they are.
            if start and part in start.weights and part in PARTS[PARTS.index("look") :]:
                model.weights[part] = start.weights[part]
            continue
        progress = folder / "progress" / part
        if not (progress / "weights").exists():
            tqdm.write(f"{folder}: training {part}", sys.stderr)
            task = getattr(tasks, part)()
            task = task._replace(
                params=_inherited(task.params, start.weights.get(part, {})) if start else task.params,
                validate=validate if validation and part == "process" else None,
            )
            store.write_weights(progress / "weights", fit(task, settings.training, progress))
        model.weights[part] = store.read_weights(progress / "weights")
    store.save(model, folder)
    return model


def _inherited(fresh: Params, stored: Params) -> Params:
    """The stored weights, and fresh ones for an entry that is new: a cue, or a backbone that is now tuned."""
    return {name: stored.get(name, fresh[name]) for name in fresh}


def _identity(examples: list[Example], settings: Settings, start: Model | None) -> dict:
    """All that decides a run's result."""
    options = {name: value for name, value in settings.flat().items() if name not in BOOKKEEPING}
    return dict(zip(ORIGINS, (fingerprint(examples), start and start.digest), strict=True)) | options


def _claim(folder: Path, identity: dict, redo: str | None) -> None:
    """Makes sure that `folder` holds this run or none."""
    record = folder / "progress" / "run.json"
    if record.exists():
        earlier = json.loads(record.read_text())
        changes = [name for name in identity if earlier.get(name) != identity[name]]
        if redo:  # the parts that are kept must have seen the same data, and keep their shape
            kept = PARTS[: PARTS.index(redo)]
            changes = [name for name in changes if kept and (name in ORIGINS or STRUCTURE.get(name) in kept)]
        if changes:
            raise InputError(f"{folder} holds another run (it differs in {', '.join(changes)}): choose another folder")
    elif (folder / store.MANIFEST).exists():
        raise InputError(f"{folder} already holds a checkpoint: choose another folder")
    if jax.process_index() == 0:
        for part in reversed(PARTS[PARTS.index(redo) :] if redo else ()):
            shutil.rmtree(folder / "progress" / part, ignore_errors=True)
        write_text(record, json.dumps(identity, indent=1) + "\n")
