"""Tracked skeletons in files, and over the network."""

from importlib import import_module
from typing import TYPE_CHECKING

from bonecast.export.formats import open_writer

if TYPE_CHECKING:
    from bonecast.export.dataset import to_xarray
    from bonecast.export.formats.csv import CsvWriter
    from bonecast.export.outputs import Outputs
    from bonecast.export.saved import SavedTracks, read_tracks
    from bonecast.export.selection import Selection
    from bonecast.export.writer import Writer
    from bonecast.scene.track import About, Track

__all__ = [
    "About",
    "CsvWriter",
    "Outputs",
    "SavedTracks",
    "Selection",
    "Track",
    "Writer",
    "open_writer",
    "read_tracks",
    "to_xarray",
]

# Imported on first use, since the command's help reads the table of formats.
_HOMES = {
    "export.dataset": ["to_xarray"],
    "export.formats.csv": ["CsvWriter"],
    "export.outputs": ["Outputs"],
    "export.saved": ["SavedTracks", "read_tracks"],
    "export.selection": ["Selection"],
    "export.writer": ["Writer"],
    "scene.track": ["About", "Track"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"bonecast.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
