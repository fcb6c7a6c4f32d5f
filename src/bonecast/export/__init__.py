"""Tracked skeletons in files, and over the network."""

from bonecast.export.csv_writer import CsvWriter
from bonecast.export.formats import open_writer
from bonecast.export.outputs import Outputs
from bonecast.export.readers.saved import SavedTracks, read_tracks
from bonecast.export.readers.selection import Selection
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
]
