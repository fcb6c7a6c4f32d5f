"""Save frames as a clip that `open_depth` reads back exactly, and a rig's moments as several."""

import io
import json
import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.scene.camera import Camera
from bonecast.scene.frame import DepthFrame
from bonecast.scene.rig import Moment
from bonecast.scene.units import MILLIMETRE
from bonecast.sources.color import COLOR_FOLDER
from bonecast.sources.folder import TIMES_FILE
from bonecast.sources.intrinsics import CAMERA_FILE, check_rate
from bonecast.sources.loose import FRAMES_FOLDER
from bonecast.sources.png import encode_png
from bonecast.sources.reader import Closing
from bonecast.sources.rig.file import RigCamera, write_rig
from bonecast.sources.trajectory import COLUMNS, POSES_FILE, to_row
from bonecast.system.errors import BonecastError

_WRITERS, _BACKLOG = 2, 8
_QUALITY = 95  # of JPEG

RIG_FILE = "rig.json"


class ClipWriter(Closing):
    """Writes frames into a new or empty folder: PNGs, `camera.json`, `times.csv` and any poses.

        with ClipWriter("clip", fps=recording.fps) as writer:
            for frame in recording:
                writer.write(frame)

    The folder is made at the first frame and is a readable clip from then on, so a run that is
    cut short keeps its frames.

    Args:
        color: Also save the frames' colour, as JPEG.

    Attributes:
        count: The frames taken so far.

    Raises:
        BonecastError: The folder holds something already, or `fps` is no rate.
    """

    def __init__(self, folder: str | os.PathLike[str], *, fps: float, color: bool = False) -> None:
        self._folder, self._color = checked_empty(Path(folder)), color
        self._fps = check_rate("`fps`", fps)
        self.count = 0
        self._cameras: tuple[Camera, Camera | None] | None = None
        self._number, self._has_poses = -1, False
        self._pool = ThreadPoolExecutor(_WRITERS)
        self._pending: deque[Future[None]] = deque()

    def write(self, frame: DepthFrame) -> None:
        """Queue a frame.

        It keeps its index, if that is above the last one's. Without a time it gets index / `fps`.
        """
        if self._color and frame.color_view is None:
            raise BonecastError("the frame has no colour camera; leave out `color`")
        cameras = frame.camera, frame.color_camera if self._color else None
        if self._cameras is None:
            self._begin(frame)
            self._cameras = cameras
        if cameras != self._cameras:
            raise BonecastError("the camera's intrinsics changed; record the rest to a new folder")
        self._number = max(frame.index or 0, self._number + 1)
        time = float(frame.time) if frame.has_time else self._number / (self._fps or 1)
        with (self._folder / TIMES_FILE).open("a", encoding="utf-8") as times:
            times.write(f"{self._number},{time!r}\n")
        if frame.pose is not None or self._has_poses:
            self._write_pose(time, frame.pose)
        path = self._folder / FRAMES_FOLDER / f"{self._number:06d}.png"
        self._pending.append(self._pool.submit(_save, path, encode_png, frame.millimetres.copy()))
        self.count += 1
        if self._color and (picture := frame.color) is not None:
            path = self._folder / COLOR_FOLDER / f"{path.stem}.jpg"
            self._pending.append(self._pool.submit(_save, path, _encode_jpeg, picture.copy()))
        while len(self._pending) > _BACKLOG:
            self._pending.popleft().result()

    def close(self) -> None:
        """Wait until every frame is on disk."""
        self._pool.shutdown()
        while self._pending:
            self._pending.popleft().result()

    def _write_pose(self, time: float, pose: np.ndarray | None) -> None:
        row = [math.nan] * 7 if pose is None else to_row(pose)
        header, self._has_poses = "" if self._has_poses else f"# {COLUMNS}\n", True
        with (self._folder / POSES_FILE).open("a", encoding="utf-8") as poses:
            poses.write(f"{header}{' '.join(map(repr, [time, *row]))}\n")

    def _begin(self, frame: DepthFrame) -> None:
        (self._folder / FRAMES_FOLDER).mkdir(parents=True)
        _write_camera(self._folder, frame.camera, fps=self._fps, depth_scale=MILLIMETRE)
        (self._folder / TIMES_FILE).write_text("frame,time\n", encoding="utf-8")
        if self._color and (view := frame.color_view):
            (self._folder / COLOR_FOLDER).mkdir()
            _write_camera(self._folder / COLOR_FOLDER, view.camera, pose=view.pose.tolist())


def checked_empty(folder: Path) -> Path:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BonecastError(f"{folder} exists already; give a new or empty folder")
    return folder


def _write_camera(folder: Path, camera: Camera, **more: Any) -> None:
    spec = {key: value for key, value in asdict(camera).items() if value or key in ("cx", "cy")}
    (folder / CAMERA_FILE).write_text(json.dumps(spec | more) + "\n", encoding="utf-8")


def _encode_jpeg(picture: np.ndarray) -> bytes:
    from PIL import Image

    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=_QUALITY)
    return file.getvalue()


def _save(path: Path, encode: Callable[[np.ndarray], bytes], image: np.ndarray) -> None:
    draft = path.with_name(f".{path.name}")  # hidden from readers until it is whole
    try:
        draft.write_bytes(encode(image))
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise BonecastError(
            f"cannot write {path} ({error.strerror}); free space, or use another disk"
        ) from error


def clip_folder(folder: Path, camera: int) -> Path:
    return folder / f"camera-{camera}"


class RigWriter(Closing):
    """A `ClipWriter` for each camera, in a new or empty folder. Use it in a `with` block.

    Args:
        poses: Each camera's, or None if the rig has not been calibrated.
        is_synchronised: Whether the frames' times are on one clock.

    Attributes:
        count: The moments taken so far.
    """

    def __init__(
        self,
        folder: Path,
        poses: Sequence[np.ndarray | None],
        *,
        fps: float,
        is_synchronised: bool,
        color: bool = False,
    ) -> None:
        self._folder, self._poses, self._fps, self.count = checked_empty(folder), poses, fps, 0
        self._offset, self._color = 0.0 if is_synchronised else None, color
        self._writers: dict[int, ClipWriter] = {}
        self._cleanup = ExitStack()

    def write(self, moment: Moment) -> None:
        """The rig file lists the cameras that have sent a frame, so that it always plays."""
        for n, frame in enumerate(moment):
            if frame is None:
                continue
            if is_new := n not in self._writers:
                writer = ClipWriter(clip_folder(self._folder, n), fps=self._fps, color=self._color)
                self._writers[n] = self._cleanup.enter_context(writer)
            self._writers[n].write(frame)
            if is_new:
                numbers = sorted(self._writers)
                clips = [str(clip_folder(self._folder, k).absolute()) for k in numbers]
                cameras = [RigCamera(clip, time_offset=self._offset) for clip in clips]
                write_rig(self._folder / RIG_FILE, [self._poses[k] for k in numbers], cameras)
        self.count += 1

    def close(self) -> None:
        self._cleanup.close()
