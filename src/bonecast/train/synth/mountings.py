"""Scenes from any mounting, with the people and places that upright set-ups lack."""

from dataclasses import dataclass, replace

import numpy as np

from bonecast.detection.forest.working_image import FOCAL
from bonecast.geometry.rotations import Y
from bonecast.geometry.rotations import matrix_about as about
from bonecast.scene.camera import Camera
from bonecast.scene.floor import Floor
from bonecast.scene.skeleton import JOINTS, PART_COUNT, PARTS
from bonecast.system.errors import BonecastError
from bonecast.train.synth import sensors
from bonecast.train.synth.all_views import DEVICES, POSTURES, AllViews
from bonecast.train.synth.assets import Assets
from bonecast.train.synth.figures import Figure, Person
from bonecast.train.synth.meshes import Mesh, box, cushion
from bonecast.train.synth.poses import pick
from bonecast.train.synth.props import can_carry, carrying
from bonecast.train.synth.raster import OBJECT, Canvas
from bonecast.train.synth.scenes import Stance, aim

_MOUNTINGS = {"level": 0.42, "steep": 0.22, "ceiling": 0.14, "far": 0.14, "near": 0.08}
_HEIGHTS = (0.2, 6.0)  # metres, for a user's camera
_HALF_VIEW = 22.0  # degrees above and below its axis at which people are
_POSTURES = POSTURES | {"sitting": 0.17, "lying": 0.17, "falling": 0.05, "kicking": 0.08}
_CARRYING_POSTURES = ("captured", "standing", "sitting")
_TODDLER_SHARE = 0.16
_PELVIS, _HEAD = JOINTS.index("pelvis"), JOINTS.index("head")
_GARMENTS = [
    np.array([part.endswith(covered) for part in PARTS])
    for covered in (
        ("chest", "belly", "shoulder", "upper_arm"),
        ("chest", "belly", "shoulder", "upper_arm", "elbow", "forearm"),
        ("thigh", "knee", "shin"),
    )
]


@dataclass(frozen=True)
class Setup:
    """One user's camera and mounting, to tune a model to. None leaves a part to chance.

    Attributes:
        device: One of `DEVICES`.
        floor: The camera's height and pitch. Its roll does not matter, since searches level it.
    """

    device: str | None = None
    floor: Floor | None = None

    def __post_init__(self) -> None:
        if self.device is not None and self.device not in DEVICES:
            raise BonecastError(f"`camera` is {self.device!r}; give one of {', '.join(DEVICES)}")
        if self.floor is not None and not _HEIGHTS[0] <= self.floor.height <= _HEIGHTS[1]:
            raise BonecastError(
                f"`floor` puts the camera {self.floor.height:g} m high; "
                f"give {_HEIGHTS[0]:g} to {_HEIGHTS[1]:g} metres"
            )


class AnyMounting(AllViews):
    """People from 0.6 to 8 m away, seen level, steeply or from the ceiling, and at any roll.

    More of them sit, lie or fall than elsewhere. Some lie on a bed, touch a wall, are toddlers,
    carry something large, or wear cloth that returns few readings.

    Args:
        absence: The chance that somebody is left out of the image, with their joints still given.
            It is three times as high for those who leave a seat or a bed behind.
        levelled: Roll the camera only as much as the detector's levelling leaves, and put more
            people against walls.
        setup: What every scene has in common, if anything.
    """

    def __init__(
        self,
        assets: Assets,
        seed: tuple[int, ...],
        absence: float = 0.0,
        levelled: bool = False,
        setup: Setup | None = None,
    ) -> None:
        super().__init__(assets, seed)
        self._absence, self._levelled = absence, levelled
        self._setup = setup or Setup()

    def _layout(self) -> tuple[Canvas, np.ndarray, float]:
        rng = self._rng
        canvas, spots, distance = super()._layout()
        self._name = self._setup.device or self._name
        mounting = "given" if self._setup.floor else pick(rng, _MOUNTINGS)
        if mounting == "level":
            return canvas, spots, distance
        target = rng.normal(0.8, 0.12)
        if floor := self._setup.floor:
            above, distance = floor.height, _distance_in_view(rng, floor, target)
            pitch = np.degrees(np.arctan2(above - target, distance))
        elif mounting in ("steep", "ceiling"):
            pitch = rng.uniform(35, 75) if mounting == "steep" else rng.uniform(75, 90)
            above = rng.uniform(2.2, 3.8)
            distance = (above - target) / np.tan(np.radians(pitch))
        else:
            distance = rng.uniform(4.5, 8) if mounting == "far" else rng.uniform(0.6, 1.3)
            target += 0.4 * (mounting == "near")
            above = rng.uniform(0.6, 2.6 if mounting == "far" else 1.7)
            pitch = np.degrees(np.arctan2(above - target, distance))
        if mounting == "far" and self._name == "d435":  # whose noise there exceeds a person
            self._name = "kinect2"
        reach = np.hypot(distance, above - target)
        side = int(min(FOCAL * rng.uniform(2.8, 3.6) / reach, rng.uniform(220, 300)))
        camera = replace(canvas.camera, width=side, height=side, cx=side / 2, cy=side / 2)
        roll = rng.choice([0, 0, 90, 180, 270, rng.uniform(0, 360)]) + rng.normal(0, 3)
        if self._levelled and pitch < 75:
            roll = rng.normal(0, 8)
        room = side / FOCAL * reach
        count = int(np.clip(room / 1.1 + rng.uniform(-0.5, 0.5), 1, 3))
        across = ((np.arange(count) + rng.normal(0.5, 0.08, count)) / count - 0.5) * room
        away = distance + rng.normal(0, 0.4 if pitch > 35 else 0.04 * distance, count)
        spots = np.column_stack([across, 0 * away, -away])
        return aim(camera, above, pitch, roll), spots, max(distance, 1.0)

    def _figure(self) -> tuple[Figure, Stance]:
        rng = self._rng
        posture = pick(rng, _POSTURES)
        figure = Person(rng, self._bodies).posed(self._poses.draw_lively(rng, posture))
        if rng.random() < _TODDLER_SHARE:
            figure = figure.moved(np.zeros(3), np.eye(3) * rng.uniform(0.45, 0.75))
        elif posture in _CARRYING_POSTURES and can_carry(figure) and rng.random() < 0.7:
            figure = carrying(rng, figure)
        return figure, self._stance(figure, posture, frontal=0.3)

    def _add_person(self, canvas: Canvas, spot: np.ndarray, furnish: bool) -> tuple[Figure, Stance]:
        rng = self._rng
        figure, stance = super()._add_person(canvas, spot, furnish)
        if furnish and stance.posture == "lying" and rng.random() < 0.5:
            figure = self._put_to_bed(canvas, figure)
        elif furnish and canvas.position[1] < -spot[2] + 1:
            self._maybe_add_wall(canvas, figure, spot)
        leaves_furniture = stance.posture in ("sitting", "lying")
        if rng.random() < self._absence * (3 if leaves_furniture else 1):
            nothing = Mesh(figure.mesh.vertices[:0], figure.mesh.faces[:0])
            figure = Figure(nothing, figure.face_parts[:0], figure.joints)
        return figure, stance

    def _maybe_add_wall(self, canvas: Canvas, figure: Figure, spot: np.ndarray) -> None:
        """One that the figure touches, or sinks into as they would into a mattress."""
        rng = self._rng
        chance, deepest, widest = (0.27, 0.12, 3.0) if self._levelled else (0.12, 0.06, 2.0)
        if rng.random() < chance:
            rear = figure.mesh.vertices[:, 2].min() + rng.uniform(-0.04, deepest)
            size = (rng.uniform(1, widest), 2.6, 0.1)
            canvas.draw(box((spot[0], 1.3, rear - 0.05), size), OBJECT)

    def _put_to_bed(self, canvas: Canvas, figure: Figure) -> Figure:
        """Draw a mattress under somebody who lies, and lift them so that they sink into it."""
        rng = self._rng
        height, (x, _, z) = rng.uniform(0.15, 0.65), figure.joints[_HEAD] - figure.joints[_PELVIS]
        size = (rng.uniform(0.7, 1.7), height, rng.uniform(1.9, 2.3))
        mattress = cushion((0, height / 2, 0), size, rng.uniform(0.1, 0.35))
        turn = about(Y, np.degrees(np.arctan2(x, z)) + rng.normal(0, 6))
        canvas.draw(mattress.moved(figure.joints[_PELVIS] * (1, 0, 1), turn), OBJECT)
        return figure.moved(np.array([0, height - rng.uniform(0, 0.08), 0]), np.eye(3))

    def _spoil(
        self, camera: Camera, nearness: np.ndarray, tags: np.ndarray, cut_out: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        rng = self._rng
        if rng.random() < 0.15:
            garment = _GARMENTS[rng.integers(len(_GARMENTS))]
            returns = sensors.noise(rng, tags.shape, rng.choice([0.7, 1.5, 4]))
            is_black = (tags >= PART_COUNT) & garment[tags % PART_COUNT]
            nearness = nearness * ~(is_black & (returns > rng.uniform(-1.2, 0.6)))
        if rng.random() < 0.5 and nearness[tags >= PART_COUNT].min(initial=1) > 1 / 5:
            return super()._spoil(camera, nearness, tags, cut_out)  # which may limit the range
        return nearness, tags


def _distance_in_view(rng: np.random.Generator, floor: Floor, target: float) -> float:
    """Metres along the floor to somebody whose point at the height `target` is in view."""
    distances = np.linspace(0.05, 6, 120)
    pitches = np.degrees(np.arctan2(floor.height - target, distances))
    is_near = np.hypot(distances, floor.height - target) < 0.8
    misses = np.maximum(np.abs(pitches - floor.pitch) - _HALF_VIEW, 0) + 180 * is_near
    return float(rng.choice(distances[misses == misses.min()]))
