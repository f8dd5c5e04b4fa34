"""Pinhole cameras over a ground plane. A point on the ground is a complex number, in metres."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from tracking.geometry.ground import Ground
from tracking.simulation.draws import log_uniform, planar_sway, sometimes, sway
from tracking.table import Video

NEAREST_DEPTH = 0.5  # metres: what comes closer is beside the camera, and no longer in front of it


class Camera(NamedTuple):
    """A camera during the T frames of one shot.

    Attributes:
        place: (T,) the point on the ground below it.
        bearing: (T,) the direction that it faces, as a complex number of length 1.
        height: Metres above the ground.
        pitch: Radians below the horizon.
        focal: (T,) the focal length in pixels.
        centre: (T,) the principal point x + iy in pixels, which moves as the camera shakes.
        near, far: Metres ahead of `place` between which things happen.
    """

    video: Video
    place: np.ndarray
    bearing: np.ndarray
    height: float
    pitch: float
    focal: np.ndarray
    centre: np.ndarray
    near: float
    far: float

    @property
    def seconds(self) -> np.ndarray:
        """(T, 1): the time of each frame."""
        return np.arange(self.video.length)[:, None] / self.video.fps

    @property
    def duration(self) -> float:
        return self.video.length / self.video.fps

    @property
    def span(self) -> float:
        """About how many metres of ground it sees across."""
        return float(self._depth((self.near + self.far) / 2) * self.video.width / self.focal[0])

    @property
    def speed(self) -> float:
        """Its mean speed over the ground, in metres a second."""
        return float(np.abs(np.diff(self.place)).sum() / self.duration)

    @property
    def ground(self) -> Ground | None:
        """Its true calibration, or None if it ever moves. A point on the ground is (real, imaginary) there."""
        if any((track != track[0]).any() for track in (self.place, self.bearing, self.focal, self.centre)):
            return None
        sin, cos, focal, centre = np.sin(self.pitch), np.cos(self.pitch), self.focal[0], self.centre[0]
        back = self.bearing[0].conj()
        shift = -self.place[0] * back
        to_own = [[back.real, -back.imag, shift.real], [back.imag, back.real, shift.imag], [0, 0, 1]]
        to_rays = [[0, -1, 0], [-sin, 0, self.height * cos], [cos, 0, self.height * sin]]
        to_pixels = np.array([[focal, 0, centre.real], [0, focal, centre.imag], [0, 0, 1]])
        return Ground(np.linalg.inv(to_pixels @ to_rays @ to_own))

    def _depth(self, ahead: np.ndarray | float) -> np.ndarray:
        return ahead * np.cos(self.pitch) + self.height * np.sin(self.pitch)

    def spots(self, rng: Generator, frames: np.ndarray) -> np.ndarray:
        """(A,): a random point on the ground that is in view, or nearly, in each of (A,) frames."""
        crowding = 1 + 0.6 * np.cos(self.pitch)  # near ground fills more of the picture
        ahead = self.near + (self.far - self.near) * rng.random(len(frames)) ** crowding
        left = rng.uniform(-0.55, 0.55, len(frames)) * self._depth(ahead) * self.video.width / self.focal[frames]
        return self.place[frames] + self.bearing[frames] * (ahead + 1j * left)

    def project(self, frames: np.ndarray, points: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, ...]:
        """The x and y in pixels, and the depth in metres, of what is `heights` above `points`. Shapes broadcast."""
        relative = (points - self.place[frames]) * self.bearing[frames].conj()
        below = self.height - heights
        depth = relative.real * np.cos(self.pitch) + below * np.sin(self.pitch)
        down = below * np.cos(self.pitch) - relative.real * np.sin(self.pitch)
        scale = self.focal[frames] / np.maximum(depth, NEAREST_DEPTH)
        return self.centre[frames].real - scale * relative.imag, self.centre[frames].imag + scale * down, depth


def level_camera(rng: Generator, video: Video, near: float, far: float, speed: float = 0.0) -> Camera:
    """In a hand, on a tripod or on a vehicle that goes at about `speed` metres a second."""
    camera = _fixed(video, rng.uniform(0.8, 2.8), rng.uniform(-0.03, 0.1), log_uniform(rng, 0.5, 1.6), near, far)
    if speed or rng.random() < 0.3:
        camera = _shaken(rng, _panned(rng, camera))
    pace = speed * (1 + log_uniform(rng, 0.15, 0.8) * sway(rng, 5 * video.fps, video.length)).clip(0)
    return _zoomed(rng, camera._replace(place=np.cumsum(pace * camera.bearing) / video.fps), chance=0.04)


def raised_camera(rng: Generator, video: Video, distance: float, pitch: float, restless: float) -> Camera:
    """On a wall, a stand or a drone, and aimed at the ground `distance` metres away. `restless`: the chance to move."""
    lens = log_uniform(rng, 0.6, 2.0)
    height = distance * np.sin(pitch)
    half_view = np.arctan(0.55 * video.height / (lens * video.width))
    shallowest = max(pitch - half_view, pitch / 3)  # the ground up to the horizon would be mostly specks
    camera = _fixed(video, height, pitch, lens, height / np.tan(pitch + half_view), height / np.tan(shallowest))
    if rng.random() < restless:
        camera = _zoomed(rng, _shaken(rng, _panned(rng, camera)), chance=0.35)
        course = np.exp(2j * np.pi * rng.random()) + 0.5 * planar_sway(rng, 3 * video.fps, video.length)
        speed = sometimes(rng, np.sin(pitch), camera.span * log_uniform(rng, 0.01, 0.2))
        camera = camera._replace(place=np.cumsum(speed * course) / video.fps)
    return camera


def flat_camera(rng: Generator, video: Video, span: float) -> Camera:
    """Square on to a plane of which it sees `span` metres across, which may as well be a wall or the sky."""
    lens = log_uniform(rng, 1, 8)
    reach = 0.55 * span * video.height / video.width
    camera = _fixed(video, lens * span, np.pi / 2, lens, -reach, reach)
    if rng.random() < 0.35:
        velocity = (
            span * log_uniform(rng, 0.005, 0.2) * planar_sway(rng, log_uniform(rng, 0.5, 4) * video.fps, video.length)
        )
        camera = _zoomed(rng, _shaken(rng, camera._replace(place=np.cumsum(velocity) / video.fps)), chance=0.3)
    return camera


def _fixed(video: Video, height: float, pitch: float, lens: float, near: float, far: float) -> Camera:
    """Above the origin, facing along the real axis. `lens` is the focal length in picture widths."""
    always = np.ones(video.length, complex)
    focal = np.full(video.length, lens * video.width)
    return Camera(video, 0 * always, always, height, pitch, focal, always * complex(*video[:2]) / 2, near, far)


def _panned(rng: Generator, camera: Camera) -> Camera:
    video = camera.video
    rate = log_uniform(rng, 0.01, 0.25) * sway(rng, log_uniform(rng, 0.5, 3) * video.fps, video.length)  # radians/s
    if rng.random() < 0.4:
        rate *= np.abs(rate) / np.abs(rate).mean()  # long calms and quick turns
    return camera._replace(bearing=np.exp(1j * np.cumsum(rate) / video.fps))


def _shaken(rng: Generator, camera: Camera) -> Camera:
    video = camera.video
    tremor = planar_sway(rng, log_uniform(rng, 0.06, 0.5) * video.fps, video.length)
    return camera._replace(centre=camera.centre + video.width * log_uniform(rng, 0.0002, 0.008) * tremor)


def _zoomed(rng: Generator, camera: Camera, chance: float) -> Camera:
    zoom = sway(rng, log_uniform(rng, 2, 8) * camera.video.fps, camera.video.length)
    return camera._replace(focal=camera.focal * np.exp(sometimes(rng, chance, log_uniform(rng, 0.05, 0.4)) * zoom))
