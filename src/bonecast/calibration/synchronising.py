"""Put recordings of one take on one clock, by how people move in them."""

import logging
import os
from collections.abc import Generator
from contextlib import ExitStack, closing

from bonecast.calibration.matching import find_offset
from bonecast.calibration.sightings import Observer
from bonecast.geometry import rigid
from bonecast.sources.rig.stored import StoredRig

_LOOKS = (10, 20, 40, 80)  # seconds of each recording after which its offset is sought

_log = logging.getLogger("bonecast")


def synchronise(rig: StoredRig, model: str | os.PathLike[str] | None = None) -> None:
    """Find the offsets that are not given, from how people move."""
    known = [n for n, c in enumerate(rig.cameras) if n == 0 or c.time_offset is not None]
    if rig.is_stills or len(known) == len(rig.cameras):
        return
    with ExitStack() as stack:
        watches = [
            stack.enter_context(closing(_watch(rig, n, model))) for n in range(len(rig.cameras))
        ]
        for observers in zip(*watches, strict=True):
            sightings = [each.sightings(True) if each.is_video else None for each in observers]
            for other in known:  # which grows, so that a chain is followed
                for n, own in enumerate(sightings):
                    if n not in known and own and (theirs := sightings[other]):
                        pose = rigid.invert(rig.poses[other]) @ rig.poses[n]
                        likely = rig.offsets[n] - rig.offsets[other]
                        if (offset := find_offset(own, theirs, pose, likely)) is not None:
                            rig.offsets[n] = rig.offsets[other] + offset
                            known.append(n)
            if len(known) == len(rig.cameras):
                break
    for n, recording in enumerate(rig.recordings):
        if n not in known:
            _log.warning(
                f"{recording.path} shares too little movement with the others to find when it "
                f"was recorded, so {rig.offsets[n]:.3f} s is added to its times. Check the "
                "order of the sources, or give its time_offset in the rig file."
            )
    rig.measure()


def _watch(
    rig: StoredRig, n: int, model: str | os.PathLike[str] | None
) -> Generator[Observer, None, None]:
    """What one camera has seen by each of `_LOOKS`."""
    observer, frames = Observer(model), enumerate(rig.own_frames(n))
    for look in _LOOKS:
        for number, (seconds, frame) in frames:
            observer.add(frame, number)
            if seconds >= look:
                break
        yield observer
