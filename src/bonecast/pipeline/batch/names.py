"""What each recording's files are called in the output folder."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from bonecast.system.errors import BonecastError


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
