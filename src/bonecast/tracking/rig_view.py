"""The skeletons that several cameras see together, moment after moment, before they have ids."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bonecast.detection.people import Lap
from bonecast.geometry import rigid
from bonecast.scene.body import Body
from bonecast.scene.frame import DepthFrame
from bonecast.scene.limits import Limits
from bonecast.scene.skeleton import CHEST, JOINT_COUNT
from bonecast.system.concurrency import ThreadPool
from bonecast.tracking import fusion
from bonecast.tracking.bumps import BumpWatcher
from bonecast.tracking.camera_view import CameraView
from bonecast.tracking.clocks import Clocks

_MAX_AGE = 0.15
"""Seconds for which a frame stands in for the next. Higher bridges longer gaps, more stalely."""
_CHECK_TIME = 0.095
"""Seconds between checks of the cameras' places and clocks. Higher saves time."""

Expected = Callable[[float], np.ndarray]


class RigView:
    """A `CameraView` for each camera, fused. Skeletons are in the first camera's axes.

    Args:
        poses: `(cameras, 4, 4)`, from each camera's axes to the rig's.
        limits: Its `zone` is in the rig's axes, and `max_people` are the nearest to their origin.

    Attributes:
        frames: Each camera's latest, or None if that is too old.
        levelling: As a `Mounting`'s, by the first camera to have seen anybody.
    """

    def __init__(
        self,
        views: Sequence[CameraView],
        poses: np.ndarray,
        limits: Limits,
        pool: ThreadPool,
    ) -> None:
        self.views, self._pool, self._max_people = views, pool, limits.max_people
        self._to_rig, self._poses = poses[0], rigid.invert(poses[0]) @ poses
        self._inverses = rigid.invert(self._poses)
        self._zone = None if limits.zone is None else np.reshape(limits.zone, (3, 2)).T
        self.reset()

    def reset(self) -> None:
        for view in self.views:
            view.reset()
        self.clocks, self.bumps = Clocks(len(self.views)), BumpWatcher(self._poses)
        self.frames: list[DepthFrame | None] = [None for _ in self.views]
        self._bodies: list[list[Body]] = [[] for _ in self.views]
        self._people, self._checked = np.zeros(0, fusion.SKELETON), -math.inf
        self.levelling: np.ndarray | None = None
        self._levelled_by: tuple[int, np.ndarray] | None = None

    def skeletons(
        self, frames: Sequence[DepthFrame | None], expected: Expected, lap: Lap
    ) -> list[Body]:
        """As `CameraView.skeletons`, at `clocks.time`. A camera with no new frame gives None."""
        step, time = self.clocks.advance(frames), self.clocks.time
        is_continued = 0 < step <= _MAX_AGE
        self._present = [n for n, frame in enumerate(frames) if frame is not None]
        self._ages = [time - when for when in self.clocks.times]
        for n, frame in enumerate(frames):
            if frame is not None or not (step and self._ages[n] <= _MAX_AGE):
                self.frames[n], self._bodies[n] = frame, []
        self._pool.map(partial(self._look, expected, lap), self._present)

        cameras = [n for n, own in enumerate(self._bodies) for _ in own]
        bodies = [body for own in self._bodies for body in own]
        self._skeletons = skeletons = self._gather(bodies, cameras)
        count = fusion.group(skeletons)
        if is_due := time - self._checked >= _CHECK_TIME:
            self.bumps.check(skeletons, frames, time)
            skeletons["weights"] *= self.bumps.trust[cameras, None]
        earlier = self._people if is_continued else self._people[:0]
        self._people = fusion.fuse(skeletons, count, earlier, step)
        if not is_continued:
            self._look_again()
        elif is_due:
            evidence = fusion.clock_evidence(skeletons, self._people, len(frames))
            self.clocks.correct(evidence, time - self._checked)
        if is_due:
            self._checked = time
        if cameras:
            self._level(cameras[0])
        lap("fusion")
        return self._admitted()

    def keep(self, confirmed: Sequence[bool], awaits_newcomer: bool) -> None:
        """Say which of the last `skeletons` are real people, whom every view then follows."""
        is_real = np.zeros(len(self._people), bool)
        is_real[self._order] = confirmed
        real, people, first = is_real.tolist(), self._skeletons["person"].tolist(), 0
        for n, (view, bodies) in enumerate(zip(self.views, self._bodies, strict=True)):
            own, first = people[first : first + len(bodies)], first + len(bodies)
            if n in self._present and self.bumps.trust[n]:
                awaits = awaits_newcomer and any(not real[p] and p in self._order for p in own)
                view.keep([real[person] for person in own], awaits)
                view.guide(self._feedback(n, is_real))

    def _look(self, expected: Expected, lap: Lap, camera: int) -> None:
        def expected_here(_: float) -> np.ndarray:
            return rigid.apply(self._inverses[camera], expected(self.clocks.time))

        if frame := self.frames[camera]:
            lap = lap if self._pool.size == 1 else lambda _: None
            self._bodies[camera] = self.views[camera].skeletons(frame, expected_here, lap)

    def _look_again(self) -> None:
        """With no earlier moment, each view refines the fused poses, and those are fused in too."""
        is_fused, parts = self._people["score"] > 0, [self._skeletons.copy()]
        parts[0]["is_flipped"] = False
        for n in self._present:
            poses = fusion.feedback(parts[0][:0], self._people, is_fused, n, 0.0, self._poses[n])
            refined = self.views[n].refined(poses)
            parts.append(self._gather(list(refined.values()), [n] * len(refined)))
            parts[-1]["person"] = poses["person"][list(refined)]
        scores, everything = self._people["score"], np.concatenate(parts, dtype=fusion.SKELETON)
        self._people = fusion.fuse(everything, len(scores), self._people[:0], 0.0)
        self._people["score"] = scores

    def _level(self, witness: int) -> None:
        camera, down = self._levelled_by or (witness, None)
        if (mounting := self.views[camera].mounting).down is not down:
            self._levelled_by, self.levelling = (camera, mounting.down), mounting.levelling
            if camera:
                turn = self._inverses[camera, :3, :3]
                self.levelling = turn if self.levelling is None else self.levelling @ turn

    def _gather(self, bodies: list[Body], cameras: list[int]) -> np.ndarray:
        return fusion.gather(
            np.array([body.positions for body in bodies], float).reshape(-1, JOINT_COUNT, 3),
            np.array([body.confidence for body in bodies], float).reshape(-1, JOINT_COUNT),
            np.array([body.seen for body in bodies], bool).reshape(-1, JOINT_COUNT),
            np.array([body.score for body in bodies], float),
            np.array(cameras, np.int64),
            np.array(self._ages),
            self._poses,
            self.bumps.trust,
        )

    def _feedback(self, camera: int, is_real: np.ndarray) -> np.ndarray:
        age, pose = self._ages[camera], self._poses[camera]
        return fusion.feedback(self._skeletons, self._people, is_real, camera, age, pose)

    def _admitted(self) -> list[Body]:
        """The fused people within the limits, nearest first."""
        people = self._people
        positions, confidence, seen = people["positions"], people["confidence"], people["seen"]
        chests, scores = rigid.apply(self._to_rig, positions[:, CHEST]), people["score"].tolist()
        order = [n for n, score in enumerate(scores) if score > 0]
        if (zone := self._zone) is not None:
            is_inside = ((zone[0] <= chests) & (chests <= zone[1])).all(axis=1)
            order = [n for n in order if is_inside[n]]
        distances = [math.hypot(*chest) for chest in chests.tolist()]
        self._order = sorted(order, key=distances.__getitem__)[: self._max_people]
        seen = seen.astype(bool)
        return [
            Body(
                id=-1,
                positions=positions[n],
                confidence=confidence[n],
                seen=seen[n],
                score=scores[n],
            )
            for n in self._order
        ]
