"""Open a rig's sources, be they recordings or cameras."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.sources.rig.file import RigCamera
from bonecast.sources.rig.live import LiveRig
from bonecast.sources.rig.recording import RigRecording
from bonecast.sources.rig.stored import StoredRig
from bonecast.system.errors import BonecastError

Source = str | os.PathLike[str]
_LIVE_OPTIONS = ("serial", "resolution", "reconnect")


def open_rig(
    poses: np.ndarray | None,
    cameras: Sequence[RigCamera],
    sources: Sequence[Source] | None,
    options: Mapping[str, Any],
    file: Path | None = None,
) -> RigRecording:
    """See `Rig.open`. Without `poses`, it cannot be tracked. Recordings are not lined up yet."""
    shared = dict(options)
    span = shared.pop("start", 0.0), shared.pop("end", None)
    if "poses" in shared:
        raise BonecastError("a rig's cameras stand where its file says; leave out `poses`")
    if sources:
        if isinstance(sources, str) or len(sources) != len(cameras):
            raise BonecastError(
                f"the rig has {len(cameras)} cameras; give a source for each in the same order, "
                "or none to use the rig's own"
            )
        cameras = list(map(_with_source, cameras, _in_order(cameras, sources)))
    cameras = [replace(camera, options={**camera.options, **shared}) for camera in cameras]
    for n, camera in enumerate(cameras):
        if camera.source is None:
            raise BonecastError(f"camera {n} of the rig names no source; give one for each camera")
        topic = camera.options.get("topic")
        if any(camera.has_source_of(c) and c.options.get("topic") == topic for c in cameras[:n]):
            hint = f", like {camera.device[0]}:SERIAL" if camera.is_live else ""
            raise BonecastError(
                f"{camera.source} is in the rig twice; give each camera its own{hint}"
            )
    placed = np.tile(np.eye(4), (len(cameras), 1, 1)) if poses is None else poses
    if all(camera.is_live for camera in cameras):
        return LiveRig((placed, cameras, file, *span))
    if any(camera.is_live for camera in cameras):
        raise BonecastError("the rig has both live cameras and recordings; give only one kind")
    return StoredRig((placed, cameras, file, *span))


def _in_order(cameras: Sequence[RigCamera], sources: Sequence[Source]) -> list[str]:
    """A source that the rig names goes to its own camera, and the others fill the gaps in order."""
    left = [s if isinstance(s, str) else str(Path(s).absolute()) for s in sources]
    own = []
    for camera in cameras:
        own.append(next((s for s in left if camera.has_source_of(RigCamera(s))), None))
        if own[-1] is not None:
            left.remove(own[-1])
    return [left.pop(0) if source is None else source for source in own]


def _with_source(camera: RigCamera, source: str) -> RigCamera:
    """Another take has its own time offset, and a recording has no use for a device's options."""
    changed = replace(camera, source=source)
    if not changed.is_live and changed.has_source_of(camera):
        return changed
    unwanted = (*_LIVE_OPTIONS, "rate") if camera.is_live and not changed.is_live else ()
    options = {key: value for key, value in camera.options.items() if key not in unwanted}
    return replace(changed, options=options, time_offset=None)
