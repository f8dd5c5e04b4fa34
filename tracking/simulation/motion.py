"""Ways of moving. Each gives (T, A) complex paths: where on the ground A things are in T frames, in metres."""

import numpy as np
from numpy.random import Generator

from tracking.compiled import compiled
from tracking.simulation.cameras import Camera
from tracking.simulation.draws import drift, log_uniform, planar_sway, scatter, smoothed, sometimes, spells, sway

MOST_OBJECTS = 300  # of one kind in one shot, which bounds time and memory
MOST_LANES = 6
MOST_IN_LANE = 60
REACTION_SECONDS = 0.7
LANE_WIDTH = 0.6  # as a share of the room that each takes along the lane


def passers(camera: Camera, crowd: float, speed: float) -> int:
    """How many things must pass at `speed` metres a second, for about `crowd` of them to be in view at a time."""
    panning = np.abs(np.diff(camera.bearing)).sum() * np.cos(camera.pitch)
    crossings = (speed + camera.speed) * camera.duration / camera.span + panning
    return min(round(crowd * (1 + 0.7 * crossings)), MOST_OBJECTS)


def standing(rng: Generator, camera: Camera, count: int) -> np.ndarray:
    return _through_view(rng, camera, np.zeros((camera.video.length, count), complex))


def walking(rng: Generator, camera: Camera, count: int, speed: float) -> np.ndarray:
    """Both ways along a street or all over a square, alone or in groups, with stops. Some never move."""
    fps, shape = camera.video.fps, (camera.video.length, count)
    street = 0.0 if camera.speed else rng.uniform(0, np.pi)
    quarter_turns = rng.choice(4, count, p=[0.42, 0.08, 0.42, 0.08])
    heading = street + quarter_turns * np.pi / 2 + rng.normal(0, log_uniform(rng, 0.05, 1.2), count)
    heading = heading + log_uniform(rng, 0.04, 0.7) * sway(rng, 4 * fps, *shape)
    pace = speed * rng.lognormal(0, 0.22, count) * (rng.random(count) > rng.uniform(0, 0.55))
    pace = pace * (1 + log_uniform(rng, 0.04, 0.3) * drift(rng, 2 * fps, *shape)).clip(0)
    pace *= smoothed(spells(rng, rng.uniform(0.75, 1.1), 5 * fps, *shape), 0.5 * fps)
    paths = _through_view(rng, camera, pace * np.exp(1j * heading))
    leads = rng.random(count) > rng.uniform(0.05, 0.45)
    leader = np.maximum.accumulate(np.arange(count) * leads)
    return paths[:, leader] + 0.45 * scatter(rng, count) + 0.06 * planar_sway(rng, 2 * fps, *shape)


def roaming(rng: Generator, camera: Camera, count: int, speed: float, memory: float) -> np.ndarray:
    """To and fro within one area, partly in step: dancers, players, a tank of fish. Turns take `memory` seconds."""
    fps, shape = camera.video.fps, (camera.video.length, count)
    unison = rng.uniform(0, 0.85)
    steps = np.sqrt(1 - unison**2) * planar_sway(rng, memory * fps, *shape)
    steps += unison * planar_sway(rng, memory * fps, shape[0], 1)
    vigour = np.exp(rng.uniform(0.1, 0.6) * sway(rng, 2 * fps, *shape))
    velocity = speed * vigour * steps / np.sqrt(2)
    homing = log_uniform(rng, 2, 10)  # seconds in which a stray is drawn back
    velocity[0] = speed * scatter(rng, count) * np.sqrt(memory / homing) / 2  # the strays of before the first frame
    strayed = homing * (smoothed(velocity.real, homing * fps) + 1j * smoothed(velocity.imag, homing * fps))
    homes = camera.spots(rng, rng.integers(shape[0], size=count))
    return homes.mean() + rng.uniform(0.4, 1) * (homes - homes.mean()) + strayed


def flocking(rng: Generator, camera: Camera, count: int, speed: float) -> np.ndarray:
    """On one course, from which each strays a little or a lot: birds, a shoal, a herd, balloons."""
    fps, shape = camera.video.fps, (camera.video.length, count)
    course = 2 * np.pi * rng.random() + log_uniform(rng, 0.02, 1) * sway(rng, 3 * fps, shape[0], 1)
    own = scatter(rng, count) + planar_sway(rng, log_uniform(rng, 0.3, 3) * fps, *shape)
    return _through_view(rng, camera, speed * (np.exp(1j * course) + log_uniform(rng, 0.03, 0.7) * own))


def darting(rng: Generator, camera: Camera, count: int, speed: float) -> np.ndarray:
    """Crawling or resting, and then off at speed in any direction: insects, rodents, cells."""
    fps, shape = camera.video.fps, (camera.video.length, count)
    memory = log_uniform(rng, 0.1, 1.5) * fps
    heading = rng.uniform(0, 2 * np.pi, count) + np.cumsum(drift(rng, memory / 2, *shape), axis=0) / (memory + 1)
    rush = smoothed(spells(rng, rng.uniform(0.1, 0.9), 3 * memory, *shape), memory / 3)
    pace = speed * (log_uniform(rng, 0.03, 0.4) + rush) * np.exp(0.5 * drift(rng, memory, *shape))
    return _through_view(rng, camera, pace * np.exp(1j * heading))


def bouncing(rng: Generator, camera: Camera, count: int, speed: float) -> np.ndarray:
    """Balls between walls about the edges of the view, which roll, or else fall down the picture and rebound."""
    walls = rng.uniform(0.8, 1.4) * complex(camera.far - camera.near, camera.span)
    slowing = log_uniform(rng, 2, 100)  # seconds
    travel = slowing * (1 - np.exp(-camera.seconds / slowing))
    free = scatter(rng, count) * abs(walls) + speed * scatter(rng, count) * travel
    up, across = _folded(free.real / walls.real), _folded(free.imag / walls.imag)
    if rng.random() < 0.6:
        peak = rng.uniform(0.15, 1.1, count)
        flight = np.sqrt(peak) * max(2 * walls.real / speed, 8 / camera.video.fps)  # seconds between rebounds
        phase = (camera.seconds / flight + rng.random(count)) % 1
        up = 4 * peak * phase * (1 - phase)
    return camera.place.mean() + walls.real * up + 1j * walls.imag * across - walls / 2


def queueing(
    rng: Generator, camera: Camera, crowd: float, speed: float, room: float, rigid: bool = False
) -> np.ndarray:
    """In lanes that may bend, stop and start, at least `room` metres apart: traffic, or if `rigid`, parts on belts."""
    driving = camera.speed > 0 and camera.pitch < 0.2
    middle = camera.video.length // 2
    road = camera.bearing[middle] * np.exp(0j if driving else 2j * np.pi * rng.random())
    origin = camera.place[middle] + camera.bearing[middle] * (0.6 * camera.near + 0.4 * camera.far)
    stretch = max(camera.span, camera.far - camera.near) + camera.speed * camera.duration
    reaction = 0.0 if rigid else min(REACTION_SECONDS, room / speed)
    lane_count = int(rng.integers(1, MOST_LANES + 1))
    lanes = []
    for lane in range(lane_count):
        along = _queue(rng, camera, 1.4 * crowd / lane_count, stretch, speed, room, reaction)
        number = (lane + 1) // 2 * (-1) ** lane if driving else lane - lane_count / 2  # a driver is in lane 0
        weaving = np.sin(along / (8 * room) + rng.uniform(0, 2 * np.pi, along.shape[1:]))
        aside = LANE_WIDTH * room * (number + (not rigid) * log_uniform(rng, 0.03, 0.5) * weaving)
        axis = road * (1j if rng.random() < 0.2 else 1)  # some lanes cross the road
        sense = 1 if driving and lane % 2 == 0 else rng.choice([-1, 1])
        lanes.append(origin + axis * (1j * aside + sense * _bent(rng, along, room)))
    return np.hstack(lanes)


def _queue(
    rng: Generator, camera: Camera, crowd: float, stretch: float, speed: float, room: float, reaction: float
) -> np.ndarray:
    """(T, A) metres along one lane, with about `crowd` at a time on the `stretch` around 0.

    Each repeats the moves of the one ahead `reaction` seconds later, which is Newell's model of car following.
    """
    fps = camera.video.fps
    clock = np.arange(-MOST_IN_LANE * reaction, camera.duration + 1, 1 / fps)
    going = spells(rng, 1 - sometimes(rng, 0.5, rng.uniform(0.1, 0.7)), log_uniform(rng, 2, 10) * fps, len(clock))
    cruising = sometimes(rng, 0.8, speed * rng.lognormal(0, 0.2))  # or else the whole row is parked
    covered = np.cumsum(cruising * smoothed(smoothed(going, 0.8 * fps), 0.8 * fps)) / fps

    line = stretch + covered[-1] - np.interp(0, clock, covered)  # long enough not to run out
    count = min(rng.poisson(crowd * line / stretch), MOST_IN_LANE)
    behind = np.sort(rng.uniform(0, max(line - room * count, 0), count)) + room * np.arange(count)
    travel = np.interp(camera.seconds - reaction * np.arange(count), clock, covered)
    return stretch / 2 - behind + travel - np.interp(0, clock, covered)


@compiled
def kept_apart(paths: np.ndarray, room: float, fps: float) -> np.ndarray:
    """The paths with sidesteps, so that things seldom come within `room` metres of each other."""
    result = paths.copy()
    sidestep, push = np.zeros(paths.shape[1], np.complex128), np.zeros(paths.shape[1], np.complex128)
    haste, relief = 1 - np.exp(-3 / fps), np.exp(-0.5 / fps)  # a third of a second to give way, and two to return
    for frame in range(len(paths)):
        places = paths[frame] + sidestep
        push *= 1 - haste
        for i in range(len(places)):
            for j in range(i):
                gap = places[i] - places[j]
                if 0 < gap.real**2 + gap.imag**2 < room**2:
                    away = haste * gap * (room / abs(gap) - 1)
                    push[i] += away
                    push[j] -= away
        sidestep = relief * sidestep + haste * push
        result[frame] += sidestep
    return result


def _through_view(rng: Generator, camera: Camera, velocity: np.ndarray) -> np.ndarray:
    """Paths of a (T, A) velocity in metres a second, each placed so that it is in view at some time."""
    length, count = velocity.shape
    frames = rng.integers(length, size=(count,))
    paths = np.cumsum(velocity, axis=0) / camera.video.fps
    return paths - paths[frames, np.arange(count)] + camera.spots(rng, frames)


def _folded(line: np.ndarray) -> np.ndarray:
    """Reflected back and forth between 0 and 1."""
    return np.abs(line % 2 - 1)


def _bent(rng: Generator, along: np.ndarray, room: float) -> np.ndarray:
    """The points that far along a lane that follows the real axis, and may turn a corner at the origin."""
    angle = sometimes(rng, 0.3, rng.uniform(-1.6, 1.6))
    if not angle:
        return along
    radius = room * log_uniform(rng, 1.5, 10) * np.sign(angle)
    arc = along.clip(0, radius * angle)
    turned = np.exp(1j * arc / radius)
    return 1j * radius * (1 - turned) + (along - arc) * turned
