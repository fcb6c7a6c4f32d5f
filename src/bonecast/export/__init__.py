"""Tracked skeletons in files."""

from bonecast.export.csv_writer import CsvWriter
from bonecast.export.tracks import Track, read_tracks

__all__ = ["CsvWriter", "Track", "read_tracks"]
