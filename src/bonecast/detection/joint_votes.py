"""Where one candidate's pixels vote that each joint is (Girshick et al. 2011)."""

import numpy as np

from bonecast.detection.forest import trees
from bonecast.detection.forest.search import Samples
from bonecast.detection.mean_shift import PADDING, WEIGHT, X, Y, Z, find_modes
from bonecast.detection.view import to_view
from bonecast.jit import int64, kernel
from bonecast.jit.memory import item, prefetch
from bonecast.scene.skeleton import JOINT_COUNT

MODES = 3  # for each joint
MODE_RADIUS = 0.12  # metres
_AHEAD = 6  # samples whose leaves are on their way into the cache


@kernel
def joint_modes(
    leaves: np.ndarray,
    samples: Samples,
    own: np.ndarray,
    chest: np.ndarray,
    area: float,
    modes: np.ndarray,
) -> None:
    """Fill `modes` `(joints, MODES, 4)` from the votes of the samples whose indices are `own`.

    They are in the view of `chest`, strongest first, and zeros where there are no more votes.
    `WEIGHT` is 8 times the root of the votes' area. Each sample stands for `area` square metres.
    """
    points, reached, foreground = samples.points, samples.reached, samples.foreground
    room = len(own) * reached.shape[1] + 1
    cast = np.empty((JOINT_COUNT, room, 4), dtype=np.float32)
    counts = np.zeros(JOINT_COUNT, dtype=np.uint32)
    for n in range(len(own)):
        sample, coming = np.uint32(own[n]), np.uint32(own[min(n + _AHEAD, len(own) - 1)])
        x, y, z = points[sample, 0], points[sample, 1], points[sample, 2]
        share = foreground[sample] * np.float32(area / (255 * reached.shape[1]))
        for tree in range(reached.shape[1]):
            prefetch(leaves, reached[coming, tree] * trees.LEAF_SIZE + trees.VOTES_AT)
            prefetch(leaves, reached[coming, tree] * trees.LEAF_SIZE + trees.LEAF_SIZE - 1)
            start = reached[sample, tree] * trees.LEAF_SIZE + trees.VOTES_AT
            for vote in range(trees.LEAF_VOTES):
                at = start + vote * trees.VOTE_SIZE
                joint = item(leaves, at + trees.VOTE_JOINT)
                weight = item(leaves, at + trees.VOTE_WEIGHT)
                slot, offset = counts[joint], at + trees.VOTE_OFFSET
                cast[joint, slot, X] = x + trees.METRES[item(leaves, offset)]
                cast[joint, slot, Y] = y + trees.METRES[item(leaves, offset + 1)]
                cast[joint, slot, Z] = z + trees.METRES[item(leaves, offset + 2)]
                cast[joint, slot, WEIGHT] = share * np.float32(weight)
                counts[joint] = min(slot + (weight > 0), room - 1)
    votes = np.empty((4, room + PADDING), dtype=np.float32)
    for joint in range(JOINT_COUNT):
        count = int64(counts[joint])
        for n in range(count):
            for field in range(4):
                votes[field, n] = item(cast, 4 * (joint * room + n) + field)
        find_modes(votes, count, MODE_RADIUS, modes[joint])
    rows = modes.reshape(-1, 4)
    viewed = to_view(rows, chest)
    for row in range(len(rows)):
        for axis in range(3):
            rows[row, axis] = viewed[row, axis] if rows[row, WEIGHT] > 0 else 0
        rows[row, WEIGHT] = 8 * np.sqrt(rows[row, WEIGHT])
