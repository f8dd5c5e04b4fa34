"""The settings of all that reads the frames."""

import dataclasses

from tracking.settings import Options, option


@dataclasses.dataclass(frozen=True)
class VisionSettings(Options):
    """What is made of the frames, where there are any."""

    backbone: str = option("resnet18", "The ImageNet network.", choices=("resnet18", "resnet50", "vgg16"))
    backbone_stages: int = option(2, "How many of its four stages the second look runs.", low=1, high=4)
    crop_height: int = option(64, "Pixels of the second look's crop, which is half as wide.", low=32, high=512)
    look_size: int = option(128, "Values in a learned appearance vector.", low=2, high=4096)
    comparison: str = option(
        "distance",
        "What the pair classifier reads of two appearance vectors: their distance and angle, or both whole.",
        choices=("distance", "concatenate"),
    )
    looks_per_second: float = option(240.0, "The most detections looked at in a second of video. More is slower.")
    scenery_seconds: float = option(0.5, "Seconds between the pictures that the image stream reads.")
    camera: bool = option(True, "Follow the camera's motion in the pictures, and end all tracks at a cut.")
    appearance: bool = option(True, "Tell objects apart by their looks, as far as the video shows that they differ.")
    templates: bool = option(True, "Online, follow a track that has no box by its own last crop.")
    second_look: bool = option(False, "Verify and correct detections by a head that has learned your objects.")
    sightings: bool = option(False, "Look for lost tracks with that head: in their gaps, and past their ends.")
