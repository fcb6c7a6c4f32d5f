"""Place a rig's cameras by the people whom they see.

Each camera is tracked alone. Skeletons link pairs of cameras, and the strongest links place one
camera after another. Then the depth refines all the poses together, and has the last word.
"""

import os
from collections.abc import Iterable, Sequence
from itertools import combinations, permutations

import numpy as np

from bonecast.calibration.adjustment import Pair, Witness, adjust, between, uncertainties
from bonecast.calibration.matching import (
    LEAST_SCORE,
    Link,
    find_links,
    find_offset,
    is_alike,
    match,
)
from bonecast.calibration.sightings import Observer
from bonecast.calibration.surfaces import Thinned
from bonecast.geometry import rigid
from bonecast.scene.frame import DepthFrame
from bonecast.scene.rig import Moment, checked_moment
from bonecast.scene.scene import Scene
from bonecast.sources.rig.file import MAX_CAMERAS, CameraFit
from bonecast.system.errors import BonecastError

MOST_MOMENTS = 1800
"""With somebody in them: a minute's."""

_MOST_DEPTHS = 400  # frames of each camera that are kept
_FRAMES = 24  # divided by the number of cameras: those of each pair whose surfaces are compared
_RIVAL, _CONFLICT_COST = 0.6, 8.0
"""The share of the best link's score from which the depth judges another, and the logarithm of
score that it costs if all points conflict. Higher `_CONFLICT_COST` trusts depth over skeletons."""
_CLEAR, _MOST_CONFLICT = 0.1, 0.2
"""Metres of empty space behind a point that put it in conflict, and the share of such points at
which a calibration is refused. Higher forgives mirrors and glass, and more wrong results."""
_STANDARD_ERRORS, _MOST_DEGREES = 3, 6.0
"""How many of them a camera's stated error is, and the stated angle from which it is refused."""
_SAME_PLACE = 0.02  # metres, and as many radians
_ADVICE = "have somebody walk about where the cameras' views overlap, all of them in sight"

_Pairs = dict[tuple[int, int], Pair]


def calibrate(
    moments: Iterable[Moment], model: str | os.PathLike[str] | None
) -> tuple[np.ndarray, list[CameraFit]]:
    """`(cameras, 4, 4)` poses in the first camera's axes, and a report on each."""
    layout = _Layout(_witnesses(moments, model))
    while len(layout.placed) < len(layout.witnesses):
        layout.place_next()
    layout.settle_clocks()
    pairs = layout.pairs(layout.placed, layout.poses, layout.offsets)
    poses = adjust(layout.poses, pairs, layout.placed[1:])
    for camera, partner in layout.partners.items():
        _check(pairs, poses, camera, partner)
    errors = _STANDARD_ERRORS * uncertainties(poses, pairs)
    _check_placing(poses, errors)
    reports = []
    for n in range(len(poses)):
        own = [(pair, between(poses, *ends)) for ends, pair in pairs.items() if n in ends]
        offset = float(layout.offsets[n] - layout.offsets[0])
        is_timed = (
            layout.timed_with[n] == layout.timed_with[0] and layout.witnesses[n].sightings.is_video
        )
        reports.append(
            CameraFit(
                _median([pair.joint_errors(pose) for pair, pose in own], least=1),
                _median([pair.surface_errors(pose) for pair, pose in own], least=100),
                offset if is_timed else None,
                *errors[n].tolist(),
            )
        )
    return rigid.invert(poses[0]) @ poses, reports


class _Layout:
    """The cameras that have been placed so far, in the axes and on the clock of any one of them.

    Attributes:
        partners: For each placed camera but the first, the one whose link placed it.
        timed_with: For each camera, a label that it shares with those whose offsets it knows.
    """

    def __init__(self, witnesses: list[Witness]) -> None:
        self.witnesses, count = witnesses, len(witnesses)
        self._links = {
            (a, b): find_links(witnesses[a].sightings, witnesses[b].sightings)
            for a, b in combinations(range(count), 2)
        }
        for (a, b), links in list(self._links.items()):
            self._links[b, a] = [Link(rigid.invert(k.pose), -k.offset, k.score) for k in links]
        self.poses, self.offsets = np.tile(np.eye(4), (count, 1, 1)), np.zeros(count)
        self.placed = [max(self._links, key=self._strength)[0]]
        self.partners: dict[int, int] = {}
        self.timed_with = list(range(count))

    def place_next(self) -> None:
        """Add the camera with the strongest link to those placed."""
        waiting = [n for n in range(len(self.poses)) if n not in self.placed]
        ends = max(((n, m) for n in waiting for m in self.placed), key=self._strength)
        if self._strength(ends) < LEAST_SCORE:
            raise BonecastError(
                f"nobody whom {_named(waiting)} saw was also seen by {_named(self.placed)}; "
                + _ADVICE
            )
        camera, options = ends[0], []
        for partner in self.placed:
            for link in self._links[camera, partner]:
                own = Link(self.poses[partner] @ link.pose, link.offset + self.offsets[partner])
                options.append((own._replace(score=self._support(camera, own)), partner))
        options.sort(key=lambda option: -option[0].score)
        rivals: list[tuple[Link, int]] = []
        for link, partner in options:
            is_close = link.score >= _RIVAL * options[0][0].score and len(rivals) < 3
            if is_close and not any(is_alike(link, known) for known, _ in rivals):
                rivals.append((link, partner))
        if len(rivals) > 1:
            rivals.sort(key=lambda rival: -self._merit(camera, rival[0]))
        (self.poses[camera], self.offsets[camera], _), self.partners[camera] = rivals[0]
        self.placed.append(camera)

    def settle_clocks(self) -> None:
        for camera, partner in self.partners.items():
            pose, likely = (
                between(self.poses, camera, partner),
                self.offsets[camera] - self.offsets[partner],
            )
            one, other = self.witnesses[camera].sightings, self.witnesses[partner].sightings
            if one.is_video and (offset := find_offset(one, other, pose, likely)) is not None:
                self.offsets[camera] = self.offsets[partner] + offset
                self.timed_with[camera] = self.timed_with[partner]

    def pairs(self, cameras: Sequence[int], poses: np.ndarray, offsets: np.ndarray) -> _Pairs:
        """Each way between those of the cameras that share anybody."""
        found, count = {}, max(_FRAMES // len(poses), 3)
        for a, b in permutations(cameras, 2):
            one, other, offset = self.witnesses[a], self.witnesses[b], offsets[a] - offsets[b]
            if match(one.sightings, other.sightings, Link(between(poses, a, b), offset)).score:
                found[a, b] = Pair(one, other, offset, count)
        return found

    def _strength(self, ends: tuple[int, int]) -> float:
        return max((link.score for link in self._links[ends]), default=0.0)

    def _support(self, camera: int, link: Link) -> float:
        """The score against all placed cameras of a link to the layout's own axes and clock."""
        own, total = self.witnesses[camera].sightings, 0.0
        for n in self.placed:
            onward = Link(rigid.invert(self.poses[n]) @ link.pose, link.offset - self.offsets[n])
            total += match(own, self.witnesses[n].sightings, onward).score
        return total

    def _merit(self, camera: int, link: Link) -> float:
        """Such a link's worth, once the depth has had its say."""
        poses, offsets = self.poses.copy(), self.offsets.copy()
        poses[camera], offsets[camera] = link.pose, link.offset
        pairs = self.pairs([camera, *self.placed], poses, offsets)
        pairs = {ends: pair for ends, pair in pairs.items() if camera in ends}
        poses, conflict = adjust(poses, pairs, [camera]), 0.0
        for of_room in (False, True):
            spaces = [p.clearances(between(poses, *ends), of_room) for ends, p in pairs.items()]
            conflict += _share(np.concatenate([[], *spaces]) > 0)
        return np.log(link.score + 1e-9) - _CONFLICT_COST * conflict


class _Collector:
    """Makes a `Witness` from one camera's frames, in bounded memory."""

    def __init__(self, model: str | os.PathLike[str] | None) -> None:
        self.observer = Observer(model)
        self._depths: dict[int, Thinned] = {}
        self._count, self._stride = 0, 1
        self._scene: Scene | None = None

    def add(self, frame: DepthFrame, number: int) -> bool:
        """Returns whether anybody is in it."""
        self._scene = self.observer.add(frame, number)
        if self._count % self._stride == 0:
            self._depths[self._count] = Thinned.of(frame)
        if len(self._depths) > _MOST_DEPTHS:
            self._stride *= 2
            self._depths = {n: depth for n, depth in self._depths.items() if n % self._stride == 0}
        self._count += 1
        return bool(self._scene.bodies)

    def witness(self, is_video: bool) -> Witness:
        floor = self._scene.floor if self._scene else None
        return Witness(self.observer.sightings(is_video), self._depths, floor)


def _witnesses(moments: Iterable[Moment], model: str | os.PathLike[str] | None) -> list[Witness]:
    if not isinstance(moments, Iterable):
        raise BonecastError(f"calibrate got {type(moments).__name__}; give a list of moments")
    collectors: list[_Collector] = []
    occupied = 0
    for number, moment in enumerate(moments):
        frames = checked_moment(moment, len(collectors) or None)
        if not 2 <= len(frames) <= MAX_CAMERAS:
            raise BonecastError(
                f"a moment has {len(frames)} cameras; calibrate from 2 to {MAX_CAMERAS}"
            )
        collectors = collectors or [_Collector(model) for _ in frames]
        found = [c.add(frame, number) for c, frame in zip(collectors, frames, strict=True) if frame]
        if (occupied := occupied + any(found)) == MOST_MOMENTS:
            break
    if not collectors:
        raise BonecastError("there are no moments to calibrate from; give at least one")
    if blind := [n for n, c in enumerate(collectors) if not c.observer.has_seen_anybody]:
        raise BonecastError(f"{_named(blind)} saw nobody; {_ADVICE}")
    is_video = all(collector.observer.is_video for collector in collectors)
    return [collector.witness(is_video) for collector in collectors]


def _check(pairs: _Pairs, poses: np.ndarray, camera: int, partner: int) -> None:
    """Refuse a link that the depth contradicts."""
    both = [ends for ends in ((camera, partner), (partner, camera)) if ends in pairs]
    for of_room, what in ((False, "people"), (True, "room")):
        spaces = np.concatenate(
            [[], *(pairs[e].clearances(between(poses, *e), of_room) for e in both)]
        )
        share = _share(np.isfinite(spaces) & (spaces > _CLEAR))
        if share > _MOST_CONFLICT or not both:
            raise BonecastError(
                f"{_named([camera, partner])} do not seem to show the same people at once: "
                f"at best, one sees through {share:.0%} of the other's {what}. Check that no "
                f"image is mirrored and that no camera moved, and {_ADVICE}"
            )


def _check_placing(poses: np.ndarray, errors: np.ndarray) -> None:
    """Refuse one camera that was given twice, and cameras whose places the evidence leaves open."""
    for a, b in combinations(range(len(poses)), 2):
        if np.abs(between(poses, a, b) - np.eye(4)).max() < _SAME_PLACE:
            raise BonecastError(
                f"{_named([a, b])} are in the same place, so they show one camera's frames; "
                "give each camera once"
            )
    if loose := np.flatnonzero(errors[:, 1] > _MOST_DEGREES).tolist():
        metres, degrees = errors.max(axis=0)
        raise BonecastError(
            f"{_named(loose)} could be {100 * metres:.0f} cm and {degrees:.0f} degrees off against "
            f"camera 0, as the views share too little surface and too few poses; {_ADVICE}"
        )


def _share(flags: np.ndarray) -> float:
    """Of true ones, where a handful says little."""
    return np.count_nonzero(flags) / (len(flags) + 200)


def _median(parts: list[np.ndarray], least: int) -> float | None:
    values = np.concatenate([[], *parts])
    return float(np.median(values)) if len(values) >= least else None


def _named(cameras: Sequence[int]) -> str:
    *others, last = map(str, sorted(cameras))
    return f"cameras {', '.join(others)} and {last}" if others else f"camera {last}"
