"""The floor, and the world axes that stand on it."""

from bonecast.floor.search import find_floor
from bonecast.floor.watcher import FloorWatcher
from bonecast.scene.floor import Floor

__all__ = ["Floor", "FloorWatcher", "find_floor"]
