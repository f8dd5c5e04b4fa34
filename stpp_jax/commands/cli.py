"""What the launch scripts share: flags derived from the settings, and errors as one line."""

import dataclasses
import functools
import gc
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Container
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from absl import app, flags, logging

from stpp_jax import runtime
from stpp_jax.settings import Settings
from tracking.errors import InputError, describe
from tracking.io.atomic import discard_unfinished

if TYPE_CHECKING:
    from stpp_jax.commands.detect import DetectJob
    from tracking.io.hints import Hints
    from tracking.io.sources import Source

FLAGS = flags.FLAGS
RESULTS = "results"
LIVE = re.compile(r"[0-9]{1,3}|/dev/video[0-9]+|[A-Za-z][A-Za-z0-9+]+://.*", re.DOTALL)
DETECTOR_FLAGS = ("detector", "detector_size", "detect_every")
SIGNALLED = 128  # a shell adds the signal's number to this, for the exit status
DEFINE: dict[type, Callable] = {
    bool: flags.DEFINE_bool,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    str: flags.DEFINE_string,
}


def define_settings(*groups: str, without: Container[str] = ()) -> Callable[[], dict[str, Any]]:
    """A flag for each option of the named groups of `Settings`. The result gives the ones that the user has set."""
    names = []
    for group in groups:
        for field in dataclasses.fields(getattr(Settings(), group)):
            if field.name not in without:
                kind, text = type(field.default), field.metadata["help"]
                if choices := field.metadata["choices"]:
                    flags.DEFINE_enum(field.name, str(field.default), choices, text, module_name=group)
                else:
                    DEFINE[kind](field.name, field.default, text, module_name=group)
                names.append(field.name)
    return lambda: {name: FLAGS[name].value for name in names if FLAGS[name].present}


def define_path(name: str, text: str, default: str | None = None) -> Callable[[], Path]:
    """It is required unless it has a default."""
    holder = flags.DEFINE_string(name, default, text if default else f"{text} Required.", module_name=sys.argv[0])
    return lambda: Path(_required(holder)).expanduser()


def define_paths(name: str, text: str) -> Callable[[], list[Path]]:
    holder = flags.DEFINE_list(name, [], text, module_name=sys.argv[0])
    return lambda: [Path(value).expanduser() for value in holder.value if value]


def _required(holder: flags.FlagHolder) -> Any:
    if not holder.value:
        raise InputError(f"--{holder.name} is required")
    return holder.value


def define_checkpoint() -> flags.FlagHolder[str]:
    text = "`shipped`, `pedestrians` (for research only), a folder that `stpp train` made, or `none` for no weights."
    return flags.DEFINE_string("checkpoint", "shipped", text, module_name=sys.argv[0])


def define_benchmark() -> flags.FlagHolder[str | None]:
    names = ["own", "MOT15", "MOT16", "MOT17", "MOT20", "DanceTrack"]
    text = "Whose rules apply to the labels. With `own` every class counts. By default the labels tell."
    return flags.DEFINE_enum("benchmark", None, names, text, module_name=sys.argv[0], case_sensitive=False)


def define_frames() -> flags.FlagHolder[bool]:
    text = "Use a sequence's frames, from img1/ or a video file, where it has any."
    return flags.DEFINE_bool("frames", True, text, module_name=sys.argv[0])


class Inputs:
    """The flags that say what to work on: sequence folders, files of detections, or videos alone.

    Without `data_dir` that flag is left to the caller, and there may be no sources at all.
    """

    def __init__(self, data_dir: bool = True) -> None:
        string = functools.partial(flags.DEFINE_string, default=None, module_name=sys.argv[0])
        count = functools.partial(flags.DEFINE_integer, default=None, lower_bound=1, module_name=sys.argv[0])
        words = functools.partial(flags.DEFINE_list, default=[], module_name=sys.argv[0])
        self.has_data_dir = data_dir
        string("video", help="A video, numbered images, or a folder of videos. Alone, it goes through the detector.")
        words("classes", help="The classes to keep, by name or by number, or `all`. `detr` keeps what moves.")
        string("detector", help="For --video alone: `detr`, the built-in default, or an .onnx file from Ultralytics.")
        count("detector_size", help="The pixels of the picture's shorter side for `detr`. More finds smaller things.")
        count("detect_every", help="Detect in every n-th frame. `detr` runs a few times a second, and others on all.")
        string("detections", help="MOT text, a CSV, COCO JSON, a folder of YOLO labels, or a folder of these.")
        if data_dir:
            string("data_dir", help="A MOTChallenge sequence, or a folder of them.")
        string("image_size", help="WIDTHxHEIGHT in pixels, where neither seqinfo.ini nor the video gives it.")
        flags.DEFINE_float("fps", None, "The video's frames a second, likewise.", module_name=sys.argv[0])
        string("class_names", help="A file with one class's name a line, or `coco` for YOLO's 80 classes.")
        words("columns", help="A table's columns in order (frame,-,x1,y1,x2,y2,score), or pairs (score=certainty).")
        count("every", help="The detections' frames 1, 2, ... are the video's n, 2n, ..., as with YOLO's vid_stride.")
        define_frames()

    def __call__(self, results_dir: Path = Path(RESULTS), any_saved: bool = True) -> "list[Source]":
        """A video alone has its detections saved in `results_dir`. `any_saved` takes those of whichever detector."""
        from tracking.io.sources import file_sources, folder_sources

        if self.live:
            raise InputError("only `stpp track` takes a camera or a stream")
        hints, footage = self.hints(), Path(FLAGS.video).expanduser() if FLAGS.video else None
        if FLAGS.detections:
            return file_sources(Path(FLAGS.detections).expanduser(), footage, hints)
        if footage:
            from stpp_jax.commands.detect import detected_sources

            return detected_sources(footage, hints, self.detect_job(), results_dir, any_saved)
        return folder_sources(Path(FLAGS.data_dir).expanduser(), hints) if self.has_data_dir else []

    @property
    def live(self) -> bool:
        """Whether --video is a camera or a stream. A folder may be called 0."""
        video = FLAGS.video or ""
        return bool(LIVE.fullmatch(video)) and not (video.isdecimal() and Path(video).exists())

    def hints(self) -> "Hints":
        from tracking.io.class_names import given_names
        from tracking.io.hints import Hints

        self._check()
        return Hints(
            frames=FLAGS.frames,
            fps=FLAGS.fps,
            image_size=_numbers("image_size", re.findall(r"[^x×, ]+", (FLAGS.image_size or "").lower())),
            classes=tuple(int(word) if re.fullmatch(r"-?[0-9]+", word) else word for word in FLAGS.classes if word),
            every=FLAGS.every,
            columns=tuple(FLAGS.columns),
            class_names=given_names(FLAGS.class_names) if FLAGS.class_names else None,
        )

    def detect_job(self) -> "DetectJob":
        from stpp_jax.commands.detect import DetectJob

        return DetectJob(FLAGS.detector, FLAGS.detector_size, FLAGS.detect_every)

    def _check(self) -> None:
        folder, alone = self.has_data_dir and FLAGS.data_dir, FLAGS.video and not FLAGS.detections
        if folder and FLAGS.video:
            raise InputError("--video cannot go with --data_dir: a sequence's video belongs in its folder")
        if self.has_data_dir and not alone and bool(folder) == bool(FLAGS.detections):
            raise InputError("give --video, or either --data_dir or --detections")
        if FLAGS.detections and self.live:
            raise InputError("--detections cannot go with a camera or a stream")
        if not alone and (given := [name for name in DETECTOR_FLAGS if FLAGS[name].value]):
            raise InputError(f"--{given[0]} goes with --video alone, which has no detections yet")
        if alone and (FLAGS.every or FLAGS.columns):
            raise InputError("--every and --columns describe --detections: the detector skips frames by --detect_every")


def define_inputs(data_dir: bool = True) -> Inputs:
    return Inputs(data_dir)


def define_results() -> Callable[[], Path]:
    return define_path("results_dir", "For --video alone: where `track` has saved its detections.", default=RESULTS)


def _numbers(flag: str, words: list[str]) -> Any:
    try:
        return tuple(map(int, words)) or None
    except ValueError:
        raise InputError(f"--{flag} takes whole numbers, and not {' '.join(words)!r} (see --help)") from None


def _parse(argv: list[str]) -> list[str]:
    if {"-h", "--help"} & set(argv):
        groups = (FLAGS.module_help(group) for group in vars(Settings()) if group in FLAGS.flags_by_module_dict())
        print(sys.modules["__main__"].__doc__, FLAGS.main_module_help(), *groups, sep="\n")
        sys.exit()
    try:
        return FLAGS(argv)
    except flags.Error as error:
        sys.exit(f"stpp: {' '.join(str(error).split())} (see --help)")


def _interrupt(number: int, _: object) -> NoReturn:
    raise KeyboardInterrupt(number)


def _exit_at_once(status: int) -> NoReturn:
    """Python would wait for every thread, and compiled code cannot be interrupted."""
    try:
        sys.stdout.flush()
    finally:
        discard_unfinished()
        os._exit(status)


def run(main: Callable[[], None]) -> NoReturn:
    """Parses the flags and calls `main`. Bad input ends in one line on stderr and the exit status 1."""

    def guarded(argv: list[str]) -> None:
        logging.set_verbosity(logging.ERROR)  # Orbax reports every step that it takes
        warnings.formatwarning = lambda message, *_: f"stpp: {message}\n"  # type: ignore[assignment]
        try:
            if argv[1:]:
                raise InputError(f"unexpected argument {argv[1]!r}: flags look like --name=value")
            gc.set_threshold(200_000)  # collecting while the libraries load would take a sixth of a short run
            signal.signal(signal.SIGTERM, _interrupt)
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its spinning threads would take the cores from ours
            runtime.prepare_jax()
            main()
        except (InputError, OSError) as error:
            sys.exit(f"stpp: {describe(error)}")
        except KeyboardInterrupt as interrupt:
            _exit_at_once(SIGNALLED + (signal.SIGTERM if signal.SIGTERM in interrupt.args else signal.SIGINT))

    app.run(guarded, flags_parser=_parse)
    sys.exit()
