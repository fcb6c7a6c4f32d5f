"""Particular depth cameras: each one's view, range, noise and mask."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bonecast.detection.forest.working_image import FOCAL
from bonecast.scene.camera import Camera
from bonecast.train.synth import sensors


class Device(NamedTuple):
    sensor: str | None  # of `sensors.SENSORS`; None has the D435's own noise
    slopes: tuple[float, float]  # the greatest x / z and y / z in view
    distances: tuple[float, float]  # in metres, at which people would stand
    mask: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None  # on shares of `slopes`

    def camera(self) -> Camera:
        """The whole view, as a pinhole with the working focal length."""
        width, height = (round(2 * FOCAL * slope) for slope in self.slopes)
        return Camera(
            width=width, height=height, fx=FOCAL, fy=FOCAL, cx=width / 2 - 0.5, cy=height / 2 - 0.5
        )

    def sense(
        self, rng: Generator, nearness: np.ndarray, tags: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.sensor is None:
            return sensors.d435(rng, nearness, tags, FOCAL)
        return sensors.sense(rng, self.sensor, nearness, tags, FOCAL)

    def masked(self, camera: Camera, nearness: np.ndarray) -> np.ndarray:
        if self.mask is None:
            return nearness
        x = np.abs(np.arange(camera.width) - camera.cx) / (camera.fx * self.slopes[0])
        y = np.abs(np.arange(camera.height) - camera.cy) / (camera.fy * self.slopes[1])
        return nearness * self.mask(x, y[:, None])


def _hexagon(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (x + y / 2 < 1.05) & (y < 1)


def _circle(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return x * x + y * y < 1


DEVICES = {
    "kinect1": Device("structured-light", (0.56, 0.42), (1.8, 4.5)),
    "kinect2": Device("time-of-flight", (0.70, 0.58), (1.4, 4.5)),
    "d435": Device(None, (0.82, 0.61), (1.3, 4.0)),
    "azure-nfov": Device("time-of-flight", (0.77, 0.64), (1.3, 4.5), _hexagon),
    "azure-wfov": Device("time-of-flight", (1.73, 1.73), (0.9, 2.8), _circle),
}
