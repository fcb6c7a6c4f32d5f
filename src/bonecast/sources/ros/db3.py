"""ROS 2's SQLite files. `storage` says why no library reads them."""

import math
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path, PurePath
from urllib.parse import quote

from bonecast.sources.ros.storage import Message, Storage

_ROW = "SELECT topic_id, timestamp, data FROM messages WHERE id = ?"
_SUSPECTS = 1000  # rows at the end that can be listed though their data is lost
_LEAF = b"\x0d"  # starts a page of rows; the rest of a long row lies in other pages
_ROW_OVERHEAD = 50  # bytes


class Db3(Storage):
    """Each row is a block."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._first_bad = math.inf
        try:
            with closing(self._connect()) as database:
                for channel, name, kind in database.execute("SELECT id, name, type FROM topics"):
                    self._add_channel(channel, str(name), str(kind), is_ros1=False)
                last = self._list_rows(database)
                self._check_length(database, last)
        except sqlite3.Error as error:
            self.damage = str(error)

    def _list_rows(self, database: sqlite3.Connection) -> int:
        """Add every row that can be reached, and return the last one's id."""
        last = 0
        try:
            for row, channel in database.execute("SELECT id, topic_id FROM messages"):
                if not isinstance(row, int) or row <= last or channel not in self._names:
                    self.damage = f"the message after number {last} is damaged"
                    break
                self._add_block(last := row, {channel: 1})
        except sqlite3.DatabaseError as error:
            self.damage = str(error)
            with suppress(sqlite3.DatabaseError):  # the cursor reads ahead, and so loses a row
                for channel, _, _ in database.execute(_ROW, (last + 1,)).fetchall():
                    self._add_block(last := last + 1, {channel: 1})
        return last

    def _check_length(self, database: sqlite3.Connection, last: int) -> None:
        """SQLite fills a page that is cut short with zeros, which would pass for pixels."""
        (page,) = database.execute("PRAGMA page_size").fetchone()
        size = self.path.stat().st_size
        with self.path.open("rb") as file:
            if size >= page * int.from_bytes(file.read(32)[28:]) or self._has_log():
                return
            file.seek(size - size % page)
            remnant = file.read()
        self.damage = f"the file is cut short at byte {size}"
        if remnant.startswith(_LEAF):
            first, rows = _leaf_rows(remnant.ljust(page, b"\0"))
            self._first_bad = first if first + rows > last and first else math.inf
        elif remnant:  # part of the last long message that can still be read
            for row in range(last, max(last - _SUSPECTS, 0), -1):
                with suppress(sqlite3.DatabaseError, TypeError):
                    data = database.execute(_ROW, (row,)).fetchone()[2]
                    if len(data) > page - _ROW_OVERHEAD:
                        self._first_bad = row if data[-1] == 0 else math.inf
                        return

    def _has_log(self) -> bool:
        return Path(f"{self.path}-wal").exists()

    def _connect(self) -> sqlite3.Connection:
        # A recorder that died leaves its last messages in a log, which "immutable" would skip.
        mode = "mode=ro" if self._has_log() else "immutable=1"
        address = f"{sqlite_uri(self.path.absolute())}?{mode}"
        database = sqlite3.connect(address, uri=True, check_same_thread=False)
        database.execute("PRAGMA writable_schema = ON")  # opens a file that is cut short
        return database

    def _read_blocks(self, places: Iterable[int]) -> Iterator[Iterable[tuple[int, Message]]]:
        try:
            with closing(self._connect()) as database:
                for place in places:
                    if place >= self._first_bad:
                        raise ValueError(self.damage)
                    rows = database.execute(_ROW, (place,)).fetchall()
                    yield [(channel, Message(time, data or b"")) for channel, time, data in rows]
        except sqlite3.Error as error:
            raise ValueError(self.damage or error) from None


def sqlite_uri(path: PurePath) -> str:
    """SQLite refuses the host that `as_uri` makes of a share, and wants it as part of the path."""
    name = os.fsencode(path.as_posix())
    return ("file://" if name.startswith(b"/") else "file:///") + quote(name, safe="/:")


def _leaf_rows(page: bytes) -> tuple[int, int]:
    """The id of a page's first row, which lies at its very end, and the number of its rows."""
    numbers = [0]  # the row's length and its id, in 7 bits a byte
    for byte in page[int.from_bytes(page[8:10]) :][:18] + bytes(2):
        numbers[-1] = numbers[-1] << 7 | byte & 127
        if byte < 128:
            numbers.append(0)
    return numbers[1], int.from_bytes(page[3:5])
