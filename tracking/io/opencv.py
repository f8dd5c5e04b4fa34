"""OpenCV, or a clear error where it cannot load. Its own messages are silenced, since ours name the cause."""

import os

from tracking.errors import InputError

os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
try:
    import cv2
except ImportError as error:
    raise InputError(  # another package has put the build that needs libGL over ours
        f"pictures need OpenCV, which did not load ({error}): run `pip install --force-reinstall --no-deps "
        "opencv-python-headless`, or on Debian install libgl1 and libglib2.0-0"
    ) from None

__all__ = ["cv2"]
