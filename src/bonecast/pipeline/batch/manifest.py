"""The output folder: each output's name, and a manifest that says what it was made from."""

import hashlib
import json
import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bonecast.export.formats import format_behind, format_of
from bonecast.sources import formats
from bonecast.system.errors import BonecastError

_PRIVATE = ".bonecast"

_SIDE_FILES = (".json", ".yaml", ".yml", ".txt", ".raw", "_metadata.csv")


@dataclass(frozen=True)
class Origin:
    """What an output is made from: a recording's path and fingerprint, and the settings' digest."""

    source: str
    fingerprint: str
    settings: str


@dataclass(frozen=True)
class _Manifest:
    """Digests by file name: of an output's `files`, and of those that they `replaced`."""

    origin: Origin | None = None
    files: dict[str, str] = field(default_factory=dict)
    replaced: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def read(path: Path) -> "_Manifest":
        """An empty one, if the file is absent or damaged."""
        try:
            stored = json.loads(path.read_text())
            origin = Origin(*(stored["origin"][key] for key in ("source", "stamp", "settings")))
            return _Manifest(origin, dict(stored["files"]), dict(stored.get("replaced", {})))
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return _Manifest()


class OutputFolder:
    """Outputs are named by their path below it, like `walk.bvh`. One may be several files.

    It replaces or removes only files that a batch made from the same recording, and that nobody
    has changed since.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.private = path, path / _PRIVATE
        try:
            self.private.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BonecastError(
                f"cannot write in {path} ({error.strerror}); choose another `output_folder`"
            ) from None

    def is_finished(self, output: Path, origin: Origin) -> bool:
        """Whether every file was made from this origin and is still there, edited or not.

        Raises:
            BonecastError: It is not, and making it would replace a file that is the user's.
        """
        manifest, present = self._look(output, origin, [output.name])
        edited = _edited(manifest, present)
        is_current = {name for name in present if present[name] == manifest.files.get(name)}
        if manifest.origin != origin or manifest.files.keys() - is_current - set(edited):
            self._refuse_edited(output, edited)
            return False
        for name in edited:
            path = (self.path / output).with_name(name)
            logging.getLogger("bonecast").warning(
                f"Keeping {path}, which has been changed. Delete it to have it made again."
            )
        return True

    def accept(self, output: Path, origin: Origin, staged: Path) -> None:
        """Move an output's complete files in from the folder `staged`.

        The manifest goes first and names the files that are being replaced, so a run that dies
        here leaves files that are known to be this recording's, unedited, and unfinished.
        """
        files = [file for file in staged.iterdir() if format_behind(file) == format_of(output)]
        digests = {file.name: content_hash(file) for file in files}
        manifest, present = self._look(output, origin, list(digests))
        self._refuse_edited(output, _edited(manifest, present))
        place, path = self.path / output, manifest_path(self.path, output)
        for folder in (place.parent, path.parent):
            folder.mkdir(parents=True, exist_ok=True)
        for name in present.keys() - digests.keys():  # people who are gone
            place.with_name(name).unlink()
        stored = {
            "origin": {
                "source": origin.source,
                "stamp": origin.fingerprint,
                "settings": origin.settings,
            },
            "files": digests,
            "replaced": {name: present[name] for name in present if name in digests},
        }
        (draft := staged / "manifest").write_text(json.dumps(stored, indent=2))
        draft.replace(path)
        for file in files:
            file.replace(place.with_name(file.name))

    def _look(
        self, output: Path, origin: Origin, names: list[str]
    ) -> tuple[_Manifest, dict[str, str]]:
        """This recording's manifest, and the present digests of those of its files that exist.

        Raises:
            BonecastError: One of `names` is taken by some other file.
        """
        manifest, place = _Manifest.read(manifest_path(self.path, output)), self.path / output
        if manifest.origin is None or manifest.origin.source != origin.source:
            manifest = _Manifest()
        for name in names:
            if name not in manifest.files and (path := place.with_name(name)).exists():
                raise BonecastError(
                    f"{path} exists and is not from a batch on {origin.source}; "
                    "delete it, or choose another `output_folder`"
                )
        paths = map(place.with_name, manifest.files)
        return manifest, {path.name: content_hash(path) for path in paths if path.exists()}

    def _refuse_edited(self, output: Path, edited: list[str]) -> None:
        if edited:
            raise BonecastError(
                f"{(self.path / output).with_name(edited[0])} has been changed, and tracking again "
                "would replace it; move or delete it, or choose another `output_folder`"
            )


def _edited(manifest: _Manifest, present: dict[str, str]) -> list[str]:
    return [
        name
        for name, digest in present.items()
        if digest not in (manifest.files[name], manifest.replaced.get(name))
    ]


def manifest_path(folder: Path, output: Path | str) -> Path:
    return folder / _PRIVATE / f"{output}.receipt"


def content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(source: Path, camera: Path | None) -> str:
    """A digest of the names, sizes and times of its files, and of those with its intrinsics."""
    files = [source]
    if source.is_dir():
        walk = os.walk(source, followlinks=True)
        files = [Path(folder, name) for folder, _, names in walk for name in names]
    elif (found := formats.format_of(source)) and found.has_side_files:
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


def output_names(sources: Iterable[Path]) -> dict[Path, Path]:
    """For each distinct recording, by its absolute path, a name that lacks only its extension.

    That is the recording's own name. Namesakes keep only the nearest folders that tell them apart,
    and then their extensions. Case tells nothing apart, since some disks ignore it.
    """
    namesakes = defaultdict(list)
    for source in dict.fromkeys(absolute(source) for source in sources):
        namesakes[_bare(source).name.casefold()].append(source)
    names: dict[Path, Path] = {}
    for group in namesakes.values():
        uses = Counter(str(_bare(source)).casefold() for source in group)
        shared = len(os.path.commonprefix([source.parent.parts for source in group]))  # noqa: RUF071
        folders = _telling_folders({source: source.parent.parts[shared:] for source in group})
        for source in group:
            is_alone = uses[str(_bare(source)).casefold()] == 1
            names[source] = folders[source] / (_bare(source) if is_alone else source).name
    taken: dict[str, Path] = {}
    for source, name in names.items():
        if (other := taken.setdefault(str(name).casefold(), source)) != source:
            raise BonecastError(f"{other} and {source} would share their output; rename one")
    return names


def _telling_folders(folders: dict[Path, tuple[str, ...]]) -> dict[Path, Path]:
    """From the last of each recording's folders upwards, those in which it differs from others."""
    if len(folders) == 1 or not any(folders.values()):
        return dict.fromkeys(folders, Path())
    groups = defaultdict[str, dict[Path, tuple[str, ...]]](dict)
    for source, parts in folders.items():
        groups[parts[-1].casefold() if parts else ""][source] = parts[:-1]
    found = {}
    for name, group in groups.items():
        for source, above in _telling_folders(group).items():
            own = folders[source][-1] if name and len(groups) > 1 else ""
            found[source] = above / (re.sub(r"\W", "", own) if own == source.anchor else own)
    return found


def absolute(path: Path) -> Path:
    """The same for every way to reach a folder, but a link to a recording keeps its own name."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _bare(source: Path) -> Path:
    return source if source.is_dir() or not source.name else source.with_suffix("")
