"""Times stpp and its peers in turn, in one run. Run it on an idle machine."""

import argparse
import compileall
import functools
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av
import numpy as np
import peers
from timing import CLIP, STPP, quickest, run

import stpp_jax
from tracking.io.hints import Hints
from tracking.io.sequences import Sequence, find_sequences, read_sequence, write_sequence
from tracking.io.videos import write_video
from tracking.table import BoxTable, Video

PEER = sys.executable, peers.__file__
REPEATS = 15  # of the clip, in a long video file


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


def update_seconds(make, sequence):
    update, frames = make(sequence.video), frames_of(sequence)
    start = time.perf_counter()
    for frame in frames:
        update(frame)
    return time.perf_counter() - start


def stpp_track(args, data_dir, *flags):
    """The command."""
    folders = f"--data_dir={data_dir}", f"--output_dir={args.scratch / 'results'}"
    return STPP, "track", f"--checkpoint={args.checkpoint}", "--overwrite", *folders, *flags


def write_crowd(folder, boxes, length):
    write_sequence(folder, crowd(boxes, length))


def crowd_folder(args, boxes, length):
    """Another process writes it, since this one's peak memory would count for the commands that it starts."""
    folder = args.scratch / f"crowd-{boxes}-{length}"
    with ProcessPoolExecutor(1) as writer:
        writer.submit(write_crowd, folder, boxes, length).result()
    return folder


def clip(args):
    """One short sequence, which is mostly start-up."""
    commands = [stpp_track(args, args.mot17 / CLIP, "--noframes", f"--mode={mode}") for mode in ("offline", "online")]
    offline, online, theirs = quickest(5, *commands, (*PEER, args.mot17 / CLIP, args.scratch))
    print(f"{CLIP}: {offline} against ByteTrack's {theirs}, {theirs.over(offline)}")
    print(f"  online: {online}, {theirs.over(online)}")
    print(f"  --help: {run(STPP, 'track', '--help')}")


def cold(args):
    command, empty = stpp_track(args, args.mot17 / CLIP, "--noframes"), str(args.scratch / "caches")
    caches = dict.fromkeys(["XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], empty)
    first, *later = (run(*command, **caches) for _ in range(4))
    print(f"{CLIP} with empty caches: {first} against {min(later)} later, {first.over(min(later))} as long")


def batch(args):
    run(*stpp_track(args, args.mot17 / CLIP, "--noframes"))  # to fill the caches
    ours, theirs = quickest(2, stpp_track(args, args.mot17, "--noframes"), (*PEER, args.mot17, args.scratch))
    print(f"all of MOT17: {ours} against ByteTrack's {theirs}, {theirs.over(ours)}")


def frames(args):
    """Both read the same 1080p JPEGs. The first round fills the caches."""
    ours, theirs = quickest(
        2, stpp_track(args, args.mot17 / CLIP), (*PEER, args.mot17 / CLIP, args.scratch, "--frames")
    )
    print(f"{CLIP} with its frames: {ours} against BoT-SORT's {theirs}, {theirs.over(ours)}")


def live(args):
    races = {
        "filter=False against Cython's ByteTrack": (False, peers.cython_bytetrack, 5),
        "point process against roboflow's ByteTrack": (True, peers.roboflow_bytetrack, 1),
    }
    inputs = {
        "MOT17": [read_sequence(folder, Hints(frames=False)) for folder in find_sequences(args.mot17)],
        "200 boxes": [crowd(200, 300)],
        "2,000 boxes": [crowd(2000, 20)],
    }
    for race, (filter, peer, rounds) in races.items():
        tracker = functools.partial(stpp_jax.Tracker, filter=filter, checkpoint=args.checkpoint)
        makers = (lambda video, new=tracker: new(video[:2], video.fps).update), (lambda video, new=peer: new(video.fps))
        for make in makers:
            update_seconds(make, crowd(20, 40))
        for name, sequences in inputs.items():
            times = [[[update_seconds(make, each) for make in makers] for each in sequences] for _ in range(rounds)]
            ours, theirs = sum(sequence.video.length for sequence in sequences) / np.min(times, axis=0).sum(axis=0)
            print(f"update, {race}, {name}: {ours:.0f} against {theirs:.1f} frames/s, {ours / theirs:.2f}x")


def growth(args):
    """Whole processes, start-up included."""
    pairs = {"frames": [(15, 3000), (15, 30_000)], "boxes": [(200, 200), (2000, 200)]}
    for name, sizes in pairs.items():
        folders = [crowd_folder(args, *size) for size in sizes]
        for mode in ("offline", "online"):
            small, large = (stpp_track(args, folder, f"--mode={mode}") for folder in folders)
            (short,), long = quickest(2, small), run(*large)
            print(f"{mode}, ten times the {name}: {short} and {long}, {long.over(short)}")


def hours(args):
    folder = crowd_folder(args, 15, 3 * 3600 * 30)
    for mode in ("offline", "online"):
        command = stpp_track(args, folder, f"--mode={mode}")
        run(*stpp_track(args, args.mot17 / CLIP, "--noframes", f"--mode={mode}"))  # compiling takes memory too
        print(f"{mode}, three hours of 15 boxes a frame: {run(*command)}")


def film(args):
    """The clip many times over, as one H.264 file."""
    _, video, table, _, pictures, _ = read_sequence(args.mot17 / CLIP)
    short, folder, length = args.scratch / "short.mp4", args.scratch / "film", REPEATS * video.length
    write_video(short, pictures.read(), video[:2], video.fps)
    repeats = BoxTable.concatenate(table.replace(frames=table.frames + k * video.length) for k in range(REPEATS))
    write_sequence(folder, Sequence("film", video._replace(length=length), repeats))
    repeat_video(short, folder / "video.mp4")
    ours = run(*stpp_track(args, folder))
    print(f"{length} frames of H.264: {ours}, {length / ours.seconds:.0f} frames/s")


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


def endless(args):
    scenes = [frames_of(crowd(15, 1000, seed)) for seed in range(10)]
    for filter in (False, True):
        tracker, figures = stpp_jax.Tracker((960, 540), filter=filter, checkpoint=args.checkpoint), []
        for _ in range(100):
            start = time.process_time()
            for frame in (frame for scene in scenes for frame in scene):
                tracker.update(frame)
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            micros, megabytes = 100 * (time.process_time() - start), pages * os.sysconf("SC_PAGESIZE") >> 20
            figures.append(f"{micros:.0f} us of CPU a frame and {megabytes} MB")
        print(f"a million frames, filter={filter}: from {figures[1]} to {figures[-1]}")


if __name__ == "__main__":
    works = {work.__name__: work for work in (clip, cold, batch, frames, live, growth, hours, film, endless)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mot17", type=Path, help="the folder MOT17/train")
    parser.add_argument("works", nargs="*", default=list(works)[:5], metavar="work", help=", ".join(works))
    parser.add_argument("--checkpoint", default="shipped")
    args = parser.parse_args()
    for package in ("stpp_jax", "tracking"):  # as pip has done for the peers
        compileall.compile_dir(Path(stpp_jax.__file__).parents[1] / package, quiet=1)
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        args.scratch = Path(scratch)
        for work in args.works:
            works[work](args)
