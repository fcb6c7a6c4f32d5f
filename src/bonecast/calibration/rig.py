"""Several cameras, and where each stands."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bonecast.geometry.rigid import checked_pose
from bonecast.scene.rig import Moment
from bonecast.sources.rig.file import RigCamera, check_count, read_rig, write_rig
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.sources.rig.recording import RigRecording


class Rig:
    """Cameras that look at the same space, for `Tracker(rig=...)`.

    Args:
        poses: `(cameras, 4, 4)` rigid transforms from each camera's axes to the rig's, in metres.
        cameras: Each one's source and options, for the rig's file.

    Attributes:
        poses, cameras: The same, read-only.

    Raises:
        BonecastError: A pose is not rigid, or not in metres.
    """

    def __init__(self, poses: ArrayLike, cameras: Sequence[RigCamera] | None = None) -> None:
        if isinstance(poses, str) or not isinstance(poses, Iterable):
            raise BonecastError(
                "the rig's poses are not a list of matrices; give (cameras, 4, 4), or for a file "
                "use Rig.load(path)"
            )
        checked = [checked_pose(pose, f"the pose of camera {n}") for n, pose in enumerate(poses)]
        check_count(len(checked), "the rig")
        self.poses: np.ndarray = np.array(checked)
        self.poses.flags.writeable = False
        self._file: Path | None = None
        self.cameras: tuple[RigCamera, ...] = tuple(cameras or [RigCamera()] * len(checked))
        if len(self.cameras) != len(checked):
            raise BonecastError(
                f"the rig has {len(checked)} poses but {len(self.cameras)} cameras; give as many"
            )

    def __repr__(self) -> str:
        return f"<Rig of {len(self.poses)} cameras>"

    @classmethod
    def calibrate(
        cls, moments: Iterable[Moment], *, model: str | os.PathLike[str] | None = None
    ) -> Self:
        """Place cameras by the people whom they see. The rig gets the first camera's axes.

        One moment of somebody standing still is enough, and ten seconds of walking is better. In
        video, the cameras may have started at different times, and have clocks of their own.
        Each of the result's `cameras` has its errors and time offset in `calibration`.

        Args:
            moments: Each is a list with a frame, or None, for each camera. Those after the first
                minute with people in it are not read.
            model: As for `Tracker`.

        Raises:
            BonecastError: The views do not share enough. The message says which, and why.
        """
        from bonecast.calibration.placing import calibrate

        poses, reports = calibrate(moments, model)
        return cls(poses, [RigCamera(calibration=report) for report in reports])

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a rig file."""
        poses, cameras = read_rig(Path(path))
        for n, pose in enumerate(poses):
            if pose is None:
                raise BonecastError(
                    f"{path}, camera {n} has no pose; add one, or run "
                    f"'bonecast calibrate --rig {path} -o {path}'"
                )
        rig = cls(np.array(poses), cameras)
        rig._file = Path(path)
        return rig

    def open(
        self,
        sources: Sequence[str | os.PathLike[str]] | None = None,
        *,
        model: str | os.PathLike[str] | None = None,
        **options: Any,
    ) -> "RigRecording":
        """Open recordings or live cameras, as moments for `Tracker.update`.

        Recordings whose `time_offset` is unknown are first lined up by how people move in them.

        Args:
            sources: One for each camera, instead of the rig's own.
            model: As for `Tracker`, to find those offsets with.
            options: Those of `open_depth`, for every camera, over each one's own.
        """
        from bonecast.calibration.synchronising import synchronise
        from bonecast.sources.rig.opening import open_rig
        from bonecast.sources.rig.stored import StoredRig

        recording = open_rig(self.poses, self.cameras, sources, options, self._file)
        if isinstance(recording, StoredRig):
            with ExitStack() as stack:
                synchronise(stack.enter_context(recording), model)
                stack.pop_all()
        return recording

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a rig file, which names its sources relative to itself."""
        write_rig(Path(path), self.poses, self.cameras)
