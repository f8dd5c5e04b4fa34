"""Times stpp and its peers in turn, in one run. Run it on an idle machine."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import peers

import stpp_jax
from tracking.io.sequences import Sequence, find_sequences, read_sequence, write_sequence
from tracking.io.videos import write_video
from tracking.table import BoxTable, Video

STPP = Path(sys.executable).with_name("stpp")
REPEATS = 13


def crowd(boxes, length, seed=0):
    """About so many boxes a frame, at one density: walkers who turn at the edges, with noise, misses and weak boxes."""
    rng, scale = np.random.default_rng(seed), np.sqrt(max(boxes, 50) / 200)
    size, count = np.array([1920, 1080]) * scale, round(boxes / 0.95)
    travelled = (
        rng.uniform(0, 2 * size, (count, 2)) + rng.normal(0, [1.2, 0.5], (count, 2)) * np.arange(length)[:, None, None]
    )
    centre, half = abs(travelled % (2 * size) - size), rng.uniform(25, 45, (count, 1)) * [0.4, 1]
    corners = np.concatenate([centre - half, centre + half], axis=-1) + rng.normal(0, 1, (length, count, 4))
    seen = rng.random((length, count)) < 0.95
    table = BoxTable.of(np.nonzero(seen)[0], corners[seen], rng.beta(12, 2, seen.sum()))
    return Sequence(f"crowd{boxes}", Video(*size.astype(int).tolist(), 30, length), table)


def frames_of(sequence):
    table = sequence.detections
    rows = np.column_stack([table.boxes, peers.as_probabilities(table.scores)])
    return [rows[frame] for frame in table.frame_slices(sequence.video.length)]


def update_seconds(make, sequences):
    seconds = 0
    for sequence in sequences:
        update, frames = make(sequence.video), frames_of(sequence)
        start = time.perf_counter()
        for frame in frames:
            update(frame)
        seconds += time.perf_counter() - start
    return seconds


def run(*command):
    """The seconds and the peak gigabytes of a whole process."""
    start, process = time.perf_counter(), subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def live(mot17):
    races = {
        "filter=False against pyxtrackers": (False, peers.cython_bytetrack, 3),
        "point process against roboflow": (True, peers.roboflow_bytetrack, 1),
    }
    inputs = {
        "MOT17": list(map(read_sequence, find_sequences(mot17))),
        "200 boxes": [crowd(200, 300)],
        "2,000 boxes": [crowd(2000, 40)],
    }
    for race, (filter, peer, rounds) in races.items():
        makers = (lambda v, f=filter: stpp_jax.Tracker(v[:2], v.fps, filter=f).update), (lambda v, p=peer: p(v.fps))
        for make in makers:
            update_seconds(make, [crowd(20, 10)])
        for name, sequences in inputs.items():
            seconds = np.min([[update_seconds(make, sequences) for make in makers] for _ in range(rounds)], axis=0)
            ours, theirs = sum(sequence.video.length for sequence in sequences) / seconds
            print(f"update, {race}, {name}: {ours:.0f} against {theirs:.1f} frames/s, {ours / theirs:.1f}x", flush=True)


def command(mot17):
    with tempfile.TemporaryDirectory() as output:
        track = STPP, "track", "--noframes", f"--output_dir={output}"
        run(*track, f"--data_dir={mot17}")
        ours, theirs = run(*track, f"--data_dir={mot17}")[0], run(sys.executable, peers.__file__, mot17, output)[0]
        print(f"stpp track on MOT17: {ours:.1f} s against {theirs:.1f} s for roboflow, {theirs / ours:.2f}x")
        for mode in ("offline", "online"):
            seconds = [run(*track, f"--mode={mode}", f"--data_dir={mot17 / 'MOT17-09-SDP'}")[0] for _ in range(2)][1]
            print(f"second {mode} run on one short sequence: {seconds:.1f} s")
    print(f"--help: {run(*track, '--help')[0]:.2f} s")


def frames(mot17):
    """The busiest 1080p sequence that has frames, and the same many times over as a video file."""
    sequences = [s for s in map(read_sequence, find_sequences(mot17)) if s.frames and s.video.height == 1080]
    busiest = max(sequences, key=lambda sequence: len(sequence.detections) / sequence.video.length)
    video, table = busiest.video, busiest.detections
    with tempfile.TemporaryDirectory() as folder:
        track, short, long = (STPP, "track", f"--output_dir={folder}"), Path(folder, "short.mp4"), Path(folder, "long")
        write_video(short, busiest.frames.read(), video[:2], video.fps)
        repeats = [table.replace(frames=table.frames + k * video.length) for k in range(REPEATS)]
        write_sequence(
            long, Sequence("long", video._replace(length=REPEATS * video.length), BoxTable.concatenate(repeats))
        )
        repeat_video(short, long / "video.mp4")
        images = f"--data_dir={mot17 / busiest.name}"
        for name, length, *flags in (
            ("offline from images", video.length, images),
            ("offline from H.264", REPEATS * video.length, f"--data_dir={long}"),
        ):
            seconds, memory = run(*track, *flags)
            print(
                f"{busiest.name}, {name}: {length} frames, {length / seconds:.1f} a second, {memory:.1f} GB", flush=True
            )


def repeat_video(source, target):
    """Copies the packets REPEATS times, without decoding them."""
    with av.open(source) as given, av.open(target, "w") as made:
        stream = made.add_stream_from_template(given.streams.video[0])
        for turn in range(REPEATS):
            offset = turn * given.streams.video[0].duration
            given.seek(0)
            for packet in (packet for packet in given.demux(video=0) if packet.dts is not None):
                packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                made.mux(packet)


def growth(_):
    def seconds(sequence):
        frames, start = frames_of(sequence), time.perf_counter()
        stpp_jax.track(frames, sequence.video[:2])
        return time.perf_counter() - start

    for name, small, large in (("frames", (20, 600), (20, 6000)), ("boxes", (200, 150), (2000, 150))):
        seconds(crowd(large[0], 10))
        short, long = min(seconds(crowd(*small)) for _ in range(2)), seconds(crowd(*large))
        print(f"offline, ten times the {name}: {short:.2f} s and {long:.2f} s, {long / short:.1f}x", flush=True)


def hours(_):
    with tempfile.TemporaryDirectory() as folder:
        write_sequence(Path(folder), crowd(15, 3 * 3600 * 30))
        seconds, memory = run(STPP, "track", f"--data_dir={folder}", f"--output_dir={folder}")
    print(f"offline, three hours of 15 boxes a frame: {seconds:.0f} s, {memory:.1f} GB")


def endless(_):
    scenes = [frames_of(crowd(15, 1000, seed)) for seed in range(10)]
    for filter in (False, True):
        tracker, figures = stpp_jax.Tracker((960, 540), filter=filter), []
        for _ in range(100):
            start = time.process_time()
            for frame in (frame for scene in scenes for frame in scene):
                tracker.update(frame)
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            micros, megabytes = 100 * (time.process_time() - start), pages * os.sysconf("SC_PAGESIZE") >> 20
            figures.append(f"{micros:.0f} us of CPU a frame and {megabytes} MB")
        print(f"a million frames, filter={filter}: from {figures[1]} to {figures[-1]}", flush=True)


if __name__ == "__main__":
    works = {work.__name__: work for work in (live, command, frames, growth, hours, endless)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mot17", type=Path, help="the folder MOT17/train")
    parser.add_argument(
        "works", nargs="*", default=["live", "command", "growth"], metavar="work", help=", ".join(works)
    )
    args = parser.parse_args()
    for work in args.works:
        works[work](args.mot17)
