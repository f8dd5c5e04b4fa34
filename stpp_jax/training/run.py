"""A training run: each learned part in turn, on the output of the ones before it."""

import functools
import json
import shutil
import sys
from pathlib import Path
from typing import Any

import jax
from tqdm import tqdm

from stpp_jax.checkpoints import migrations, store
from stpp_jax.checkpoints.model import Architecture, Model, Params
from stpp_jax.settings import PARTS, STRUCTURE, Settings
from stpp_jax.settings.training import BOOKKEEPING
from stpp_jax.training.dataset import Dataset
from stpp_jax.training.examples import Example, fingerprint
from stpp_jax.training.loop import fit
from stpp_jax.training.parts import Tasks, parts_of
from stpp_jax.training.validation import box_verdicts, precision_of
from stpp_jax.vision.imagenet import RELEASES
from tracking.errors import InputError
from tracking.io.atomic import write_text

ORIGINS = ("data", "starting checkpoint")
LASTING_PARTS = PARTS[PARTS.index("returns") :]
TRAINED = "trained"  # in a part's progress folder: a checkpoint of that part alone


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
        examples: Labelled sequences, which the settings' simulated clips join.
        start: Weights to fine-tune.
        validation: Sequences whose AP goes into the log of the last part that rates boxes. They steer nothing.
        redo: A part to train afresh, along with those after it. The settings may then differ from the earlier run's.
        cache: Where the backbone's features of the training crops are kept. The default is in `folder`.
    """
    if settings.training.batch_size % jax.device_count():
        raise InputError(f"batch_size must be a multiple of the {jax.device_count()} devices")
    sequences = {example.name for example in examples}.union(start.sequences if start else ())
    backbone = (start and start.backbone) or RELEASES[settings.vision.backbone]
    model = Model(settings, backbone=backbone, sequences=tuple(sorted(sequences)))
    data = Dataset([with_image_features(example, model) for example in examples], model)
    validation = [with_image_features(example, model) for example in validation or []]
    tasks, parts = Tasks(data, start, cache or folder / "progress" / "features"), parts_of(settings, bool(data.filmed))
    features = {part: sorted(recipe.features) for part, recipe in tasks.recipes.items()}
    _claim(folder, _identity(examples, settings, start), features, _part_for(redo, settings.process.streams))
    last_to_rate = "process" if "process" in parts else "marks"

    def validate(architecture: Architecture | None, params: Params) -> dict[str, float]:
        so_far = data.model.with_part(last_to_rate, params, architecture)
        return {"validation_ap": precision_of([box_verdicts(so_far, example) for example in validation])}

    for part in PARTS:
        progress = folder / "progress" / part
        if part not in parts:
            if not (start and part in start.weights and part in LASTING_PARTS):
                continue
            source = start  # fine-tuning leaves them as they are, if it lacks the frames or the clips for them
        elif (progress / TRAINED / store.MANIFEST).exists():
            source = store.load(progress / TRAINED)
        else:
            tqdm.write(f"{folder}: training {part}", sys.stderr)
            task = getattr(tasks, part)()
            task = task._replace(
                params=_inherited(task.params, start.weights.get(part, {})) if start else task.params,
                validate=functools.partial(validate, task.architecture)
                if validation and part == last_to_rate
                else None,
            )
            source = Model(settings).with_part(part, fit(task, settings.training, progress), task.architecture)
            _save(source, progress / TRAINED)
        data.model = data.model.with_part(part, source.weights[part], source.architectures.get(part))
    model = for_tracking(data.model)
    _save(model, folder)
    return model


def with_image_features(example: Example, model: Model) -> Example:
    """The example with the input of the image stream, if there is that stream and the example has frames."""
    if not (model.settings.process.image_stream and example.frames) or example.video.image_features:
        return example
    from stpp_jax.vision.image_stream import features_of_video

    return example._replace(video=example.video._replace(image_features=features_of_video(model, example.frames)))


def for_tracking(model: Model) -> Model:
    """Without the heads that only training reads, and with one copy of the cues."""
    if "look" in model.weights:
        model = model.with_part("look", {name: x for name, x in model.weights["look"].items() if name != "matcher"})
    if integrator := model.weights.get("integrator"):
        cues = integrator.get("cues", model.weights["cues"])
        model = model.with_part("cues", {name: {"cue": cue["cue"]} for name, cue in cues.items()})
        model = model.with_part("integrator", {"integrator": integrator["integrator"]})
    return model


def _save(model: Model, folder: Path) -> None:
    if jax.process_index() == 0:
        store.save(model, folder)


def _inherited(fresh: Params, stored: Params) -> Params:
    """The stored weights, and fresh ones for whatever is new: a cue, a head, or a backbone that is now tuned."""
    if not isinstance(fresh, dict):
        return stored
    return {name: _inherited(fresh[name], stored[name]) if name in stored else fresh[name] for name in fresh}


def _identity(examples: list[Example], settings: Settings, start: Model | None) -> dict[str, Any]:
    """All that decides a run's result, besides the features."""
    options = {name: value for name, value in settings.flat().items() if name not in BOOKKEEPING}
    return dict(zip(ORIGINS, (fingerprint(examples), start and start.digest), strict=True)) | options


def _part_for(name: str | None, streams: str) -> str | None:
    """The process over outcomes is a part of its own, since it trains before the marks and not after them."""
    return "outcomes" if name == "process" and streams == "outcomes" else name


def _claim(folder: Path, identity: dict[str, Any], features: dict[str, list[str]], redo: str | None) -> None:
    """Makes sure that `folder` holds this run or none."""
    progress, kept = folder / "progress", PARTS[: PARTS.index(redo)] if redo else PARTS
    record, earlier = progress / "run.json", {}
    if record.exists():
        earlier = json.loads(record.read_text())
        changes = [name for name in identity if earlier.get(name) != identity[name]]
        if redo:  # the parts that are kept must have seen the same data, and keep their shape
            shaped = {name for name, part in STRUCTURE.items() if _part_for(part, earlier["streams"]) in kept}
            changes = [name for name in changes if kept and (name in ORIGINS or name in shaped)]
        if changes:
            raise InputError(f"{folder} holds another run (it differs in {', '.join(changes)}): choose another folder")
        trained_on = earlier.get("features") or migrations.format_1()["inputs"]
        for part in (part for part in kept if part in features and (progress / part).exists()):
            if sorted(trained_on[part]) != features[part]:
                raise InputError(
                    f"{part} in {folder} was trained on other features: pass --redo={part} to train it anew"
                )
    elif (folder / store.MANIFEST).exists():
        raise InputError(f"{folder} already holds a checkpoint: choose another folder")
    if jax.process_index() == 0:
        for part in reversed(PARTS[len(kept) :]):
            shutil.rmtree(progress / part, ignore_errors=True)
        if earlier and "features" not in earlier:
            _migrate_parts(progress, {name: value for name, value in earlier.items() if name not in ORIGINS})
        write_text(record, json.dumps(identity | {"features": features}, indent=1) + "\n")


def _migrate_parts(progress: Path, settings: dict[str, Any]) -> None:
    """Of a run in format 1, the finished parts are kept. One that was under way starts again."""
    for part in PARTS:
        if (progress / part / "weights").exists():
            manifest = {"format": 1, "settings": settings, "weights": ""}
            model = store.model_of(manifest, {part: store.read_orbax(progress / part / "weights")})
            store.save(model, progress / part / TRAINED)
        else:
            shutil.rmtree(progress / part, ignore_errors=True)
