"""Run a tracker over labelled clips."""

from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.evaluation.identities import Comparison, IdentityScores
from bonecast.evaluation.scores import JointScores, PartScores, PixelScores, similarities
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.sources import find_clips, open_depth, read_people_counts
from bonecast.sources.labels import read_labelled_people, read_part_labels
from bonecast.system.errors import BonecastError
from bonecast.tracking.tracker import Tracker


def score_clips(
    tracker: Tracker,
    folder: Path,
    step: int = 1,
    report: Callable[[str, int, int], None] = lambda *_: None,
    *,
    video: bool = False,
    distances: Sequence[float] = (),
) -> dict[str, Any]:
    """Every figure that the labels at or below `folder` allow, from every `step`th frame.

    Args:
        video: Track through every frame of a video, instead of taking each on its own.
        distances: As for `JointScores`.
    """
    recordings = [open_depth(clip) for clip in find_clips(folder)]
    total = sum(-(-len(recording) // step) for recording in recordings)
    joints, pixels, parts, ids = (
        JointScores(distances),
        PixelScores(),
        PartScores(),
        IdentityScores(),
    )
    done = scored = counted = right = 0
    for recording in recordings:
        clip, is_video, comparisons = recording.path, video and not recording.is_stills, []
        poses, counts = read_labelled_people(clip), read_people_counts(clip) or {}
        flat_poses = read_labelled_people(clip, in_pixels=True) or {}
        tracker.reset()
        for place, frame in enumerate(islice(recording, 0, None, 1 if is_video else step)):
            scene = tracker.update(frame) if is_video else None
            if is_video and place % step:
                continue
            done += 1
            report("Scoring", done, total)
            index = frame.index or 0
            count, true_parts = counts.get(index), read_part_labels(clip, frame)
            people = None if poses is None else poses.get(index, {} if count == 0 else None)
            if count is None and people is None and true_parts is None and index not in flat_poses:
                continue
            if scene is None:
                tracker.reset()
                scene = tracker.update(frame)
            scored += 1
            if count is not None:
                counted, right = counted + 1, right + (len(scene.bodies) == count)
            if people is not None:
                people = {n: pose for n, pose in people.items() if not np.isnan(pose).all()}
                truth = np.reshape(list(people.values()), (-1, JOINT_COUNT, 3))
                joints.add(scene, truth)
                if is_video:
                    found, alike = [b.id for b in scene.bodies], similarities(scene.bodies, truth)
                    comparisons.append(Comparison(list(people), found, alike))
            if index in flat_poses:
                pixels.add(scene, frame.camera, np.array(list(flat_poses[index].values())))
            if true_parts is not None:
                parts.add(scene.part_probabilities, true_parts)
        ids.add(comparisons)
    if not scored:
        raise BonecastError(
            f"{folder} has no labelled frames; give clips with joints.csv, joints2d.csv or "
            "people.json, such as those from `bonecast synth`"
        )
    figures = {"frames": scored} | ({"right_count": round(right / counted, 3)} if counted else {})
    return figures | joints.figures() | pixels.figures() | parts.figures() | ids.figures()
