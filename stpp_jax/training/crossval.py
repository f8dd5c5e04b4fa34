"""Cross-validation by video: each fold trains without some videos, and is scored on them."""

import re
from pathlib import Path

import jax
import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.offline import track_table
from stpp_jax.point_process.ratings import RATING_SIZE
from stpp_jax.settings import Settings
from stpp_jax.training.examples import Example, read_examples
from stpp_jax.training.labels import label_detections
from stpp_jax.training.run import train
from stpp_jax.training.validation import precision_of, verdicts_of
from tracking.errors import InputError
from tracking.io.results import write_boxes
from tracking.metrics.benchmark import tally
from tracking.metrics.evaluation import OVERALL, Table, detector_groups, summarise
from tracking.table import BoxTable
from tracking.threads import in_parallel

SCORED = "MOT17/train"
EXTRA = ("MOT17-YOLOX/train", "DanceTrack/train")


def shows(name: str, videos: list[str]) -> bool:
    """Whether a sequence is one of the videos, under any detector. The video 02 is in MOT17-02-DPM and in MOT16-02."""
    return any(re.search(rf"(^|-){re.escape(video)}(-|$)", name) for video in videos)


def crossval(
    root: Path,
    output: Path,
    settings: Settings,
    splits: list[list[str]],
    folds: list[int] | None = None,
    redo: str | None = None,
    frames: bool = True,
    start: Model | None = None,
) -> Table:
    """Trains `output`/fold1, fold2 and so on, tracks the videos that each has not seen, and returns their figures.

    Args:
        splits: For each fold, the videos that it holds out.
        folds: The folds to run, from 1. The default is all.
        redo: A part to train afresh in those folds.
        frames: Learn from the frames, and track with them, where there are any.
        start: Weights to fine-tune, which must have seen none of those videos.
    """
    folds = folds or list(range(1, len(splits) + 1))
    if not set(folds) <= set(range(1, len(splits) + 1)):
        raise InputError(f"the folds are 1 to {len(splits)}")
    scored = read_examples([root / SCORED], frames)
    if absent := [video for videos in splits for video in videos if not any(shows(e.name, [video]) for e in scored)]:
        raise InputError(f"{root / SCORED} has no sequence of the video {', '.join(absent)}")
    if twice := [e.name for e in scored if sum(shows(e.name, videos) for videos in splits) > 1]:
        raise InputError(f"{twice[0]} is held out by more than one fold")
    if start and (known := [name for name in start.sequences if any(shows(name, videos) for videos in splits)]):
        raise InputError(f"the starting checkpoint has learned from {known[0]}, which a fold holds out")
    examples = scored + read_examples([root / extra for extra in EXTRA if (root / extra).is_dir()], frames)
    trials: list[tuple[Model, Example]] = []
    for fold in folds:
        videos = splits[fold - 1]
        unseen = [example for example in scored if shows(example.name, videos)]
        taught = [example for example in examples if not shows(example.name, videos)]
        model = train(
            taught, settings, output / f"fold{fold}", start, validation=unseen, redo=redo, cache=output / "features"
        )
        trials += [(model, example) for example in unseen]
    return score(sorted(trials, key=lambda trial: trial[1].name), output / "results")


def score(trials: list[tuple[Model, Example]], results: Path) -> Table:
    """Tracking figures, and in per cent the AP for noisy detections: from the past alone, and from both sides."""

    def run(trial: tuple[Model, Example]) -> tuple:
        model, example = trial
        unrated = np.empty((0, RATING_SIZE))
        windows = [example.detections[:0].replace(ratings=unrated, causal_ratings=unrated)]
        pictures = example.frames and example.frames.read
        tracks = track_table(model, example.detections, example.video, pictures, on_rated=windows.append)
        write_boxes(results / f"{example.name}.txt", tracks)
        rated = BoxTable.concatenate(windows)
        labels = label_detections(example.detections, example.truth, model.settings.training.noisy_rule)
        labels = jax.tree.map(lambda column: column[rated.sources], labels)
        verdicts = (verdicts_of(labels, ratings) for ratings in (rated.causal_ratings, rated.ratings))
        return tally(tracks, example.truth), *verdicts

    outcomes = dict(zip((example.name for _, example in trials), in_parallel(run, trials), strict=True))
    table = summarise({name: outcome[0] for name, outcome in outcomes.items()})
    for label, names in (detector_groups(outcomes) | {OVERALL: list(outcomes)}).items():
        for column, k in (("AP", 1), ("offline AP", 2)):
            table[label][column] = 100 * precision_of([outcomes[name][k] for name in names])
    return table
