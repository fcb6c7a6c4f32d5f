"""One depth image, or a folder of them."""

import math
import os
from bisect import bisect_left
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from bonecast.geometry.rigid import checked_pose
from bonecast.scene.camera import Camera
from bonecast.scene.registration import PlacedCamera, registered_camera
from bonecast.scene.table import read_rows
from bonecast.scene.timestamps import (
    epoch_unit,
    matching_unit,
    measure_rate,
    to_seconds,
    typical_step,
)
from bonecast.sources.color import COLOR_FOLDER, COLOR_SUFFIXES, decode_picture, picture_size
from bonecast.sources.formats import RECORDING_SUFFIXES
from bonecast.sources.freenect_dump import DUMP_INDEX
from bonecast.sources.images import IMAGE_SUFFIXES, read_image, read_pgm
from bonecast.sources.intrinsics import CAMERA_FILE, EXAMPLE, TUM_UNIT, read_calibration
from bonecast.sources.labels import COUNTS_FILE, JOINTS_FILE, PARTS_FOLDER
from bonecast.sources.loose import FRAMES_FOLDER, LooseReader
from bonecast.sources.reader import Frames, Stored, one_line
from bonecast.sources.series import Series, list_series
from bonecast.sources.text_files import read_object
from bonecast.sources.trajectory import POSES_FILE
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

TIMES_FILE = "times.csv"

_TUM_LIST, _TUM_POSES, _TUM_TITLE = "depth.txt", "groundtruth.txt", "# depth maps"
_SAME_RATE = 0.25  # how far `rate` may be from that of the frames' own times
_LEAST_CLOCK_STEP = 10  # names that rise by less count frames: as ms it would be over 100 fps
_FIRST_PICTURE = 100  # frames, of which one must have a picture
_GREATEST_STRIDE = 1000  # of a clip that keeps every nth frame


class ImageReader(LooseReader):
    """A single image, or the depth images in a folder's `depth/` or else in the folder itself."""

    kind = "images"
    loads_in_parallel = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._files: Series | list[Path] = [path]
        self._numbers = np.zeros(1, int)
        self._times: np.ndarray | None = None  # in the files' own unit until `choose_rate`
        self._times_from = f"the file names in {path}"
        if path.is_dir():
            inner = path / FRAMES_FOLDER
            self._files = series = _depth_series(inner if inner.is_dir() else path)
            self._numbers, self._times = series.numbers, series.timestamps
        self.count = len(self._files)
        names = JOINTS_FILE, COUNTS_FILE, TIMES_FILE, POSES_FILE, _TUM_LIST, _TUM_POSES
        self._sidecars += [self.home / name for name in names]
        self._read_times()
        if self._files[0].suffix.lower() == ".pgm":
            with self._files[0].open("rb") as file:
                if read_pgm(file, self._files[0]).is_disparity and self.unit in (None, "usual"):
                    self.kind, self.unit, self.nominal = "libfreenect PGM", "disparity", "kinect1"

    def frames(self, position: int = 0) -> Frames:
        times = self._numbers if self._times is None else self._times
        for at in range(position, len(self._files)):
            load, color = partial(read_image, self._files[at]), partial(self._picture, at)
            yield Stored(int(self._numbers[at]), float(times[at]), load, color=color)

    def find_color(self, depth: Camera, fps: float) -> PlacedCamera | None:
        if not (folder := self.home / COLOR_FOLDER).is_dir():
            return None
        if (file := folder / CAMERA_FILE).exists():
            pose = read_object(file, EXAMPLE).get("pose", np.eye(4))
            camera = read_calibration(file).camera
            return PlacedCamera(camera, checked_pose(pose, f"the pose in {file}"))
        for at in range(min(len(self._files), _FIRST_PICTURE)):
            if found := self._picture_file(at):
                return PlacedCamera(registered_camera(depth, *picture_size(*found)))
        raise BonecastError(
            f"{folder} has no {self._files[0].stem}.jpg or .png; name each picture as its depth is"
        )

    def choose_rate(self, rate: float | None, stated: float | None) -> float | None:
        fps = super().choose_rate(rate, stated)
        if self._times is None:
            if fps and (unit := self._unit_of_names(fps)):
                self._times, self._numbers = self._numbers / unit, np.arange(len(self._files))
        elif fps == 0:  # stills
            self._times = self._times / (epoch_unit(self._times) or 1) if rate is None else None
        elif rate is None:
            self._times = self._seconds(self._times, fps)
            fps = fps or measure_rate(self._times)
        else:
            self._times = self._times_at_rate(self._times, rate)
        self.timed = self._times is not None
        return fps

    def owns(self, path: Path) -> bool:
        if (is_listed := super().owns(path)) or not self.path.is_dir():
            return is_listed
        target, inner = Path(os.path.realpath(path)), self.path / FRAMES_FOLDER
        # Making a `depth/` would hide the frames that lie beside it.
        if not inner.exists() and is_among(inner, target.parents):
            return True
        folders = [self._files[0].parent, self.home / PARTS_FOLDER]
        is_image = target.suffix.lower() in IMAGE_SUFFIXES and is_among(target.parent, folders)
        is_image |= is_among(target.parent, [self.home / COLOR_FOLDER])
        return is_image or is_among(target, [self.path / DUMP_INDEX])

    def _picture(self, at: int) -> np.ndarray | None:
        return decode_picture(*found) if (found := self._picture_file(at)) else None

    def _picture_file(self, at: int) -> tuple[bytes, Path] | None:
        stem = self._files[at].stem
        for name, suffix in product((stem, stem.replace("depth", "color")), COLOR_SUFFIXES):
            if (file := self.home / COLOR_FOLDER / f"{name}{suffix}").is_file():
                try:
                    return file.read_bytes(), file
                except OSError as error:
                    raise BonecastError(
                        f"cannot read {file} ({error.strerror}); check that you may read it"
                    ) from None
        return None

    def _seconds(self, timestamps: np.ndarray, fps: float | None) -> np.ndarray:
        fix = "correct the times, or give `rate`: frames a second, or 0 for stills"
        return to_seconds(timestamps, self._times_from, fix, fps=fps, numbers=self._numbers)

    def _times_at_rate(self, timestamps: np.ndarray, rate: float) -> np.ndarray | None:
        """Seconds, if the frames' own times agree with `rate`. None if they are of no use."""
        try:
            times = self._seconds(timestamps, rate)
        except BonecastError:
            return None
        own = 1 / (typical_step(times, self._numbers) or 1 / rate)
        if abs(own / rate - 1) <= _SAME_RATE:
            return times
        if self.fps == 0:  # the times of stills mean nothing
            return None
        raise BonecastError(
            f"{self.path} has its own frame times, at {own:.4g} frames a second; leave out `rate`"
        )

    def _unit_of_names(self, fps: float) -> float | None:
        """Ticks a second, if the numbers in the names are a clock's and not frame numbers."""
        step, steps = typical_step(self._numbers), np.diff(self._numbers)
        if step is None or step < _LEAST_CLOCK_STEP:
            return None
        if unit := matching_unit(step, fps):
            return unit
        is_strided = np.gcd.reduce(steps) == steps.min()
        is_steady = len(steps) > 3 and np.mean(np.abs(steps / step - 1) < 0.5) > 0.75
        if step > _GREATEST_STRIDE or (is_steady and not is_strided):
            raise BonecastError(
                f"{self._times_from} rise by about {step:.0f}, like times, but not at {fps:g} "
                f"frames a second; give their true `rate`, 0 for stills, or add a {TIMES_FILE}"
            )
        return None

    def _read_times(self) -> None:
        ours, tum = self.home / TIMES_FILE, self.home / _TUM_LIST
        if self.path.is_dir() and ours.exists() and (self.home / CAMERA_FILE).exists():
            self._times, self._times_from = self._our_times(ours), str(ours)
            self._note_trajectory(POSES_FILE)
        elif tum.exists():
            try:
                self._read_tum(tum)
            except KeyError as error:
                raise _lacks_times(tum, f"no line for {error}") from None
            except ValueError as error:
                raise _lacks_times(tum, one_line(error)) from None

    def _note_trajectory(self, name: str) -> None:
        if self.path.is_dir() and (self.home / name).exists():
            self.trajectory = self.home / name

    def _our_times(self, file: Path) -> np.ndarray:
        numbers = self._numbers.data
        times, left = np.full(len(numbers), np.nan), len(numbers)
        for row in read_rows(file, ("frame", "time")):
            number, time = row.whole("frame"), row.number("time")
            if (at := bisect_left(numbers, number)) == len(numbers) or numbers[at] != number:
                continue
            if math.isnan(time) or not math.isnan(times[at]):
                raise row.error(f"frame {number} needs exactly one time; give it in seconds")
            times[at], left = time, left - 1
            if not left:  # a full disk can leave a broken line for a frame that was never saved
                return times
        raise _lacks_times(file, f"no line for {numbers[int(np.isnan(times).argmax())]}")

    def _read_tum(self, file: Path) -> None:
        lines = file.read_text(encoding="utf-8-sig").strip().splitlines()
        if lines and lines[0].strip() == _TUM_TITLE:  # others borrow the layout, but not the unit
            self.kind, self.nominal = "TUM RGB-D", "tum"
            self._note_trajectory(_TUM_POSES)
            self.unit = TUM_UNIT if self.unit in (None, "usual") else self.unit
        if self._times is None and self.path.is_dir():
            rows = (line.split(maxsplit=1) for line in lines if line.strip() and line[0] != "#")
            times = {Path(name.strip()).name: float(time) for time, name in rows}
            self._times = np.array([times[self._files[at].name] for at in range(len(self._files))])
            self._times_from = str(file)


def _lacks_times(listing: Path, cause: str) -> BonecastError:
    return BonecastError(
        f"{listing} does not give every frame's time ({cause}); restore it, or delete it"
    )


def _depth_series(folder: Path) -> Series:
    """The one series that is depth, among any colour and infrared images."""
    found = list_series(folder)
    if not found:
        raise BonecastError(f"{folder} has no numbered depth images; {_advice(folder)}")
    if len(found) > 1:
        found = [series for series in found if _holds_depth(series)] or found[:1]
        found = [series for series in found if "depth" in series.pattern.lower()] or found
    if len(found) > 1:
        raise BonecastError(
            f"{folder} holds more than one series of depth images, {found[0][0].name} and "
            f"{found[1][0].name}; move one of them to a folder of its own"
        )
    found[0].check_unique()
    return found[0]


def _advice(folder: Path) -> str:
    if inner := min(folder.glob(f"*/{CAMERA_FILE}"), default=None):
        return f"give one of the clips in it, such as {inner.parent}"
    files = (file for suffix in RECORDING_SUFFIXES for file in folder.glob(f"*{suffix}"))
    if file := min(files, default=None):
        return f"give one of the recordings in it, such as {file}"
    return "put the depth frames there as 000000.png, 000001.png and so on, or give one file"


def _holds_depth(series: Series) -> bool:
    for position in {0, len(series) - 1}:  # one damaged file must not hide a series
        try:
            read_image(series[position])
        except BonecastError:
            continue
        return True
    return False


def find_clips(folder: str | os.PathLike[str]) -> list[Path]:
    """The folders at or below `folder` that hold a `camera.json`, sorted by path."""
    root = Path(folder)
    if not root.is_dir():
        raise BonecastError(f"{root} is not a folder; give a clip, or a folder of clips")
    return sorted(_walk(root, set()))


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Follows links, but enters no folder twice and does not look inside a clip."""
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    if (folder / CAMERA_FILE).exists():
        yield folder
        return
    for child in sorted(folder.iterdir()):
        if child.is_dir() and not child.name.startswith("."):
            yield from _walk(child, visited)
