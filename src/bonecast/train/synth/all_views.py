"""Scenes of people in clear view, in every posture and from every side, by particular cameras."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bonecast.detection.forest.working_image import FOCAL
from bonecast.scene.camera import Camera
from bonecast.scene.skeleton import CHEST, both
from bonecast.train.synth import sensors
from bonecast.train.synth.assets import Assets
from bonecast.train.synth.figures import Figure, Person
from bonecast.train.synth.poses import pick
from bonecast.train.synth.raster import Canvas
from bonecast.train.synth.scenes import SceneMaker, Stance, aim, random_camera

POSTURES = {
    "captured": 0.42,
    "standing": 0.16,
    "sitting": 0.08,
    "crouching": 0.06,
    "kicking": 0.06,
    "lunging": 0.05,
    "bending": 0.06,
    "on the floor": 0.04,
    "falling": 0.02,
    "lying": 0.05,
}
_DEVICE_SHARES = {
    "kinect1": 0.45,
    "kinect2": 0.1,
    "d435": 0.2,
    "azure-nfov": 0.13,
    "azure-wfov": 0.12,
}
_MOST_PEOPLE, _ELBOW_ROOM = 4, 1.05  # metres
_ANKLES = both("ankle")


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


class AllViews(SceneMaker):
    """A row of people, seen by one of `DEVICES` from 0.5 to 2.7 m above the floor.

    A given `device` shows its whole view, and people face any way alike. Without one, scenes are
    for learning: each has part of some device's view, which renders sooner, more people face the
    camera, and the images have the blemishes of `SceneMaker`.
    """

    def __init__(self, assets: Assets, seed: tuple[int, ...], device: str | None = None) -> None:
        super().__init__(assets, seed, staged=True)
        self._learning = device is None
        self._name = device or ""

    def _layout(self) -> tuple[Canvas, np.ndarray, float]:
        rng = self._rng
        if self._learning:
            self._name = pick(rng, _DEVICE_SHARES)
        device = DEVICES[self._name]
        distance = rng.uniform(*device.distances)
        camera = self._window(distance) if self._learning else device.camera()
        above = rng.uniform(0.5, 1.7) if rng.random() < 0.75 else rng.uniform(1.7, 2.7)
        above, target = min(above, 1 + distance), rng.normal(0.85, 0.1)
        pitch = np.degrees(np.arctan2(above - target, distance))
        canvas = aim(camera, above, pitch, rng.normal(0, 2))
        room = min(camera.width / FOCAL, 1.6 * device.slopes[0]) * distance
        count = int(np.clip(room / _ELBOW_ROOM + rng.uniform(-0.5, 0.7), 1, _MOST_PEOPLE))
        across = ((np.arange(count) + rng.normal(0.5, 0.07, count)) / count - 0.5) * room
        across += (camera.width / 2 - camera.cx) / FOCAL * distance
        away = distance + rng.uniform(-0.15, 0.25, count)
        return canvas, np.column_stack([across, 0 * away, -away]), distance

    def _window(self, distance: float) -> Camera:
        whole, window = DEVICES[self._name].camera(), random_camera(self._rng)
        height = min(whole.height, round(FOCAL * self._rng.uniform(2.1, 2.8) / distance))
        width = min(whole.width, max(window.width, height))
        aside = self._rng.uniform(-0.3, 0.3) * (whole.width - width)
        return replace(window, width=width, height=height, cx=width / 2 + aside, cy=height / 2)

    def _figure(self) -> tuple[Figure, Stance]:
        rng = self._rng
        posture = pick(rng, POSTURES)
        figure = Person(rng, self._bodies).posed(self._poses.draw_lively(rng, posture))
        return figure, self._stance(figure, posture, frontal=0.4 if self._learning else 0)

    def _stance(self, figure: Figure, posture: str, frontal: float) -> Stance:
        """With the chance `frontal`, they face the camera, or else any way.

        Players kick at the screen, and such a leg is easily taken for something in the way. So in
        scenes for learning, half of the kicks point at the camera.
        """
        rng = self._rng
        if self._learning and posture == "kicking" and rng.random() < 0.5:
            ankles = figure.joints[_ANKLES]
            x, _, z = ankles[ankles[:, 1].argmax()] - figure.joints[CHEST]
            return Stance(posture, rng.normal(-np.degrees(np.arctan2(x, z)), 30))
        is_frontal = frontal > 0 and rng.random() < frontal
        return Stance(posture, rng.normal(0, 45) if is_frontal else rng.uniform(-180, 180))

    def _sense(self, canvas: Canvas) -> tuple[str, np.ndarray, np.ndarray]:
        rng, device = self._rng, DEVICES[self._name]
        if self._learning and device.sensor is None and rng.random() < 0.7:
            device = device._replace(sensor="stereo")  # at other resolutions and settings
        nearness, tags = device.sense(rng, canvas.nearness, canvas.tags)
        if self._learning and device.sensor and rng.random() < 0.4:
            nearness, tags = sensors.smear(rng, device.sensor, nearness, tags)
        return self._name, nearness, tags

    def _spoil(
        self, camera: Camera, nearness: np.ndarray, tags: np.ndarray, cut_out: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        if self._learning and self._rng.random() < 0.7:
            nearness, tags = super()._spoil(camera, nearness, tags, cut_out)
        return DEVICES[self._name].masked(camera, nearness), tags
