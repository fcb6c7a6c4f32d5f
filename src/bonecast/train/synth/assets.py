"""Bodies and poses for one split, prepared once and cached on disk."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from bonecast.system.files import cache_folder, read_arrays, write_arrays
from bonecast.train.synth.bodies import Bodies, sample_bodies
from bonecast.train.synth.mocap import read_poses

# The count and seed of each split's bodies. The splits share none.
_BODIES = {"train": (400, 1), "test": (100, 2)}
_CACHE_VERSION = 1


@dataclass(frozen=True)
class Assets:
    bodies: Bodies
    poses: np.ndarray
    pose_shares: np.ndarray


def load_bodies(split: str, report: Callable[[str, int, int], None]) -> Bodies:
    def make() -> dict[str, np.ndarray]:
        report("Making bodies, a few minutes the first time", 0, 1)
        bodies = sample_bodies(*_BODIES[split])
        report("Making bodies, a few minutes the first time", 1, 1)
        return {field.name: getattr(bodies, field.name) for field in fields(bodies)}

    return Bodies(**_cached(f"bodies-{split}", make))


def fingerprint(clips: list[Path]) -> str:
    """A short name for the clips' contents."""
    digest = hashlib.sha256()
    for clip in clips:
        with clip.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def load_assets(clips: list[Path], split: str, report: Callable[[str, int, int], None]) -> Assets:
    def make() -> dict[str, np.ndarray]:
        return dict(zip(("poses", "pose_shares"), read_poses(clips, report), strict=True))

    poses = _cached(f"poses-{fingerprint(clips)}", make)
    return Assets(load_bodies(split, report), **poses)


def _cached(name: str, make: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    path = cache_folder() / f"{name}-v{_CACHE_VERSION}.npz"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_arrays(path, make())
    return read_arrays(path, fix="delete it and it will be made again")
