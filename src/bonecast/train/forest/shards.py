"""Shards: a few hundred scenes from one seed, and the pixels drawn from them for one tree."""

from typing import NamedTuple

import numpy as np

from bonecast.detection.forest.trees import FOREGROUND_AT, MAX_DEPTH, MIN_DEPTH, Forest, walk
from bonecast.detection.forest.working_image import FOCAL, with_rim
from bonecast.scene.skeleton import PART_COUNT, PARTS
from bonecast.train.synth.raster import OBJECT, tag_parts, tag_people
from bonecast.train.synth.scenes import SceneMaker, Shot

_PIXELS_PER_SQUARE_METRE = 290  # of a person, before small parts are favoured
_BACKGROUND_PIXELS = 90
_BACKGROUND_TRIALS = 1200
_FAVOUR = {"hand": 2.5, "wrist": 2.5, "forearm": 2, "elbow": 2, "ankle": 1.5, "foot": 1.5}
_PART_WEIGHTS = np.array([_FAVOUR.get(part.partition("_")[2], 1) for part in PARTS])


class Shard(NamedTuple):
    depths: np.ndarray  # every working image, flattened, end to end
    images: np.ndarray  # (scenes, 3): each one's start in `depths`, height and width
    starts: np.ndarray  # (scenes + 1,): where each scene's samples begin
    pixels: np.ndarray  # (samples, 2) int16: column and row
    parts: np.ndarray  # (samples,) uint8
    points: np.ndarray  # (samples, 3) int16 centimetres
    people: np.ndarray  # (samples,) int16: the row of `joints`; meaningless for background
    joints: np.ndarray  # (people, joints, 3) int16 centimetres


def render_shard(
    maker: SceneMaker, seed: tuple[int, ...], scenes: int, earlier: Forest | None
) -> Shard:
    """Render and sample. Background that the `earlier` trees take for people is favoured."""
    rng = np.random.default_rng((*seed, 1))  # apart from the scenes' own
    images, pixels, parts, points, people, joints = [], [], [], [], [], []
    people_so_far = 0
    for _ in range(scenes):
        shot = maker.shot()
        image = with_rim(shot.depth)
        chosen = np.concatenate([_people(rng, shot), _background(rng, shot, image, earlier)])
        rows, columns = np.divmod(np.sort(chosen), shot.camera.width)
        at, tags = np.stack([columns, rows], axis=1), shot.tags[rows, columns]
        images.append(image)
        pixels.append(at + 1)
        parts.append(tag_parts(tags))
        points.append(shot.camera.rays(at) * shot.depth[rows, columns, None] / 10)
        people.append(tag_people(tags).astype(int) + people_so_far)
        joints.append(shot.joints * 100)
        people_so_far += len(shot.joints)
    offsets = np.cumsum([0] + [image.size for image in images[:-1]])
    return Shard(
        depths=np.concatenate([image.ravel() for image in images]),
        images=np.column_stack([offsets, [image.shape for image in images]]),
        starts=np.cumsum([0] + [len(sampled) for sampled in parts]),
        pixels=np.concatenate(pixels).astype(np.int16),
        parts=np.concatenate(parts),
        points=np.rint(np.concatenate(points)).astype(np.int16),
        people=np.concatenate(people).astype(np.int16),
        joints=np.rint(np.concatenate(joints)).astype(np.int16),
    )


def _readable(shot: Shot) -> np.ndarray:
    return (shot.depth >= MIN_DEPTH) & (shot.depth <= MAX_DEPTH)


def _people(rng: np.random.Generator, shot: Shot) -> np.ndarray:
    indices = np.flatnonzero(_readable(shot) & (shot.tags >= PART_COUNT))
    metres = np.minimum(shot.depth.ravel()[indices] / 1000, 4)  # far people need fewer samples
    chance = _PIXELS_PER_SQUARE_METRE * (metres / FOCAL) ** 2
    chance *= _PART_WEIGHTS[shot.tags.ravel()[indices] % PART_COUNT]
    return indices[rng.random(len(indices)) < chance]


def _background(
    rng: np.random.Generator, shot: Shot, image: np.ndarray, earlier: Forest | None
) -> np.ndarray:
    indices = rng.integers(shot.depth.size, size=_BACKGROUND_TRIALS)
    indices = indices[(_readable(shot) & (shot.tags < PART_COUNT)).ravel()[indices]]
    weights = np.where(shot.tags.ravel()[indices] == OBJECT, 2.5, 0.6)
    metres = shot.depth.ravel()[indices] / 1000
    area = np.where(metres < 6.5, (metres / 3).clip(0.6, 1.6) ** 2, 1.0)  # as tracking samples
    if earlier is not None:
        rows, columns = np.divmod(indices, shot.camera.width)
        at = np.stack([columns + 1, rows + 1], axis=1).astype(np.int32)
        reached = [walk(earlier.nodes, root, image, at) for root in earlier.roots]
        foreground = earlier.leaves[reached, FOREGROUND_AT].mean(axis=0) / 255
        weights = 0.25 * weights + 9 * foreground
    weights *= area
    return indices[rng.random(len(indices)) < weights * _BACKGROUND_PIXELS / _BACKGROUND_TRIALS]
