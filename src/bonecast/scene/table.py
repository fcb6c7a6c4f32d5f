"""CSV files of joints, read by column name, as programs and spreadsheets write them."""

import csv
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import orjson

from bonecast.scene.skeleton import JOINTS
from bonecast.system.errors import BonecastError
from bonecast.system.files import text_errors

JOINT_NUMBERS: Mapping[str, int] = {name: number for number, name in enumerate(JOINTS)}
FARTHEST, FARTHEST_TRAVELLED = 100.0, 1e8  # metres from a fixed camera, and from any origin

_DELIMITERS = ",;\t"
_TITLE_LINES = 20  # how far down the header may be
_TOGETHER = 250  # rows
_MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null"})
_FLAGS = {"1": True, "true": True, "0": False, "false": False}
_NUMBER = re.compile(r"[+-]?(?:[0-9]+([.,])?[0-9]*|([.,])[0-9]+)(?:e[+-]?[0-9]+)?")
_WHOLE = re.compile(r"([0-9]{1,18})(?:[.,]0+)?")
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")


class Row:
    """One line of a table. Each method reads a cell, or raises an error that names the line."""

    def __init__(self, path: Path, line: int, cells: dict[str, str], marks: set[str]) -> None:
        self._path = path
        self._line = line
        self._cells = cells
        self._marks = marks  # the first decimal mark that was met, shared by all rows of the file

    def error(self, problem: str) -> BonecastError:
        """An error about this line."""
        return BonecastError(f"{self._path}, line {self._line}: {problem}")

    def text(self, column: str) -> str:
        """The cell in lower case."""
        return self._cells[column]

    def whole(self, column: str) -> int:
        """A whole number, 0 or more."""
        text = self._cells[column]
        match = _WHOLE.fullmatch(text)
        if not match or _THOUSANDS.fullmatch(text):
            raise self._bad(column, "give a whole number, 0 or more, in plain digits")
        return int(match[1])

    def number(self, column: str) -> float:
        """A finite number, or NaN where the cell is empty or the column absent."""
        text = self._cells.get(column, "")
        if text in _MISSING:
            return math.nan
        match = _NUMBER.fullmatch(text)
        if not match or not math.isfinite(value := float(text.replace(",", "."))):
            raise self._bad(column, "give a plain number, with no unit or thousands separator")
        if (mark := match[1] or match[2]) and not self._marks:
            self._marks.add(mark)
        if mark and mark not in self._marks:
            raise self._bad(
                column,
                "the file's numbers mix '.' and ',', so use one decimal mark "
                "and no thousands separator",
            )
        return value

    def flag(self, column: str) -> bool:
        """Yes or no; no where the cell is empty or the column absent."""
        text = self._cells.get(column, "")
        whole = _WHOLE.fullmatch(text)
        flag = False if text in _MISSING else _FLAGS.get(whole[1] if whole else text)
        if flag is None:
            raise self._bad(column, "give 1 or 0")
        return flag

    def joint(self, names: Mapping[str, int] = JOINT_NUMBERS) -> int:
        """The number of the joint that the `joint` column names."""
        number = names.get(self._cells["joint"])
        if number is None:
            raise self._bad("joint", f"give one of {', '.join(JOINTS)}")
        return number

    def choice(self, column: str, names: Sequence[str]) -> int:
        """The place of the cell in `names`; 0 where the column is absent."""
        text = self._cells.get(column, names[0])
        if text not in names:
            raise self._bad(column, f"give {' or '.join(names)}")
        return names.index(text)

    def texts(self, columns: Sequence[str]) -> list[str | None]:
        """The cells unread, to tell cheaply whether two rows agree."""
        return [self._cells.get(column) for column in columns]

    def point(self, columns: Sequence[str] = "xyz", farthest: float = FARTHEST) -> list[float]:
        """Three columns of metres."""
        point = [self.number(axis) for axis in columns]
        for axis, value in zip(columns, point, strict=True):
            if abs(value) > farthest:
                raise self._bad(
                    axis, "give metres, and check that a spreadsheet kept the decimal mark"
                )
        return point

    def _bad(self, column: str, fix: str) -> BonecastError:
        return self.error(f"{column} is {self._cells[column][:40]!r}; {fix}")


class Rows:
    """Successive lines of a table, which are far quicker to read by column than one at a time."""

    def __init__(self, table: "_Table", lines: list[int], cells: list[list[str]]) -> None:
        self._table, self._lines, self._cells = table, lines, cells
        self._columns = list(zip(*cells, strict=False))

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, n: int) -> Row:
        table, raw = self._table, self._cells[n]
        cells = {name: raw[at].strip().lower() for name, at in table.columns.items()}
        return Row(table.path, self._lines[n], cells, table.marks)

    def part(self, run: slice) -> "Rows":
        return Rows(self._table, self._lines[run], self._cells[run])

    def runs(self, columns: Sequence[str]) -> list[slice]:
        """Each stretch of rows that have the same text in these columns."""
        texts = (self._texts(column) for column in columns)
        varying = [cells for cells in texts if cells.count(cells[0]) < len(cells)]
        groups = itertools.groupby(zip(*varying, strict=True))
        ends = [*itertools.accumulate(len(list(group)) for _, group in groups)] or [len(self)]
        return list(map(slice, [0, *ends], ends))

    def each(self, column: str, read: Callable[[Row], Any]) -> tuple[Any, ...]:
        """`read` of each row, for a column of few different texts, which alone it may depend on."""
        known, texts = self._table.known.setdefault(column, {}), self._texts(column)
        for text in dict.fromkeys(texts):
            if text not in known:
                known[text] = read(self[texts.index(text)])
        return tuple(map(known.__getitem__, texts))

    def numbers(self, column: str) -> np.ndarray:
        """`Row.number` of each row."""
        if column not in self._table.columns:
            return np.full(len(self), np.nan)
        text = ",".join(texts := self._texts(column))
        if not text.encode().translate(None, b"0123456789.,e+-") and "," not in self._table.marks:
            text = text if all(texts) else ",".join([cell or "null" for cell in texts])
            with suppress(orjson.JSONDecodeError):  # as we write them, they are a list in JSON
                if len(numbers := orjson.loads(f"[{text}]")) == len(self):
                    self._table.marks.update("." * ("." in text))
                    return np.array(numbers, float)
        return np.array([self[n].number(column) for n in range(len(self))])

    def _texts(self, column: str) -> Sequence[str]:
        at = self._table.columns.get(column)
        return [""] * len(self) if at is None else self._columns[at]


class _Table(NamedTuple):
    path: Path
    columns: dict[str, int]
    marks: set[str]
    known: dict[str, dict[str, Any]]


def read_rows(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Row]:
    """Stream the rows under the first line that names every `required` column.

    Other columns, empty rows, letter case and spaces around cells are ignored. In the header,
    a space can stand for an underscore.
    """
    for rows in read_blocks(path, required, optional):
        yield from (rows[n] for n in range(len(rows)))


def read_blocks(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[Rows]:
    """The same rows, some hundreds together. A block ends where the first `required` cell changes.

    A fault is raised after the rows before it.
    """
    with text_errors(path), path.open(encoding="utf-8-sig", newline="") as file:
        header_line, delimiter, header = _find_header(path, file, required)
        table = _Table(path, _find_columns(path, header, (*required, *optional)), set(), {})
        least, most, key = max(table.columns.values()) + 1, len(header), table.columns[required[0]]
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        lines, cells = list[int](), list[list[str]]()
        try:
            for raw in reader:
                if len(raw) != most or not raw[key].strip():
                    if not "".join(raw).strip():
                        continue
                    if len(raw) < least or "".join(raw[most:]).strip():
                        raise BonecastError(
                            f"{path}, line {header_line + reader.line_num}: the header has {most} "
                            f"cells but this line has {len(raw)}; repair or delete the line"
                        )
                if len(cells) >= _TOGETHER and (
                    raw[key] != cells[-1][key] or len(cells) >= 4 * _TOGETHER
                ):
                    yield Rows(table, lines, cells)
                    lines, cells = [], []
                lines.append(header_line + reader.line_num)
                cells.append(raw)
        except (BonecastError, csv.Error, UnicodeDecodeError):
            if cells:
                yield Rows(table, lines, cells)
            raise
        if cells:
            yield Rows(table, lines, cells)


def column_runs(path: Path, column: str) -> Iterator[Row]:
    """A row of this column alone for each run of lines that agree in it. It checks nothing else."""
    with text_errors(path), path.open(encoding="utf-8-sig", newline="") as file:
        header_line, delimiter, header = _find_header(path, file, [column])
        at, last = header.index(column), ""
        for line, text in enumerate(file, start=header_line + 1):
            is_quoted = '"' in text
            cells = (
                next(csv.reader([text], delimiter=delimiter))
                if is_quoted
                else text.split(delimiter, at + 1)
            )
            if at < len(cells) and cells[at] != last and (cell := (last := cells[at]).strip()):
                yield Row(path, line, {column: cell}, set())


def _find_header(
    path: Path, lines: Iterable[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The header's line number, its delimiter and its names."""
    missing = list(required)
    for number, line in enumerate(itertools.islice(lines, _TITLE_LINES), start=1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = ["_".join(cell.lower().split()) for cell in cells]
            missing = min(missing, [name for name in required if name not in names], key=len)
            if not missing:
                return number, delimiter, names
    raise BonecastError(
        f"{path} has no column named {', '.join(missing)}; "
        f"give a UTF-8 CSV file with the header {','.join(required)}"
    )


def _find_columns(path: Path, header: list[str], wanted: Sequence[str]) -> dict[str, int]:
    for name in wanted:
        if header.count(name) > 1:
            raise BonecastError(f"{path} has more than one column named {name}; rename the others")
    return {name: header.index(name) for name in wanted if name in header}
