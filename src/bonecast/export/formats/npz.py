"""Plain NumPy arrays in one `.npz` file, with a row for each person in each frame."""

from collections.abc import Iterator
from typing import BinaryIO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy

from bonecast.export.spooled import SpooledWriter
from bonecast.export.writer import Destination, WriteOptions, camera_of
from bonecast.scene.anatomy import box_around
from bonecast.scene.scene import Scene
from bonecast.scene.skeleton import BONES, JOINT_COUNT, JOINTS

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
_OTHER_BYTES = 16_384  # of a file with no rows, at most


class NpzWriter(SpooledWriter):
    """Each array of a zip file is written whole, so the file cannot be added to."""

    def __init__(self, path: Destination | None, options: WriteOptions) -> None:
        self._about = about = options.about
        row = np.dtype(_FIELDS + _AHEAD_FIELDS * (about.ahead is not None))  # type: ignore
        super().__init__(path, row, options.space or "camera", about.ahead)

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
        if len(rows):
            self._keep(rows, rows.nbytes + (0 if self._count else _OTHER_BYTES))

    def _assemble(self, file: BinaryIO, count: int) -> Iterator[None]:
        facts = {"joints": JOINTS, "bones": BONES, "space": self.space}
        stated = {"fps": self._about.fps, "ahead": self.ahead}
        with ZipFile(file, "w") as archive:
            for name, value in (facts | stated).items():
                with archive.open(f"{name}.npy", "w") as entry:
                    npy.write_array(entry, np.array(np.nan if value is None else value))
            for name in self._row.names or ():
                kind = self._row[name]
                shape = count, *kind.shape
                header = {"descr": kind.base.str, "fortran_order": False, "shape": shape}
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    npy.write_array_header_1_0(entry, header)
                    for rows in self._chunks(0, count):
                        entry.write(rows[name].tobytes())
                        yield
