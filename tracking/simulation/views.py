"""What a camera sees of a world: a box for each body in each frame, and how much of it is hidden."""

import dataclasses
from typing import Self

import numpy as np

from tracking.compiled import compiled
from tracking.geometry.boxes import area, intersection, paired_iou
from tracking.simulation.cameras import NEAREST_DEPTH, Camera
from tracking.simulation.worlds import Bodies, Role, World

FOOTPRINT = np.array([[0.5, 0.5, -0.5, -0.5], [0.5, -0.5, 0.5, -0.5]])[..., None]  # corners, in lengths and widths
LEAST_INSIDE = 0.05  # of a box's area: less than that is out of the picture
OPACITY = 0.95  # no body fills its box
BORNE = 0.3  # what overlaps this much of a part is taken to bear it, and does not hide it
SHIELDING = 0.75  # what covers this much of a box's side cuts that side off


@dataclasses.dataclass(frozen=True)
class View:
    """N sightings of bodies. Each body's rows lie together, in time order.

    Attributes:
        frames, ids, roles, kinds: (N,) int.
        boxes: (N, 4) x1, y1, x2, y2 in pixels of the whole body, hidden or outside the picture as it may be.
        exposed: (N, 4) the box without the sides that nearer bodies cut off.
        inside: (N,) the share of the box that is in the picture.
        hidden: (N,) the share that nearer bodies hide.
        rivals: (N,) the row of the target that overlaps it most, or its own.
    """

    frames: np.ndarray
    ids: np.ndarray
    roles: np.ndarray
    kinds: np.ndarray
    boxes: np.ndarray
    exposed: np.ndarray
    inside: np.ndarray
    hidden: np.ndarray
    rivals: np.ndarray

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def visible(self) -> np.ndarray:
        return self.inside * (1 - self.hidden)

    @property
    def targets(self) -> np.ndarray:
        return self.roles <= Role.PART

    @property
    def sides(self) -> np.ndarray:
        """(N,): the side in pixels of a square as large as the box."""
        return np.sqrt(np.prod(self.boxes[:, 2:] - self.boxes[:, :2], axis=1))

    @property
    def shifts(self) -> np.ndarray:
        """(N,): how far the box's edges have moved since the row before, in `sides`."""
        return np.abs(np.diff(self.boxes, axis=0, prepend=self.boxes[:1])).max(axis=1) / self.sides

    def cut_to(self, other: Self, frame: int) -> Self:
        """This shot, and from `frame` on the other."""
        ids = other.ids + self.ids.max(initial=-1) + 1
        later = dataclasses.replace(other, frames=other.frames + frame, ids=ids, rivals=other.rivals + len(self))
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(later).values(), strict=True)))


def film(world: World, moments: np.ndarray) -> View:
    """Frame k of the result shows the world at its frame `moments[k]`."""
    groups, first_id = [], 0
    for bodies in world.bodies:
        frames, members, boxes, depths = _sightings(world.camera, bodies, moments)
        roles, kinds = np.full(len(frames), bodies.role), np.full(len(frames), bodies.kind)
        groups.append((frames, members + first_id, roles, kinds, boxes, depths))
        first_id += bodies.number
    frames, ids, roles, kinds, boxes, depths = map(np.concatenate, zip(*groups, strict=True))
    nearest_first = np.lexsort((depths, frames))
    hidden, exposed, rivals = _occlusion(nearest_first, frames, boxes, roles)
    return View(frames, ids, roles, kinds, boxes, exposed, _inside(world.camera, boxes), hidden, rivals)


def _inside(camera: Camera, boxes: np.ndarray) -> np.ndarray:
    return paired_iou(boxes, boxes.clip(0, camera.video[:2] * 2))


def _sightings(camera: Camera, bodies: Bodies, moments: np.ndarray) -> tuple[np.ndarray, ...]:
    """The frame, the body, the box and the depth in metres, whenever one of the bodies is in the picture."""
    x, y, depth = camera.project(moments[:, None], bodies.paths[moments], bodies.lifts[moments])
    margin = 1.5 * bodies.sizes[0].max(axis=1) * camera.focal[moments, None] / np.maximum(depth, NEAREST_DEPTH)
    width, height = camera.video[:2]
    close = (np.abs(x - width / 2) < width / 2 + margin) & (np.abs(y - height / 2) < height / 2 + margin)
    farthest = 2 * np.hypot(camera.far, camera.height)
    members, frames = np.nonzero((close & (depth > NEAREST_DEPTH) & (depth < farthest) & bodies.present[moments]).T)

    at = moments[frames], members
    long, wide, tall = bodies.sizes[at].T
    corners = bodies.paths[at] + bodies.facing[at] * (long * FOOTPRINT[0] + 1j * wide * FOOTPRINT[1])
    levels = bodies.lifts[at] + np.stack([0 * tall, tall])[:, None]
    x, y, depth = (each.reshape(8, len(frames)) for each in camera.project(moments[frames], corners, levels))
    boxes = np.column_stack([x.min(axis=0), y.min(axis=0), x.max(axis=0), y.max(axis=0)])
    shown = (_inside(camera, boxes) > LEAST_INSIDE) & (depth.min(axis=0) > NEAREST_DEPTH)
    return frames[shown], members[shown], boxes[shown], depth.mean(axis=0)[shown]


@compiled
def _occlusion(order: np.ndarray, frames: np.ndarray, boxes: np.ndarray, roles: np.ndarray) -> tuple[np.ndarray, ...]:
    """`hidden`, `exposed` and `rivals` of a View. `order` goes through each frame from the nearest to the farthest."""
    clear, exposed = np.ones(len(order)), boxes.copy()
    rivals, rivalry = np.arange(len(order)), np.zeros(len(order))
    start = 0
    for position, back in enumerate(order):
        if frames[back] != frames[order[start]]:
            start = position
        for front in order[start:position]:
            shared = intersection(boxes, back, boxes, front)
            if shared == 0 or roles[front] == Role.DECOY or roles[front] == Role.PART:
                continue
            if roles[back] == Role.PART and shared > BORNE * area(boxes, back):
                continue
            clear[back] *= 1 - OPACITY * shared / area(boxes, back)
            _cut_off(exposed[back], boxes[front])
            if roles[front] == roles[back] == Role.TARGET:
                overlap = shared / (area(boxes, back) + area(boxes, front) - shared)
                for one, other in ((back, front), (front, back)):
                    if overlap > rivalry[one]:
                        rivals[one], rivalry[one] = other, overlap
    return 1 - clear, exposed, rivals


@compiled
def _cut_off(box: np.ndarray, cover: np.ndarray) -> None:
    """Shortens a (4,) box on any side that lies behind `cover`."""
    for axis in range(2):
        across = 1 - axis
        shielded = min(box[across + 2], cover[across + 2]) - max(box[across], cover[across])
        if shielded > SHIELDING * (box[across + 2] - box[across]):
            if cover[axis] <= box[axis] < cover[axis + 2] < box[axis + 2]:
                box[axis] = cover[axis + 2]
            elif box[axis] < cover[axis] < box[axis + 2] <= cover[axis + 2]:
                box[axis + 2] = cover[axis]
