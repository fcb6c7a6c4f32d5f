"""A clip's `camera.json`."""

from pathlib import Path

from bonecast.camera import Camera
from bonecast.errors import BonecastError
from bonecast.sources.json_file import read_object

CAMERA_FILE = "camera.json"
EXAMPLE = '{"width": 640, "height": 480, "fx": 580, "fy": 580, "cx": 319.5, "cy": 239.5, "fps": 30}'

_INTRINSICS = ("width", "height", "fx", "fy", "cx", "cy")
_SLOWEST, _FASTEST = 1e-6, 1e6  # frames a second


def read_camera(path: Path) -> tuple[Camera, float]:
    """The camera and the frame rate in a `camera.json`. Unknown keys are ignored."""
    spec = read_object(path, EXAMPLE)
    if missing := [key for key in (*_INTRINSICS, "fps") if key not in spec]:
        raise BonecastError(f"{path} lacks {', '.join(missing)}; write it like {EXAMPLE}")
    fps = spec["fps"]
    if not isinstance(fps, float) or not (fps == 0 or _SLOWEST <= fps <= _FASTEST):
        raise BonecastError(
            f"{path}: fps is {fps!r}; give a plain number of frames a second, or 0 for stills"
        )
    distortion = () if spec.get("distortion") is None else spec["distortion"]
    try:
        return Camera(**{key: spec[key] for key in _INTRINSICS}, distortion=distortion), fps
    except BonecastError as error:
        raise BonecastError(f"{path}: {error}") from None
