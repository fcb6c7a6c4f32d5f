"""Open a rig's sources, be they recordings or cameras."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.sources.rig.file import RigCamera
from bonecast.sources.rig.live import LiveRig
from bonecast.sources.rig.recording import RigRecording
from bonecast.sources.rig.stored import StoredRig
from bonecast.system.errors import BonecastError
from bonecast.system.files import is_among

Source = str | os.PathLike[str]
_LIVE_OPTIONS = ("serial", "resolution", "reconnect")


def open_rig(
    poses: np.ndarray | None,
    cameras: Sequence[RigCamera],
    sources: Sequence[Source] | None,
    options: Mapping[str, Any],
    *,
    file: Path | None = None,
    synchronise: Callable[[StoredRig], None] | None = None,
) -> RigRecording:
    """See `Rig.open`. Without `poses`, it cannot be tracked. `synchronise` lines up recordings."""
    shared = dict(options)
    span = shared.pop("start", 0.0), shared.pop("end", None)
    if sources:
        if isinstance(sources, str) or len(sources) != len(cameras):
            raise BonecastError(
                f"the rig has {len(cameras)} cameras; give a source for each in the same order, "
                "or none to use the rig's own"
            )
        cameras = list(map(_with_source, cameras, sources))
    cameras = [replace(camera, options={**camera.options, **shared}) for camera in cameras]
    names = [(c.source, c.options.get("serial"), c.options.get("topic")) for c in cameras]
    for n, (source, _, _) in enumerate(names):
        if source is None:
            raise BonecastError(f"camera {n} of the rig names no source; give one for each camera")
        if names.index(names[n]) < n:
            hint = f", like {source.partition(':')[0]}:SERIAL" if cameras[n].is_live else ""
            raise BonecastError(f"{source} is in the rig twice; give each camera its own{hint}")
    placed = np.tile(np.eye(4), (len(cameras), 1, 1)) if poses is None else poses
    if all(camera.is_live for camera in cameras):
        return LiveRig(placed, cameras, file, *span)
    if any(camera.is_live for camera in cameras):
        raise BonecastError("the rig has both live cameras and recordings; give only one kind")
    recording = StoredRig(placed, cameras, file, *span)
    try:
        if synchronise:
            synchronise(recording)
    except BaseException:
        recording.close()
        raise
    return recording


def _with_source(camera: RigCamera, source: Source) -> RigCamera:
    """Another take has its own time offset, and a recording has no use for a device's options."""
    name = source if isinstance(source, str) else str(Path(source).absolute())
    changed = replace(camera, source=name)
    if camera.source and not changed.is_live and is_among(Path(name), [Path(camera.source)]):
        return changed
    unwanted = (*_LIVE_OPTIONS, "rate") if camera.is_live and not changed.is_live else ()
    options = {key: value for key, value in camera.options.items() if key not in unwanted}
    return replace(changed, options=options, time_offset=None)
