"""Readers that turn recordings into `DepthFrame`s."""

import os
from pathlib import Path

from bonecast.errors import BonecastError
from bonecast.sources.folder import PngFolder, find_clips
from bonecast.sources.labels import read_joint_labels, read_people_counts
from bonecast.sources.recording import Recording

__all__ = ["Recording", "find_clips", "open_depth", "read_joint_labels", "read_people_counts"]


def open_depth(source: str | os.PathLike[str]) -> Recording:
    """Open a folder of numbered 16-bit PNGs, in millimetres, with its `camera.json`.

    Raises:
        BonecastError: The folder is no such recording. A fault in one frame is raised when
            iteration reaches that frame, after all the good ones before it.
    """
    path = Path(source)
    if not path.exists():
        raise BonecastError(f"{path} does not exist; give a folder of depth PNGs with camera.json")
    if not path.is_dir():
        raise BonecastError(f"{path} is a file; give a folder of depth PNGs with camera.json")
    return PngFolder(path)
