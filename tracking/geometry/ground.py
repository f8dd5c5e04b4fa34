"""From the image to the ground."""

from typing import NamedTuple, Self

import numpy as np

PERSON_HEIGHT = 1.7  # metres
PIXEL_ORIGIN = 1.5  # where MOTChallenge's boxes, which count from 1, have the middle of the first pixel


class Ground(NamedTuple):
    """A camera over a plane. A pixel p is at s = (p − centre) · pitch on the sensor, and s (1 + κ |s|²) undistorted."""

    homography: np.ndarray  # (3, 3) from there to metres. Its last row is positive below the horizon
    centre: tuple[float, float] = (0.0, 0.0)
    pitch: tuple[float, float] = (1.0, 1.0)
    kappa: float = 0.0

    @classmethod
    def of_tsai(cls, values: dict[str, float]) -> Self:
        """From the parameters of Tsai's model by their names in a PETS file. Lengths are in millimetres."""
        from scipy.spatial.transform import Rotation  # late, since it is slow to load

        rotation = Rotation.from_euler("xyz", [values["rx"], values["ry"], values["rz"]]).as_matrix()
        to_camera = np.column_stack([1000 * rotation[:, :2], [values["tx"], values["ty"], values["tz"]]])
        to_sensor = np.diag([values["focal"], values["focal"], 1]) @ to_camera
        pitch = values["dpx"] / values["sx"], values["dpy"]
        centre = values["cx"] + PIXEL_ORIGIN, values["cy"] + PIXEL_ORIGIN
        return cls(np.linalg.inv(to_sensor), centre, pitch, values["kappa1"])

    def positions(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2) metres for (N, 2) pixels. NaN for one on or above the horizon."""
        sensor = (pixels - self.centre) * self.pitch
        sensor *= 1 + self.kappa * np.square(sensor).sum(axis=1, keepdims=True)
        rays = sensor @ self.homography[:, :2].T + self.homography[:, 2]
        return rays[:, :2] / np.where(rays[:, 2:] > 0, rays[:, 2:], np.nan)

    def jacobians(self, pixels: np.ndarray) -> np.ndarray:
        """(N, 2, 2): the metres that a step of one pixel in x (first column) and in y makes."""
        here = self.positions(pixels)
        return np.stack([(self.positions(pixels + 0.01 * step) - here) / 0.01 for step in np.eye(2)], axis=-1)


def feet(boxes: np.ndarray) -> np.ndarray:
    """(N, 2): the middle of the lower edge of (N, 4) boxes."""
    return np.column_stack([(boxes[:, 0] + boxes[:, 2]) / 2, boxes[:, 3]])
