"""People as they are found at home or at work: together, in bed, on wheels, or only seemingly."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bonecast.detection.follower import long_axis
from bonecast.geometry.rotations import Y
from bonecast.geometry.rotations import matrix_about as about
from bonecast.scene.skeleton import JOINTS, PART_COUNT, SIDES, both
from bonecast.train.synth import furniture, props
from bonecast.train.synth.all_views import POSTURES
from bonecast.train.synth.assets import Assets
from bonecast.train.synth.figures import Figure, Person
from bonecast.train.synth.meshes import Mesh, box, cushion, join, tube
from bonecast.train.synth.poses import PoseSampler, pick, place_arm, shrug
from bonecast.train.synth.props import can_carry, carrying
from bonecast.train.synth.raster import tag_parts, tag_people

_PELVIS, _NECK, _HEAD = (JOINTS.index(name) for name in ("pelvis", "neck", "head"))
_POSTURES = POSTURES | {"standing": 0.22, "lying": 0.1, "falling": 0.03}
_UNTURNED = np.eye(3)

# For a left arm: the wrist relative to the shoulder, its spread, and the way that the elbow points.
_Arm = tuple[tuple[float, float, float], float, tuple[float, float, float]]
_HANGING: _Arm = ((0.07, -0.51, 0.02), 0.03, (0.3, 0, -1))
_GRIPPING: _Arm = ((0.08, -0.43, 0.2), 0.04, (0.3, 0, -1))
_CRADLING: _Arm = ((-0.08, -0.3, 0.27), 0.05, (1, -0.6, -0.2))
_EMBRACING: _Arm = ((-0.05, -0.13, 0.42), 0.1, (1, -0.3, 0))
_AROUND_NEIGHBOUR: _Arm = ((0.45, -0.1, -0.12), 0.08, (0, -0.5, -1))
_BY_HEAD: _Arm = ((0.08, 0.25, 0.04), 0.07, (1, 0, 0))
_ON_BELLY: _Arm = ((-0.1, -0.3, 0.15), 0.05, (1, -0.3, -0.3))
_TUCKED: _Arm = ((-0.08, -0.05, 0.28), 0.1, (0, -1, 0.4))
# Where a carried child's pelvis is, from the carrier's, and the degrees by which it is turned.
_PERCHES = [
    ((0.18, 0.08, 0.13), -110),
    ((0.1, 0.13, 0.2), 0),
    ((0.03, 0.13, 0.24), 180),
    ((0.0, 0.15, -0.22), 0),
    ((0.0, 0.55, -0.12), 0),
]


class Group(NamedTuple):
    """People and things around the origin, within `radius` metres of it."""

    figures: list[Figure]
    things: list[Mesh]
    radius: float = 0.3
    footward: np.ndarray = np.array([0.0, -1, 0])  # along the first figure, or along a bed

    def moved(self, offset: np.ndarray, turn: np.ndarray) -> "Group":
        figures = [figure.moved(offset, turn) for figure in self.figures]
        things = [thing.moved(offset, turn) for thing in self.things]
        return Group(figures, things, self.radius, turn @ self.footward)


class GroupMaker:
    """Each public method makes one kind of group."""

    def __init__(self, rng: Generator, assets: Assets) -> None:
        self._rng, self._bodies = rng, assets.bodies
        self._poses = PoseSampler(assets.poses, assets.pose_shares)

    def alone(self) -> Group:
        """In any posture. Some are small, carry something large, or lack part of a limb."""
        rng = self._rng
        posture, kind = pick(rng, _POSTURES), rng.random()
        if posture == "sitting":
            return self.seated()
        figure = self._figure(posture)
        if kind < 0.1:
            figure = figure.moved(np.zeros(3), _UNTURNED * rng.uniform(0.45, 0.75))
        elif kind < 0.13:
            parts = ("forearm", "wrist", "hand") if kind < 0.115 else ("shin", "ankle", "foot")
            side = rng.choice(SIDES)
            figure = figure.with_faces(~figure.faces_of(*(f"{side}_{part}" for part in parts)))
        elif kind < 0.6 and posture in ("captured", "standing") and can_carry(figure):
            figure = carrying(rng, figure)
        return Group([figure], [], 0.7 if posture == "lying" else 0.3, long_axis(figure.joints))

    def seated(self) -> Group:
        """On a chair, at a desk, or sunk into a sofa, perhaps with company."""
        rng = self._rng
        figure = self._figure("sitting")
        height = max(figure.joints[_PELVIS, 1] - rng.uniform(0.13, 0.2), 0.15)
        if rng.random() < 0.4:
            company = [self._figure("sitting") for _ in range(rng.integers(3))]
            figures = [figure]
            for other, side in zip(company, (-1, 1), strict=False):
                seat = figure.joints[_PELVIS] + (side * rng.uniform(0.38, 0.65), 0, 0)
                figures.append(other.moved(seat - other.joints[_PELVIS], _UNTURNED))
            sofa = furniture.sofa(rng, height, places=3).moved((0, 0, rng.uniform(0.05, 0.2)))
            return Group(figures, [sofa], 0.9)
        things = [furniture.seat(rng, height).moved((0, 0, 0.1))]
        if rng.random() < 0.45:
            things.append(furniture.table(rng, height + 0.27).moved((0, 0, rng.uniform(0.55, 0.8))))
        return Group([figure], things, 0.45)

    def aided(self) -> Group:
        """In a wheelchair that somebody may push, or with sticks or a walking frame."""
        rng = self._rng
        kind = rng.random()
        if kind < 0.45:
            figures = [self._figure("sitting")]
            chair = props.wheelchair(rng, max(figures[0].joints[_PELVIS, 1] - 0.17, 0.3))
            if kind < 0.17:
                behind = rng.normal((0, 0, -0.58), (0.05, 0, 0.06))
                figures.append(self._upright(_GRIPPING).moved(behind, _UNTURNED))
            return Group(figures, [chair], 0.5)
        figure = self._upright(*[_GRIPPING] * (rng.random() < 0.6))
        if kind < 0.75:
            return Group([figure], [props.pushed_thing(rng)], 0.5)
        hands = rng.permutation(figure.joints[both("hand")])[: rng.integers(1, 3)]
        tips = rng.normal(hands * (1.3, 0, 1), (0.05, 0, 0.15))
        tops = hands + (hands - tips) * rng.choice([0, 0.3])
        return Group([figure], [tube(ends, 0.015) for ends in zip(tops, tips, strict=True)])

    def couple(self) -> Group:
        """Two who hug, dance, queue or stand arm in arm."""
        rng = self._rng
        kind = rng.random()
        if kind < 0.45:
            spot, facing, arm = (rng.normal(0, 0.18), 0, -rng.uniform(0.2, 0.38)), 0, _EMBRACING
        elif kind < 0.72:
            spot, facing, arm = (rng.normal(0, 0.1), 0, rng.uniform(0.25, 0.6)), 180, _EMBRACING
        else:
            aside = rng.choice([-1, 1]) * rng.uniform(0.3, 0.5)
            spot, facing, arm = (aside, 0, rng.normal(0, 0.1)), 0, _AROUND_NEIGHBOUR
        arms = [arm, arm, _HANGING]
        first, second = (self._upright(*arms * (rng.random() < share)) for share in (0.3, 0.5))
        second = second.moved(np.array(spot), about(Y, rng.normal(facing, 15)))
        return Group([first, second], [], 0.5)

    def with_child(self) -> Group:
        """On a hip, in the arms, on the back or on the shoulders."""
        rng = self._rng
        adult = self._upright(*[_CRADLING] * (rng.random() < 0.65))
        child = self._figure("sitting" if rng.random() < 0.55 else "standing")
        perch, facing = _PERCHES[rng.choice(len(_PERCHES), p=(0.3, 0.3, 0.2, 0.1, 0.1))]
        side = rng.choice([-1, 1])
        trunk = np.linalg.norm(child.joints[_NECK] - child.joints[_PELVIS])
        turn = about(Y, rng.normal(side * facing, 25)) * rng.uniform(0.17, 0.3) / trunk
        seat = adult.joints[_PELVIS] + rng.normal(perch, (0.04, 0.05, 0.02)) * (side, 1, 1)
        return Group([adult, child.moved(seat - turn @ child.joints[_PELVIS], turn)], [], 0.4)

    def in_bed(self) -> Group:
        """Nobody, one or two, under a cover or not, on a bed, a mattress or a sofa."""
        rng = self._rng
        count, on_sofa = rng.choice(3, p=(0.2, 0.7, 0.1)), rng.random() < 0.15
        width = rng.uniform(1.4, 1.9) if count == 2 else rng.uniform(0.8, rng.choice([1.1, 1.7]))
        top, length = rng.uniform((0.12, 1.85), (0.7, 2.2))
        if on_sofa:
            count, width, top = min(count, 1), 0.6, rng.uniform(0.36, 0.5)
            things = [furniture.sofa(rng, top, places=3).moved(0, about(Y, rng.choice([90, -90])))]
        else:
            things = [cushion((0, top / 2, 0), (width, top, length), rng.uniform(0.05, 0.2))]
            for end in np.flatnonzero(rng.random(2) < (0.45, 0.15)):
                tall = top + rng.uniform(0.1, 0.6)
                things.append(box((0, tall / 2, (end - 0.5) * length), (width, tall, 0.06)))
        places = (np.arange(count) - (count - 1) / 2) * width / 2
        sleepers = [self._asleep(x + rng.normal(0, 0.07 * width), top, length) for x in places]
        heads = [sleeper.joints[_HEAD] for sleeper in sleepers] or [(0, 0, 0.28 - length / 2)]
        lumps = [props.pillow(rng).moved((x, top, z - 0.05)) for x, _, z in heads]
        lumps = lumps * (rng.random() < 0.6)
        for _ in range(rng.integers(4) * (count == 0)):
            lump = furniture.lumpy(
                rng, cushion((0, 0, 0), rng.uniform(0.15, (0.8, 0.4, 0.9))), 0.04
            )
            lumps.append(lump.moved(rng.normal((0, top, 0), (0.15 * width, 0, 0.35))))
        if rng.random() < 0.62:
            neck = min([sleeper.joints[_NECK, 2] for sleeper in sleepers] or [0.45 - length / 2])
            hem = neck + rng.choice([rng.normal(0, 0.05), rng.uniform(-0.3, 0.7)], p=(0.6, 0.4))
            cloth, tags = props.cover(rng, sleepers, lumps, (width, top, length), hem)
            things.append(Mesh(cloth.vertices, cloth.faces[tags < PART_COUNT]))
            for number, (mesh, parts, joints) in enumerate(sleepers):
                own = tag_people(tags) == number
                mesh = join([mesh, Mesh(cloth.vertices, cloth.faces[own])])
                sleepers[number] = Figure(mesh, np.append(parts, tag_parts(tags[own])), joints)
        return Group(sleepers, things + lumps, 1.05, np.array([0.0, 0, 1]))

    def lookalike(self) -> Group:
        """No person: hanging garments, a heap, a sign, an animal or an empty seat."""
        rng = self._rng
        if rng.random() < 0.5:
            return Group([], [props.hung_garments(rng, self._figure("standing", _HANGING))])
        makers = (furniture.heap, furniture.heap, furniture.seat, props.sign, props.animal)
        if rng.random() < 0.1:
            return Group([], [props.wheelchair(rng, rng.uniform(0.42, 0.55))], 0.45)
        return Group([], [makers[rng.integers(len(makers))](rng)], 0.35)

    def _asleep(self, x: float, top: float, length: float) -> Figure:
        rng = self._rng
        arms = [_HANGING, _HANGING, _HANGING, _BY_HEAD, _ON_BELLY, _TUCKED]
        figure = self._figure("sleeping", *arms * (rng.random() < 0.85))
        figure = figure.moved(np.zeros(3), about(Y, rng.normal(0, 6)))
        trunk = figure.mesh.vertices[figure.mesh.faces[figure.faces_of("belly")]]
        y = top - trunk[..., 1].min() - rng.uniform(0, 0.08)
        z = rng.uniform(0.12, 0.42) - length / 2 - figure.joints[_HEAD, 2]
        return figure.moved(np.array([x - figure.joints[:, 0].mean(), y, z]), _UNTURNED)

    def _upright(self, *arms: _Arm) -> Figure:
        return self._figure("standing" if self._rng.random() < 0.75 else "captured", *arms)

    def _figure(self, posture: str, *arms: _Arm) -> Figure:
        """Each arm takes one of `arms`, if any are given."""
        rng = self._rng
        person, pose = Person(rng, self._bodies), self._poses.draw_lively(rng, posture)
        if posture in ("standing", "captured") and rng.random() < 0.06:
            person.wear_long_skirt(rng)
        for side in range(2 * bool(arms)):
            wrist, spread, elbow = arms[rng.integers(len(arms))]
            place_arm(rng, pose, side, rng.normal(wrist, spread), rng.normal(elbow, 0.2))
        return person.posed(shrug(pose) if arms else pose)
