"""Tracks as an xarray dataset, in the layout of the `movement` package."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from bonecast.scene.skeleton import JOINT_COUNT, JOINTS
from bonecast.scene.track import Track
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    import xarray

_MOST_SKELETONS = 3_000_000  # with the empty places, of 320 bytes each


def to_xarray(tracks: Track | Iterable[Track] | Mapping[int, Track]) -> "xarray.Dataset":
    """`position` by time, space, keypoint and individual, and `confidence` by all but space.

    There is a time for every frame from the first to the last, with NaN where somebody is absent.
    Positions are in metres, in the axes that the attribute `axes` names.

    Raises:
        BonecastError: xarray is not installed, or the tracks are not of one recording.
    """
    try:
        import xarray
    except ImportError:
        raise BonecastError(
            'a dataset needs the xarray extra; in the Bonecast folder, pip install ".[xarray]"'
        ) from None

    given = tracks.values() if isinstance(tracks, Mapping) else tracks
    people = [given] if isinstance(given, Track) else list(given)
    names = [f"id_{track.person}" for track in people]
    if not people:
        raise BonecastError("there are no tracks, so there is no dataset")
    if len(set(names)) < len(names) or len({track.space for track in people}) > 1:
        raise BonecastError("these tracks share an id or differ in space; give one recording's")
    known, firsts = np.unique(np.concatenate([track.frames for track in people]), return_index=True)
    if (count := int(known[-1] - known[0]) + 1) * len(people) > _MOST_SKELETONS:
        raise BonecastError(
            f"{count:,} frames of {len(people)} people are over {_MOST_SKELETONS:,} skeletons; "
            "give fewer tracks, or a part of the recording"
        )
    seconds = np.concatenate([track.times for track in people])[firsts]
    times = np.interp(np.arange(count), known - known[0], seconds)
    position = np.full((count, 3, JOINT_COUNT, len(people)), np.nan, np.float32)
    confidence = np.full((count, JOINT_COUNT, len(people)), np.nan, np.float32)
    for column, track in enumerate(people):
        position[track.frames - known[0], ..., column] = track.positions.swapaxes(1, 2)
        confidence[track.frames - known[0], :, column] = track.confidence
    attributes = {"source_software": "Bonecast", "ds_type": "poses", "time_unit": "seconds"}
    rate = {}
    if people[0].about.is_stills or not times[-1] > times[0]:
        times, attributes["time_unit"] = known[0] + np.arange(count), "frames"
    else:
        rate["fps"] = people[0].about.fps or round((count - 1) / float(np.ptp(times)), 3)
    return xarray.Dataset(
        {
            "position": (("time", "space", "keypoint", "individual"), position),
            "confidence": (("time", "keypoint", "individual"), confidence),
        },
        {"time": times, "space": list("xyz"), "keypoint": list(JOINTS), "individual": names},
        attributes | rate | {"space_unit": "metres", "axes": people[0].space},
    )
