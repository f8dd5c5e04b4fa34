"""OpenCV, or a clear error where it cannot load. Its own messages are silenced, since ours name the cause."""

import os

from tracking.errors import InputError

os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
try:
    import cv2
except ImportError as error:
    raise InputError(
        f"pictures need OpenCV, which did not load ({error}): on Debian, install libgl1 and libglib2.0-0"
    ) from None

__all__ = ["cv2"]
