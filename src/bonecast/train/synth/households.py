"""Whole rooms as they are lived in, from any mounting, for the dense network to learn from."""

from dataclasses import replace

import numpy as np

from bonecast.detection.forest.working_image import FOCAL
from bonecast.geometry.rotations import Y, Z
from bonecast.geometry.rotations import matrix_about as about
from bonecast.scene.camera import Camera
from bonecast.scene.skeleton import JOINT_COUNT, PART_COUNT
from bonecast.train.synth import sensors
from bonecast.train.synth.assets import Assets
from bonecast.train.synth.groups import Group, GroupMaker
from bonecast.train.synth.meshes import box
from bonecast.train.synth.mountings import AnyMounting
from bonecast.train.synth.poses import pick
from bonecast.train.synth.raster import GLASS, OBJECT, UNDECIDED, Canvas, person_tags
from bonecast.train.synth.scenes import Shot, aim, draw_room, without_background

MOST_PEOPLE = 7  # whose tags fit in a byte

_UP = np.array([0.0, 1, 0])
_FIRST = {
    **{"alone": 0.35, "seated": 0.08, "aided": 0.04, "couple": 0.12, "with_child": 0.17},
    **{"in_bed": 0.15, "lookalike": 0.09},
}
_OTHERS = _FIRST | {"alone": 0.8, "in_bed": 0.03, "lookalike": 0.45}
_MOUNTINGS = {"level": 0.53, "high": 0.13, "steep": 0.08, "ceiling": 0.07, "far": 0.05}
_MOUNTINGS |= {"near": 0.08, "low": 0.06}
_BED_MOUNTINGS = {"level": 0.1, "high": 0.15, "steep": 0.3, "ceiling": 0.45}
_SENSORS = {"kinect1": 0.36, "kinect2": 0.22, "d435": 0.33, "lidar": 0.06, "perfect": 0.03}


class Households(AnyMounting):
    """Square views, `side` pixels wide, of a few `Group`s among furniture.

    Most views are level, or show somebody who lies head up, as the tracker rolls them. The others
    have any roll.
    """

    def __init__(self, assets: Assets, seed: tuple[int, ...], side: int) -> None:
        super().__init__(assets, seed, levelled=True)
        self._groups = GroupMaker(self._rng, assets)
        self._camera_on_axis = Camera(
            width=side, height=side, fx=FOCAL, fy=FOCAL, cx=side / 2, cy=side / 2
        )

    def shot(self) -> Shot:
        rng = self._rng
        kind = pick(rng, _FIRST)
        first = getattr(self._groups, kind)()
        canvas, spot = self._view(first, _BED_MOUNTINGS if kind == "in_bed" else _MOUNTINGS)
        placed = self._placed(first, spot, canvas)
        if rng.random() < 0.55:
            canvas = self._head_up(canvas, placed[0][0].footward)
        spots, distance = np.array([place for _, place in placed]), max(-spot[2], 1.0)
        figures = [figure for group, _ in placed for figure in group.figures]
        for number, figure in enumerate(figures):
            canvas.draw(figure.mesh, person_tags(number, figure.face_parts))
        cut_out = kind in ("alone", "couple") and rng.random() < 0.15
        if not cut_out:
            for thing in (thing for group, _ in placed for thing in group.things):
                canvas.draw(thing, OBJECT)
            self._staged = rng.random() < 0.6  # nothing stands in the way
            self._furnish(canvas, spots, distance)
            if kind == "alone" and canvas.position[1] < distance + 1:
                self._maybe_add_wall(canvas, figures[0], spot)
        draw_room(rng, canvas, spots, distance)
        if not cut_out:
            self._maybe_reflect(canvas, spot)
        nearness, tags = self._read(canvas, cut_out)
        joints = np.array([canvas.to_camera(figure.joints) for figure in figures])
        images = sensors.to_millimetres(nearness, tags)
        return Shot(canvas.camera, *images, joints.reshape(-1, JOINT_COUNT, 3), self._name)

    def _view(self, group: Group, mountings: dict[str, float]) -> tuple[Canvas, np.ndarray]:
        """A camera, and the spot at which it looks, for that `group` to stand on."""
        rng = self._rng
        mounting = pick(rng, mountings)
        heights = group.figures[0].joints[:, 1] if group.figures else np.array([0.4, 1.2])
        target = rng.normal(heights.mean(), 0.15)
        if mounting in ("steep", "ceiling"):
            pitch = rng.uniform(35, 75) if mounting == "steep" else rng.uniform(75, 90)
            above = max(rng.uniform(1.9, 3.7), heights.max() + 0.6)
            distance = (above - target) / np.tan(np.radians(pitch))
        else:
            low, high = {
                "level": ((0.5, 1.4), (1.7, 4.4)),
                "high": ((1.7, 1.3), (2.9, 4.6)),
                "far": ((0.6, 4.4), (2.6, 7.8)),
                "near": ((0.9, 0.55), (1.7, 1.4)),
                "low": ((0.12, 0.7), (0.7, 2.0)),
            }[mounting]
            above, distance = rng.uniform(low, high)
            distance += max(group.radius - 0.3, 0) * (distance < 2)
            if mounting in ("near", "low"):
                target = rng.normal(heights.max() - 0.3 if mounting == "near" else above, 0.15)
            pitch = np.degrees(np.arctan2(above - target, distance))
        self._name = pick(rng, _SENSORS)
        reach = np.hypot(distance, above - target)
        if self._name == "d435" and reach > rng.uniform(4, 5) - 1.5 * (mountings is _BED_MOUNTINGS):
            self._name = "kinect2"  # since stereo's noise there exceeds a person's relief
        roll = rng.normal(0, rng.choice([2, 2, 12]))
        if rng.random() < 0.13:
            roll += rng.choice([90, 180, 270, rng.uniform(0, 360)])
        # A window on a wider frame, in which the group lies off the axis.
        aside = rng.normal(0, rng.choice([0.05, 0.2, 0.45], p=(0.5, 0.35, 0.15)))
        level = aim(self._camera_on_axis, above, pitch, roll)
        spot = np.array([aside * reach, 0, -distance])
        middle = level.camera.project(level.to_camera(spot + target * _UP))
        cx, cy = level.camera.width - middle
        camera = replace(level.camera, cx=cx, cy=cy)
        return Canvas(camera, level.position, level.turn), spot

    def _head_up(self, canvas: Canvas, footward: np.ndarray) -> Canvas:
        """The view rolled as the tracker rolls it, for a second look at somebody who lies."""
        x, y, _ = canvas.turn @ footward
        if abs(footward[1]) > 0.6 or np.hypot(x, y) < 0.5:
            return canvas
        turn = about(Z, np.degrees(np.arctan2(x, y)) + self._rng.uniform(-28, 28))
        camera = canvas.camera
        middle = camera.width / 2
        cx, cy = middle + turn[:2, :2] @ (camera.cx - middle, camera.cy - middle)
        return Canvas(replace(camera, cx=cx, cy=cy), canvas.position, turn @ canvas.turn)

    def _placed(
        self, first: Group, spot: np.ndarray, canvas: Canvas
    ) -> list[tuple[Group, np.ndarray]]:
        """That group on the `spot` and others around it, each with where it stands."""
        rng = self._rng
        reach = float(np.linalg.norm(spot - canvas.position))
        placed = [(self._facing(first, spot), spot)]
        for _ in range(rng.poisson(1.5 * min(reach, 4.5))):
            place = spot + rng.normal((0, 0, -0.15), (0.3 * reach, 0, rng.choice([0.3, 0.9])))
            room = min(np.linalg.norm(place - other) - group.radius for group, other in placed)
            if room < 0.25 or np.linalg.norm(place + _UP - canvas.position) < 0.9:
                continue
            if rng.random() < 0.15 + 0.5 * (canvas.position[1] > -spot[2]):
                choice = rng.integers(len(self._pieces))
                group = Group([], [self._pieces[choice]], self._radii[choice])
            else:
                group = getattr(self._groups, pick(rng, _OTHERS))()
            people = len(group.figures) + sum(len(other.figures) for other, _ in placed)
            if room > 0.8 * group.radius and people <= MOST_PEOPLE:
                placed.append((self._facing(group, place), place))
        return placed

    def _facing(self, group: Group, spot: np.ndarray) -> Group:
        """Moved to the `spot`, and turned to the camera more often than any other way."""
        rng = self._rng
        is_frontal = rng.random() < 0.45 and group.radius < 1
        facing = rng.normal(0, 30) if is_frontal else rng.uniform(0, 360)
        return group.moved(spot, about(Y, np.degrees(np.arctan2(-spot[0], -spot[2])) + facing))

    def _maybe_reflect(self, canvas: Canvas, spot: np.ndarray) -> None:
        """A glossy floor, in patches, or a mirror behind the `spot`."""
        rng, shape = self._rng, canvas.tags.shape
        kind = rng.random()
        if kind < 0.08:
            canvas.draw(box((0, 0, 0), (40, 0.004, 40)), GLASS)
            is_glossy = sensors.noise(rng, shape, rng.choice([1.5, 4, 12])) > rng.uniform(-1.5, 0.7)
            canvas.reflect(np.zeros(3), _UP, is_glossy & (canvas.tags == GLASS), OBJECT)
        elif kind < 0.1:
            turn = about(Y, rng.uniform(-75, 75))
            middle = spot - turn[:, 2] * rng.uniform(0.6, 1.5)
            glass = box((0, 1.1, 0), (rng.uniform(0.5, 2.5), rng.uniform(1, 2.2), 0.004))
            canvas.draw(glass.moved(middle, turn), GLASS)
            canvas.reflect(middle, turn[:, 2], canvas.tags == GLASS, UNDECIDED)

    def _read(self, canvas: Canvas, cut_out: bool) -> tuple[np.ndarray, np.ndarray]:
        """The nearness and tags that the sensor gives, after whatever software came with it."""
        rng, tags = self._rng, canvas.tags
        nearness: np.ndarray = canvas.nearness
        if self._name == "lidar":
            return sensors.sense(rng, "lidar", nearness, tags, FOCAL)
        if self._name != "perfect":
            _, nearness, tags = self._sense(canvas)
        if cut_out:
            nearness = without_background(rng, canvas, nearness, tags)
        if self._name != "perfect":
            nearness, tags = self._spoil(canvas.camera, nearness, tags, cut_out)
        kind = rng.random()
        if kind < 0.09 and not cut_out:
            farthest = nearness[(tags >= PART_COUNT) & (nearness > 0)].min(initial=0.4)
            nearness = nearness * (nearness > farthest * rng.uniform(0.4, 1))
            nearness = sensors.fill_holes(rng, nearness)
        elif kind < 0.11:  # saved in 8 bits
            step = rng.uniform(0.015, 0.04)
            nearness = (nearness > 0) / (np.ceil(1 / (step * nearness + 1e-6)) * step - step / 2)
        elif kind < 0.14:  # sunlight, or another camera's projector
            is_lit = sensors.noise(rng, tags.shape, 12) > rng.uniform(0, 1.2)
            is_lost = sensors.noise(rng, tags.shape, 0.7) > rng.uniform(-1.3, 0.5)
            nearness = nearness * ~(is_lit & is_lost)
        return nearness, tags
