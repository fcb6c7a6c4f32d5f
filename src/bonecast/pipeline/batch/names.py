"""What each recording's files are called in the output folder."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from bonecast.system.errors import BonecastError


def output_names(sources: Iterable[Path]) -> dict[Path, Path]:
    """For each distinct recording, by its absolute path, a name that lacks only its extension.

    That is the recording's own name. Namesakes keep the folders that tell them apart, and then
    their extensions. Case tells nothing apart, since some disks ignore it.
    """
    namesakes = defaultdict(list)
    for source in dict.fromkeys(absolute(source) for source in sources):
        namesakes[_bare(source).name.casefold()].append(source)
    names: dict[Path, Path] = {}
    for group in namesakes.values():
        root = os.path.commonpath([source.parent for source in group])
        uses = Counter(str(_bare(source)).casefold() for source in group)
        for source in group:
            is_alone = uses[str(_bare(source)).casefold()] == 1
            names[source] = (_bare(source) if is_alone else source).relative_to(root)
    taken: dict[str, Path] = {}
    for source, name in names.items():
        if (other := taken.setdefault(str(name).casefold(), source)) != source:
            raise BonecastError(f"{other} and {source} would share their output; rename one")
    return names


def absolute(path: Path) -> Path:
    """The same for every way to reach a folder, but a link to a recording keeps its own name."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _bare(source: Path) -> Path:
    return source if source.is_dir() or not source.name else source.with_suffix("")
