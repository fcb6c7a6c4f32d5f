"""MediaPipe Pose, the yardstick of `speed.py`, in an environment of its own.

It works on colour, so it is a peer for speed only. It follows one person in a 640x480 photo.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
WARM_UP = 20  # frames at the start of each turn that are not counted

_LITE = "pose_landmark_lite.tflite"
_LITE_PACKAGE = "@mediapipe/pose@0.5.1675469404"  # Google's, with the same full model as PyPI's


class Peer:
    """Installs MediaPipe in `folder` if need be.

    Attributes:
        milliseconds: Of each frame so far, for the default model and, if it can be had, the lite.
    """

    def __init__(self, folder: Path) -> None:
        self._python = folder / "bin" / "python"
        if not self._python.exists():
            subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [self._python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        if subprocess.run([*install, "-r", HERE / "peer-requirements.txt"]).returncode:
            sys.exit("MediaPipe did not install; version 0.10.14 needs Python 3.12 or earlier")
        self.milliseconds: dict[str, list[float]] = {"MediaPipe": []}
        if _has_lite(next(folder.glob("lib/*/site-packages/mediapipe/modules/pose_landmark"))):
            self.milliseconds["MediaPipe lite"] = []

    def take_turn(self, frames: int) -> None:
        """On this thread's cores."""
        for complexity, times in zip((1, 0), self.milliseconds.values(), strict=False):
            command = [self._python, HERE / "peer_mediapipe.py", complexity, WARM_UP, frames]
            result = subprocess.run(list(map(str, command)), capture_output=True)
            if result.returncode:
                sys.exit(f"MediaPipe failed:\n{result.stderr.decode()}")
            times += json.loads(result.stdout.splitlines()[-1])


def _has_lite(models: Path) -> bool:
    """PyPI's package lacks the lightest model, so it is taken from npm's."""
    if not (models / _LITE).exists() and shutil.which("npm"):
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(["npm", "pack", "--silent", _LITE_PACKAGE], cwd=scratch, stdout=2)
            for path in Path(scratch).glob("*.tgz"):
                with tarfile.open(path) as package:
                    (models / _LITE).write_bytes(package.extractfile(f"package/{_LITE}").read())
    if not (models / _LITE).exists():
        print("MediaPipe's lite model is left out: it is fetched with npm", file=sys.stderr)
    return (models / _LITE).exists()
