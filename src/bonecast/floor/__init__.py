"""The room: its floor, the world axes that stand on that, and where the camera has gone."""

from bonecast.floor.search import find_floor
from bonecast.scene.floor import Floor

__all__ = ["Floor", "find_floor"]
