"""A camera's pose, from the transforms on `/tf` and `/tf_static`."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from itertools import takewhile

import numpy as np

from bonecast.geometry import rigid
from bonecast.sources.ros.bag import Bag
from bonecast.sources.ros.messages import Cursor
from bonecast.sources.ros.storage import TF_TYPES
from bonecast.sources.trajectory import pose_at, to_pose
from bonecast.system.errors import BonecastError

_FIXED = re.compile("(^|[/_])(odom|map|world)($|_)")  # REP-105's names, with any robot's prefix
_SURVEY = 10 * 10**9  # nanoseconds at a bag's start within which every link of the tree shows
_LAG = 2 * 10**9  # nanoseconds by which a transform may be recorded before or after its image


class Tf:
    """The chain of transforms from a camera's frame up to a fixed one.

    Attributes:
        fixed: That frame's name: the one wanted, or else the nearest that is named as fixed. That
            is `odom` where there is one, which unlike `map` never jumps. None if there is none,
            since a camera that is only fixed to a robot may still move with it.
        links: The child frame of each transform, from the fixed end.
        static: The transforms that never change, by their child frames.
    """

    def __init__(self, bag: Bag, camera: str, wanted: str | None) -> None:
        self._bag = bag
        self.static: dict[str, np.ndarray | None] = {}
        self._topic: str | None = None
        parents: dict[str, str] = {}
        self._parents = parents
        self._repeated: dict[str, tuple[float, ...] | None] = {}  # on `/tf`; None if it moves
        for name in sorted(bag.topics, key=len, reverse=True):  # `/tf` itself has the last word
            if bag.topics[name].type not in TF_TYPES:
                continue
            if name.endswith("_static"):
                for _, cursor in bag.messages(name):
                    for parent, child, _, row in transforms(cursor):
                        parents[child], self.static[child] = parent, to_pose(row)
            else:
                self._topic = name
        if self._topic:
            end = self._recorded(0) + _SURVEY
            for _, cursor in takewhile(lambda pair: pair[0] < end, bag.messages(self._topic)):
                for parent, child, _, row in transforms(cursor):
                    parents[child] = parent
                    self._repeated[child] = row if self._repeated.get(child, row) == row else None
                    self.static.pop(child, None)
        self.fixed, self.links = links_above(camera, parents, wanted)

    def between(self, source: str, target: str) -> np.ndarray | None:
        """From one frame's axes to another's, if only links that never change join them."""
        repeated = {child: to_pose(row) for child, row in self._repeated.items() if row}
        return held_between(source, target, self._parents, self.static | repeated)

    def _recorded(self, position: int) -> int:
        assert self._topic
        return next(self._bag.messages(self._topic, position))[0]

    def messages_from(self, recorded: int) -> Iterator[tuple[int, Cursor]]:
        if self._topic:
            first = bisect_left(range(self._bag.count(self._topic)), recorded, key=self._recorded)
            yield from self._bag.messages(self._topic, first)


def held_between(
    source: str, target: str, parents: Mapping[str, str], held: Mapping[str, np.ndarray | None]
) -> np.ndarray | None:
    """From one frame's axes to another's, through the `held` links, which go by their children."""

    def above(name: str) -> dict[str, np.ndarray]:
        poses = {name: np.eye(4)}
        while (link := held.get(name)) is not None and (parent := parents[name]) not in poses:
            poses[parent], name = link @ poses[name], parent
        return poses

    ours, theirs = above(source), above(target)
    shared = next((name for name in ours if name and name in theirs), None)
    return None if shared is None else rigid.invert(theirs[shared]) @ ours[shared]


def links_above(
    camera: str, parents: Mapping[str, str], wanted: str | None
) -> tuple[str | None, list[str]]:
    """`Tf.fixed` and `Tf.links`, from each frame's parent."""
    chain = [camera]
    while chain[-1] in parents and parents[chain[-1]] not in chain:
        chain.append(parents[chain[-1]])
    above = chain[1:]
    fixed = wanted.lstrip("/") if wanted else next(filter(_FIXED.search, above), None)
    if wanted and fixed not in above:
        raise BonecastError(
            f"`poses` is '{wanted}', which is no file, nor a frame above the camera's in "
            f"/tf; give a TUM trajectory{''.join(f', or {name}' for name in above)}"
        )
    return fixed, chain[: chain.index(fixed)][::-1] if fixed else []


class Follower:
    """Reads a bag's `/tf` alongside its images."""

    def __init__(self, tf: Tf) -> None:
        self._tf, self._chain, self._reached = tf, Chain(tf.links, tf.static), 0
        self._messages: Iterator[tuple[int, Cursor]] | None = None

    def pose(self, stamp: float, recorded: int) -> np.ndarray | None:
        """For the next image, from its stamp and when it was recorded. None in a gap."""
        self._messages = self._messages or self._tf.messages_from(recorded - _LAG)
        while self._reached < recorded + _LAG and not self._chain.reaches(stamp):
            self._reached, cursor = next(self._messages, (2**63, None))
            self._chain.add(transforms(cursor) if cursor else ())
        return self._chain.pose(stamp)


class Chain:
    """The last moments of some links of the tree. `links` and `static` are as in `Tf`."""

    def __init__(self, links: list[str], static: dict[str, np.ndarray | None]) -> None:
        self.links, self.static = links, static
        self._recent: dict[str, list[tuple[float, ...]]] = {
            link: [] for link in links if link not in static
        }

    def add(self, new: Iterable[tuple[str, str, float, tuple[float, ...]]]) -> None:
        for _, child, time, row in new:
            rows = self._recent.get(child)
            if rows is not None and (not rows or time > rows[-1][0]):
                rows.append((time, *row))

    def reaches(self, stamp: float) -> bool:
        """Whether every link is known up to this time."""
        return all(len(rows) > 1 and rows[-1][0] >= stamp for rows in self._recent.values())

    def pose(self, stamp: float) -> np.ndarray | None:
        """None in a gap. Whatever is too early for a later stamp is forgotten."""
        poses = [
            self.static[link] if link in self.static else self._link_at(link, stamp)
            for link in self.links
        ]
        known = [pose for pose in poses if pose is not None]
        return reduce(np.matmul, known) if len(known) == len(poses) else None

    def _link_at(self, link: str, stamp: float) -> np.ndarray | None:
        rows = self._recent[link]
        del rows[: max(min(bisect_left(rows, (stamp,)) - 1, len(rows) - 2), 0)]
        table = np.array(rows[:2]).reshape(-1, 8)
        # ROS 1 repeats fixed links on `/tf`, seldom, and dated ahead.
        is_repeated = len(table) == 2 and (table[0, 1:] == table[1, 1:]).all()
        if is_repeated and abs(stamp - table[:, 0].mean()) < 2 * np.ptp(table[:, 0]):
            return to_pose(table[0, 1:])
        return pose_at(table[:, 0], table[:, 1:], stamp)


def transforms(cursor: Cursor) -> Iterator[tuple[str, str, float, tuple[float, ...]]]:
    """The parent, child, stamp and row of each transform in a `TFMessage`."""
    for _ in range(cursor.numbers("I")[0]):
        stamp, parent = cursor.header()
        yield parent, cursor.text().lstrip("/"), stamp, cursor.numbers("d", 7)
