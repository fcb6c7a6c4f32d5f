"""Tell whether a recording has changed, without reading it."""

import hashlib
import os
from pathlib import Path

from bonecast.pipeline.batch.manifest import manifest_path

_SELF_CONTAINED = (".mkv", ".bag", ".db3", ".mcap", ".oni")
_SIDE_FILES = (".json", ".yaml", ".yml", ".txt", ".raw", "_metadata.csv")


def fingerprint(source: Path, camera: Path | None) -> str:
    """A digest of the names, sizes and times of its files, and of those with its intrinsics."""
    files = [source]
    if source.is_dir():
        walk = os.walk(source, followlinks=True)
        files = [Path(folder, name) for folder, _, names in walk for name in names]
    elif source.suffix.lower() not in _SELF_CONTAINED:
        beside = (
            path for path in source.parent.iterdir() if path.name.lower().endswith(_SIDE_FILES)
        )
        files += [path for path in beside if not manifest_path(path.parent, path.name).exists()]
    if camera:
        files.append(camera)
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, files)):
        status = path.stat()
        digest.update(repr((str(path), status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()
