"""The JSON of `offline_processor`, Microsoft's body tracking sample for Azure Kinect."""

import json
from itertools import pairwise

import numpy as np

from bonecast.export.writer import Destination, TextWriter
from bonecast.kinematics.kinect import AZURE_JOINTS, as_kinect
from bonecast.scene.body import Body
from bonecast.scene.scene import Scene

_TAIL = "\n]}\n"
_SIDE_CHAINS = (
    ("SPINE_CHEST", "CLAVICLE_{}", "SHOULDER_{}", "ELBOW_{}", "WRIST_{}", "HAND_{}", "HANDTIP_{}"),
    ("WRIST_{}", "THUMB_{}"),
    ("PELVIS", "HIP_{}", "KNEE_{}", "ANKLE_{}", "FOOT_{}"),
    ("NOSE", "EYE_{}", "EAR_{}"),
)
_CHAINS = [
    ["SPINE_CHEST", "SPINE_NAVEL", "PELVIS"],
    ["SPINE_CHEST", "NECK", "HEAD", "NOSE"],
    *([n.format(side) for n in chain] for side in ("LEFT", "RIGHT") for chain in _SIDE_CHAINS),
]


class AzureWriter(TextWriter):
    """Streams one JSON document, which is whole after every frame. Always in the camera's axes.

    The format cannot mark a missing joint, so a body with one is left out of its frame.

    Args:
        source: The name of the recording.
    """

    def __init__(self, path: Destination | None = None, *, source: str = "") -> None:
        start = {
            "k4abt_sdk_version": "bonecast",
            "source_file": source,
            "joint_names": AZURE_JOINTS,
            "bone_list": [pair for chain in _CHAINS for pair in pairwise(chain)],
        }
        super().__init__(path, json.dumps(start)[:-1] + ', "frames": [', "camera")

    def _add(self, scene: Scene) -> None:
        bodies = [_body(body) for body in scene.bodies if np.isfinite(body.positions).all()]
        entry = {
            "timestamp_usec": round(scene.time * 1e6),
            "frame_id": scene.index,
            "num_bodies": len(bodies),
            "bodies": bodies,
        }
        self._emit((",\n" if self._output.pieces else "\n") + json.dumps(entry), _TAIL)

    def _finish(self) -> None:
        self._emit("", _TAIL)
        super()._finish()


def _body(person: Body) -> dict[str, object]:
    body = as_kinect(person, "azure")
    assert body.orientations is not None
    return {
        "body_id": int(person.id) + 1,  # the SDK counts from 1
        "joint_positions": body.positions.round(3).tolist(),
        "joint_orientations": body.orientations.round(6).tolist(),
    }
