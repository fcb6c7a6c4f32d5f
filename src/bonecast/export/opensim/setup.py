"""The files that scale a model to a TRC file, and run inverse kinematics on it."""

import hashlib
import logging
import re
from collections.abc import Collection, Iterator
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from bonecast.export.files import set_aside
from bonecast.export.opensim.elements import document, element, object_set, to_bytes
from bonecast.export.opensim.model import (
    SUFFIXES,
    Marker,
    Start,
    back_flexion,
    between_hips,
    body_names,
    has_our_spine,
    markers_on,
    simple_model,
    stand_at,
)
from bonecast.scene.skeleton import both
from bonecast.system.files import draft_of

_ENDINGS = (".unscaled.osim", ".markers.xml", ".scale.xml", ".ik.xml")
_HIPS, _UNUSED = both("hip"), both("hand")
_FEWEST_MARKERS = 6  # in a row that inverse kinematics is to solve
# The bodies that the distance between two joints scales, on each side.
_LIMB_SCALES = {
    ("hip", "knee"): ("femur", "patella"),
    ("knee", "ankle"): ("tibia",),
    ("ankle", "foot"): ("talus", "calcn", "toes"),
    ("shoulder", "elbow"): ("humerus",),
    ("elbow", "wrist"): ("ulna", "radius", "hand"),
}
# Inverse kinematics' weights, if not 1. The model's neck and shoulder girdle cannot move.
_WEIGHTS = {"head": 0.05, "shoulder": 0.5, "foot": 0.5}
_SEAL = b"<!-- Bonecast replaces this file only while it matches %s -->\n"

_log = logging.getLogger("bonecast")


class _Stretch(NamedTuple):
    """Successive rows: the first one's pose, and the first and last time as the file has them."""

    pose: np.ndarray
    start: float
    end: float


class _LongestStretch:
    """Counts the stretches. `longest` is None until one has two rows."""

    def __init__(self) -> None:
        self.longest: _Stretch | None = None
        self.count, self._next_row = 0, -1

    def goes_on_at(self, number: int) -> bool:
        return number == self._next_row

    def add(self, number: int, time: float, pose: np.ndarray) -> None:
        time = round(time, 6)
        if not self.goes_on_at(number):
            self._first, self.count = (pose, time), self.count + 1
        elif not self.longest or time - self._first[1] > self.longest.end - self.longest.start:
            self.longest = _Stretch(*self._first, time)
        self._next_row = number + 1


class Setup:
    """Learns from a TRC file's rows where the person starts, and which rows to scale by.

    Args:
        model: A model to copy, instead of writing a simple one.
    """

    def __init__(self, model: Element | None = None) -> None:
        self._model = model
        self._present, self._whole = _LongestStretch(), _LongestStretch()

    def add(self, first: int, times: np.ndarray, poses: np.ndarray) -> None:
        """Note the rows from number `first` on: `(n, 20, 3)` in world space, NaN if missing."""
        known = np.isfinite(poses).all(axis=2)
        has_hips, is_whole = known[:, _HIPS].all(axis=1), np.delete(known, _UNUSED, 1).all(axis=1)
        for n in np.flatnonzero(known.sum(axis=1) >= _FEWEST_MARKERS).tolist():
            row = first + n, float(times[n]), poses[n]
            if has_hips[n] or self._present.goes_on_at(first + n):  # the hips place the model
                self._present.add(*row)
            if is_whole[n]:
                self._whole.add(*row)

    def write(self, trc: Path) -> list[Path]:
        """Write `NAME.unscaled.osim`, `.markers.xml`, `.scale.xml` and `.ik.xml` beside `trc`.

        There are none unless two successive rows hold a whole pose. A file in the way that
        Bonecast did not write, or that was changed since, is kept as `.old`.
        """
        paths = [trc.with_name(trc.stem + ending) for ending in _ENDINGS]
        motion, whole = self._present.longest, self._whole.longest
        if not (motion and whole):
            for path in filter(_is_untouched, paths):  # they describe the TRC file that is gone
                path.unlink()
            if motion:
                _log.warning(f"{trc} gets no set-up for OpenSim, as the whole body is never seen.")
            return []
        root = simple_model() if self._model is None else deepcopy(self._model)
        stand_at(root, Start.under(motion.pose))
        bodies = body_names(root)
        markers = markers_on(bodies, between_hips(root), with_spine=has_our_spine(whole.pose))
        # Without a marker on the spine nothing shows the pelvis's tilt, so it follows the torso.
        tasks = _ik_tasks(markers, held=None if "chest" in markers else back_flexion(root))
        scale = _scale_tool(trc, (whole.start, whole.end), markers, bodies, tasks)
        ik = _ik_tool(trc, (motion.start, motion.end), tasks)
        for path, content in zip(paths, (root, _marker_set(markers), scale, ik), strict=True):
            _replace(path, to_bytes(content))
        if self._present.count > 1:
            _log.warning(
                f"OpenSim's inverse kinematics cannot cross a gap, so {paths[-1]} covers only "
                f"{motion.start:.2f} to {motion.end:.2f} s. Convert each other part with `start` "
                "and `end`."
            )
        return paths


def _name(trc: Path) -> str:
    """OpenSim refuses a model's name with a space or a plus, and cuts a result's at a dot."""
    return re.sub(r"[^\w-]", "_", trc.stem)


def _marker_set(markers: dict[str, Marker]) -> Element:
    members = (
        element("Marker", name, socket_parent_frame=f"/bodyset/{body}", location=place, fixed=True)
        for name, (body, place) in markers.items()
    )
    return document(object_set("MarkerSet", members, "markerset"))


def _scale_tool(
    trc: Path,
    times: tuple[float, ...],
    markers: Collection[str],
    bodies: Collection[str],
    tasks: Element,
) -> Element:
    measurements = (
        element(
            "Measurement",
            name,
            object_set("MarkerPairSet", (element("MarkerPair", "", markers=p) for p in pairs)),
            object_set(
                "BodyScaleSet", (element("BodyScale", b, axes=axes) for b in scaled if b in bodies)
            ),
            apply=True,
        )
        for name, pairs, scaled, axes in _measurements("chest" in markers)
        if all(marker in markers for pair in pairs for marker in pair)
    )
    return document(
        element(
            "ScaleTool",
            _name(trc),
            element(
                "GenericModelMaker",
                None,
                model_file=f"{trc.stem}.unscaled.osim",
                marker_set_file=f"{trc.stem}.markers.xml",
            ),
            element(
                "ModelScaler",
                None,
                object_set("MeasurementSet", measurements),
                apply=True,
                scaling_order="measurements",
                marker_file=trc.name,
                time_range=times,
                preserve_mass_distribution=True,
                output_model_file=f"{trc.stem}.scaled.osim",
            ),
            element(  # it moves no marker, since all are fixed, but the tool fails if it is off
                "MarkerPlacer",
                None,
                deepcopy(tasks),
                apply=True,
                marker_file=trc.name,
                time_range=(times[0], min(times[0] + 0.1, times[1])),
            ),
            mass=-1,
        )
    )


def _measurements(with_spine: bool) -> Iterator[tuple[str, list[tuple[str, str]], list[str], str]]:
    """Each one's name, its pairs of markers, the bodies that it scales, and along which axes."""
    if with_spine:
        yield "pelvis", [("pelvis", "chest")], ["pelvis"], "X Y"
        yield "torso", [("chest", "neck")], ["torso"], "X Y"
    else:
        yield "trunk", [("left_hip", "neck"), ("right_hip", "neck")], ["pelvis", "torso"], "X Y"
    yield "hips", [("left_hip", "right_hip")], ["pelvis"], "Z"
    yield "shoulders", [("left_shoulder", "right_shoulder")], ["torso"], "Z"
    for side, suffix in SUFFIXES.items():
        for (upper, lower), bodies in _LIMB_SCALES.items():
            pair = f"{side}_{upper}", f"{side}_{lower}"
            yield bodies[0] + suffix, [pair], [body + suffix for body in bodies], "X Y Z"


def _ik_tasks(markers: Collection[str], held: str | None) -> Element:
    """Follow the markers, and keep the coordinate `held` at its default."""
    tasks = [
        element("IKMarkerTask", name, apply=True, weight=_WEIGHTS.get(name.split("_")[-1], 1))
        for name in markers
    ]
    if held:
        tasks.append(element("IKCoordinateTask", held, apply=True, weight=1))
    return object_set("IKTaskSet", tasks)


def _ik_tool(trc: Path, times: tuple[float, ...], tasks: Element) -> Element:
    return document(
        element(
            "InverseKinematicsTool",
            _name(trc),
            tasks,
            model_file=f"{trc.stem}.scaled.osim",
            marker_file=trc.name,
            time_range=times,
            output_motion_file=f"{trc.stem}.ik.mot",
        )
    )


def _sealed(content: bytes) -> bytes:
    return content + _SEAL % hashlib.sha256(content).hexdigest()[:16].encode()


def _is_untouched(path: Path) -> bool:
    """Whether it is a file of ours, whose last line still holds the hash of the others."""
    lines = path.read_bytes().splitlines(keepends=True) if path.is_file() else []
    return b"".join(lines) == _sealed(b"".join(lines[:-1]))


def _replace(path: Path, content: bytes) -> None:
    if path.exists() and not _is_untouched(path):
        _log.warning(f"Kept your own {path} as {set_aside(path)}")
    with draft_of(path) as draft:
        draft.write_bytes(_sealed(content))
