"""3D skeletons from any depth camera, on a plain CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from bonecast.errors import BonecastError
from bonecast.skeleton import BONES, JOINTS, PARTS

if TYPE_CHECKING:
    from bonecast.camera import Camera
    from bonecast.export import Track, read_tracks
    from bonecast.floor import Floor
    from bonecast.frame import DepthFrame
    from bonecast.motion.forecast import Forecast
    from bonecast.motion.offline import smooth_offline
    from bonecast.motion.predictor import Predictor
    from bonecast.scene import Body, Scene
    from bonecast.sources import open_depth
    from bonecast.tells.live import Tells
    from bonecast.tracker import Tracker

__all__ = [
    "BONES",
    "JOINTS",
    "PARTS",
    "Body",
    "BonecastError",
    "Camera",
    "DepthFrame",
    "Floor",
    "Forecast",
    "Predictor",
    "Scene",
    "Tells",
    "Track",
    "Tracker",
    "open_depth",
    "read_tracks",
    "smooth_offline",
]

# Imported on first use, so that the command's help and errors do not wait for Numba.
_HOMES = {
    "Body": "scene",
    "Camera": "camera",
    "DepthFrame": "frame",
    "Floor": "floor",
    "Forecast": "motion.forecast",
    "Predictor": "motion.predictor",
    "Scene": "scene",
    "Tells": "tells.live",
    "Track": "export",
    "Tracker": "tracker",
    "open_depth": "sources",
    "read_tracks": "export",
    "smooth_offline": "motion.offline",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'bonecast' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"bonecast.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
