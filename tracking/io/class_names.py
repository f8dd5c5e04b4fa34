"""The names of classes: from a file, from COCO's list, and in the user's choice of what to keep."""

import re
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tracking.errors import InputError
from tracking.io.cells import is_data, read_text
from tracking.table import BoxTable

NAME_FILES = ("classes.txt", "labels.txt")
NUMBERED_NAME = re.compile(r"(\d{1,9})\s*[:,\s]\s*(\S.*)")
MOST_LISTED = 20
ALL = "all"
COCO = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,parking meter,"
    "bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,tie,suitcase,frisbee,"
    "skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,"
    "wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,"
    "chair,couch,potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,"
    "toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush"
)
UNUSED_COCO_IDS = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
NUMBERINGS = {"coco": list(range(80)), "coco91": [k for k in range(91) if k not in UNUSED_COCO_IDS]}


def given_names(word: str) -> dict[int, str]:
    """By --class_names: a file, `coco` as YOLO numbers its classes, or `coco91` as COCO itself does."""
    if word.lower() in NUMBERINGS:
        return dict(zip(NUMBERINGS[word.lower()], COCO.split(","), strict=True))
    path = Path(word).expanduser()
    if path.suffix.lower() in (".yaml", ".yml", ".json") or not (names := _read_names(path)):
        raise InputError(f"{path} is not a list of classes: expected plain text with one name a line")
    return names


def names_beside(*folders: Path) -> dict[int, str]:
    """From the first classes.txt or labels.txt in these folders that holds names."""
    paths = (folder / name for folder in folders for name in NAME_FILES)
    return next((names for path in paths if path.is_file() and (names := _read_names(path))), {})


def is_name_file(path: Path) -> bool:
    return path.name.lower() in NAME_FILES and bool(_read_names(path))


def _read_names(path: Path) -> dict[int, str]:
    """One name a line, from class 0 on, or lines such as `2: car`. A table of boxes has none."""
    lines = [line.strip() for line in read_text(path).split("\n") if line.strip() and not line.startswith("#")]
    if any(map(is_data, lines)):
        return {}
    numbered = [match for line in lines if (match := NUMBERED_NAME.fullmatch(line))]
    if len(numbered) == len(lines):
        return {int(match[1]): match[2] for match in numbered}
    return dict(enumerate(lines))


def names_as_text(names: dict[int, str]) -> str:
    return "".join(f"{number}: {' '.join(name.split())}\n" for number, name in sorted(names.items()) if number >= 0)


def number_names(words: Iterable[str], known: dict[int, str]) -> dict[str, int]:
    """A class for each word: the known one of that name, or else the next free one in alphabetical order."""
    numbers = {name.casefold(): number for number, name in known.items()}
    words = sorted(set(words))
    for word in words:
        numbers.setdefault(word.casefold(), max(numbers.values(), default=-1) + 1)
    return {word: numbers[word.casefold()] for word in words}


def of_classes(detections: BoxTable, chosen: tuple[int | str, ...], names: dict[int, str], origin: str) -> BoxTable:
    """The detections of the classes that are chosen by number or by name. Warns of those that are absent."""
    if not names and (words := [each for each in chosen if isinstance(each, str)]):
        raise InputError(f"{origin} has no names for its classes, such as {words[0]!r}: give numbers, or --class_names")
    present = np.unique(detections.classes).tolist()
    meant = {each: [k for k in present if each == k or _is_called(names.get(k), each)] for each in chosen}
    if absent := [str(each) for each in chosen if not meant[each]]:
        listed = ", ".join(f"{k} ({names[k]})" if k in names else str(k) for k in present[:MOST_LISTED])
        warnings.warn(f"{origin} has no detection of the class {', '.join(absent)}: it has {listed}", stacklevel=1)
    return detections[np.isin(detections.classes, [k for numbers in meant.values() for k in numbers])]


def chosen_numbers(
    chosen: str | Iterable[int | str], names: dict[int, str], usual: list[int] | None
) -> list[int] | None:
    """Which of a detector's classes to keep, by their numbers or names. None is all. An unknown class is refused."""
    words = [chosen] if isinstance(chosen, str) else list(chosen)
    if not words or words == [ALL]:
        return None if words else usual
    known = names or {word: "" for word in words if not isinstance(word, str)}
    meant = {word: [k for k, name in known.items() if word == k or _is_called(name, word)] for word in words}
    if unknown := [word for word in words if not meant[word]]:
        listed = ", ".join(names.values()) or "no names for its classes, so give numbers"
        raise InputError(f"the detector has no class {unknown[0]!r}: it has {listed}")
    return sorted({int(k) for numbers in meant.values() for k in numbers})


def _is_called(name: str | None, word: int | str) -> bool:
    return name is not None and isinstance(word, str) and name.casefold() == word.strip().casefold()
