"""Intrinsics from a file, a preset or bare numbers."""

import logging
import math
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.scene.camera import PRESETS, Camera
from bonecast.scene.units import SATURATED, Unit, parse_unit, sample_readings
from bonecast.sources.reader import Size, one_line
from bonecast.sources.text_files import read_mapping, read_object, read_text, split_numbers
from bonecast.system.errors import BonecastError

CameraChoice = Camera | str | os.PathLike[str] | Sequence[float] | np.ndarray

CAMERA_FILE = "camera.json"
EXAMPLE = '{"width": 640, "height": 480, "fx": 580, "fy": 580, "cx": 319.5, "cy": 239.5, "fps": 30}'
TUM_UNIT = 1 / 5000
INTRINSICS_SUFFIXES = (".json", ".yaml", ".yml", ".txt", ".csv")

_INTRINSICS = ("width", "height", "fx", "fy", "cx", "cy")
_SLOWEST, _FASTEST = 1e-6, 1e6  # frames a second
_OPENCV_MODELS = ("plumb_bob", "rational_polynomial", "brown conrady")
_FISHEYE_MODELS = ("equidistant", "fisheye", "kannala brandt4")
_OTHER_SENSOR = re.compile("colou?r|rgb", re.IGNORECASE)
_MATRIX_SUFFIXES = (".txt", ".csv")
_MATRIX_NAME = re.compile("intrins|calib|camera|(^|_)k$", re.IGNORECASE)
_OFF_CENTRE = 0.12  # of a side: an Azure Kinect's is 0.11, and 640 pixels taken for 848 give 0.123
_LARGEST_FILE = 100_000  # bytes; a larger one beside the frames is something else
_MOST_FILES = 20  # more than this are notes on single frames
_FILLED = 0.1  # the share of readings from which an edge of the image is not blank

_log = logging.getLogger("bonecast")


@dataclass(frozen=True)
class Calibration:
    """A camera, with the frame rate and depth unit that its file or preset states, if any."""

    camera: Camera
    fps: float | None = None
    unit: Unit | None = None
    file: Path | None = None


def choose_camera(
    choice: CameraChoice, size: Size, images: Iterable[np.ndarray] = ()
) -> Calibration:
    """The user's `camera` argument, for images of a size. `images` are a few of them."""
    if isinstance(choice, Camera):
        return Calibration(choice)
    if isinstance(choice, str) and choice in PRESETS:
        camera = Camera.preset(choice, *size)
        if choice == "d435" and _is_aligned(images):
            _log.warning(
                "The depth is aligned to colour, as its left edge has readings, so the preset "
                "'d435-color' is used; `camera=d435-depth` says that it is not"
            )
            camera = Camera.preset("d435-color", *size)
        return Calibration(camera, unit=TUM_UNIT if choice == "tum" else None)
    if isinstance(choice, str | os.PathLike) and os.path.isfile(choice):  # noqa: PTH113
        return read_calibration(Path(choice), size)
    if camera_of_numbers := _from_numbers(choice, size, "`camera`"):
        return Calibration(camera_of_numbers)
    raise BonecastError(
        f"`camera` is '{one_line(choice)}'; give a file that exists, FX,FY,CX,CY in pixels, "
        f"or one of {', '.join(PRESETS)}"
    )


def _from_numbers(given: Any, size: Size, name: object) -> Camera | None:
    """From fx, fy, cx and cy, or a 3x3 or 4x4 matrix either way round. None for anything else."""
    try:
        numbers = np.array(
            split_numbers(given, (9, 16)) if isinstance(given, str) else given, float
        ).ravel()
    except (TypeError, ValueError):
        return None
    if len(numbers) in (9, 16):
        matrix = numbers.reshape(math.isqrt(len(numbers)), -1)[:3, :3]
        matrix = matrix.T if matrix[2, 0] else matrix
        if matrix[[1, 2, 2, 2], [0, 0, 1, 2]].tolist() != [0, 0, 0, 1]:
            return None
        numbers = matrix[[0, 1, 0, 1], [0, 1, 2, 2]]
    if len(numbers) != 4:
        return None
    fx, fy, cx, cy = numbers.tolist()
    camera = Camera(width=size[0], height=size[1], fx=fx, fy=fy, cx=cx, cy=cy)
    # Numbers state no size, so only the principal point can show that they are for another.
    if max(abs(cx / size[0] - 0.5), abs(cy / size[1] - 0.5)) > _OFF_CENTRE:
        raise BonecastError(
            f"{name} has its principal point at {cx:g},{cy:g}, so it is for about "
            f"{2 * cx:.0f}x{2 * cy:.0f} pixels, but the image is {size[0]}x{size[1]}; give this "
            "image's own intrinsics, or for a cropped image a JSON file that states its size"
        )
    return camera


def _is_aligned(images: Iterable[np.ndarray]) -> bool:
    """Whether a D435's depth has been redrawn through its colour lens, which is much narrower.

    As the camera makes it, depth has a blank band at the left, which its right eye cannot see.
    """
    for image in images:
        mark = sample_readings(image)[1]
        readings = (image > 0) & (image < (mark or SATURATED))
        left, right = (image.shape[1] // share + 1 for share in (200, 20))
        at_left, at_right = readings[:, :left].mean(), readings[:, -right:].mean()
        if max(at_left, at_right) > _FILLED:
            return bool(at_left > _FILLED)
    raise BonecastError(
        "the depth is blank at its edges, which would show whether it is aligned to colour; "
        "give `camera=d435-color` if it is, and `camera=d435-depth` if not"
    )


def read_calibration(path: Path, size: Size | None = None) -> Calibration:
    """Our `camera.json`, Open3D's JSON, ROS's YAML or, for images of a `size`, a bare matrix.

    Unknown keys are ignored.
    """
    if size:
        text = read_text(path, _LARGEST_FILE)
        if camera := _from_numbers(text, size, path):
            return Calibration(camera, file=path)
        if path.suffix.lower() in _MATRIX_SUFFIXES and "{" not in text:
            raise BonecastError(
                f"{path} holds no camera matrix; write only its three rows: "
                "fx 0 cx, then 0 fy cy, then 0 0 1"
            )
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    fix = "give the file that ROS's camera calibration saves"
    spec = read_mapping(path, fix) if is_yaml else read_object(path, EXAMPLE)
    if "intrinsic_matrix" in spec:
        keys, parse = ["width", "height"], _open3d
    elif is_yaml or "camera_matrix" in spec:
        keys, parse = ["image_width", "image_height", "camera_matrix"], _ros
    else:
        keys, parse, fix = list(_INTRINSICS), _ours, f"write it like {EXAMPLE}"
    if missing := [key for key in keys if key not in spec]:
        fix = "add the image's size" if parse is _open3d else fix
        raise BonecastError(f"{path} lacks {', '.join(missing)}; {fix}")
    try:
        fps = check_rate("fps", spec["fps"]) if "fps" in spec else None
        unit: Unit | None = None
        if parse is _ours:
            scale = spec.get("depth_scale")
            unit = "usual" if scale is None else parse_unit(scale, "depth_scale")
        return Calibration(parse(spec), fps, unit, path)
    except BonecastError as error:
        raise BonecastError(f"{path}: {error}") from None
    except OverflowError:
        raise BonecastError(f"{path} holds a number that is too large; {fix}") from None


def find_calibration(folder: Path, size: Size) -> Calibration | None:
    """The one file in a folder that holds intrinsics for depth images of a size."""
    found = []
    files = [file for suffix in ("json", "yaml", "yml") for file in folder.glob(f"[!.]*.{suffix}")]
    files += [file for file in folder.glob("[!.]*.txt") if _MATRIX_NAME.search(file.stem)]
    for file in sorted(files) if len(files) <= _MOST_FILES else []:
        with suppress(BonecastError, OSError):
            if file.stat().st_size <= _LARGEST_FILE and not _OTHER_SENSOR.search(file.name):
                calibration = read_calibration(file, size)
                if (calibration.camera.width, calibration.camera.height) == size:
                    found.append((file.name, calibration))
    found = [pair for pair in found if "depth" in pair[0].lower()] or found
    if len(found) > 1:
        names = " and ".join(name for name, _ in found)
        raise BonecastError(f"{folder} has intrinsics in {names}; choose one with `camera`")
    return found[0][1] if found else None


def check_rate(name: str, fps: object) -> float:
    if isinstance(fps, Real) and not isinstance(fps, bool):  # noqa: SIM102
        if fps == 0 or _SLOWEST <= float(fps) <= _FASTEST:
            return float(fps)
    raise BonecastError(
        f"{name} is {fps!r}; give a plain number of frames a second, or 0 for stills"
    )


def from_matrix(
    size: Size, matrix: Sequence[float], model: object = "plumb_bob", terms: Sequence[float] = ()
) -> Camera:
    """The camera with a 3x3 matrix, listed row by row, and a lens model as ROS names it."""
    name = str(model).lower()
    fisheye = name in _FISHEYE_MODELS
    used = 4 if fisheye else 8 if name in _OPENCV_MODELS else 0
    if any(terms[used:]):
        raise BonecastError(
            f"the lens model {model!r} with {len(terms)} terms is not supported; "
            "give `camera` with OpenCV's model of up to 8 terms, or its fisheye model"
        )
    return Camera.from_matrix(matrix, *size, terms[:used], fisheye)


def _ours(spec: dict[str, Any]) -> Camera:
    return Camera(
        **{key: spec[key] for key in _INTRINSICS},
        distortion=() if spec.get("distortion") is None else spec["distortion"],
        max_radius=spec.get("max_radius"),
        fisheye=spec.get("fisheye", False),
    )


def _open3d(spec: dict[str, Any]) -> Camera:
    columns = _numbers(spec, "intrinsic_matrix")
    rows = [value for row in range(3) for value in columns[row::3]]
    return from_matrix((spec["width"], spec["height"]), rows)


def _ros(spec: dict[str, Any]) -> Camera:
    terms = _numbers(spec, "distortion_coefficients") if "distortion_coefficients" in spec else []
    return from_matrix(
        (spec["image_width"], spec["image_height"]),
        _numbers(spec, "camera_matrix"),
        spec.get("distortion_model", "plumb_bob"),
        terms,
    )


def _numbers(spec: dict[str, Any], key: str) -> list[float]:
    values = spec[key].get("data") if isinstance(spec[key], dict) else spec[key]
    if not isinstance(values, list) or not all(type(value) in (int, float) for value in values):
        raise BonecastError(f"{key} is not a flat list of numbers; write it like [525, 0, 319.5]")
    return values
