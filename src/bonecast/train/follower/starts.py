"""The predicted poses that the follower is trained to start from.

Examples are stills, so time is simulated. An example starts from the follower's own last answer to
it, off by as much as a prediction of motion is. So the follower meets its own drift. Now and then
it starts afresh instead: from what a search made of it, or from the truth with limbs put astray.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from bonecast.scene.skeleton import BONES, CHEST, JOINT_COUNT, JOINTS
from bonecast.train.refiner.fitting import BONE_VECTORS
from bonecast.train.refiner.inputs import JOINT_TWINS, sided
from bonecast.train.torch_device import constant

_chain = np.zeros((JOINT_COUNT, len(BONES)), np.float32)
for _bone, (_parent, _child) in enumerate(BONES):
    _chain[_child] = _chain[_parent]
    _chain[_child, _bone] = 1
_CHAIN = constant(_chain)  # times bones, gives joints less pelvis
_CHILDREN = constant(np.array([child for _, child in BONES]))
_LIMB_JOINTS = [
    [name in (f"{side}_{joint}" for joint in limb) for name in JOINTS]
    for side in ("left", "right")
    for limb in (("elbow", "wrist", "hand"), ("knee", "ankle", "foot"))
]
_LIMBS = constant(np.array(_LIMB_JOINTS, np.float32))
_SIDED = constant(np.flatnonzero([name.endswith(("shoulder", "hip")) for name in JOINTS]))

_RESTART_CHANCE, _NOBODY_RESTART_CHANCE = 0.28, 0.6
_SEARCH_CHANCE = 0.72  # that a fresh start is a search's own, where it has one
_LOST = 0.45  # metres by which a chest may drift before its example starts afresh
_TYPICAL_SWING, _MAX_SWING = 0.06, 0.6  # radians by which a prediction misses a limb's direction


def draw_starts(
    truth: Tensor, scores: Tensor, last: Tensor, detected: Tensor
) -> tuple[Tensor, Tensor]:
    """Positions `(n, 20, 3)` in the axes of the `truth`, and confidences `(n, 20)`.

    `last` `(n, 20, 4)` holds the last answer's errors and confidences, or NaN if there is none.
    `detected` holds a search's likewise.
    """
    chances = torch.where(scores > 0, _RESTART_CHANCE, _NOBODY_RESTART_CHANCE)
    restarts = ~_is_held(last) | (torch.rand_like(scores) < chances)
    searched = restarts & _is_held(detected) & (torch.rand_like(scores) < _SEARCH_CHANCE)
    last, spoilt = torch.where(searched[:, None, None], detected, last), restarts & ~searched
    positions, confidence = truth + last[..., :3], last[..., 3].float()
    positions[spoilt], confidence[spoilt] = _spoilt(truth[spoilt])
    swings = (_TYPICAL_SWING * torch.randn_like(scores).exp()).clamp(max=_MAX_SWING)
    return _swung(positions, swings * ~searched), confidence


def _is_held(answers: Tensor) -> Tensor:
    return answers[:, CHEST, :3].float().norm(dim=1) < _LOST


def with_nearer_sides(truth: Tensor, starts: Tensor) -> Tensor:
    """The `truth`, with left and right swapped where the start takes front for back.

    The follower is to keep such a pose in place with low confidence, since mending it in small
    steps would pass through poses that fit neither way.
    """
    twins = JOINT_TWINS(truth.device)
    straight, crossed = (
        (pose - starts)[:, _SIDED(truth.device)].norm(dim=2).sum(dim=1)
        for pose in (truth, truth[:, twins])
    )
    return sided(truth, crossed < 0.8 * straight, twins)


def _spoilt(truth: Tensor) -> tuple[Tensor, Tensor]:
    """With a few centimetres of error, and sometimes a limb astray or the sides swapped."""
    count, device, twins = len(truth), truth.device, JOINT_TWINS(truth.device)
    uniform, normal = (partial(draw, count, device=device) for draw in (torch.rand, torch.randn))
    bones, twin_bones = (BONE_VECTORS(device) @ pose for pose in (truth, truth[:, twins]))
    astray = (uniform(len(_LIMB_JOINTS)) < 0.1).float() @ _LIMBS(device) > 0
    turned = bones + 0.7 * torch.randn_like(bones) * _lengths(bones)
    wrong = torch.where(
        uniform(1, 1) < 0.3, twin_bones, turned * _lengths(bones) / _lengths(turned)
    )
    bones = torch.where(astray[:, _CHILDREN(device), None], wrong, bones)
    positions = truth[:, :1] + _CHAIN(device) @ bones
    centres = positions[:, CHEST, None]
    positions = centres + (positions - centres) * (1 + 0.035 * normal(1, 1))
    positions = _swung(positions, truth.new_full((count,), 0.1)) + 0.012 * torch.randn_like(truth)
    # A beta(4, 1) variable, to an exponentially distributed power.
    sureness = (uniform(1) ** 0.25) ** -torch.log1p(-uniform(JOINT_COUNT))
    confidence = sureness * torch.where(astray, uniform(JOINT_COUNT), 1)
    return sided(positions, uniform() < 0.04, twins), confidence


def _swung(positions: Tensor, swings: Tensor) -> Tensor:
    """Each pose shifted, and its bones turned by about its `swings` in radians."""
    device, limbs = positions.device, _LIMBS(positions.device)
    normal = partial(torch.randn, len(positions), device=device)
    by_limb = (0.6 * normal(len(limbs))).exp() @ limbs + 0.3 * (1 - limbs.sum(dim=0))
    spreads = (swings[:, None] * by_limb[:, _CHILDREN(device)]).clamp(max=_MAX_SWING)[..., None]
    bones = BONE_VECTORS(device) @ positions
    moves = torch.randn_like(bones) * spreads * _lengths(bones) * 0.7
    return positions + _CHAIN(device) @ moves + normal(1, 3) * 0.13 * swings[:, None, None]


def _lengths(vectors: Tensor) -> Tensor:
    return vectors.norm(dim=-1, keepdim=True) + 1e-6
