"""Put recordings of one take on one clock, by how people move in them."""

import logging
import os
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from itertools import combinations, permutations

from bonecast.calibration.adjustment import between
from bonecast.calibration.matching import LEAST_SCORE, find_links, find_offset, is_alike, match
from bonecast.calibration.sightings import Observer, Sightings
from bonecast.sources.rig.stored import StoredRig
from bonecast.system.errors import BonecastError

_LOOKS = (10, 20, 40, 80)  # seconds of each recording after which its offset is sought
_FORGIVING = 0.1  # metres at which two views of a joint still agree, given a rough calibration

_log = logging.getLogger("bonecast")


def synchronise(rig: StoredRig, model: str | os.PathLike[str] | None = None) -> None:
    """Find the offsets that are not given, from how people move.

    Raises:
        BonecastError: The people show that the sources are in another order than the cameras.
    """
    known = [n for n, c in enumerate(rig.cameras) if n == 0 or c.time_offset is not None]
    if len(known) == len(rig.cameras):
        return
    with ExitStack() as stack:
        watches = [
            stack.enter_context(closing(_watch(rig, n, model))) for n in range(len(rig.cameras))
        ]
        for observers in zip(*watches, strict=True):
            if rig.is_stills:
                _check_order(rig, [each.sightings(False) for each in observers], [0])
                return
            sightings = [each.sightings(True) if each.is_video else None for each in observers]
            for other in known:  # which grows, so that a chain is followed
                for n, own in enumerate(sightings):
                    if n not in known and own and (theirs := sightings[other]):
                        pose = between(rig.poses, n, other)
                        likely = rig.offsets[n] - rig.offsets[other]
                        if (offset := find_offset(own, theirs, pose, likely)) is not None:
                            rig.offsets[n] = rig.offsets[other] + offset
                            known.append(n)
            if len(known) == len(rig.cameras):
                break
    _check_order(rig, sightings, known)
    for n, recording in enumerate(rig.recordings):
        if n not in known:
            _log.warning(
                f"{recording.path} shares too little movement with the others to find when it "
                f"was recorded, so {rig.offsets[n]:.3f} s is added to its times. If that is wrong, "
                "give its time_offset in the rig file."
            )
    rig.measure()


def _check_order(rig: StoredRig, sightings: Sequence[Sightings | None], known: list[int]) -> None:
    """Refuse two sources whose people agree where other cameras stand, but not where theirs do."""
    seeing = {n: own for n, own in enumerate(sightings) if own and (own.ids >= 0).any()}
    for (a, one), (b, other) in combinations(seeing.items(), 2):
        if a in known and b in known:
            continue
        links = find_links(one, other)
        if not links or (best := links[0]).score < LEAST_SCORE:
            continue
        given = best._replace(pose=between(rig.poses, a, b))
        if is_alike(best, given) or match(one, other, given, _FORGIVING).score > best.score / 3:
            continue
        for i, j in permutations(range(len(rig.poses)), 2):
            if is_alike(best, best._replace(pose=between(rig.poses, i, j))):
                raise BonecastError(
                    f"{rig.recordings[a].path} and {rig.recordings[b].path} are given as cameras "
                    f"{a} and {b}, but show people as cameras {i} and {j} would; give the sources "
                    "in the order of the rig's cameras"
                )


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
