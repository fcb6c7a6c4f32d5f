"""COCO's results format for keypoints, which pycocotools scores."""

import math

import numpy as np

from bonecast.export.formats.jsonl import dumps
from bonecast.export.writer import Destination, TextWriter, WriteOptions, camera_of
from bonecast.kinematics.layouts import as_keypoints
from bonecast.scene.anatomy import box_around
from bonecast.scene.scene import Scene
from bonecast.system.errors import BonecastError

_TAIL = "\n]\n"


class CocoWriter(TextWriter):
    """Streams one JSON list, which is whole after every frame, of each person in the image."""

    def __init__(self, path: Destination | None, options: WriteOptions) -> None:
        super().__init__(path, "[", "camera")
        self._about = options.about

    def _add(self, scene: Scene) -> None:
        entries = []
        for body in scene.bodies:
            if (camera := camera_of(scene, self._about)) is None:
                raise BonecastError(
                    "COCO's keypoints are pixels, but these tracks do not say what camera saw "
                    "them; track one camera's depth, or convert its JSON Lines"
                )
            if np.isnan(box := box_around(body.positions, camera)).any():
                continue
            points = as_keypoints(body, "coco17", camera)
            assert points.pixels is not None
            rows = np.c_[points.pixels.round(2), points.confidence.astype(float).round(3)]
            rows[~np.isfinite(rows).all(axis=1)] = 0
            score = rows[:, 2].mean() * (1 if math.isnan(body.score) else body.score)
            entry = {
                "image_id": scene.index,
                "category_id": 1,
                "track_id": int(body.id),
                "score": round(float(score), 4),
                "bbox": np.r_[box[:2] + 0.5, box[2:] - box[:2]].round(2).tolist(),
                "keypoints": rows.ravel().tolist(),
                "derived": np.flatnonzero(points.derived).tolist(),
            }
            entries.append(dumps(entry))
        if entries:
            self._emit((",\n" if self._output.pieces else "\n") + ",\n".join(entries), _TAIL)

    def _finish(self) -> None:
        self._emit("", _TAIL)
        super()._finish()
