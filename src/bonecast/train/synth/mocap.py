"""Turn a folder of BVH files into poses of the armature."""

import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from bonecast.export.formats.bvh import match_joints, read_bvh
from bonecast.geometry.rotations import Y
from bonecast.geometry.rotations import matrix_about as about
from bonecast.kinematics import armature
from bonecast.scene.table import read_rows
from bonecast.system.errors import BonecastError

_NEW_POSE = 0.3  # how far some limb's direction must move for a frame to count as another pose


def list_clips(folder: Path, split: str) -> list[Path]:
    """The BVH files of the `train` or `test` subjects.

    An `index.csv` with the columns `file` and `split` decides. Without one, a file's subject is
    its name up to the first underscore, and about one subject in ten is kept for testing.
    """
    if not folder.is_dir():
        raise BonecastError(f"{folder} is not a folder; give --mocap a folder of BVH files")
    clips = sorted(p for p in folder.rglob("*") if p.name.lower().endswith((".bvh", ".bvh.gz")))
    if not clips:
        raise BonecastError(f"{folder} holds no .bvh or .bvh.gz files; give --mocap one that does")
    if (index := folder / "index.csv").exists():
        tests = _listed_tests(index, clips)
    else:
        subjects = {clip.name: clip.name.split("_")[0].split(".")[0] for clip in clips}
        ranked = sorted(set(subjects.values()), key=lambda name: zlib.crc32(name.encode()))
        held_out = set(ranked[: (len(ranked) + 8) // 10])
        tests = {name.lower() for name, subject in subjects.items() if subject in held_out}
    chosen = [clip for clip in clips if (clip.name.lower() in tests) == (split == "test")]
    if not chosen:
        raise BonecastError(f"{folder} has no clips of {split} subjects; add another subject's")
    return chosen


def _listed_tests(index: Path, clips: list[Path]) -> set[str]:
    """A mistyped row is an error, since it would let a test subject into training."""
    tests, present = set(), {clip.name.lower() for clip in clips}
    for row in read_rows(index, ("file", "split")):
        name, split = row.text("file").lower(), row.text("split").lower()
        if split not in ("train", "test"):
            raise row.error(f"the split is {split[:40]!r}; give train or test")
        if split == "test":
            if name not in present:
                raise row.error(f"there is no clip {name[:80]!r}; correct or delete the line")
            tests.add(name)
    return tests


def read_motion(path: Path) -> tuple[np.ndarray, float]:
    """A clip's rotations `(frames, segments, 3, 3)` relative to parents, and its frame time."""
    bvh = read_bvh(path)
    matched = match_joints(bvh, path)
    joints = [matched[segment] for segment in armature.SEGMENTS]
    heads = bvh.rest_positions()[joints]
    up = heads[armature.INDEX["head"]] - heads[armature.INDEX["left_foot"]]
    left = heads[armature.INDEX["left_thigh"]] - heads[armature.INDEX["right_thigh"]]
    if up[1] <= 0.9 * np.linalg.norm(up) or left[0] <= 0.9 * np.linalg.norm(left):
        raise BonecastError(
            f"{path}: the rest pose does not stand along +Y facing +Z; export it with Y up"
        )
    world = bvh.global_rotations()[:, joints] @ armature.straighten(heads).swapaxes(1, 2)
    return armature.to_local(world), bvh.frame_time


def read_poses(
    clips: list[Path], report: Callable[[str, int, int], None]
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct poses in `clips`, turned to face +z, and the share of draws each should get.

    Captures are mostly of standing and walking, so a pose's share falls with how common it is.
    """
    poses, directions = [], []
    for done, clip in enumerate(clips, start=1):
        motion, _ = read_motion(clip)
        motion[:, 0] = face_forward(motion[:, 0]) @ motion[:, 0]
        pointing = _limb_directions(motion)
        kept = [0]
        for frame in range(1, len(motion)):
            if np.abs(pointing[frame] - pointing[kept[-1]]).max() > _NEW_POSE:
                kept.append(frame)
        poses.append(motion[kept].astype(np.float32))
        directions.append(pointing[kept].astype(np.float32))
        report("Reading motion capture", done, len(clips))
    weights = _neighbour_counts(np.concatenate(directions)) ** -0.4
    return np.concatenate(poses), weights / weights.sum()


def face_forward(pelvis: np.ndarray) -> np.ndarray:
    """The turns about the vertical after which pelvis rotations `(..., 3, 3)` face +z."""
    return about(Y, np.degrees(np.arctan2(pelvis[..., 2, 0], pelvis[..., 0, 0])))


def _limb_directions(motion: np.ndarray) -> np.ndarray:
    world = armature.to_global(motion)
    arms = [segment for arm in armature.ARMS for segment in arm[1:3]]
    upright = [armature.INDEX["chest"], *(segment for leg in armature.LEGS for segment in leg[:2])]
    both = [world[..., 0][:, arms], world[..., 1][:, upright]]
    return np.concatenate(both, axis=1).reshape(len(motion), -1)


def _neighbour_counts(directions: np.ndarray) -> np.ndarray:
    """How many of about 2,000 evenly spread poses resemble each pose, plus one."""
    probes = directions[:: max(1, len(directions) // 2000)]
    counts = np.ones(len(directions))
    for probe in probes:
        counts += ((directions - probe) ** 2).sum(axis=1) < 1.5
    return counts
