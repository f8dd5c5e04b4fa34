"""The whole job on a synthetic scene."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stpp_jax.checkpoints.model import Model
from stpp_jax.commands.noise import noise_map, track_and_rate
from stpp_jax.offline import EVEN_CHANCE, track_table
from tracking.io.results import write_boxes
from tracking.io.sequences import GROUND_TRUTH, Sequence, write_sequence
from tracking.io.videos import write_video
from tracking.metrics.benchmark import figures, tally
from tracking.metrics.evaluation import format_table
from tracking.simulation.street import street_scene
from tracking.table import BoxTable

DIVIDER = 4  # pixels of black, between the detections and the tracks


def run_demo(model: Model, output_dir: Path, seed: int, length: int) -> None:
    """Leaves the scene as a sequence that the other commands can read, its tracks, and demo.mp4."""
    sequence, truth = street_scene(seed, length)
    print(f"A synthetic street of {length} frames with {len(sequence.detections)} detections, some of them false.")
    print("Its scores show that the pipeline runs, and say nothing about real video.\n")
    write_sequence(output_dir / sequence.name, sequence)
    write_boxes(output_dir / sequence.name / GROUND_TRUTH, truth)
    unfiltered = track_table(model.using(filter=False), sequence.detections, sequence.video)
    tracks, noise = track_and_rate(model, sequence.detections, sequence.video)
    results = {"without the filter": unfiltered, "with the filter": tracks}
    print(format_table({label: figures([tally(each, truth)]) for label, each in results.items()}, decimals=1))
    write_boxes(output_dir / f"{sequence.name}.txt", tracks)

    video, path = sequence.video, output_dir / "demo.mp4"
    write_video(path, _pictures(sequence, noise.chances, truth, tracks), (2 * video.width, video.height), video.fps)
    print(f"\nThe detections, their ratings and the tracks are in {path}")


def _pictures(sequence: Sequence, chances: np.ndarray, truth: BoxTable, tracks: BoxTable) -> Iterator[np.ndarray]:
    """`chances` says for each detection how likely it is to be noisy."""
    from tracking.io import drawing  # late, so that the scores come out even where OpenCV cannot load

    detections, video = sequence.detections, sequence.video
    heat, noisy, foot = noise_map(detections.boxes, chances, video), chances > EVEN_CHANCE, (0, video.height)
    slices = (table.frame_slices(video.length) for table in (truth, detections, tracks))
    for people, boxes, tracked in zip(*slices, strict=True):
        left = drawing.street(video, truth[people])
        right = left.copy()
        drawing.draw_heat(left, heat)
        drawing.draw_boxes(left, detections.boxes[boxes][~noisy[boxes]], drawing.WHITE)
        drawing.draw_boxes(left, detections.boxes[boxes][noisy[boxes]], drawing.ORANGE)
        drawing.draw_label(left, "Synthetic detections. Orange: rated noisy, and where those gather", foot)
        drawing.draw_tracks(right, tracks[tracked])
        drawing.draw_label(right, "Tracks", foot)
        right[:, :DIVIDER] = 0
        yield np.hstack([left, right])
