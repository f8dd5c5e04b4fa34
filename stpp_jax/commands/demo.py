"""The whole job on a synthetic scene."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.offline import track_table
from tracking.io.results import write_boxes
from tracking.io.sequences import GROUND_TRUTH, Sequence, write_sequence
from tracking.io.videos import write_video
from tracking.metrics.benchmark import figures, tally
from tracking.metrics.evaluation import format_table
from tracking.simulation.street import street_scene
from tracking.table import BoxTable


def run_demo(model: Model, output_dir: Path, seed: int, length: int) -> None:
    """Leaves the scene as a sequence that the other commands can read, its tracks, and demo.mp4."""
    sequence, truth = street_scene(seed, length)
    print(f"A synthetic street of {length} frames with {len(sequence.detections)} detections, some of them false.")
    print("Its scores show that the pipeline runs, and say nothing about real video.\n")
    write_sequence(output_dir / sequence.name, sequence)
    write_boxes(output_dir / sequence.name / GROUND_TRUTH, truth)
    models = {"without the filter": model.using(filter=False), "with the filter": model}
    results = {label: track_table(each, sequence.detections, sequence.video) for label, each in models.items()}
    print(format_table({label: figures([tally(tracks, truth)]) for label, tracks in results.items()}, decimals=1))
    tracks = results["with the filter"]
    write_boxes(output_dir / f"{sequence.name}.txt", tracks)

    video, path = sequence.video, output_dir / "demo.mp4"
    write_video(path, _pictures(model, sequence, truth, tracks), (2 * video.width, video.height), video.fps)
    print(f"\nThe boxes, the intensity and the tracks are in {path}")


def _pictures(model: Model, sequence: Sequence, truth: BoxTable, tracks: BoxTable) -> Iterator[np.ndarray]:
    # Late, so that the scores come out even where OpenCV cannot load.
    from stpp_jax.commands.films import noise_chances, noise_maps
    from tracking.io import drawing

    detections, video = sequence.detections, sequence.video
    noisy = noise_chances(model, sequence) > 0.5 if model.rates else np.zeros(len(detections), bool)
    caption = 12, video.height - 14
    slices = (table.frame_slices(video.length) for table in (truth, detections, tracks))
    for intensity, people, boxes, tracked in zip(noise_maps(model, sequence), *slices, strict=False):
        left = drawing.street(video, truth[people])
        right = left.copy()
        drawing.draw_intensity(left, intensity)
        drawing.draw_boxes(left, detections.boxes[boxes][~noisy[boxes]], drawing.GREEN)
        drawing.draw_boxes(left, detections.boxes[boxes][noisy[boxes]], drawing.RED)
        drawing.draw_text(left, "Synthetic scene. Red: rated noisy. Orange: intensity of noise", caption)
        drawing.draw_tracks(right, tracks[tracked])
        drawing.draw_text(right, "Tracks", caption)
        yield np.hstack([left, right])
