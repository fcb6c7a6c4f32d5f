"""Fit the dense network, and then the chance that a group of its votes is a person."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from bonecast.detection.dense import FEATURES, DenseModel
from bonecast.detection.forest.working_image import FOCAL, HOLE
from bonecast.scene.skeleton import TRUNK_JOINTS
from bonecast.train.calibration import logistic_regression
from bonecast.train.dense.examples import NOBODY, Examples
from bonecast.train.dense.losses import cropped, loss
from bonecast.train.dense.network import DenseNetwork
from bonecast.train.descent import Round, Schedule, descend
from bonecast.train.shard_loaders import ShardLoader, Shards

_OWN_SHARE = 0.25  # of the crops, at most, that come from a user's own frames
_OWN_REPEATS = 8  # the most times that a round takes one of those
_LEAST_AREA = 0.07  # square metres that show of somebody who counts
_ON_PERSON = 0.4  # the mean metres within which a trunk is somebody's


def fit_dense(
    network: DenseNetwork, loader: ShardLoader, schedule: Schedule, own: Examples | None = None
) -> None:
    """In place. A user's `own` examples are mixed into every round of rendered ones."""
    own_rows = list(zip(*map(torch.from_numpy, own or ()), strict=True))

    def prepare(shards: Shards, _: float) -> Round:
        rows = [row for shard in shards.values() for row in zip(*shard, strict=True)]
        count = min(int(len(rows) * _OWN_SHARE / (1 - _OWN_SHARE)), _OWN_REPEATS * len(own_rows))
        for n in torch.randint(max(len(own_rows), 1), (count,)).tolist():
            rows.append(tuple(field.to(schedule.device) for field in own_rows[n]))

        def loss_of(chosen: Tensor) -> Tensor:
            return loss(network, cropped([rows[n] for n in chosen.tolist()]))[0]

        return Round(len(rows), loss_of)

    torch.set_flush_denormal(True)  # attention to far voters underflows, which is slow
    try:
        descend(network, schedule, loader, prepare, {})
    finally:
        torch.set_flush_denormal(False)


def fit_calibration(model: DenseModel, shards: Iterable[Examples]) -> np.ndarray:
    """The weights of the `FEATURES`.

    Of several groups on one person, only the largest is right. None is right of somebody who hardly
    shows, since in a real room most scraps of that size are nobody.
    """
    features, labels = [], []
    for image, owners, centre, joints, _ in (row for s in shards for row in zip(*s, strict=True)):
        is_owned = (owners > NOBODY) & (image != HOLE)
        areas = np.bincount(owners[is_owned], (image[is_owned] / (1000 * FOCAL)) ** 2, len(joints))
        groups, left = model.groups(image, centre), joints[:, :TRUNK_JOINTS].copy()
        left[areas[: len(joints)] < _LEAST_AREA] = np.nan
        for group in groups[np.argsort(-groups["features"][:, FEATURES.index("voters")])]:
            gaps = np.linalg.norm(left - group["positions"][:TRUNK_JOINTS], axis=2).mean(axis=1)
            features.append(group["features"])
            labels.append((gaps < _ON_PERSON).any())
            if labels[-1]:
                left[np.nanargmin(gaps)] = np.nan
    inputs, prior = np.reshape(features, (-1, len(FEATURES))), np.zeros(len(FEATURES))
    return logistic_regression(inputs, np.array(labels), np.ones(len(labels)), prior)
