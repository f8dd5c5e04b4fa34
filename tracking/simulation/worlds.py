"""What stands and moves in front of a camera: streets, roads, stages, pitches, and scenes without perspective."""

from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tracking.simulation import motion
from tracking.simulation.cameras import Camera, flat_camera, level_camera, raised_camera
from tracking.simulation.draws import drift, log_uniform, pick, smoothed, sometimes, sway
from tracking.table import Video

# Length, width and height in metres.
PERSON = np.array([0.36, 0.5, 1.7])
CAR = np.array([4.2, 1.75, 1.5])
BALL = np.array([0.25, 0.25, 0.25])
# Parts that a detector finds as objects of their own: size and height above ground, in shares of the bearer's.
CARRIED = (
    ((3.5, 1.0, 0.65), 0.0),  # a bicycle
    ((1.3, 1.1, 0.9), 0.0),  # a mount that is nearly its rider's box
    ((0.8, 0.7, 0.3), 0.5),  # a rucksack
    ((0.5, 0.4, 0.14), 0.86),  # a head
)
DOOR_CHANCE = 0.35
STRIDES_A_SECOND = 1.8
MAIN_KIND, OTHER_KIND, PART_KIND = 0, 2, 4  # the odd classes are for a detector to mistake them for


class Role(IntEnum):
    TARGET = 0  # to be tracked
    PART = 1  # to be tracked too, but it lies within a target and neither hides the other
    DECOY = 2  # looks a little like a target
    OBSTACLE = 3  # only hides things
    LOOKALIKE = 4  # moves and hides as a target does, but is none: a cyclist among walkers, or a van among cars


class Bodies(NamedTuple):
    """Upright cuboids of one role: A of them, during T frames.

    Attributes:
        paths: (T, A) complex, the middle of the base on the ground.
        facing: (T, A) complex, of length 1.
        sizes: (T, A, 3) length, width and height in metres.
        lifts: (T, A) metres from the ground up to the base.
        present: (T, A) bool, false before it comes through a door and after it has gone.
        kind: The class that a detector should give them.
    """

    paths: np.ndarray
    facing: np.ndarray
    sizes: np.ndarray
    lifts: np.ndarray
    present: np.ndarray
    role: Role = Role.TARGET
    kind: int = MAIN_KIND

    @property
    def number(self) -> int:
        return self.paths.shape[1]


class World(NamedTuple):
    """The camera comes first, and the bodies are placed where it will see them."""

    camera: Camera
    bodies: list[Bodies]


def street(rng: Generator, video: Video) -> World:
    """People on foot, from one to a dense crowd, at times with what they ride or carry, and with traffic."""
    if rng.random() < 0.55:
        speed = sometimes(rng, 0.6, log_uniform(rng, 0.6, 8))
        camera = level_camera(rng, video, rng.uniform(2.5, 6), log_uniform(rng, 10, 50), speed)
    else:
        camera = raised_camera(rng, video, log_uniform(rng, 10, 45), log_uniform(rng, 0.15, 1.3), restless=0.2)
    people = _pedestrians(rng, camera, min(_crowd(rng, 8, 80), 0.5 * camera.span * (camera.far - camera.near)))
    bodies = [people]
    if rng.random() < 0.12:
        bodies.append(_carried(rng, people))
    if rng.random() < 0.12:
        bodies.append(_vehicles(rng, camera, _crowd(rng, 1, 8))._replace(kind=OTHER_KIND))
    return _furnished(rng, camera, bodies, PERSON)


def road(rng: Generator, video: Video) -> World:
    """Vehicles that drive, queue and park, from a car, a pole or a drone."""
    if rng.random() < 0.5:
        camera = level_camera(rng, video, 6, log_uniform(rng, 35, 90), sometimes(rng, 0.85, log_uniform(rng, 3, 18)))
    else:
        camera = raised_camera(rng, video, log_uniform(rng, 25, 160), rng.uniform(0.15, np.pi / 2), restless=0.4)
    bodies = [_vehicles(rng, camera, _crowd(rng, 3, 0.6 * camera.span))]
    if rng.random() < 0.15:
        bodies.append(_pedestrians(rng, camera, _crowd(rng, 1, 10))._replace(kind=OTHER_KIND))
    return _furnished(rng, camera, bodies, CAR)


def stage(rng: Generator, video: Video) -> World:
    """Dancers, who fill the picture, change their pose and pass in front of each other."""
    near = rng.uniform(3.5, 8)
    camera = level_camera(rng, video, near, near + rng.uniform(1.5, 6))
    count, speed = int(log_uniform(rng, 5, 30)), log_uniform(rng, 0.4, 1.6)
    paths = motion.roaming(rng, camera, count, speed, memory=log_uniform(rng, 0.2, 1.5))
    dancers = _solid(rng, camera, motion.kept_apart(paths, 0.9, video.fps), PERSON * [1.8, 1.3, 1])
    return _furnished(rng, camera, [_supple(rng, camera, dancers, log_uniform(rng, 0.12, 0.35))], PERSON)


def pitch(rng: Generator, video: Video) -> World:
    """Players who run, turn and close in on each other, and perhaps their ball."""
    camera = raised_camera(rng, video, log_uniform(rng, 9, 50), log_uniform(rng, 0.12, 0.6), restless=0.75)
    count, speed = int(log_uniform(rng, 6, 40)), log_uniform(rng, 1, 4)
    paths = motion.roaming(rng, camera, count, speed, memory=log_uniform(rng, 0.5, 2.5))
    players = _solid(rng, camera, motion.kept_apart(paths, 0.8, video.fps), PERSON * [1.4, 1.1, 1])
    bodies = [_supple(rng, camera, _striding(rng, camera, players), log_uniform(rng, 0.08, 0.25))]
    if rng.random() < 0.25:
        ball = _solid(rng, camera, motion.roaming(rng, camera, 1, log_uniform(rng, 4, 12), 1.0), BALL)
        phase = camera.seconds / rng.uniform(0.7, 2) % 1
        bodies.append(ball._replace(lifts=rng.uniform(2, 16) * phase * (1 - phase), kind=OTHER_KIND))
    return _furnished(rng, camera, bodies, PERSON)


def plane(rng: Generator, video: Video) -> World:
    """Anything about a metre in size, without perspective, at up to several times that a frame."""
    camera = flat_camera(rng, video, log_uniform(rng, 7, 80))
    speed = min(log_uniform(rng, 0.01, 2.5), camera.span / 20) * video.fps
    crowd = _crowd(rng, 3, min(3 * camera.span, 90) / (1 + speed / video.fps))
    count = max(motion.passers(camera, crowd, speed), 1)
    ways: dict[Callable[[], np.ndarray], float] = {
        lambda: motion.flocking(rng, camera, count, speed): 3,
        lambda: motion.darting(rng, camera, count, speed): 3,
        lambda: motion.roaming(rng, camera, round(crowd), speed / 2, log_uniform(rng, 0.2, 2)): 1.5,
        lambda: motion.bouncing(rng, camera, round(crowd**0.7), speed): 1.5,
        lambda: motion.queueing(rng, camera, crowd, speed, log_uniform(rng, 2, 4), rigid=True): 1,
    }
    paths = pick(rng, ways)()
    if rng.random() < 0.5:
        paths = motion.kept_apart(paths, 1.2, video.fps)
    slender = log_uniform(rng, 1, 3.5) ** 0.5
    size = np.array([slender, 1 / slender, 0.1]) * 0.85
    things = _solid(rng, camera, paths, size, variety=log_uniform(rng, 0.04, 0.6))
    if rng.random() < 0.45:  # seen from the side, they do not turn with their course
        things = things._replace(facing=np.full_like(paths, rng.choice([1, 1j], p=[0.3, 0.7])))
    nearness = sometimes(rng, 0.4, log_uniform(rng, 0.03, 0.3)) * sway(rng, 5 * video.fps, *paths.shape)
    things = things._replace(lifts=camera.height * (1 - np.exp(-nearness)) + 0.1 * rng.random(things.number))
    things = _supple(rng, camera, things, log_uniform(rng, 0.005, 0.25))
    things = _with_doors(rng, camera, _mortal(rng, things, sometimes(rng, 0.4, rng.random())))
    return _furnished(rng, camera, [things], size)


def _crowd(rng: Generator, few: float, many: float) -> float:
    """How many are in view at a time. Now and then it is just one."""
    return 1.0 if rng.random() < 0.05 else log_uniform(rng, few, max(few, many))


def _pedestrians(rng: Generator, camera: Camera, crowd: float) -> Bodies:
    speed = rng.uniform(0.8, 1.5) * (1 + sometimes(rng, 0.08, 2))  # or they run and cycle
    paths = motion.walking(rng, camera, max(motion.passers(camera, crowd, speed), 1), speed)
    people = _solid(rng, camera, motion.kept_apart(paths, 0.7, camera.video.fps), PERSON)
    people = _supple(rng, camera, _striding(rng, camera, people), log_uniform(rng, 0.01, 0.08))
    return _with_doors(rng, camera, _mortal(rng, people, sometimes(rng, 0.3, 0.15)))


def _vehicles(rng: Generator, camera: Camera, crowd: float) -> Bodies:
    speed = camera.speed * rng.uniform(0.8, 1.3) if camera.speed > 3 else log_uniform(rng, 3, 25)
    parked_share = sometimes(rng, 0.6, rng.uniform(0.1, 0.8))
    driving = motion.queueing(rng, camera, crowd * (1 - parked_share), speed, room=6.0)
    parked = motion.standing(rng, camera, motion.passers(camera, crowd * parked_share, 0))
    vehicles = _solid(rng, camera, np.hstack([driving, parked]), CAR)
    lorries = rng.random(vehicles.number) < 0.06
    return vehicles._replace(sizes=vehicles.sizes * np.where(lorries[:, None], [1.8, 1.3, 1.9], 1))


def _solid(rng: Generator, camera: Camera, paths: np.ndarray, size: np.ndarray, variety: float = 0.07) -> Bodies:
    """Rigid bodies of about one (3,) size, which face the way that they go."""
    length, count = paths.shape
    steps = np.diff(paths, axis=0, append=paths[-1:])
    at_rest = 1e-6 * np.exp(1j * (rng.uniform(0, np.pi) + rng.normal(0, 0.5, count)))
    # A cuboid looks the same backwards, so it is the axis, at twice the angle, that turns smoothly.
    axis = steps**2 + at_rest**2
    axis = smoothed(axis.real, 0.3 * camera.video.fps) + 1j * smoothed(axis.imag, 0.3 * camera.video.fps)
    sizes = size * rng.lognormal(0, variety, (count, 1)) * rng.lognormal(0, 0.04 + variety / 4, (count, 3))
    return Bodies(
        paths=paths,
        facing=np.sqrt(axis / np.abs(axis)),
        sizes=np.broadcast_to(sizes, (length, count, 3)),
        lifts=np.zeros(paths.shape),
        present=np.ones(paths.shape, bool),
    )


def _striding(rng: Generator, camera: Camera, people: Bodies) -> Bodies:
    """Legs that open and close make a walker's box longer and shorter."""
    speed = np.abs(np.diff(people.paths, axis=0, append=people.paths[-1:])) * camera.video.fps
    rhythm = STRIDES_A_SECOND * rng.lognormal(0, 0.1, people.number)
    stride = np.sin(np.pi * (rhythm * camera.seconds + rng.random(people.number))) ** 2
    sizes = people.sizes.copy()
    sizes[..., 0] *= 1 + log_uniform(rng, 0.1, 1) * np.minimum(speed, 1.5) * stride
    return people._replace(sizes=sizes)


def _supple(rng: Generator, camera: Camera, bodies: Bodies, amount: float) -> Bodies:
    """Changes of pose, by about `amount` of the size. Arms and wings reach out more than a body grows."""
    memory = log_uniform(rng, 0.06, 0.5) * camera.video.fps
    pose = 0.85 * sway(rng, memory, *bodies.sizes.shape) + 0.5 * drift(rng, 5 * memory, *bodies.sizes.shape)
    reach = amount * (pose[..., 0] + 1j * pose[..., 1]) * bodies.sizes[..., 1] * rng.normal(0, 0.4, bodies.number)
    growth = np.exp(amount * pose * [1, 1, rng.uniform(0.2, 0.6)])
    return bodies._replace(sizes=bodies.sizes * growth, paths=bodies.paths + reach)


def _mortal(rng: Generator, bodies: Bodies, share: float) -> Bodies:
    """That share of them appears or vanishes in plain view, anywhere."""
    length, count = bodies.paths.shape
    first, last = rng.integers(length, size=(2, count)) * (rng.random((2, count)) < share / 2)
    frames = np.arange(length)[:, None]
    return bodies._replace(present=(frames >= first) & (frames < length - last))


def _with_doors(rng: Generator, camera: Camera, bodies: Bodies) -> Bodies:
    """Places where those who come near go in, or have come out: a door, a subway, or the mouth of a hive."""
    length, count = bodies.paths.shape
    present, frames = bodies.present.copy(), np.arange(length)[:, None]
    doors = int(sometimes(rng, DOOR_CHANCE, int(rng.integers(1, 4))))
    for door in camera.spots(rng, rng.integers(length, size=doors)):
        distances = abs(bodies.paths - door)
        users = (distances.min(axis=0) < log_uniform(rng, 0.03, 0.12) * camera.span) & (rng.random(count) < 0.8)
        coming_out = rng.random(count) < rng.random()
        present &= ~users | ((frames >= distances.argmin(axis=0)) == coming_out)
    return bodies._replace(present=present)


def _carried(rng: Generator, bearers: Bodies) -> Bodies:
    size, lift = CARRIED[rng.integers(len(CARRIED))]
    chosen = rng.random(bearers.number) < rng.uniform(0.2, 1)
    return bearers._replace(
        sizes=bearers.sizes * size,
        lifts=lift * bearers.sizes[..., 2],
        present=bearers.present & chosen,
        role=Role.PART,
        kind=PART_KIND,
    )


def _furnished(rng: Generator, camera: Camera, bodies: list[Bodies], size: np.ndarray) -> World:
    """With decoys of about the targets' (3,) size, and obstacles such as trees and signs.

    Most decoys stand still, like posts and dummies. Some roam, like dogs, prams, shadows and reflections.
    """
    count = motion.passers(camera, log_uniform(rng, 1, 40), 0)
    paths = motion.standing(rng, camera, count)
    if rng.random() < 0.5:
        roamers = rng.binomial(count, rng.uniform(0.1, 0.5))
        paths[:, :roamers] = motion.walking(rng, camera, roamers, size.max() * log_uniform(rng, 0.3, 2))
    decoys = _solid(rng, camera, paths, 0.9 * size, variety=log_uniform(rng, 0.12, 0.5))
    decoys = decoys._replace(lifts=decoys.lifts + size[2] * rng.uniform(-4, 1.7, count).clip(0), role=Role.DECOY)
    count = rng.poisson(motion.passers(camera, log_uniform(rng, 0.3, 5), 0))
    girth = np.sqrt(size[0] * size[1]) ** 0.5
    obstacles = _solid(rng, camera, motion.standing(rng, camera, count), np.array([girth, girth, 2.0]), variety=0.6)
    return World(camera, [*bodies, decoys, obstacles._replace(role=Role.OBSTACLE)])
