"""One person's track made ready to measure: upright, and without what cannot be trusted."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from bonecast.floor.stance import Stance
from bonecast.geometry.rotations import cross, unit
from bonecast.kinematics.angles import (
    angles_of,
    flexion_and_abduction,
    region_confidence,
    region_of,
)
from bonecast.report.plain import LEAST_CONFIDENCE, error_of, is_resolved
from bonecast.report.signals import averaged, despiked, during, runs, without_pops
from bonecast.scene.scene import Space
from bonecast.scene.skeleton import JOINTS, SIDES, UP, both
from bonecast.scene.track import Track

LEGS = ("left_leg", "right_leg")
LEVEL = np.array([1.0, 0, 1])
"""Multiply by it to drop a point onto the floor."""

_LEG_JOINTS = [both(name) for name in ("hip", "knee", "ankle")]
_FASTEST_TURN, _NOISY_TURN = 720.0, 45.0  # of the hips: degrees a second, and degrees a frame
_SAME_FLOOR = (3.0, 0.1)  # degrees and metres within which floors are estimates of one
_OVERHEAD = 135.0  # degrees of elevation, above which an arm's plane tells little of its way up
_CLEAR_PLANE = 60.0  # degrees from level, beyond which that plane is mostly noise
# Each joint's share of the body's mass, with every segment's divided between its ends.
_MASSES = {"pelvis": 0.15, "chest": 0.17, "neck": 0.11, "head": 0.07} | {
    f"{side}_{joint}": share
    for side in SIDES
    for joint, share in {
        **{"shoulder": 0.015, "elbow": 0.02, "wrist": 0.015, "hand": 0.0},
        **{"hip": 0.085, "knee": 0.08, "ankle": 0.027, "foot": 0.008},
    }.items()
}


class Subject:
    """What every measure starts from.

    Attributes:
        times: `(n,)` seconds since `start`.
        poses: `(n, 20, 3)` with y up. They are in world space if there is a floor.
        floor: "known", "estimated" or None.
        distances: `(n,)` metres from the camera, or None for tracks that no camera rated.
        confidence: `(n,)` by region of the body, and for `left_foot` and `right_foot`.
        resolved: Likewise, true where the camera can make that region out at that distance.
        angles: `(n,)` degrees by name, with NaN where they cannot be trusted.
    """

    def __init__(self, track: Track, start: float) -> None:
        self.times = times = track.times - start
        self.poses, self.floor = _upright(track.in_room())
        distances = _distances(track)
        self.is_rated = bool((track.confidence < 1).any())
        self.distances = distances if self.is_rated else None
        self.interval = float(np.median(np.diff(times)))
        self.is_flipped = _flips(times, self.poses)
        confidence = np.nan_to_num(track.confidence, nan=1.0) * np.isfinite(self.poses[..., 0])
        self.confidence = region_confidence(confidence * ~self.is_flipped[:, None])
        for side, foot in zip(SIDES, both("foot"), strict=True):
            leg = self.confidence[f"{side}_leg"]
            self.confidence[f"{side}_foot"] = np.minimum(leg, confidence[:, foot])
        self.resolved = {k: is_resolved(v, distances) for k, v in self.confidence.items()}
        self.angles = self._trusted_angles()

    def pair(self, joint: str) -> np.ndarray:
        """`(n, 2, 3)`: the left and the right one."""
        return self.poses[:, both(joint)]

    @cached_property
    def hips(self) -> np.ndarray:
        """`(n, 3)`: midway between them."""
        return self.pair("hip").mean(axis=1)

    @cached_property
    def forward(self) -> np.ndarray:
        """`(n, 3)`: the level direction in which the hips face."""
        return unit(cross(np.subtract(*self.pair("hip").swapaxes(0, 1)), UP))

    @cached_property
    def centre_of_mass(self) -> np.ndarray:
        """`(n, 3)`, of the joints that are there."""
        masses = np.isfinite(self.poses) * np.array([[_MASSES[joint]] for joint in JOINTS])
        return np.nansum(masses * self.poses, axis=1) / masses.sum(axis=1).clip(1e-9)

    @cached_property
    def leg(self) -> float:
        """Metres of thigh and shank."""
        lengths = np.linalg.norm(np.diff(self.poses[:, _LEG_JOINTS], axis=1), axis=3).sum(axis=1)
        known = lengths[np.isfinite(lengths)]
        return float(np.median(known)) if len(known) else np.nan

    @cached_property
    def stretches(self) -> list[np.ndarray]:
        """The indices of the frames that show the trunk and a leg, split at each long gap.

        From the side, one leg hides the other, so only losing both is a gap. Where a leg is takes
        less confidence than how it is bent.
        """
        legs = np.maximum(*(self.confidence[leg] for leg in LEGS))
        shows = averaged(self.times, legs, 0.5) >= LEAST_CONFIDENCE / 2
        shows &= self.confidence["trunk"] >= LEAST_CONFIDENCE / 2
        found = runs(
            self.times, np.where(shows, self.poses[:, _LEG_JOINTS].sum(axis=(1, 2, 3)), np.nan)
        )
        return [run for run in found if len(run) >= 3]

    def between(self, *periods: tuple[float, float]) -> np.ndarray:
        """`(n,)`: true in these periods."""
        return during(self.times, periods)

    def error(self, figure: str, regions: Iterable[str], frames: np.ndarray) -> float:
        """How far off a figure may be that rests on these regions in these frames, or NaN."""
        if not self.is_rated:
            return np.nan
        doubt = 1 - np.mean([self.confidence[region][frames] for region in regions])
        return error_of(figure, float(doubt), self.interval)

    def angle_error(self, angle: str, frames: np.ndarray) -> float:
        """The same for one of `angles`, in those of the frames that have it."""
        if not (frames := frames & np.isfinite(self.angles[angle])).any():
            return np.nan
        kind = angle.removeprefix("left_").removeprefix("right_")
        return self.error(kind, [region_behind(angle)], frames)

    def _trusted_angles(self) -> dict[str, np.ndarray]:
        times, angles = self.times, _angles(self.poses, "world" if self.floor else "camera")
        trusted = {
            k: (v >= LEAST_CONFIDENCE) & self.resolved[k] for k, v in self.confidence.items()
        }
        for side in SIDES:
            _follow_overhead(times, angles, shoulder := f"{side}_shoulder")
            angles[f"{shoulder}_plane"][np.abs(angles[shoulder] - 90) > _CLEAR_PLANE] = np.nan
        for name, angle in angles.items():
            angle[~(trusted["trunk"] & trusted[region_behind(name)])] = np.nan
        if self.floor:
            for run in runs(times, heading := angles["pelvis_rotation"]):
                heading[run] = np.unwrap(heading[run], period=360)
        return {name: despiked(times, without_pops(times, angle)) for name, angle in angles.items()}


def region_behind(angle: str) -> str:
    """The key of `Subject.confidence` that an angle rests on."""
    return angle.replace("ankle", "foot") if angle.endswith("ankle") else region_of(angle)


def _distances(track: Track) -> np.ndarray:
    """Of the pelvis from the camera."""
    pelvis = track.positions[:, 0].astype(float)
    if track.space == "world" and not (track.floors and all(track.floors)):
        pelvis[:, 1] -= next((floor.height for floor in track.floors[::-1] if floor), 1)
    elif track.space != "camera":
        pelvis = np.array([s.in_space("camera").bodies[0].positions[0] for s in track.scenes()])
    return np.linalg.norm(pelvis, axis=1)


def _upright(track: Track) -> tuple[np.ndarray, str | None]:
    """The positions with y up, and how the floor is known."""
    positions = track.positions.astype(float)
    floors = [floor for floor in track.floors if floor]
    if track.space == "world":
        return positions, "known"
    if floors:
        floor = floors[-1]  # a fixed camera's estimates differ a little, which is no movement
        if all(
            np.less(
                (floor.degrees_from(other), abs(floor.height - other.height)), _SAME_FLOOR
            ).all()
            for other in set(floors)
        ):
            return floor.to_world(positions), "known"
        floor = floors[0]
        for n, own in enumerate(track.floors):
            floor = own or floor
            positions[n] = floor.to_world(positions[n])
        return positions, "known"
    stance = Stance()
    for pose, seen in zip(positions, track.seen, strict=True):
        stance.add(pose, seen)
    if stood_on := stance.floor():
        return stood_on.to_world(positions), "estimated"
    return positions * (1, -1, -1), None


def _angles(poses: np.ndarray, space: Space) -> dict[str, np.ndarray]:
    """A thousand frames at a time, since the rotations behind them take much memory."""
    parts = [angles_of(poses[n : n + 1000], space) for n in range(0, len(poses), 1000)]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _follow_overhead(times: np.ndarray, angles: dict[str, np.ndarray], shoulder: str) -> None:
    """Tell a raised arm's flexion from its abduction by the way that it went up.

    One pose cannot: overhead, a few degrees lie between full flexion and full abduction.
    """
    raised, plane = np.radians([angles[shoulder], angles[f"{shoulder}_plane"]])
    is_overhead = angles[shoulder] > _OVERHEAD
    if (is_below := ~is_overhead & np.isfinite(plane)).any():
        way = np.arcsin(np.interp(times, times[is_below], np.abs(np.sin(plane[is_below]))))
        parts = flexion_and_abduction(raised, np.where(np.isnan(plane), way, plane), way)
        for name, part in zip(("flexion", "abduction"), np.degrees(parts), strict=True):
            angles[f"{shoulder}_{name}"][is_overhead] = part[is_overhead]


def _flips(times: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """`(n,)`: true around the frames in which the tracker swaps the body's front and back."""
    hips, shoulders = (
        unit(np.subtract(*poses[:, both(name)].swapaxes(0, 1))) for name in ("hip", "shoulder")
    )
    turns = np.degrees(np.arccos(np.vecdot(hips[1:], hips[:-1]).clip(-1, 1)))
    is_flip = np.vecdot(hips, shoulders) < 0
    is_flip[1:] |= turns > np.maximum(_FASTEST_TURN * np.diff(times), _NOISY_TURN)
    return np.convolve(is_flip, np.ones(3), "same") > 0
