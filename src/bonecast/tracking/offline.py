"""Fit one body to each person in a recording, a few seconds at a time."""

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
from bonecast.geometry.rotations import from_matrix, multiply
from bonecast.kinematics.body_fit import Glimpse
from bonecast.kinematics.take_fit import Build, Fit, Sightings, fit_take
from bonecast.scene.anatomy import bone_lengths
from bonecast.scene.body import UNTIMED, Body, carried
from bonecast.scene.contacts import FEET
from bonecast.scene.floor import Floor
from bonecast.scene.motion import MAX_SMOOTHING, SAME_TIME, SMOOTHING, Y_DOWN, elapsed
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.tracking.figures import FittedFigure

BATCH, LOOKAHEAD = 120, 120
"""Frames that are fitted at once, and further ones that are read first, to settle the build."""
MAX_GAP, MAX_GAP_FRAMES = 0.5, 15
"""The most seconds between two sightings, and the most missing frames, that are filled in."""

_OVERLAP = 30  # frames on each side of a batch that its fit also takes in
_STANDING_POSES = 60  # that an estimate of the floor goes by
_STANCE_TILT = 0.07  # radians by which that estimate may be off
_STANCE_RADIUS = 0.2  # metres around the spot where people stood, in which it holds all the same

# The bodies of one frame, by id.
_People = dict[int, Body]


class _Fitted(NamedTuple):
    """A body, and the fit that has it in that `frame`, even where it lacks joints."""

    body: Body
    fit: Fit
    frame: int


def smooth_offline(
    scenes: Iterable[Scene], smoothing: float = SMOOTHING, predictor: Predictor | None = None
) -> Iterator[Scene]:
    """The same scenes with one body fitted to all the frames of each person.

    Bones keep one length, joints keep to human limits, nothing sinks through the floor and planted
    feet stay put. Short gaps are filled with bodies that have nothing `seen`, and no `confidence`.
    A joint that is missing for longer stays missing.

    Give it the scenes of a `Tracker(smoothing=0)`, or those of a saved file, in any space. With
    the accurate preset it fits their pixels too, and each person's `mesh` has one shape.
    It reads up to 240 frames ahead, and holds no more. If `scenes` fails, those already read still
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
        self._builds: dict[int, Build] = {}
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
                    self._fit(
                        person, scenes[span], given[span], fitted[span], done + len(batch) - first
                    )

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
        wanted: int,
    ) -> None:
        """Add the person's bodies to the first `wanted` of `fitted`. There is no long gap."""
        bodies = [people.get(person) or _absent(given[0][person]) for people in given]
        times = np.array([scene.time for scene in scenes])
        positions = np.array([body.positions for body in bodies], float)
        rotation, offset, floor_error = self._upright_axes(scenes, positions)
        confidence = np.array([body.confidence for body in bodies], float)
        is_inferred, known = ~np.isfinite(positions).all(axis=2), np.zeros(confidence.shape, bool)
        for joint in np.flatnonzero(~is_inferred.all(axis=0)):
            for first, last in _runs(times, ~is_inferred[:, joint]):
                known[first : last + 1, joint] = True
        upright = positions @ rotation.T + offset
        glimpses = list(map(_glimpse_of, bodies, upright))
        sightings = Sightings(times, upright, confidence, known, floor_error, glimpses)

        done = next((n for n, people in enumerate(fitted) if person not in people), len(fitted))
        build, earlier = self._build_of(person), None
        if before := [people[person] for people in fitted[:done][-2:]]:
            rows = ([field[one.frame] for field in one.fit] for one in before)
            earlier = _moved(Fit(*map(np.array, zip(*rows, strict=True))), rotation, offset)
        own = fit_take(sightings, build, self._smoothing, done, earlier)
        fit = _moved(own, rotation.T, -offset @ rotation)
        confidence = np.where(known, np.where(is_inferred, 0, confidence), np.nan)
        places = np.where(known[done:, :, None], fit.positions, np.nan)
        turns = np.where(known[done:, :, None], fit.orientations, np.nan)
        lengths = np.where(np.isnan(bone_lengths(places)), np.nan, build.lengths)
        for frame, n in enumerate(range(done, min(len(bodies), wanted))):
            figure = bodies[n].figure
            if build.parameters is not None:
                pose = own.headings[frame], own.parameters[frame], own.positions[frame]
                figure = FittedFigure(*pose, is_live=True)
            body = replace(
                bodies[n],
                positions=places[frame],
                confidence=confidence[n],
                seen=bodies[n].seen & ~is_inferred[n],
                settled_lengths=lengths[frame],
                fitted_orientations=turns[frame],
                fitted_contacts=fit.contacts[frame],
                figure=figure,
            )
            fitted[n][person] = _Fitted(body, fit, frame)

    def _build_of(self, person: int) -> Build:
        """All that waits settles it when the person first appears."""
        if person not in self._builds:
            bodies = [b for scene in self.waiting for b in scene.bodies if b.id == person]
            positions = np.array([body.positions for body in bodies], float)
            if glimpses := list(filter(None, map(_glimpse_of, bodies, positions))):
                self._builds[person] = Build.of_glimpses(glimpses)
            else:
                confidence = np.array([body.confidence for body in bodies], float)
                self._builds[person] = Build.of_joints(positions, confidence)
        return self._builds[person]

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


def _glimpse_of(body: Body, positions: np.ndarray) -> Glimpse | None:
    """The pixels that a body was fitted to, in the axes in which it has those positions."""
    glimpse = body.figure.glimpse if isinstance(body.figure, FittedFigure) else None
    return glimpse and glimpse.moved_to(positions)


def _moved(fit: Fit, rotation: np.ndarray, offset: np.ndarray) -> Fit:
    """Its skeleton in other axes. The body stays, since a mesh is carried to its joints."""
    turns = multiply(from_matrix(rotation), fit.orientations)
    return fit._replace(positions=fit.positions @ rotation.T + offset, orientations=turns)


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
