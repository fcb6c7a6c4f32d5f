"""Compose and render random rooms with people in them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bonecast.detection.forest.working_image import FOCAL
from bonecast.geometry.rotations import X, Y, Z
from bonecast.geometry.rotations import matrix_about as about
from bonecast.scene.camera import Camera
from bonecast.scene.skeleton import CHEST, JOINT_COUNT, JOINTS, PART_COUNT
from bonecast.train.synth import furniture, sensors
from bonecast.train.synth.assets import Assets
from bonecast.train.synth.figures import Figure, Person
from bonecast.train.synth.meshes import box
from bonecast.train.synth.poses import EVERYDAY_POSTURES, POSTURES, PoseSampler, pick
from bonecast.train.synth.raster import OBJECT, SHELL, Canvas, person_tags, tag_people

_PEOPLE_SHARES = (0.17, 0.36, 0.2, 0.12, 0.07, 0.05, 0.03)  # of scenes with 0 to 6 people
_STAGED_SHARES = (0.08, 0.25, 0.35, 0.32)
_IDLE_ARM = {"standing": 0.4, "captured": 0.06}  # in staged scenes
_PELVIS, _NECK = JOINTS.index("pelvis"), JOINTS.index("neck")
_ADULT_TRUNK = 0.45  # metres between those
# A person counts as in view with this many square metres showing, and their chest in the frame.
_CLEAR_AREA = 0.1


class Stance(NamedTuple):
    posture: str
    facing: float  # degrees by which the pelvis is turned from the camera; any, if lying


@dataclass(frozen=True)
class Shot:
    """A synthetic depth frame and the truth about it."""

    camera: Camera
    depth: np.ndarray  # uint16 millimetres
    tags: np.ndarray  # see `raster`
    joints: np.ndarray  # (people, joints, 3) in the camera's axes, hidden people too
    sensor: str
    stances: tuple[Stance, ...] = ()  # of each person, in stills
    height: float = np.nan  # of the camera above the floor, likewise

    def adult_areas(self) -> np.ndarray:
        """`visible_areas`, with those of small people scaled up to an adult's size."""
        trunks = np.linalg.norm(self.joints[:, _NECK] - self.joints[:, _PELVIS], axis=1)
        return self.visible_areas() / np.minimum(trunks / _ADULT_TRUNK, 1) ** 2

    def visible_areas(self) -> np.ndarray:
        """How many square metres of each person show."""
        showing = self.tags >= PART_COUNT
        areas = (self.depth[showing] / 1000) ** 2 / (self.camera.fx * self.camera.fy)
        return np.bincount(tag_people(self.tags[showing]), areas, minlength=len(self.joints))

    def in_view(self) -> np.ndarray:
        """For each person, whether a tracker should find them."""
        chests = self.joints[:, CHEST]
        column, row = self.camera.project(chests).T
        inside = (column >= 0) & (column < self.camera.width)
        inside &= (row >= 0) & (row < self.camera.height)
        in_range = (chests[:, 2] > 0.6) & (chests[:, 2] < 5.4)
        return inside & in_range & (self.visible_areas() > _CLEAR_AREA)


def aim(camera: Camera, height: float, pitch: float, roll: float = 0.0) -> Canvas:
    """A canvas for a camera above the origin that looks along -z, `pitch` degrees downwards."""
    turn = about(Z, roll) @ about(X, pitch) @ np.diag([1.0, -1.0, -1.0])
    return Canvas(camera, np.array([0, height, 0.0]), turn)


def shoot(canvas: Canvas, figures: list[Figure], sensor: str, rng: Generator) -> Shot:
    """Add the figures to what the canvas shows, and the sensor's noise."""
    for number, figure in enumerate(figures):
        canvas.draw(figure.mesh, person_tags(number, figure.face_parts))
    noisy = sensors.sense(rng, sensor, canvas.nearness, canvas.tags, canvas.camera.fx)
    joints = np.array([canvas.to_camera(figure.joints) for figure in figures])
    return Shot(
        canvas.camera, *sensors.to_millimetres(*noisy), joints, sensor, height=canvas.position[1]
    )


class SceneMaker:
    """An endless run of scenes that depends on the seed alone.

    The `sensor` and the `camera`, which must have the working focal length, vary unless given.
    By default people stand anywhere, so most are partly hidden or cut by the frame. A `staged`
    scene is set up for tracking: they stand apart in clear view, mostly in everyday poses.
    """

    def __init__(
        self,
        assets: Assets,
        seed: tuple[int, ...],
        sensor: str | None = None,
        camera: Camera | None = None,
        *,
        staged: bool = False,
    ) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._bodies = assets.bodies
        self._poses = PoseSampler(assets.poses, assets.pose_shares)
        self._pieces = [furniture.random_piece(rng) for _ in range(100)]
        self._radii = [np.abs(piece.vertices[:, ::2]).max() for piece in self._pieces]
        self._sensor, self._camera, self._staged = sensor, camera, staged

    def shot(self) -> Shot:
        rng = self._rng
        canvas, spots, distance = self._layout()
        count, cut_out_share = len(spots), 0.27 if self._staged else 0.15
        cut_out = count > 0 and rng.random() < cut_out_share  # as after background removal
        joints, stances = np.zeros((len(spots), JOINT_COUNT, 3)), []
        for number, spot in enumerate(spots):
            figure, stance = self._add_person(canvas, spot, furnish=not cut_out)
            canvas.draw(figure.mesh, person_tags(number, figure.face_parts))
            joints[number] = canvas.to_camera(figure.joints)
            stances.append(stance)
        if count == 0:
            canvas = self._still_life(canvas, distance)
        if not cut_out:
            self._furnish(canvas, spots, distance)
        draw_room(rng, canvas, spots, distance)

        sensor, nearness, tags = self._sense(canvas)
        if cut_out:
            nearness = without_background(rng, canvas, nearness, tags)
        images = sensors.to_millimetres(*self._spoil(canvas.camera, nearness, tags, cut_out))
        return Shot(canvas.camera, *images, joints, sensor, tuple(stances), canvas.position[1])

    def _layout(self) -> tuple[Canvas, np.ndarray, float]:
        """A view, the spots where people stand, and the distance of the first."""
        return (_staged_layout if self._staged else _loose_layout)(self._rng, self._camera)

    def _sense(self, canvas: Canvas) -> tuple[str, np.ndarray, np.ndarray]:
        rng = self._rng
        sensor = self._sensor or pick(rng, sensors.SENSORS)
        nearness, tags = sensors.sense(rng, sensor, canvas.nearness, canvas.tags, FOCAL)
        if self._staged and rng.random() < 0.45:
            nearness, tags = sensors.smear(rng, sensor, nearness, tags)
        return sensor, nearness, tags

    def _spoil(
        self, camera: Camera, nearness: np.ndarray, tags: np.ndarray, cut_out: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        rng = self._rng
        if not cut_out or rng.random() < 0.3:
            nearness = sensors.blemish(rng, nearness, tags)
        return sensors.pixelate(rng, nearness, tags) if rng.random() < 0.14 else (nearness, tags)

    def _figure(self) -> tuple[Figure, Stance]:
        rng = self._rng
        posture = pick(rng, EVERYDAY_POSTURES if self._staged else POSTURES)
        idle = _IDLE_ARM.get(posture, 0) if self._staged else 0
        figure = Person(rng, self._bodies).posed(self._poses.draw(rng, posture, idle))
        frontal = rng.random() < (0.65 if self._staged else 0.55)
        return figure, Stance(posture, rng.normal(0, 28) if frontal else rng.uniform(0, 360))

    def _add_person(self, canvas: Canvas, spot: np.ndarray, furnish: bool) -> tuple[Figure, Stance]:
        rng = self._rng
        figure, stance = self._figure()
        sitting = stance.posture == "sitting"
        turn = about(Y, np.degrees(np.arctan2(-spot[0], -spot[2])) + stance.facing)
        if sitting and furnish:
            height = max(figure.joints[_PELVIS, 1] - 0.19, 0.15)
            canvas.draw(furniture.seat(rng, height).moved(spot + turn[:, 2] * 0.1, turn), OBJECT)
            if rng.random() < 0.4:
                desk = furniture.table(rng, height + 0.27)
                canvas.draw(desk.moved(spot + turn[:, 2] * 0.7, turn), OBJECT)
        lift = rng.uniform(0, 0.35) if not sitting and rng.random() < 0.04 else 0
        return figure.moved(spot + np.array([0, lift, 0]), turn), stance

    def _still_life(self, canvas: Canvas, distance: float) -> Canvas:
        """A view of one piece of furniture, where a person might have been."""
        rng = self._rng
        piece, target = self._pieces[rng.integers(len(self._pieces))], rng.uniform(0.4, 1)
        if rng.random() < 0.2:
            piece, distance = furniture.table(rng, target), rng.uniform(0.45, 1.1)
        height = target + distance * rng.uniform(-0.05, 0.9 / max(distance, 1))
        pitch = np.degrees(np.arctan2(height - target, distance)) + rng.normal(0, 5)
        canvas = aim(canvas.camera, height, pitch, rng.normal(0, 4))
        canvas.draw(piece.moved((0, 0, -distance), about(Y, rng.uniform(0, 360))), OBJECT)
        return canvas

    def _furnish(self, canvas: Canvas, spots: np.ndarray, distance: float) -> None:
        rng = self._rng
        grid = rng.uniform(0, 90)
        for _ in range(int(rng.exponential(11) + 2 * (len(spots) == 0))):
            choice = rng.integers(len(self._pieces))
            away = rng.uniform(0.8, 7) if rng.random() < 0.5 else distance + rng.uniform(-0.3, 2)
            spot = _spot_in_view(rng, canvas, away, spread=1.25)
            radius = self._radii[choice]
            gaps = np.linalg.norm(spots - spot, axis=1)
            if (gaps < radius + 0.2).any() or np.linalg.norm(spot) < radius + 0.5:
                continue
            if len(spots) and away < distance - 0.3 and (self._staged or rng.random() < 0.5):
                continue  # people mostly set a camera up with a clear view
            angle = grid + 90 * rng.integers(4) if rng.random() < 0.5 else rng.uniform(0, 360)
            matrix = about(Y, angle) * rng.uniform(0.85, 1.15, 3)
            if away > distance and rng.random() < 0.15:  # on a shelf, a wall or the ceiling
                spot[1] = rng.uniform(0.4, 2)
            canvas.draw(self._pieces[choice].moved(spot, matrix), OBJECT)


def _loose_layout(rng: Generator, camera: Camera | None) -> tuple[Canvas, np.ndarray, float]:
    count = int(rng.choice(len(_PEOPLE_SHARES), p=_PEOPLE_SHARES))
    distance = rng.choice([rng.uniform(0.8, 2), rng.uniform(1.8, 3.8), rng.uniform(2, 5.6)])
    canvas = _random_view(rng, camera or random_camera(rng), distance)
    return canvas, _standing_spots(rng, canvas, count, distance), distance


def _staged_layout(rng: Generator, camera: Camera | None) -> tuple[Canvas, np.ndarray, float]:
    camera = camera or random_camera(rng)
    distance = rng.uniform(1.2, 2.2) if rng.random() < 0.17 else rng.uniform(2.2, 4.1)
    above = rng.uniform(0.6, 1.6) if rng.random() < 0.85 else rng.uniform(1.6, 2.4)
    target = np.interp(distance, (1.2, 2.4), (1.25, 0.95)) + rng.normal(0, 0.12)
    canvas = aim(
        camera, above, np.degrees(np.arctan2(above - target, distance)), rng.normal(0, 1.5)
    )
    room = camera.width / camera.fx * distance  # metres across the frame
    count = min(int(rng.choice(len(_STAGED_SHARES), p=_STAGED_SHARES)), max(int(room / 1.1), 1))
    columns = (np.arange(count) + rng.normal(0.5, 0.1, count)) / max(count, 1) * camera.width
    away = distance + rng.uniform(-0.2, 0.3, count)
    spots = np.column_stack([(columns - camera.cx) / camera.fx * away, 0 * away, -away])
    return canvas, spots, distance


def random_camera(rng: Generator) -> Camera:
    width, height = int(rng.integers(170, 300)), int(rng.integers(150, 215))
    if rng.random() < 0.05:
        width, height = height, width
    off_axis = rng.uniform(-170, 170) if rng.random() < 0.15 else 0  # the side of a wide lens
    return Camera(
        width=width, height=height, fx=FOCAL, fy=FOCAL, cx=width / 2 + off_axis, cy=height / 2
    )


def _random_view(rng: Generator, camera: Camera, distance: float) -> Canvas:
    """Look roughly at a person `distance` away."""
    above = rng.uniform(0.5, 1.7) if rng.random() < 0.72 else rng.uniform(1.7, 2.9)
    above = min(above, 1.2 + distance)
    target = np.interp(distance, (0.8, 2.4), (1.35, 0.95)) + rng.normal(0, 0.05 + 0.08 * distance)
    pitch = np.clip(np.degrees(np.arctan2(above - target, distance)), -20, 55)
    return aim(camera, above, pitch, rng.normal(0, rng.choice([1, 1, 5])))


def _spot_in_view(rng: Generator, canvas: Canvas, distance: float, spread: float) -> np.ndarray:
    camera = canvas.camera
    column = camera.width / 2 * (1 + spread * rng.uniform(-1, 1))
    return np.array([(column - camera.cx) / camera.fx * distance, 0, -distance])


def _standing_spots(rng: Generator, canvas: Canvas, count: int, distance: float) -> np.ndarray:
    spots = [_spot_in_view(rng, canvas, distance, rng.choice([0.5, 1.0]))] if count else []
    for _ in range(4 * count):
        if len(spots) == count:
            break
        if rng.random() < 0.45:  # shoulder to shoulder, or just behind
            angle = rng.normal(rng.choice([0, np.pi]), 0.7)
            step = rng.uniform(0.42, 0.9) * np.array([np.cos(angle), 0, np.sin(angle)])
            spot = spots[rng.integers(len(spots))] + step
        else:
            spot = _spot_in_view(rng, canvas, rng.uniform(max(0.9, distance - 1.5), 5.7), 1.05)
        if spot[2] < -0.7 and np.linalg.norm(np.array(spots) - spot, axis=1).min() > 0.42:
            spots.append(spot)
    return np.array(spots).reshape(-1, 3)


def draw_room(rng: Generator, canvas: Canvas, spots: np.ndarray, distance: float) -> None:
    """Walls, floor and ceiling around the camera and everybody, with doors and pictures."""
    turn = about(Y, rng.normal(0, 8) if rng.random() < 0.5 else rng.uniform(0, 90))
    inside = np.vstack([spots, (0, 0, 0), (0, 0, -distance)]) @ turn
    low = inside.min(axis=0) - 0.3 - rng.exponential((2.0, 0, rng.choice([0.5, 2.5])))
    high = inside.max(axis=0) + 0.3 + rng.exponential((2.0, 0, 2.0))
    low[1], high[1] = 0, max(rng.uniform(2.4, 4), canvas.position[1] + 0.1)
    canvas.draw(box((low + high) / 2, high - low).moved(0, turn), SHELL)
    for _ in range(rng.integers(8)):
        centre, size = rng.uniform(low, high), rng.uniform(0.15, (1.5, 2.2, 1.5))
        axis, wall = [(2, low), (2, low), (0, low), (0, high)][rng.integers(4)]
        centre[axis], size[axis] = wall[axis], rng.uniform(0.03, 0.4)
        canvas.draw(box(centre, size).moved(0, turn), SHELL)


def without_background(
    rng: Generator, canvas: Canvas, nearness: np.ndarray, tags: np.ndarray
) -> np.ndarray:
    """Keep the people, less their soles or with the floor at their feet, and scraps of the room."""
    camera = canvas.camera
    x = ((np.arange(camera.width) - camera.cx) / camera.fx).astype(np.float32)
    y = ((np.arange(camera.height) - camera.cy) / camera.fy).astype(np.float32)[:, None]
    up = canvas.turn[:, 1].astype(np.float32)
    height = canvas.position[1] + (x * up[0] + y * up[1] + up[2]) / np.maximum(nearness, 1e-3)
    cut = rng.uniform(-0.08, 0.06)
    keep = (tags >= PART_COUNT) & (height > cut)
    if cut < -0.02:  # the lower, the more of the floor
        feet = (keep & (height < 0.12)).astype(np.float32)
        keep |= (sensors.blur(feet, sigma=-40 * cut) > 0.2) & (np.abs(height) < 0.04)
    keep |= sensors.noise(rng, tags.shape, 1.5) > rng.uniform(2.5, 5)
    return nearness * keep
