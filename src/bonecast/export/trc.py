"""TRC, the marker file of OpenSim."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from bonecast.export.opensim.setup import Setup
from bonecast.export.per_person import Encoder
from bonecast.scene.scene import Space
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS

_LABELS = "\t".join(["Frame#", "Time", *(f"{joint}\t\t" for joint in JOINTS)])
_AXES = "\t".join(["", "", *(f"{axis}{n + 1}" for n in range(JOINT_COUNT) for axis in "XYZ")])


class TrcEncoder(Encoder):
    """The joints as markers, in metres, with NaN in gaps.

    Args:
        space: The axes of the poses. In the world's, OpenSim's set-up goes beside the file.
        model: The OpenSim model to set up, from `read_model`. By default a simple one.
    """

    def __init__(
        self, name: str, fps: float, space: Space = "world", model: Element | None = None
    ) -> None:
        super().__init__(name, fps)
        self._space, self._setup = space, Setup(model)

    def write_companions(self, path: Path) -> str | None:
        return "OpenSim's set-up" if self._setup.write(path) else None

    def row(self, number: int, time: float, pose: np.ndarray) -> bytes:
        if self._space == "world":
            self._setup.add(number, time, pose)
        cells = (f"{n:z.5f}" if math.isfinite(n) else "NaN" for n in pose.ravel().tolist())
        return "\t".join([str(number), f"{time:z.6f}", *cells]).encode() + b"\n"

    def head(self, count: int) -> bytes:
        rate, frames = f"{self.fps:.8g}", f"{count:09d}"
        facts = {
            "DataRate": rate,
            "CameraRate": rate,
            "NumFrames": frames,
            "NumMarkers": str(JOINT_COUNT),
            "Units": "m",
            "OrigDataRate": rate,
            "OrigDataStartFrame": "1",
            "OrigNumFrames": frames,
        }
        title = f"PathFileType\t4\t(X/Y/Z)\t{'_'.join(self.name.split())}"
        lines = [title, "\t".join(facts), "\t".join(facts.values()), _LABELS, _AXES, "", ""]
        return "\n".join(lines).encode(errors="replace")
