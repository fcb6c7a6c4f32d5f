"""Fit one skeleton to each person in a recording, a few seconds at a time."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bonecast.floor.stance import Stance
from bonecast.forecast.crowd import SceneCrowd
from bonecast.forecast.filters import check_option
from bonecast.forecast.predictor import Predictor
from bonecast.geometry import rigid
from bonecast.geometry.rotations import from_matrix, inverse, multiply
from bonecast.kinematics.fit import Fit, Sightings, fit_skeleton
from bonecast.scene.anatomy import bone_lengths, skeleton_lengths
from bonecast.scene.body import UNTIMED, Body, carried
from bonecast.scene.contacts import FEET
from bonecast.scene.floor import Floor
from bonecast.scene.motion import MAX_SMOOTHING, SAME_TIME, SMOOTHING, Y_DOWN, elapsed
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINT_COUNT

BATCH, LOOKAHEAD = 120, 120
"""Frames that are fitted at once, and further ones that are read first, to settle bone lengths."""
MAX_GAP, MAX_GAP_FRAMES = 0.5, 15
"""The most seconds between two sightings, and the most missing frames, that are filled in."""

_OVERLAP = 30  # frames on each side of a batch that its fit also takes in
_STANDING_POSES = 60  # that an estimate of the floor goes by
_STANCE_TILT = 0.07  # radians by which that estimate may be off
_STANCE_RADIUS = 0.2  # metres around the spot where people stood, in which it holds all the same

# The bodies of one frame, by id.
_People = dict[int, Body]


class _Fitted(NamedTuple):
    """A body, and its fit's pelvis and rotations, which are there even where it lacks joints."""

    body: Body
    pelvis: np.ndarray
    orientations: np.ndarray


def smooth_offline(
    scenes: Iterable[Scene], smoothing: float = SMOOTHING, predictor: Predictor | None = None
) -> Iterator[Scene]:
    """The same scenes with a skeleton fitted to each person.

    Bones keep one length, joints keep to human limits, nothing sinks through the floor and planted
    feet stay put. Short gaps are filled with bodies that have nothing `seen`, and no `confidence`.
    A joint that is missing for longer stays missing.

    Give it the scenes of a `Tracker(smoothing=0)`, or those of a saved file, in any space. It
    reads up to 240 frames ahead, and holds no more. If `scenes` fails, those already read still
    come out before the error.

    Args:
        smoothing: In seconds. More is steadier, and rounds off small movements.
        predictor: The method for the new bodies' `velocities` and `predict`.
    """
    check_option("smoothing, in seconds,", smoothing, 0.001, MAX_SMOOTHING)
    return _with_motion(_fitted_in_room(scenes, smoothing), SceneCrowd(predictor or Predictor()))


def with_skipped_frames(scenes: Iterable[Scene]) -> Iterator[Scene]:
    """The scenes, with empty ones in the short gaps that a file such as CSV has no rows for."""
    last = None
    for scene in scenes:
        if last and {body.id for body in last.bodies} & {body.id for body in scene.bodies}:
            count, seconds = scene.index - last.index, scene.time - last.time
            if count <= MAX_GAP_FRAMES + 1 and SAME_TIME < seconds <= MAX_GAP + SAME_TIME:
                for n in range(1, count):
                    time = last.time + seconds * n / count
                    yield last.replace(bodies=[], events=[], index=last.index + n, time=time)
        yield (last := scene)


def _with_motion(scenes: Iterator[Scene], crowd: SceneCrowd) -> Iterator[Scene]:
    for scene in scenes:
        bodies = [
            body if body.motion is UNTIMED else replace(body, motion=crowd.motion(scene, body))
            for body in scene.bodies
        ]
        yield scene.replace(bodies=bodies)


def _fitted_in_room(scenes: Iterable[Scene], smoothing: float) -> Iterator[Scene]:
    """People are fitted in axes that stay put, and then go back to each scene's own."""
    given = deque[Scene]()

    def in_room() -> Iterator[Scene]:
        for scene in scenes:
            given.append(scene)
            yield scene.in_room()

    for fitted in _fitted(in_room(), smoothing):
        scene = given.popleft()
        if (pose := scene.to_room) is not None:
            fitted = scene.replace(bodies=carried(fitted.bodies, rigid.invert(pose), is_level=True))
        elif scene.space == "map":
            fitted = scene.replace(bodies=fitted.bodies)
        yield fitted


def _fitted(scenes: Iterable[Scene], smoothing: float) -> Iterator[Scene]:
    window = _Window(smoothing)
    failure: BaseException | None = None
    try:
        for scene in scenes:
            window.add(scene)
            if len(window.waiting) >= BATCH + LOOKAHEAD:
                yield from window.next_batch()
    except (Exception, KeyboardInterrupt) as error:
        failure = error
    while window.waiting:
        yield from window.next_batch()
    if failure:
        raise failure


class _Window:
    """The scenes that wait to be fitted, and what is kept of those before them."""

    def __init__(self, smoothing: float) -> None:
        self.waiting: list[Scene] = []
        self._smoothing = smoothing
        self._past: list[
            tuple[Scene, dict[int, _Fitted]]
        ] = []  # each as given, and its fitted bodies
        self._lengths: dict[int, np.ndarray] = {}
        self._floor: Floor | None = None  # the last that showed
        self._stance = Stance()
        self._stood: list[np.ndarray] = []

    def add(self, scene: Scene) -> None:
        if self.waiting:
            elapsed(self.waiting[-1].time, scene.time)
            scene = scene.in_space(self.waiting[-1].space)
        self.waiting.append(scene)
        for body in scene.bodies:
            if scene.space == "camera" and len(self._stood) < _STANDING_POSES:
                self._stance.add(body.positions, body.seen)
                if len(self._stance) > len(self._stood):
                    self._stood.append(body.positions[FEET[0]].mean(axis=0))

    def next_batch(self) -> list[Scene]:
        """The first of the waiting scenes, fitted."""
        batch, done = self.waiting[:BATCH], len(self._past)
        scenes = [scene for scene, _ in self._past] + self.waiting[: BATCH + _OVERLAP]
        fitted = [people for _, people in self._past] + [{} for _ in scenes[done:]]
        given = [{b.id: b for b in s.bodies if _is_usable(b)} for s in scenes]
        times = np.array([scene.time for scene in scenes])
        for person in sorted({person for people in given for person in people}):
            present = np.array([person in people for people in given])
            for first, last in _runs(times, present):
                # Frames that all have one time are not a movement, so they stay as they are.
                is_stills = last > first and times[last] - times[first] <= SAME_TIME
                if last >= done and first < done + len(batch) and not is_stills:
                    span = slice(first, last + 1)
                    self._fit(person, scenes[span], given[span], fitted[span])

        results = []
        for scene, people in zip(batch, fitted[done:], strict=False):
            bodies = {body.id: body for body in scene.bodies} | {
                person: one.body for person, one in people.items()
            }
            results.append(scene.replace(bodies=list(bodies.values())))
        past = zip(scenes[: done + len(batch)], fitted, strict=False)
        self._past = [(scene.without_frame(), people) for scene, people in past][-_OVERLAP:]
        del self.waiting[:BATCH]
        return results

    def _fit(
        self,
        person: int,
        scenes: list[Scene],
        given: list[_People],
        fitted: list[dict[int, _Fitted]],
    ) -> None:
        """Add to `fitted` the person's bodies that it lacks, in frames with no long gap."""
        bodies = [people.get(person) or _absent(given[0][person]) for people in given]
        times = np.array([scene.time for scene in scenes])
        positions = np.array([body.positions for body in bodies], float)
        rotation, offset, floor_error = self._upright_axes(scenes, positions)
        turn = from_matrix(rotation)
        confidence = np.array([body.confidence for body in bodies], float)
        is_inferred, known = ~np.isfinite(positions).all(axis=2), np.zeros(confidence.shape, bool)
        for joint in np.flatnonzero(~is_inferred.all(axis=0)):
            for first, last in _runs(times, ~is_inferred[:, joint]):
                known[first : last + 1, joint] = True
        upright = positions @ rotation.T + offset
        sightings = Sightings(times, upright, confidence, known, floor_error)

        done = next((n for n, people in enumerate(fitted) if person not in people), len(fitted))
        earlier = None
        if done:
            before = [people[person] for people in fitted[:done]]
            earlier = (
                np.array([one.pelvis for one in before]) @ rotation.T + offset,
                multiply(turn, np.array([one.orientations for one in before])),
            )
        fit = fit_skeleton(sightings, self._lengths_of(person), self._smoothing, earlier)
        fit = Fit(
            (fit.positions - offset) @ rotation,
            multiply(inverse(turn), fit.orientations),
            fit.contacts,
        )
        confidence = np.where(known, np.where(is_inferred, 0, confidence), np.nan)
        places = np.where(known[..., None], fit.positions, np.nan)
        turns = np.where(known[..., None], fit.orientations, np.nan)
        lengths = np.where(np.isnan(bone_lengths(places)), np.nan, self._lengths[person])
        for n in range(done, len(bodies)):
            body = replace(
                bodies[n],
                positions=places[n],
                confidence=confidence[n],
                seen=bodies[n].seen & ~is_inferred[n],
                settled_lengths=lengths[n],
                fitted_orientations=turns[n],
                fitted_contacts=fit.contacts[n],
            )
            fitted[n][person] = _Fitted(body, fit.positions[n, 0], fit.orientations[n])

    def _lengths_of(self, person: int) -> np.ndarray:
        """The person's bone lengths, which all that waits settles when they first appear."""
        if person not in self._lengths:
            bodies = [b for scene in self.waiting for b in scene.bodies if b.id == person]
            self._lengths[person] = skeleton_lengths(
                np.array([body.positions for body in bodies], float),
                np.array([body.confidence for body in bodies], float),
            )
        return self._lengths[person]

    def _upright_axes(
        self, scenes: list[Scene], positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """A rotation and an offset that put y up, and `Sightings.floor_error` in those axes."""
        error = np.zeros(len(scenes))
        if scenes[0].space == "world":
            return np.eye(3), np.zeros(3), error
        floor = self._floor = next((s.floor for s in reversed(scenes) if s.floor), self._floor)
        if floor is None and (floor := self._stance.floor()):
            away = floor.to_world(positions[:, 0]) - floor.to_world(np.median(self._stood, axis=0))
            error = _STANCE_TILT * np.fmax(np.hypot(*away[:, ::2].T) - _STANCE_RADIUS, 0)
        if floor is None:
            turns = (b.levelling for s in scenes for b in s.bodies if b.levelling is not None)
            return np.diag(Y_DOWN["world"]) @ next(turns, np.eye(3)), np.zeros(3), None
        return floor.rotation, np.array([0, floor.height, 0]), error


def _is_usable(body: Body) -> bool:
    return bool(np.isfinite(body.positions).all(axis=1).any())


def _absent(body: Body) -> Body:
    """The same person before the same camera, in a frame that lacks them."""
    return Body(
        id=body.id,
        positions=np.full((JOINT_COUNT, 3), np.nan),
        confidence=np.zeros(JOINT_COUNT),
        seen=np.zeros(JOINT_COUNT, bool),
        figure=body.figure,
        levelling=body.levelling,
    )


def _runs(times: np.ndarray, present: np.ndarray) -> Iterator[tuple[int, int]]:
    """The first and last frame of each stretch in which a person has only short gaps."""
    frames = np.flatnonzero(present)
    is_long = (np.diff(times[frames]) > MAX_GAP + SAME_TIME) | (
        np.diff(frames) > MAX_GAP_FRAMES + 1
    )
    for run in np.split(frames, np.flatnonzero(is_long) + 1):
        yield int(run[0]), int(run[-1])
