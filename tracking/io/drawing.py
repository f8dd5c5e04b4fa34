"""Pictures of boxes, tracks and heat maps."""

import colorsys

import numpy as np

from tracking.io.opencv import cv2
from tracking.simulation.street import HORIZON
from tracking.table import BoxTable, Video

Colour = tuple[int, ...]
BLACK, WHITE, ORANGE = (0, 0, 0), (255, 255, 255), (0, 150, 255)
FONT, PIXELS_PER_FONT_SCALE, LEAST_FONT_SCALE = cv2.FONT_HERSHEY_DUPLEX, 2400, 0.5
MOST_TINT = 0.5
GOLDEN_RATIO = 0.618034  # steps round the hues so that neighbouring identities differ most


def colour_of(identity: int) -> Colour:
    return tuple(round(255 * value) for value in colorsys.hsv_to_rgb(identity * GOLDEN_RATIO % 1, 0.65, 1.0))


def street(video: Video, people: BoxTable) -> np.ndarray:
    """One frame of the synthetic scene, with a figure in each box."""
    image = np.full((video.height, video.width, 3), (66, 60, 58), np.uint8)
    kerb = round(HORIZON * 1.45)
    image[:kerb] = (84, 76, 82)
    for x in range(30, video.width, 110):
        for y in range(25, kerb - 80, 105):
            cv2.rectangle(image, (x, y), (x + 55, y + 75), (112, 98, 88), cv2.FILLED)
    people = people[np.argsort(people.boxes[:, 3])]
    for (x1, y1, x2, y2), person in zip(people.boxes, people.ids.tolist(), strict=True):
        x, width, height = round((x1 + x2) / 2), x2 - x1, y2 - y1
        body = (x, round(y1 + 0.59 * height)), (round(0.36 * width), round(0.41 * height))
        clothes = tuple(70 + value // 2 for value in colour_of(person))
        for shade, thickness in ((clothes, cv2.FILLED), ((40, 40, 40), 1)):
            cv2.ellipse(image, *body, 0, 0, 360, shade, thickness, cv2.LINE_AA)
            cv2.circle(image, (x, round(y1 + 0.1 * height)), round(0.09 * height), shade, thickness, cv2.LINE_AA)
    return image


def canvas(picture: np.ndarray | None, size: tuple[int, int]) -> np.ndarray:
    """A picture to draw on, of the (width, height) `size`."""
    if picture is None:
        return np.full((size[1], size[0], 3), 48, np.uint8)
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def draw_boxes(image: np.ndarray, boxes: np.ndarray, colour: Colour, thickness: int = 2) -> None:
    for x1, y1, x2, y2 in boxes.round().astype(int).tolist():
        cv2.rectangle(image, (x1, y1), (x2, y2), colour, thickness)


def draw_tracks(image: np.ndarray, tracks: BoxTable, names: dict[int, str] | None = None) -> None:
    """Each has its identity, after its class's name if that is known. A box that was filled in is thinner."""
    in_view = (tracks.boxes[:, 2:] > 0) & (tracks.boxes[:, :2] < image.shape[1::-1])
    tracks = tracks[in_view[:, 0] & in_view[:, 1]]
    for box, identity, source in zip(tracks.boxes, tracks.ids.tolist(), tracks.sources, strict=True):
        draw_boxes(image, box[None], colour_of(identity), 1 if source < 0 else 2)
    for box, identity, kind in zip(tracks.boxes, tracks.ids.tolist(), tracks.classes.tolist(), strict=True):
        label = f"{names[kind]} {identity}" if names and kind in names else str(identity)
        draw_label(image, label, (round(box[0]), round(box[1])), colour_of(identity))


def draw_label(image: np.ndarray, text: str, corner: tuple[int, int], colour: Colour = WHITE) -> None:
    """Black on a patch of `colour`. That has its lower left at `corner`, or as near as keeps it in the picture."""
    scale = max(max(image.shape[:2]) / PIXELS_PER_FONT_SCALE, LEAST_FONT_SCALE)
    (width, height), _ = cv2.getTextSize(text, FONT, scale, 1)
    margin = height // 4
    width, height = width + 2 * margin, height + 2 * margin
    left = max(min(corner[0], image.shape[1] - width), 0)
    bottom = max(min(corner[1], image.shape[0]), height)
    image[bottom - height : bottom, left : left + width] = colour
    cv2.putText(image, text, (left + margin, bottom - margin), FONT, scale, BLACK, 1, cv2.LINE_AA)


def draw_heat(image: np.ndarray, heat: np.ndarray) -> None:
    """Tints the image by an (H, W) map of any resolution, most where that is highest."""
    alpha = cv2.resize((MOST_TINT * heat / (heat.max() or 1)).astype(np.float32), image.shape[1::-1])
    tint = cv2.rectangle(np.empty_like(image), (0, 0), image.shape[1::-1], ORANGE, cv2.FILLED)
    cv2.blendLinear(image, tint, 1 - alpha, alpha, image)
