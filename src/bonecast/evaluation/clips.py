"""Run a tracker over labelled clips."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from bonecast.evaluation.scores import JointScores, PartScores
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.sources import find_clips, open_depth, read_joint_labels, read_people_counts
from bonecast.sources.labels import read_part_labels
from bonecast.system.errors import BonecastError
from bonecast.tracking.tracker import Tracker

_NOBODY = np.zeros((0, JOINT_COUNT, 3))


def score_clips(
    tracker: Tracker, folder: Path, step: int, report: Callable[[str, int, int], None]
) -> dict[str, Any]:
    """Every figure that the labels at or below `folder` allow, with each frame on its own."""
    recordings = [open_depth(clip) for clip in find_clips(folder)]
    total = sum(-(-len(recording) // step) for recording in recordings)
    joints, parts = JointScores(), PartScores()
    done = scored = counted = right = 0
    for recording in recordings:
        poses, counts = read_joint_labels(recording.path), read_people_counts(recording.path) or {}
        for frame in islice(recording, 0, None, step):
            done += 1
            report("Scoring", done, total)
            index = frame.index or 0
            count = counts.get(index)
            truth = None if poses is None else poses.get(index, _NOBODY if count == 0 else None)
            true_parts = read_part_labels(recording.path, frame)
            if count is None and truth is None and true_parts is None:
                continue
            tracker.reset()
            scene = tracker.update(frame)
            scored += 1
            if count is not None:
                counted, right = counted + 1, right + (len(scene.bodies) == count)
            if truth is not None:
                joints.add(scene, truth)
            if true_parts is not None:
                parts.add(scene.part_probabilities, true_parts)
    if not scored:
        raise BonecastError(
            f"{folder} has no labelled frames; give clips with joints.csv or people.json, "
            "such as those from `bonecast synth`"
        )
    counting = {"right_count": round(right / counted, 3)} if counted else {}
    return {"frames": scored} | counting | joints.figures() | parts.figures()
