"""A batch of crops for the dense network, and how wrong it is about them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from bonecast.detection.dense import Votes
from bonecast.scene.skeleton import MIRROR
from bonecast.train.dense.examples import NOBODY, SIDE, UNKNOWN
from bonecast.train.dense.network import (
    FARTHEST,
    FULL_DENSITY,
    DenseNetwork,
    eligible,
    nearest_in_cells,
    pick,
)
from bonecast.train.refiner.fitting import HIT

# Heights and widths. With one size alone, every cell would learn to expect an edge nearby.
_CROPS = ((128, 128), (152, 120), (168, 152), (168, 224), (136, 184), (216, 136), (200, 200))
_VOTERS = 80  # in each crop
_OWNED = 0.15  # metres behind a cell's nearest reading within which a person owns it
_WHOLE_PERSON = 16  # voters, from which somebody's skeleton counts in full
_PARDON = 0.35
"""How often a skeleton that has front and back confused is judged as if it had them right.
At 0, one that cannot tell puts both shoulders in the middle."""


class Batch(NamedTuple):
    depth: Tensor  # (crops, height, width) metres
    owners: Tensor
    centres: Tensor
    joints: Tensor


def cropped(rows: Sequence[tuple[Tensor, ...]]) -> Batch:
    """A random crop of each row of `Examples`, perhaps mirrored, and with the world rescaled."""
    height, width = _CROPS[int(torch.randint(len(_CROPS), ()))]
    size, crops = torch.tensor([width, height]), []
    draws = torch.rand(len(rows), 4)
    for (image, owners, centre, joints, aims), draw in zip(rows, draws, strict=True):
        aim = aims[int(draw[2] * len(aims))].cpu()
        start = (aim - size * (0.2 + 0.6 * draw[:2])).long().clamp(min=0).minimum(SIDE - size)
        left, top = start.tolist()
        window = (slice(top, top + height), slice(left, left + width))
        image, owners, centre = image[window].float(), owners[window], centre - start.to(centre)
        if draw[3] < 0.5:
            image, owners, joints = image.flip(1), owners.flip(1), joints[:, MIRROR]
            joints[..., 0] *= -1
            centre[0] = width - 1 - centre[0]
        crops.append((image, owners, centre, joints))
    depth, owners, centres, joints = map(torch.stack, zip(*crops, strict=True))
    depth[:, [0, -1]] = depth[:, :, [0, -1]] = 0
    scales = (1 + 0.04 * torch.randn(len(rows), 1, 1)).to(depth.device)
    return Batch(depth * (scales / 1000), owners, centres, joints * scales[..., None])


def loss(network: DenseNetwork, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
    """The loss, and some figures to watch."""
    cells = network.cells(batch.depth, batch.centres)
    depth = cells.anchors[..., 2]
    owners = _cell_owners(batch, depth)
    is_judged = (depth < FARTHEST) & (owners != UNKNOWN)
    importance = is_judged * (depth / FULL_DENSITY).clamp(0.2, 1.5)
    presence = _cross_entropy(cells.logits, owners > NOBODY, importance)

    priority = cells.logits.detach().sigmoid().clamp(max=0.3) * (1 + 0.5 * torch.rand_like(depth))
    chosen = (priority * eligible(cells.anchors)).topk(_VOTERS).indices
    votes, owners = network.votes(cells, chosen), pick(owners, chosen)
    importance = pick(is_judged * (depth / FULL_DENSITY).clamp(1, 2), chosen)
    second_thoughts = _cross_entropy(votes.logits, owners > NOBODY, importance)

    numbers = torch.arange(batch.joints.shape[1], device=depth.device)[:, None]
    members = (owners[:, None] == numbers) * importance[:, None]  # (crops, people, voters)
    each, whole, sureness, hits = _skeleton_losses(votes, members, batch.joints)
    parts = _part_loss(network.locate(pick(cells.features, chosen).float()), votes, members, batch)
    total = 3 * presence + 1.5 * second_thoughts + each + 2 * whole + 0.3 * sureness + parts
    figures = {
        "presence": presence,
        "second": second_thoughts,
        "each": each,
        "whole": whole,
        "parts": parts,
    }
    return total, figures | {"hits": hits, "voters": (members > 0).sum() / len(members)}


def _cell_owners(batch: Batch, depth: Tensor) -> Tensor:
    """The owner of each cell's nearest pixel of a person, if that is near the cell's `depth`."""
    is_person = (batch.owners > NOBODY) & (batch.depth > 0)
    packed = (batch.depth * 1000).round() * 8 + batch.owners
    packed = nearest_in_cells(packed.where(is_person, 1e6)).flatten(1)
    return (packed % 8).long().where(packed / 8000 < depth + _OWNED, NOBODY)


def _cross_entropy(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    losses = functional.binary_cross_entropy_with_logits(logits, truth.float(), reduction="none")
    return _mean(losses, weights)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1)


def _part_loss(logits: Tensor, votes: Votes, members: Tensor, batch: Batch) -> Tensor:
    """Of saying which of their joints each voter lies near, which is sooner learned than votes."""
    own = (members.mT > 0).float() @ batch.joints.nan_to_num(99).flatten(2)
    squares = (own.view_as(votes.joints) - votes.anchors[:, :, None]).square().sum(dim=3)
    losses = -((-squares / 0.02).softmax(dim=2) * logits.log_softmax(dim=2)).sum(dim=2)
    return _mean(losses, members.sum(dim=1))


def _skeleton_losses(votes: Votes, members: Tensor, truth: Tensor) -> tuple[Tensor, ...]:
    """Those of each vote, of each person's mean vote and of its confidence, and the hit rate."""
    belongs = (members > 0).float()
    parts = torch.cat([votes.joints, votes.confidence[..., None]], dim=3) * votes.weights[..., None]
    means = (belongs @ parts.flatten(2)).unflatten(2, (-1, 4))
    means = means / (belongs @ votes.weights + 1e-6)[..., None]
    skeletons, confidence = means[..., :3], means[..., 3]

    def misses(joints: Tensor, wanted: Tensor) -> Tensor:
        return ((joints - wanted).square().sum(dim=3) + 1e-4).sqrt()

    with torch.no_grad():
        swapped = truth[:, :, MIRROR]
        is_hit = misses(skeletons, truth) < HIT
        is_pardoned = misses(skeletons, swapped).nansum(2) < misses(skeletons, truth).nansum(2)
        is_pardoned &= torch.rand_like(skeletons[..., 0, 0]) < _PARDON
        truth = swapped.where(is_pardoned[..., None, None], truth)
        is_known, truth = truth[..., 0].isfinite().float(), truth.nan_to_num()
        counts = is_known * (members.sum(dim=2, keepdim=True) / _WHOLE_PERSON).clamp(max=1)
        wanted = (belongs.mT @ truth.flatten(2)).view_as(votes.joints)
    # A Laplace likelihood, tempered so that votes which are hard to cast still teach something.
    surprise = misses(votes.joints, wanted) / votes.spreads + (votes.spreads / 0.1).log()
    fairness = (members.sum(dim=2, keepdim=True).clamp(8, 60)) ** -0.5  # to children, who have few
    tempered = surprise * (votes.spreads.detach() / 0.1) ** 0.4
    each = _mean(tempered, (members * fairness).mT @ is_known)
    whole = _mean((1 + misses(skeletons, truth) / 0.1).log(), counts)
    return each, whole, _cross_entropy(confidence, is_hit, counts), _mean(is_hit, counts)
