"""The dense network's examples: square working images, with each pixel's person and the joints."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bonecast.detection.forest.working_image import FOCAL, OUTSIDE, resampler_for, with_rim
from bonecast.scene.camera import Camera
from bonecast.scene.frame import DepthFrame
from bonecast.scene.skeleton import BONES, JOINT_COUNT
from bonecast.sources import find_clips, open_depth, read_joint_labels, read_people_counts
from bonecast.system.errors import BonecastError
from bonecast.train.synth.assets import Assets
from bonecast.train.synth.households import MOST_PEOPLE, Households
from bonecast.train.synth.mountings import AnyMounting, Setup
from bonecast.train.synth.raster import UNDECIDED, tag_people
from bonecast.train.synth.scenes import SceneMaker, Shot

SIDE = 232
NOBODY, UNKNOWN = -1, MOST_PEOPLE  # owners of pixels, besides people's numbers
MAX_OWN_FRAMES = 10_000  # of a user's clips, which take 160 KB of memory each
_AIMS = 8
_ON_BONE, _BESIDE_BONE, _BESIDE_SOME_BONES = 0.14, 0.25, 0.6  # metres


class Examples(NamedTuple):
    images: np.ndarray  # (examples, SIDE, SIDE) uint16, with a working image's values
    owners: np.ndarray  # likewise, int8
    centres: np.ndarray  # (examples, 2): the principal point
    joints: np.ndarray  # (examples, MOST_PEOPLE, joints, 3), NaN where unknown
    aims: np.ndarray  # (examples, aims, 2): pixels that are worth putting in a crop


class Labelled(NamedTuple):
    """A working image of any size, and the truth about it."""

    image: np.ndarray
    owners: np.ndarray
    centre: tuple[float, float]
    joints: np.ndarray


def render_examples(
    assets: Assets, seed: tuple[int, ...], scenes: int, setup: Setup | None = None
) -> Examples:
    """Six shards in eight are of households. With a `setup`, three of those are of it instead."""
    kind = seed[-1] % 8
    camera = Camera(width=SIDE, height=SIDE - 40, fx=FOCAL, fy=FOCAL, cx=SIDE / 2, cy=SIDE / 2 - 20)
    maker: SceneMaker
    if kind in (3, 7):
        maker = SceneMaker(assets, seed, camera=camera, staged=seed[-1] % 16 == 7)
    elif setup is not None and kind in (0, 2, 5):
        maker = AnyMounting(assets, seed, levelled=True, setup=setup)
    else:
        maker = Households(assets, seed, SIDE - 2)
    return stacked(np.random.default_rng(seed), (labelled(maker.shot()) for _ in range(scenes)))


def clip_examples(folder: Path, seed: int, report: Callable[[str, int, int], None]) -> Examples:
    """The frames at or below `folder` that show nobody, or have everybody labelled."""
    clips = {clip: _complete_labels(clip) for clip in find_clips(folder)}
    total = sum(map(len, clips.values()))
    if not 0 < total <= MAX_OWN_FRAMES:
        raise BonecastError(
            f"{folder} has {total} labelled frames; give clips whose joints.csv and people.json "
            f"label 1 to {MAX_OWN_FRAMES:,} in all"
        )

    def frames() -> Iterator[Labelled]:
        for done, (clip, labels) in enumerate(clips.items(), start=1):
            for frame in open_depth(clip):
                if frame.index in labels:
                    yield _from_joints(frame, labels.pop(frame.index))
            if labels:
                raise BonecastError(f"{clip} has labels for frame {min(labels)}, and no such frame")
            report("Reading labelled clips", done, len(clips))

    return stacked(np.random.default_rng(seed), frames())


def _complete_labels(clip: Path) -> dict[int, np.ndarray]:
    counts = read_people_counts(clip) or {}
    empty = {index: np.zeros((0, JOINT_COUNT, 3)) for index, count in counts.items() if not count}
    return {
        index: poses
        for index, poses in (empty | (read_joint_labels(clip) or {})).items()
        if counts.get(index, 0) <= len(poses) <= MOST_PEOPLE
    }


def _from_joints(frame: DepthFrame, poses: np.ndarray) -> Labelled:
    """A pixel belongs to whose bones it lies on. Beside them it is unknown, as clothes vary."""
    resampler = resampler_for(frame.camera, 0)
    image, camera = resampler(frame.millimetres), resampler.working
    points = camera.rays(camera.pixel_grid()) * (image / 1000)[..., None]
    owners, least = np.full(image.shape, NOBODY, np.int8), np.full(image.shape, np.inf)
    for number, pose in enumerate(poses):
        doubt = _BESIDE_BONE if np.isfinite(pose).all() else _BESIDE_SOME_BONES
        for start, end in (pose[[*bone]] for bone in (*BONES, *((j, j) for j in range(len(pose))))):
            step = end - start
            along = ((points - start) @ step / (step @ step + 1e-9)).clip(0, 1)
            gaps = np.linalg.norm(points - start - along[..., None] * step, axis=2)
            owners[(gaps < doubt) & (owners == NOBODY)] = UNKNOWN
            owners[(gaps < _ON_BONE) & (gaps < least)] = number
            least = np.fmin(least, gaps)
    return Labelled(image, owners, (camera.cx, camera.cy), poses)


def labelled(shot: Shot) -> Labelled:
    owners = np.where(shot.tags == UNDECIDED, np.int8(UNKNOWN), tag_people(shot.tags))
    centre = (shot.camera.cx + 1, shot.camera.cy + 1)
    return Labelled(
        with_rim(shot.depth), np.pad(owners, 1, constant_values=NOBODY), centre, shot.joints
    )


def stacked(rng: np.random.Generator, frames: Iterable[Labelled]) -> Examples:
    return Examples(*map(np.stack, zip(*(_squared(rng, frame) for frame in frames), strict=True)))


def _squared(rng: np.random.Generator, frame: Labelled) -> tuple[np.ndarray, ...]:
    """One example's fields. A large frame is cut around somebody, and a small one is padded."""
    shape = np.array(frame.image.shape)
    spare = shape - SIDE
    start = np.where(spare > 0, _aims(rng, frame.owners)[0, ::-1] - SIDE // 2, spare // 2)
    start = start.clip(np.minimum(spare, 0), np.maximum(spare, 0))
    inside = tuple(slice(max(at, 0), at + SIDE) for at in start)
    margins = [(max(-at, 0), max(at - left, 0)) for at, left in zip(start, spare, strict=True)]
    image = np.pad(frame.image[inside], margins, constant_values=OUTSIDE)
    owners = np.pad(frame.owners[inside], margins, constant_values=NOBODY)
    joints = np.full((MOST_PEOPLE, JOINT_COUNT, 3), np.nan, np.float32)
    joints[: len(frame.joints)] = frame.joints
    centre = (frame.centre - start[::-1]).astype(np.float32)
    return image, owners, centre, joints, _aims(rng, owners)


def _aims(rng: np.random.Generator, owners: np.ndarray) -> np.ndarray:
    """`(aims, 2)` columns and rows on people, or if there are none about the middle."""
    rows, columns = np.nonzero(owners[::4, ::4] > NOBODY)
    if len(rows) == 0:
        return rng.normal(np.array(owners.shape[::-1]) / 2, 30, (_AIMS, 2)).astype(np.int16)
    people = owners[4 * rows, 4 * columns]
    shares = np.bincount(people)[people] ** -0.5  # so that far people get their turn
    chosen = rng.choice(len(rows), _AIMS, p=shares / shares.sum())
    return 4 * np.column_stack([columns, rows])[chosen].astype(np.int16)
