"""A bag of any kind, which in ROS 2 may be split over several files."""

from collections.abc import Iterator
from pathlib import Path

from bonecast.sources.reader import breaking
from bonecast.sources.ros.bag1 import Bag1
from bonecast.sources.ros.db3 import Db3
from bonecast.sources.ros.mcap import Mcap
from bonecast.sources.ros.messages import Cursor
from bonecast.sources.ros.storage import DAMAGE, Storage, Topic
from bonecast.sources.text_files import read_mapping
from bonecast.system.errors import BonecastError

_STORAGES: dict[str, type[Storage]] = {".bag": Bag1, ".db3": Db3, ".mcap": Mcap}


class Bag:
    """The messages of one recording, up to its first damage.

    Attributes:
        files: Every file that belongs to it.
        topics: Those that have messages of a type that matters for depth.
        damage: Why it ends early, if it does.
    """

    def __init__(self, path: Path) -> None:
        parts = _listed_parts(path) if path.is_dir() else [path]
        self.files = [*parts, path / "metadata.yaml"] if path.is_dir() else parts
        self.damage: str | None = None
        self._parts: list[Storage] = []
        for part in parts:
            if not part.exists():
                self.damage = f"{part.name} is missing"
                break
            with breaking(part, 0, DAMAGE):
                self._parts.append(_STORAGES[part.suffix.lower()](part))
            if damage := self._parts[-1].damage:
                self.damage = damage
                break
        self.topics: dict[str, Topic] = {
            name: topic
            for part in self._parts
            for name, topic in part.topics.items()
            if part.count(name)
        }

    def count(self, topic: str) -> int:
        return sum(part.count(topic) for part in self._parts)

    def messages(self, topic: str, position: int = 0) -> Iterator[tuple[int, Cursor]]:
        """Each message from a position on, with when it was recorded, in nanoseconds."""
        for part in self._parts:
            for time, data in part.messages(topic, position):
                yield time, Cursor(data, self.topics[topic].is_ros1)
            position = max(position - part.count(topic), 0)

    def first(self, topic: str) -> Cursor:
        return next(self.messages(topic))[1]


def _listed_parts(folder: Path) -> list[Path]:
    file, fix = folder / "metadata.yaml", "give the .db3 or .mcap file itself"
    about = read_mapping(file, fix).get("rosbag2_bagfile_information")
    names = about.get("relative_file_paths") if isinstance(about, dict) else None
    if not isinstance(names, list) or not names:
        raise BonecastError(f"{file} lists no files; {fix}")
    parts = [folder / Path(str(name)).name for name in names]
    parts = [part.with_suffix("") if part.suffix == ".zstd" else part for part in parts]
    for part in parts:
        if not part.exists() and Path(f"{part}.zstd").exists():
            raise BonecastError(f"{part}.zstd is compressed as a whole; run 'zstd -d' on it first")
        if part.suffix.lower() not in _STORAGES:
            raise BonecastError(f"{file} lists {part.name}, which is no kind of bag; {fix}")
    return parts
