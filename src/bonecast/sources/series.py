"""The numbered PNG files of a folder."""

import os
import re
from array import array
from pathlib import Path

import numpy as np

from bonecast.errors import BonecastError

_NAME = re.compile(r"(?!\.)(.*?)([0-9]+)([^0-9]*\.png)", re.IGNORECASE | re.DOTALL)
_MAX_DIGITS = 18  # what fits in 64 bits


class Series:
    """PNG files whose names differ only in their last number, in that number's order.

    Hidden files and names without a number are left out. Only the numbers are stored, so a
    listing of a million frames takes 9 MB.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._prefix = self._suffix = first = ""
        numbers, widths = array("q"), array("B")
        with os.scandir(folder) as entries:
            for entry in entries:
                if not (match := _NAME.fullmatch(entry.name)):
                    continue
                prefix, digits, suffix = match.groups()
                if not first:
                    self._prefix, self._suffix, first = prefix, suffix, entry.name
                if (prefix, suffix) != (self._prefix, self._suffix):
                    raise BonecastError(
                        f"{folder} holds more than one series of images, {first} and {entry.name}; "
                        "keep only the depth frames there, named 000000.png, 000001.png and so on"
                    )
                if len(digits) > _MAX_DIGITS:
                    raise BonecastError(
                        f"{entry.path} has too long a number; name each frame by its index"
                    )
                numbers.append(int(digits))
                widths.append(len(digits))
        order = np.argsort(numbers)
        self._numbers, self._widths = np.asarray(numbers)[order], np.asarray(widths)[order]
        if repeats := np.flatnonzero(np.diff(self._numbers) == 0).tolist():
            (number, one), (_, other) = self[repeats[0]], self[repeats[0] + 1]
            raise BonecastError(f"{one} and {other.name} are both frame {number}; delete one")

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, position: int) -> tuple[int, Path]:
        """The number and the path of the file at a position in the order."""
        number = int(self._numbers[position])
        digits = str(number).zfill(self._widths[position])
        return number, self.folder / f"{self._prefix}{digits}{self._suffix}"
