"""3D skeletons from any depth camera, on a plain CPU."""

from importlib import import_module
from typing import TYPE_CHECKING

from bonecast.scene.skeleton import BONES, JOINTS, PARTS
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.calibration.rig import Rig
    from bonecast.events import Zone, Zones
    from bonecast.events.taught.gesture import Gesture
    from bonecast.events.taught.live import Gestures
    from bonecast.export import read_tracks
    from bonecast.floor import Floor
    from bonecast.forecast.predictor import Predictor
    from bonecast.forecast.tells.live import Tells
    from bonecast.scene.body import Body
    from bonecast.scene.camera import Camera
    from bonecast.scene.frame import DepthFrame
    from bonecast.scene.motion import Forecast
    from bonecast.scene.scene import Event, Scene
    from bonecast.scene.track import Track
    from bonecast.sources import open_depth
    from bonecast.tracking.offline import smooth_offline
    from bonecast.tracking.tracker import Tracker

__all__ = [
    "BONES",
    "JOINTS",
    "PARTS",
    "Body",
    "BonecastError",
    "Camera",
    "DepthFrame",
    "Event",
    "Floor",
    "Forecast",
    "Gesture",
    "Gestures",
    "Predictor",
    "Rig",
    "Scene",
    "Tells",
    "Track",
    "Tracker",
    "Zone",
    "Zones",
    "open_depth",
    "read_tracks",
    "smooth_offline",
]

# Imported on first use, so that the command's help and errors do not wait for Numba.
_HOMES = {
    "Body": "scene.body",
    "Camera": "scene.camera",
    "DepthFrame": "scene.frame",
    "Event": "scene.scene",
    "Floor": "floor",
    "Forecast": "scene.motion",
    "Gesture": "events.taught.gesture",
    "Gestures": "events.taught.live",
    "Predictor": "forecast.predictor",
    "Rig": "calibration.rig",
    "Scene": "scene.scene",
    "Tells": "forecast.tells.live",
    "Track": "scene.track",
    "Tracker": "tracking.tracker",
    "Zone": "events",
    "Zones": "events",
    "open_depth": "sources",
    "read_tracks": "export",
    "smooth_offline": "tracking.offline",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'bonecast' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"bonecast.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
