"""High kicks and side views in Stanford EVAL, as stills and as video.

    python benchmarks/hard_poses.py DATA [--model MODEL]

Figures are the share of joints within 10 cm, aligned over the whole set. Labels choose the joints.
"""

import argparse
from pathlib import Path

import numpy as np

from bonecast import JOINTS, Scene, Tracker, open_depth
from bonecast.evaluation.scores import HIT, constant_offsets
from bonecast.sources import find_clips, read_joint_labels

KICK = 0.5  # metres above a standing ankle
SIDE = 70  # degrees between the line of the shoulders and the image's rows, seen from above
STEP = 5  # between the frames that align the stills, and that make their figure for all joints
ANKLES = [JOINTS.index("left_ankle"), JOINTS.index("right_ankle")]
SHOULDERS = [JOINTS.index("left_shoulder"), JOINTS.index("right_shoulder")]
NOBODY = np.full((len(JOINTS), 3), np.nan)


def hard_joints(truth: np.ndarray) -> dict[str, np.ndarray]:
    """For each kind of pose, `(n, 20)`: which of the `(n, 20, 3)` labels count."""
    ankles, kicks = truth[:, ANKLES, 1], np.zeros(truth.shape[:2], bool)
    kicks[:, ANKLES] = np.nanmedian(np.fmax(*ankles.T)) - ankles > KICK
    x, _, z = np.abs(truth[:, SHOULDERS[0]] - truth[:, SHOULDERS[1]]).T
    is_side = np.degrees(np.arctan2(z, x)) > SIDE
    return {"High kicks": kicks, "Side views": is_side[:, None] & ~np.isnan(truth[..., 0])}


def surest(scene: Scene) -> np.ndarray:
    body = max(scene.bodies, key=lambda body: np.nanmean(body.confidence), default=None)
    return NOBODY if body is None else body.positions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", type=Path)
    args = parser.parse_args()
    clips = {clip: read_joint_labels(clip) or {} for clip in find_clips(args.data / "depth/eval")}
    truth = np.array([people[0] for labels in clips.values() for people in labels.values()])
    is_step = np.concatenate([np.arange(len(labels)) % STEP == 0 for labels in clips.values()])
    hard, labelled = hard_joints(truth), ~np.isnan(truth[..., 0])
    is_still = is_step | np.any(list(hard.values()), axis=(0, 2))

    (stills, video), n = np.full((2, *truth.shape), np.nan), 0
    alone, following = Tracker(model=args.model), Tracker(model=args.model)
    for clip, labels in clips.items():
        following.reset()
        for frame in open_depth(clip):
            scene = following.update(frame)
            if frame.index in labels:
                video[n] = surest(scene)
                if is_still[n]:
                    alone.reset()
                    stills[n] = surest(alone.update(frame))
                n += 1

    print(f"| | All joints | {' | '.join(hard)} |\n|---|---|---|---|")
    everywhere = np.ones_like(is_step)
    for name, found, frames in ("Stills", stills, is_step), ("Video", video, everywhere):
        errors = found - truth
        hits = np.linalg.norm(errors - constant_offsets(errors[frames]), axis=2) < HIT
        shares = [hits[joints].mean() for joints in (labelled & frames[:, None], *hard.values())]
        print(f"| {name} | {' | '.join(f'{share:.3f}' for share in shares)} |")
    counts = (f"{joints.any(axis=1).sum()}" for joints in (labelled, *hard.values()))
    print(f"| Frames | {' | '.join(counts)} |")


if __name__ == "__main__":
    main()
