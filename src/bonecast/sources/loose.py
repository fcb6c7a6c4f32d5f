"""Images and arrays, which rely on files beside them for their intrinsics and unit."""

from pathlib import Path

from bonecast.scene.camera import Camera
from bonecast.sources.intrinsics import CAMERA_FILE, Calibration, find_calibration, read_calibration
from bonecast.sources.reader import Reader, Size
from bonecast.system.files import is_among

FRAMES_FOLDER = "depth"


class LooseReader(Reader):
    """Takes a `camera.json`, or failing that another file of intrinsics, from the clip's folder.

    Attributes:
        home: That folder: the one that holds the frames, or the one above a `depth/`.
    """

    timed = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.home = path if path.is_dir() else path.parent
        if self.home.absolute().name == FRAMES_FOLDER and not (self.home / CAMERA_FILE).exists():
            self.home = self.home.absolute().parent
        self._sidecars = [self.home / CAMERA_FILE]
        if self._sidecars[0].exists():
            self._adopt(read_calibration(self._sidecars[0]))

    def find_camera(self, size: Size) -> Camera | None:
        if not self.camera and (calibration := find_calibration(self.home, size)):
            self._adopt(calibration)
        return self.camera

    def owns(self, path: Path) -> bool:
        # A `camera.json` among the frames would take the place of the one above them.
        nearer = (self.path if self.path.is_dir() else self.path.parent) / CAMERA_FILE
        return is_among(path, [self.path, nearer, *self._sidecars])

    def _adopt(self, calibration: Calibration) -> None:
        self.camera = calibration.camera
        self.unit = self.unit or calibration.unit
        self.fps = calibration.fps if self.fps is None else self.fps
        self._sidecars += [calibration.file] if calibration.file else []
