"""The numbered image files of a folder, and the times in their names."""

import os
import re
from array import array
from datetime import datetime
from pathlib import Path

import numpy as np

from bonecast.scene.timestamps import epoch_unit, typical_step
from bonecast.sources.images import IMAGE_SUFFIXES
from bonecast.system.errors import BonecastError

_DIGITS = re.compile("([0-9]{1,19})")  # what fits in 64 bits
_YEAR = re.compile("(19|20)[0-9]{2}")
_CAMERA_WORD = re.compile("(cam|camera|view|sensor|device|kinect)[ _-]?$", re.IGNORECASE)
_MOST_CAMERAS = 8
_COUNTER_STEP = 5  # a number that rises by less is a frame counter: as ms it would be 200 fps


class Series:
    """Files whose names differ only in their numbers, in the order of those numbers.

    Only the numbers are stored, in 9 bytes each.

    Attributes:
        pattern: The names, with `#` for each number.
        numbers: Each file's frame number: the one number that varies, or else its position.
        timestamps: Each file's timestamp, in an unknown unit, if the names are plainly times:
            decimals, Unix times, dates or times of day. Otherwise None.
    """

    def __init__(self, folder: Path, words: tuple[str, ...], values: array, widths: array) -> None:
        self.folder, self._words, self.pattern = folder, words, "#".join(words)
        self._values = np.asarray(values).reshape(-1, len(words) - 1)
        self._widths = np.asarray(widths).reshape(self._values.shape)
        self._reorder(np.lexsort(self._values.T[::-1]))
        self._varying = np.flatnonzero((self._values != self._values[0]).any(axis=0)).tolist()
        last = self._varying[-1] if self._varying else len(words) - 2
        number = self._values[:, last]
        self.timestamps = self._dates(last)
        if self.timestamps is None:
            self.timestamps = self._times_of_day(last)
        if self.timestamps is None:
            self.timestamps = self._decimals(last)
        if self.timestamps is None and epoch_unit(number):
            self.timestamps = number.astype(float)
        if self.timestamps is not None:
            self._reorder(np.argsort(self.timestamps, kind="stable"))
            self.timestamps.sort()
        is_counted = self.timestamps is None and len(self._varying) <= 1 and number.max() < 2**63
        self.numbers = number if is_counted else np.arange(len(self))

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, position: int) -> Path:
        pairs = zip(self._words, [*self._digits(position), ""], strict=True)
        return self.folder / "".join(word + number for word, number in pairs)

    def check_unique(self) -> None:
        """Refuse two files for one frame, and the frames of several cameras or takes."""
        if repeats := np.flatnonzero(np.diff(self.numbers) == 0).tolist():
            one, other, number = self[repeats[0]], self[repeats[0] + 1], self.numbers[repeats[0]]
            raise BonecastError(f"{one} and {other.name} are both frame {number}; delete one")
        if len(self._varying) > 1 and (columns := list(filter(self._names_camera, self._varying))):
            column = min(columns, key=lambda column: len(np.unique(self._values[:, column])))
            other = self[int(np.argmax(self._values[:, column] != self._values[0, column]))]
            raise BonecastError(
                f"{self.folder} holds the frames of more than one camera or take, {self[0].name} "
                f"and {other.name}; move each one's frames to a folder of its own"
            )

    def _digits(self, position: int) -> list[str]:
        values, widths = self._values[position].tolist(), self._widths[position].tolist()
        return list(map(str.zfill, map(str, values), widths))

    def _reorder(self, order: np.ndarray) -> None:
        self._values, self._widths = self._values[order], self._widths[order]

    def _is_counter(self, column: int) -> bool:
        return (typical_step(self._values[:, column] % 10**9) or _COUNTER_STEP) < _COUNTER_STEP

    def _dates(self, last: int) -> np.ndarray | None:
        """Nanoseconds since 1970, from YYYYMMDDhhmmss and any fraction, however they are split."""
        groups = self._digits(0)[: last + 1]
        first = next((k for k, digits in enumerate(groups) if _YEAR.match(digits)), last + 1)
        length, widths = len("".join(groups[first:])), self._widths[:, first : last + 1]
        if length < 14 or (widths != widths[0]).any():
            return None
        timestamps = np.empty(len(self))
        for position in range(len(self)):
            digits = "".join(self._digits(position)[first : last + 1])
            try:
                moment = datetime.fromisoformat(f"{digits[:8]}T{digits[8:14]}Z").timestamp()
            except ValueError:
                return None
            timestamps[position] = 1e9 * (moment + float(f"0.{digits[14:]}"))
        # After the date of a take, a number of its own is a frame counter or another clock.
        is_apart = length - len(groups[last]) >= 14 and self._words[last] not in ("", ".")
        is_take = is_apart and self._varying == [last]
        is_counter = self._words[last] != "" and self._is_counter(last)
        return timestamps if length == 14 or not (is_take or is_counter) else None

    def _times_of_day(self, last: int) -> np.ndarray | None:
        """Seconds since midnight, from hhmmss and a fraction, if they run on into a new minute."""
        widths = self._widths[0, : last + 1].tolist()
        if widths[-4:-1] == [2, 2, 2] and self._words[last] == ".":
            columns = 4
        elif widths[-2:-1] == [6] and self._words[last] == ".":
            columns = 2
        elif widths[-1] in (9, 12):
            columns = 1
        else:
            return None
        number = np.zeros(len(self))
        for column in range(last + 1 - columns, last + 1):
            number = number * 10.0 ** self._widths[:, column] + self._values[:, column]
        decimals = self._widths[:, last].astype(float) - (6 if columns == 1 else 0)
        hhmm, seconds = np.divmod(number / 10.0**decimals, 100)
        hours, minutes = np.divmod(hhmm, 100)
        times = 3600 * hours + 60 * minutes + seconds
        is_valid = hours.max() < 24 and max(minutes.max(), seconds.max()) < 60
        runs_on = (np.diff(hhmm) > 0) & (np.abs(np.diff(times)) < 2)
        return times if is_valid and runs_on.any() else None

    def _decimals(self, last: int) -> np.ndarray | None:
        """Numbers such as `12.5`. In `take1.0001.png` the dot is no decimal point."""
        column = last if self._words[last] == "." else last + 1
        if not 0 < column < len(self._words) - 1 or self._words[column] != ".":
            return None
        whole, fraction = self._values[:, column - 1], self._values[:, column]
        widths = self._widths[:, column].astype(float)
        is_counter = widths.min() > 2 and self._is_counter(column)
        starts_over = bool((whole[1:] < whole[:-1]).any())  # as in a new take, or a new minute
        is_time = column - 1 in self._varying and not (is_counter or starts_over)
        if is_time or not self._words[column - 1] or epoch_unit(whole):
            return whole + fraction / 10**widths
        return None

    def _names_camera(self, column: int) -> bool:
        """Whether a varying number tells cameras or takes apart, as in `0007_cam1.png`."""
        if _CAMERA_WORD.search(self._words[column]):
            return True
        if self.timestamps is not None or len(np.unique(self._values[:, column])) > _MOST_CAMERAS:
            return False
        others = np.unique(np.delete(self._values, column, axis=1), axis=0)
        takes_turns = int((np.diff(self._values[:, column].astype(float)) < 0).sum()) > 1
        is_last = column == self._varying[-1]
        return (len(self._varying) == 2 and len(others) < len(self)) or (is_last and takes_turns)


def list_series(folder: Path) -> list[Series]:
    """Every series of images in a folder. Hidden files and names without a number are left out."""
    groups: dict[tuple[str, ...], tuple[array, array]] = {}
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or not entry.name.lower().endswith(IMAGE_SUFFIXES):
                continue
            pieces = _DIGITS.split(entry.name)
            if len(pieces) == 1:
                continue
            if (words := tuple(pieces[::2])) not in groups:
                groups[words] = array("Q"), array("B")
            values, widths = groups[words]
            values.extend(map(int, pieces[1::2]))
            widths.extend(map(len, pieces[1::2]))
    return [Series(folder, words, *groups[words]) for words in sorted(groups)]
