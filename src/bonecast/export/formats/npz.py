"""Plain NumPy arrays in one `.npz` file, with a row for each person in each frame."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from bonecast.export.files import no_room, plain_file
from bonecast.export.writer import Destination, WriteOptions, Writer, camera_of
from bonecast.scene.anatomy import box_around
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import BONES, JOINT_COUNT, JOINTS
from bonecast.system.errors import BonecastError

_POSE = ("f4", (JOINT_COUNT, 3))
_FIELDS = [
    ("frame", "i8"),
    ("time", "f8"),
    ("person", "i8"),
    ("positions", *_POSE),
    ("confidence", "f4", JOINT_COUNT),
    ("seen", "?", JOINT_COUNT),
    ("pixels", "f4", (JOINT_COUNT, 2)),
    ("box", "f4", 4),
]
_AHEAD_FIELDS = [("velocities", *_POSE), ("predicted", *_POSE)]
_BLOCK = 4096  # rows


class NpzWriter(Writer):
    """The rows wait in a temporary file, since each array of a zip file is written whole."""

    def __init__(self, path: Destination | None, options: WriteOptions) -> None:
        super().__init__(options.space or "camera", options.about.ahead)
        self._about, self._path, self._count = options.about, plain_file(path), 0
        self._row = np.dtype(_FIELDS + _AHEAD_FIELDS * (self.ahead is not None))  # type: ignore
        self._output = self._claim(self._path)
        self._rows = self._held.enter_context(TemporaryFile(buffering=0, dir=self._path.parent))  # noqa: SIM115

    def written(self) -> list[str]:
        return [str(self._path)]

    def _add(self, scene: Scene) -> None:
        rows = np.zeros(len(scene.bodies), self._row)
        rows["pixels"] = rows["box"] = np.nan
        for row, body in zip(rows, scene.bodies, strict=True):
            row["frame"], row["time"], row["person"] = scene.index, scene.time, body.id
            row["positions"], row["confidence"] = body.positions, body.confidence
            row["seen"] = body.seen
            if self.ahead is not None:
                row["velocities"], row["predicted"] = body.velocities, body.predict(self.ahead)
        if camera := camera_of(scene, self._about):
            for row, body in zip(rows, scene.in_space("camera").bodies, strict=True):
                row["pixels"] = camera.pixels_of(body.positions)
                row["box"] = box_around(body.positions, camera)
        data = rows.tobytes()
        try:
            while data:
                data = data[self._rows.write(data) :]
        except OSError as error:
            raise no_room(self._path, error) from error
        self._count += len(rows)

    def _save(self) -> None:
        facts = {"joints": JOINTS, "bones": BONES, "space": self.space}
        stated = {"fps": self._about.fps, "ahead": self.ahead}
        try:
            with self._output.rewritten() as file, ZipFile(file, "w") as archive:
                for name, value in (facts | stated).items():
                    with archive.open(f"{name}.npy", "w") as entry:
                        npy.write_array(entry, np.array(np.nan if value is None else value))
                for name in self._row.names or ():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                        self._copy(name, entry)
        except OSError as error:
            raise no_room(self._path, error) from error

    def _copy(self, name: str, entry: IO[bytes]) -> None:
        kind = self._row[name]
        header = {
            "descr": kind.base.str,
            "fortran_order": False,
            "shape": (self._count, *kind.shape),
        }
        npy.write_array_header_1_0(entry, header)
        self._rows.seek(0)
        for start in range(0, self._count, _BLOCK):
            data = self._rows.read(min(self._count - start, _BLOCK) * self._row.itemsize)
            entry.write(np.frombuffer(data, self._row)[name].tobytes())

    def _finish(self) -> None:
        self._save()
        self._output.finish()

    def _abandon(self) -> list[Path]:
        if self._count and not self._output.pieces:
            with suppress(BonecastError):
                self._save()
        return [kept] if (kept := self._output.abandon()) else []
