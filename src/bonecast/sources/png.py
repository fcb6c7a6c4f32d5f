"""One 16-bit PNG of depth."""

from pathlib import Path

import numpy as np
from PIL.PngImagePlugin import PngImageFile

from bonecast.camera import MAX_SIDE
from bonecast.errors import BonecastError

_GREY_MODES = {"1": "a 1-bit image", "L": "an 8-bit image", "LA": "an 8-bit image"}


def read_png(path: Path) -> np.ndarray:
    """The pixels of a 16-bit greyscale PNG, as `uint16`. Its header is checked before decoding."""
    with path.open("rb") as file:
        try:
            # `Image.open` would warn about a huge image before the size check could refuse it.
            image = PngImageFile(file)
            _check_header(path, image)
            image.verify()  # decoding alone ignores checksums, and so can return wrong depth
            file.seek(0)
            return np.array(PngImageFile(file), dtype=np.uint16)
        except BonecastError:
            raise
        except (OSError, SyntaxError, ValueError, IndexError) as error:
            raise BonecastError(
                f"{path} is damaged or not a PNG ({error}); copy it again, or delete it"
            ) from None


def _check_header(path: Path, image: PngImageFile) -> None:
    if max(image.size) > MAX_SIDE:
        raise BonecastError(
            f"{path} is {image.width}x{image.height}, above the limit of {MAX_SIDE}x{MAX_SIDE}; "
            "shrink the frames and their intrinsics"
        )
    if image.mode != "I;16":
        raise BonecastError(
            f"{path} is {_GREY_MODES.get(image.mode, 'a colour image')}, not depth; "
            "save the camera's raw depth as 16-bit greyscale PNG, in millimetres"
        )
