"""What the name of an image, or of its label file, says of its clip and its frame."""

import re
from collections.abc import Iterable

from tracking.io.footage import IMAGE_SUFFIXES, VIDEO_SUFFIXES

SUFFIXES = "|".join(suffix[1:] for suffix in (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, ".txt"))
# A suffix, or what Roboflow makes of one: street_12_jpg.rf.<hash>.jpg
ENDING = re.compile(rf"([._]({SUFFIXES})(\.rf\.[0-9a-z]+)?)+$", re.IGNORECASE)
GENERIC = re.compile(
    r"|dets?|detections?|labels?|results?|predictions?|preds?|outputs?|out|annotations?(\.coco)?|boxes"
    r"|frames?|images?|img1?|obj_train_data",
    re.IGNORECASE,
)
JOINERS = "_-. "
MAX_DIGITS = 30


def clip_and_frame(name: str) -> tuple[str, int] | None:
    """("night/camA", 12) for night/camA_0012.jpg, and None if the name does not end in a number."""
    stem = ENDING.sub("", name.replace("\\", "/"))
    clip = stem.rstrip("0123456789")
    digits = stem[len(clip) :]
    return (clip.rstrip(JOINERS), int(digits)) if 0 < len(digits) <= MAX_DIGITS else None


def is_generic(name: str) -> bool:
    """Whether the name would do for any clip."""
    return bool(GENERIC.fullmatch(name.strip(JOINERS)))


def short_names(clips: Iterable[str]) -> dict[str, str]:
    """For each clip a name that a file can have: the end of its path, or all of it where that tells them apart."""
    parts = {clip: _telling_parts(clip) for clip in clips}
    ends = {clip: "".join(own[-1:]) for clip, own in parts.items()}
    if len(set(ends.values())) == len(ends):
        return ends
    return {clip: "_".join(own) for clip, own in parts.items()}


def _telling_parts(clip: str) -> list[str]:
    parts = (re.sub(r"[_\-. ]frame$", "", part) for part in re.split(r"[/\\]", clip))
    parts = (re.sub(r'[\x00-\x1f<>:"|?*]', "_", ENDING.sub("", part)).strip(". ") for part in parts)
    return [part for part in parts if not is_generic(part)]
