"""What the launch scripts share: flags derived from the settings, and errors as one line."""

import dataclasses
import functools
import gc
import re
import sys
import warnings
from collections.abc import Callable, Container
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from absl import app, flags, logging

from stpp_jax import runtime
from stpp_jax.settings import Settings
from tracking.errors import InputError, describe

if TYPE_CHECKING:
    from tracking.io.sources import Source

FLAGS = flags.FLAGS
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


def define_inputs(data_dir: bool = True) -> Callable[[], "list[Source]"]:
    """The flags that say what to work on: sequence folders, or files of detections.

    Without `data_dir` that flag is left to the caller, and there are no sources unless --detections is given.
    """
    define = functools.partial(flags.DEFINE_string, default=None, module_name=sys.argv[0])
    folder = define("data_dir", help="A MOTChallenge sequence, or a folder of them.") if data_dir else None
    detections = define("detections", help="MOT text, a CSV, COCO JSON, a folder of YOLO labels, or a folder of these.")
    video = define("video", help="What --detections came from: a video, numbered images, or a folder of videos.")
    size = define("image_size", help="WIDTHxHEIGHT in pixels, where neither seqinfo.ini nor the video gives it.")
    fps = flags.DEFINE_float("fps", None, "The video's frames a second, likewise.", module_name=sys.argv[0])
    classes = flags.DEFINE_list("classes", [], "The classes to keep, by number or by name.", module_name=sys.argv[0])
    class_names = define("class_names", help="A file with one class's name a line, or `coco` for YOLO's 80 classes.")
    text = "A table's columns in order (frame,-,x1,y1,x2,y2,score), or pairs for its header (score=certainty)."
    columns = flags.DEFINE_list("columns", [], text, module_name=sys.argv[0])
    text = "The detections' frames 1, 2, ... are the video's frames n, 2n, ..., as with YOLO's vid_stride."
    every = flags.DEFINE_integer("every", None, text, lower_bound=1, module_name=sys.argv[0])
    frames = define_frames()

    def sources() -> "list[Source]":
        from tracking.io.class_names import given_names
        from tracking.io.hints import Hints
        from tracking.io.sources import file_sources, folder_sources

        if folder is not None and bool(folder.value) == bool(detections.value):
            raise InputError("give either --data_dir or --detections")
        if video.value and not detections.value:
            raise InputError("--video goes with --detections: a sequence's video belongs in its folder")
        sides = re.findall(r"[^x×, ]+", (size.value or "").lower())
        hints = Hints(
            frames=frames.value,
            fps=fps.value,
            image_size=_numbers(size.name, sides),
            classes=tuple(int(word) if re.fullmatch(r"-?[0-9]+", word) else word for word in classes.value if word),
            every=every.value,
            columns=tuple(columns.value),
            class_names=given_names(class_names.value) if class_names.value else None,
        )
        if folder is not None and folder.value:
            return folder_sources(Path(folder.value).expanduser(), hints)
        if not detections.value:
            return []
        footage = Path(video.value).expanduser() if video.value else None
        return file_sources(Path(detections.value).expanduser(), footage, hints)

    return sources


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


def run(main: Callable[[], None]) -> NoReturn:
    """Parses the flags and calls `main`. Bad input ends in one line on stderr and the exit status 1."""

    def guarded(argv: list[str]) -> None:
        logging.set_verbosity(logging.ERROR)  # Orbax reports every step that it takes
        warnings.formatwarning = lambda message, *_: f"stpp: {message}\n"  # type: ignore[assignment]
        try:
            if argv[1:]:
                raise InputError(f"unexpected argument {argv[1]!r}: flags look like --name=value")
            gc.set_threshold(200_000)  # collecting while the libraries load would take a sixth of a short run
            runtime.cache_compiled_code()
            main()
        except (InputError, OSError) as error:
            sys.exit(f"stpp: {describe(error)}")
        except KeyboardInterrupt:
            sys.exit(130)

    app.run(guarded, flags_parser=_parse)
    sys.exit()
