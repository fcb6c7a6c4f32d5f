"""A gesture that was learned from examples, and its file."""

import logging
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.events.taught.learning import LONGEST, Example, find_example
from bonecast.events.taught.matching import (
    LIMB_NAMES,
    LIMBS,
    LONGEST_STEP,
    MOST_KEYS,
    RATE,
    SHAPE,
    Template,
    Templates,
    without_guesses,
)
from bonecast.scene.skeleton import JOINTS
from bonecast.scene.track import Track
from bonecast.system.errors import BonecastError
from bonecast.system.files import check_arrays, read_versioned, write_arrays

FORMAT_VERSION = 1
MAX_EXAMPLES = 20
_MOST_TEMPLATES = 4 * MAX_EXAMPLES
_FIX = "give one made by `bonecast gestures learn`"
_NAME = re.compile("[A-Za-z0-9][A-Za-z0-9_ -]{0,59}")
_RESERVED = ("enter", "leave", "zone_enter", "zone_leave", "grab", "release", "tell")
_MATTERS = 0.4  # of the weight of the limb that matters most
_STRICTER = 0.05  # the power of the number of examples, each of which is another way to fire
_UNLIKE = 1.3  # times what a match may cost

Recording = Track | Mapping[int, Track]
"""One person's track, or everybody's in one recording, as `read_tracks` gives them."""


@dataclass(frozen=True, eq=False, repr=False)
class Gesture:
    """A movement or a held pose to watch for. Make one with `learn` or `load`.

    Attributes:
        name: That of its events.
        is_held: Whether it is a pose rather than a movement.
        spans: For each example, the seconds on its track's clock between which it was found.
    """

    name: str
    is_held: bool
    spans: tuple[tuple[float, float], ...]
    templates: tuple[Template, ...] = field(kw_only=True)

    def __post_init__(self) -> None:
        check_name(self.name)

    @classmethod
    def learn(
        cls,
        name: str,
        tracks: Recording | Iterable[Recording],
        *,
        spans: Sequence[tuple[float, float]] | None = None,
        held: bool | None = None,
    ) -> "Gesture":
        """Learn from the clearest movement or held pose in each example. One to five will do.

        Args:
            tracks: The examples. Of a recording with several people, it takes who gestures most.
            spans: Start and end seconds of each example: one pair for each of `tracks`, or any
                number for a single one.
            held: Whether it is a pose. By default it is if the examples hold one for 1.5 s.

        Raises:
            BonecastError: No example shows a gesture. If only some do, the others get a warning.
        """
        check_name(name)
        shown = _cut(tracks, spans)
        found = [_clearest(people, held) for people in shown]
        if held is None and len({example.is_held for example in found if example}) > 1:
            held = np.mean([example.is_held for example in found if example]).item() > 0.5
            found = [_clearest(people, held) for people in shown]
        if not (examples := [example for example in found if example]):
            kinds = {None: "movement or held pose", True: "held pose", False: "movement"}
            raise BonecastError(
                f"no {kinds[held]} of an arm or a leg shows in the examples of {name!r}; keep the "
                "whole person in view, and make it larger"
            )
        for number, doubt in _doubts(found):
            logging.getLogger("bonecast").warning(f"Example {number} of {name!r} {doubt}")
        share = len(examples) ** -_STRICTER
        return cls(
            name,
            examples[0].is_held,
            tuple((float(example.start), float(example.end)) for example in examples),
            templates=tuple(
                replace(one, allowed=share * one.allowed) for e in examples for one in e.templates
            ),
        )

    @property
    def limbs(self) -> tuple[str, ...]:
        """Those that matter, such as "right arm"."""
        weights = np.array([template.weights[..., 0].sum(axis=0) for template in self.templates])
        matters = (weights >= _MATTERS * weights.max(axis=1, keepdims=True)).any(axis=0)
        return tuple(LIMB_NAMES[limb] for limb in np.flatnonzero(matters))

    @property
    def joints(self) -> tuple[str, ...]:
        """The elbows, wrists, knees and ankles of `limbs`."""
        return tuple(JOINTS[j] for limb in self.limbs for j in LIMBS[LIMB_NAMES.index(limb), 1:])

    @property
    def description(self) -> str:
        """Its name, its kind and its limbs, and where in the examples it was found."""
        spans = ", ".join(f"{start:.1f} to {end:.1f} s" for start, end in self.spans)
        kind = "held pose" if self.is_held else "movement"
        return f"{self.name}, a {kind} of the {' and '.join(self.limbs)}, found at {spans}"

    def resembles(self, other: "Gesture") -> bool:
        """Whether the two are too alike: an example of one would fire the other."""
        pairs = ((a, b) for a in self.templates for b in other.templates)
        return any(min(_mismatch(a, b), _mismatch(b, a)) < 1 for a, b in pairs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.npz` file, which holds the limbs' movement and no more of the examples."""
        arrays = {
            "bonecast_gesture": np.array(FORMAT_VERSION),
            "name": np.array(self.name),
            "held": np.array(self.is_held),
            "spans": np.array(self.spans),
            "steps": np.array([template.step for template in self.templates], float),
        }
        for n, one in enumerate(self.templates):
            arrays |= {f"keys{n}": one.keys, f"weights{n}": one.weights, f"allowed{n}": one.allowed}
        write_arrays(Path(path), arrays)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Gesture":
        """Read what `save` or `bonecast gestures learn` wrote."""
        path, formats = Path(path), range(1, FORMAT_VERSION + 1)
        _, arrays = read_versioned(path, "gesture", formats, fix=_FIX, upgrade="teach it again")
        count = min(np.size(arrays.get("steps", ())), _MOST_TEMPLATES) or 1
        check_arrays(path, arrays, {"steps": (count,)}, _FIX)
        templates = []
        for n, step in enumerate(arrays["steps"].tolist()):
            size = min(np.size(arrays.get(f"allowed{n}", ())), MOST_KEYS) or 1
            shapes: dict[str, tuple[int, ...]] = {
                f"keys{n}": (size, 4, 2 * SHAPE),
                f"weights{n}": (size, 4, 2),
                f"allowed{n}": (size,),
            }
            check_arrays(path, arrays, shapes, _FIX)
            keys, weights, allowed = (arrays[key] for key in shapes)
            templates.append(Template(keys, weights, allowed, step))
        name, held, spans = (arrays.get(key, np.array(None)) for key in ("name", "held", "spans"))
        is_formed = (name.dtype.kind, held.dtype.kind, spans.dtype.kind) == ("U", "b", "f")
        is_formed &= (name.shape, held.shape, spans.shape[1:]) == ((), (), (2,))
        is_formed &= 0 < spans.size <= 2 * count
        is_formed = is_formed and bool((np.isfinite(spans) & (np.diff(spans) >= 0)).all())
        if not is_formed or not all(
            0 < one.step <= LONGEST_STEP and one.allowed[-1] > 0 and one.weights.min() >= 0
            for one in templates
        ):
            raise BonecastError(f"{path} is damaged (its values are malformed); {_FIX}")
        return cls(
            str(name), bool(held), tuple(map(tuple, spans.tolist())), templates=(*templates,)
        )

    def __repr__(self) -> str:
        kind = "pose" if self.is_held else "movement"
        return f"<Gesture {self.name!r}: a {kind} of the {', '.join(self.limbs)}>"


def check_name(name: object) -> None:
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise BonecastError(
            f"a gesture is called {str(name)[:70]!r}; give up to 60 of A to Z, digits, spaces, _ "
            "and -, which an OSC address can carry"
        )
    if name in _RESERVED:
        raise BonecastError(f"{name!r} is an event with a meaning of its own; give another name")


def _cut(
    tracks: Recording | Iterable[Recording], spans: Sequence[tuple[float, float]] | None
) -> list[list[Track]]:
    """For each example, its people's tracks."""
    is_several = isinstance(tracks, Iterable) and not isinstance(tracks, Mapping)
    given: Any = tracks if is_several else [tracks]
    shown = [list(one.values()) if isinstance(one, Mapping) else [one] for one in given]
    if not all(isinstance(track, Track) for people in shown for track in people):
        raise BonecastError("`tracks` must be of bonecast.Track; read a file with read_tracks")
    if any(track.about.is_stills for people in shown for track in people):
        raise BonecastError("unrelated stills show no gesture; give a video")
    if spans is not None:
        shown = shown * len(spans) if len(shown) == 1 else shown
        if np.shape(spans) != (len(shown), 2) or not all(start < end for start, end in spans):
            raise BonecastError("give `spans` as a start and a later end for each example")
        shown = [
            [_between(track, *span) for track in people]
            for people, span in zip(shown, spans, strict=True)
        ]
    if not 1 <= len(shown) <= MAX_EXAMPLES:
        raise BonecastError(f"there are {len(shown)} examples; give 1 to {MAX_EXAMPLES}")
    return shown


def _between(track: Track, start: float, end: float) -> Track:
    kept = (start <= track.times) & (track.times <= end)
    positions = without_guesses(track.positions[kept], track.confidence[kept])
    return Track.from_positions(track.times[kept], positions)


def _clearest(people: list[Track], held: bool | None) -> Example | None:
    found = filter(None, (find_example(track, held) for track in people))
    return max(found, key=lambda example: example.size, default=None)


def _doubts(found: list[Example | None]) -> Iterable[tuple[int, str]]:
    for number, example in enumerate(found, start=1):
        if example is None:
            yield number, "shows no gesture, and is left out"
            continue
        if not example.is_held and example.end - example.start > (LONGEST - 0.5) / RATE:
            yield number, f"goes on for long, so only its first {LONGEST / RATE:.0f} s are learned"
        others = [one for e in found if e and e is not example for one in e.templates]
        if others and min(_mismatch(other, example.templates[0]) for other in others) > _UNLIKE:
            yield number, "is unlike the others, and counts as another way of doing it"


def _mismatch(template: Template, shown: Template) -> float:
    """What `shown` costs when it is played to `template`, as a share of what a match may."""
    ticks = np.arange(round(len(shown.keys) * shown.step)) / shown.step
    cues = shown.keys[ticks.astype(int)].astype(np.float32)
    return float(Templates([template]).least(cues)[0] / template.allowed[-1])
