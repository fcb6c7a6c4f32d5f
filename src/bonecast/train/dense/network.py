"""The dense network, which reads a whole working image and votes for everybody's joints.

The image is cut into cells of 8 by 8 pixels. Each cell reads the depth around itself, at spacings
that are fixed in metres. Convolutions at three scales then say which cells show a person. Those
cells attend to one another in 3D, and each votes for all the joints of the person that it shows.

This is the only definition: `export` turns it into the ONNX file that the tracker runs.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bonecast.detection.dense import Votes
from bonecast.detection.forest.working_image import FOCAL
from bonecast.scene.skeleton import JOINT_COUNT
from bonecast.train.descent import Fitted

CELL = 8  # pixels
FARTHEST = 30.0  # metres, beyond which a reading is a hole
FULL_DENSITY = 2.6  # metres: nearer cells vote only as densely, on the surface, as cells there

_READINGS = 96  # in each cell's glimpse
_SQUASHES = (0.06, 0.4)  # metres of depth that each view of a reading resolves
_REACHES = (0.4, 1.5, 4.0, 12.0)  # per square metre: how fast each head's attention falls off
_LIKELY = 0.12  # the chance from which a cell votes
_SPARE_VOTERS, _MOST_VOTERS = 16, 1024


class Design(NamedTuple):
    widths: tuple[int, int, int] = (48, 64, 96)  # channels at a cell, and 2 and 4 cells, apart
    width: int = 128  # of a voter
    layers: int = 4


class Cells(NamedTuple):
    """Each field is `(images, cells, ...)`."""

    anchors: Tensor  # the point at the cell's middle and its nearest depth
    logits: Tensor  # of showing a person
    features: Tensor


class DenseNetwork(Fitted):
    output_layers = ("presence", "ballot", "locate")
    has_even_batches = False

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design = design
        (fine, middle, coarse), width = design.widths, design.width
        self.glimpse = nn.Linear(_READINGS * len(_SQUASHES) + _READINGS // 3 + 4, 2 * fine)
        self.narrow = nn.Linear(2 * fine, fine)
        self.to_middle = nn.Sequential(nn.Conv2d(fine, middle, 3, 2, 1), _Residual(middle))
        self.to_coarse = nn.Sequential(
            nn.Conv2d(middle, coarse, 3, 2, 1), _Residual(coarse), _Residual(coarse)
        )
        self.from_coarse, self.middle = nn.Conv2d(coarse, 4 * middle, 1), _Residual(middle)
        self.from_middle = nn.Conv2d(middle, 4 * fine, 1)
        self.fine = nn.Conv2d(fine, fine, 3, 1, 1)
        self.presence = nn.Linear(fine, 1)
        self.enlist = nn.Linear(3 * fine + middle + 3, width)
        self.layers = nn.ModuleList(_Conference(width) for _ in range(design.layers))
        self.norm, self.decide = nn.LayerNorm(width), nn.Linear(width, 2 * width)
        self.ballot = nn.Linear(2 * width, 1 + 6 * JOINT_COUNT)
        nn.init.zeros_(self.ballot.weight)
        self.locate = nn.Linear(3 * fine + middle, JOINT_COUNT)  # only to teach the convolutions
        order = np.arange(_READINGS) + 0.5  # a sunflower, out to 60 cm
        spots = 0.022 * np.sqrt(order) * np.exp(order / _READINGS + 2.399963j * order) * FOCAL
        self.register_buffer("across", torch.tensor(spots.real).float(), persistent=False)
        self.register_buffer("down", torch.tensor(spots.imag).float(), persistent=False)
        self.register_buffer("reaches", torch.tensor(_REACHES)[:, None, None], persistent=False)
        self.to(memory_format=torch.channels_last)

    def forward(self, depth: Tensor, centre: Tensor) -> tuple[Tensor, ...]:
        """One image's votes, from as many cells as may show people.

        Args:
            depth: `(height, width)` metres, with a rim of 0, and 65.535 where there is no reading.
            centre: The principal point's column and row.
        """
        cells = self.cells(depth[None], centre[None])
        chances = eligible(cells.anchors) * cells.logits.sigmoid()
        count = (chances > _LIKELY).sum() + _SPARE_VOTERS
        is_chosen = torch.arange(chances.shape[1]) < count.clamp(max=_MOST_VOTERS)
        chosen = chances[0].argsort(descending=True)[is_chosen]
        return tuple(field[0] for field in self.votes(cells, chosen[None]))

    def cells(self, depth: Tensor, centre: Tensor) -> Cells:
        """The convolutions, on `(images, height, width)` with `(images, 2)` principal points."""
        anchors, readings = self._glimpses(depth, centre)
        with self._autocast(depth):
            glimpse = self.glimpse(readings).relu()
            fine = self.narrow(glimpse).permute(0, 3, 1, 2)
            middle = self.to_middle(fine.relu())
            coarse = self.to_coarse(middle.relu())
            middle = self.middle(middle + _enlarged(self.from_coarse(coarse.relu()), middle))
            fine = fine + _enlarged(self.from_middle(middle.relu()), fine)
            fine = (fine + self.fine(fine.relu())).permute(0, 2, 3, 1)
            logits = self.presence(fine.relu()).float()[..., 0] - 2
        parents = functional.interpolate(middle, scale_factor=2.0).permute(0, 2, 3, 1)
        features = torch.cat([glimpse, fine, parents[:, : fine.shape[1], : fine.shape[2]]], dim=3)
        return Cells(anchors.flatten(1, 2), logits.flatten(1), features.flatten(1, 2))

    def votes(self, cells: Cells, chosen: Tensor) -> Votes:
        """The attention, among the `(images, voters)` `chosen` cells. Each image has a row."""
        anchors, logits, features = (pick(field, chosen) for field in cells)
        depth = anchors[..., 2:]
        slopes = anchors[..., :2] / depth
        places = anchors - anchors[:, :1]
        squares = places.square().sum(dim=2, keepdim=True)
        bias = -self.reaches * (squares + squares.mT - 2 * places @ places.mT)[:, None]
        with self._autocast(anchors):
            view = torch.cat([slopes, depth.log() - 1], dim=2).to(features.dtype)
            state = self.enlist(torch.cat([features, view], dim=2))
            geometry = [tensor.to(state.dtype) for tensor in (places, slopes, bias)]
            for layer in self.layers:
                state = layer(state, *geometry)
            hidden = self.decide(self.norm(state)).relu()
        ballot = self.ballot(hidden.float())
        entries = ballot[..., 1:].unflatten(2, (JOINT_COUNT, 6))
        along = depth[:, :, None] + 0.3 * entries[..., 2:3]
        joints = torch.cat([slopes[:, :, None] * along + 0.3 * entries[..., :2], along], dim=3)
        return Votes(
            anchors,
            logits + ballot[..., 0],
            joints,
            0.01 + 0.15 * entries[..., 3].clamp(max=3).exp(),
            (6 * (entries[..., 4] / 3).tanh()).exp(),
            entries[..., 5],
        )

    def _glimpses(self, depth: Tensor, centre: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's anchor, and its readings, which are relative to the anchor's depth."""
        images, height, width = depth.shape
        nearest = nearest_in_cells(depth.where(depth > 0, FARTHEST))[..., None]
        is_read = nearest < FARTHEST
        z = nearest.where(is_read, FARTHEST)
        rows, columns = (
            torch.arange(side, device=depth.device) * CELL + (CELL - 1) / 2 for side in z.shape[1:3]
        )
        rows, columns, scale = rows[:, None, None], columns[:, None], 1 / z.where(is_read, 3.0)
        x = (columns + 0.5 + self.across * scale).clamp(0, width - 1).int()
        y = (rows + 0.5 + self.down * scale).clamp(0, height - 1).int()
        starts = torch.arange(images, device=depth.device).int() * height * width
        places = y * width + x + starts[:, None, None, None]
        read = depth.flatten().index_select(0, places.flatten()).view(places.shape)
        gaps = (read - 1 / scale).to(self.precision)
        some = read[..., ::3]
        lacks = (some > FARTHEST).to(self.precision) - (some == 0).to(self.precision)
        right = (columns - centre[:, None, None, :1]) / FOCAL
        down = (rows - centre[:, None, None, 1:]) / FOCAL
        anchors = torch.cat([right * z, down * z, z], dim=3)
        own = torch.cat([anchors[..., :2] / z, -scale.log() - 1, is_read.float()], dim=3)
        views = [(gaps / squash).tanh() for squash in _SQUASHES]
        return anchors, torch.cat([*views, lacks, 2 * own.to(self.precision)], dim=3)

    def _autocast(self, like: Tensor) -> torch.autocast:
        is_reduced = self.precision != torch.float32
        return torch.autocast(like.device.type, torch.bfloat16, enabled=is_reduced)


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(channels, channels, 3, 1, 1) for _ in range(2))
        nn.init.zeros_(self.second.weight)

    def forward(self, image: Tensor) -> Tensor:
        return image + self.second(self.first(image.relu()).relu())


class _Conference(nn.Module):
    """A transformer layer whose keys and values end with the voter's place.

    With a bias that falls with the squared distance, a query so chooses a spot to listen to, and
    learns where those that it heard are. Moving everybody alike changes nothing.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        heads = len(_REACHES)
        self.before_attention, self.before_thought = nn.LayerNorm(width), nn.LayerNorm(width)
        self.speak, self.hear = nn.Linear(width, 3 * width - 6 * heads), nn.Linear(width, width)
        self.think, self.conclude = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
        nn.init.zeros_(self.hear.weight)
        nn.init.zeros_(self.conclude.weight)

    def forward(self, state: Tensor, places: Tensor, slopes: Tensor, bias: Tensor) -> Tensor:
        spoken = self.speak(self.before_attention(state)).unflatten(2, (len(_REACHES), -1))
        size = state.shape[2] // len(_REACHES)
        queries, keys, values = spoken.transpose(1, 2).split((size, size - 3, size - 3), dim=3)
        places = 4 * places[:, None].expand(-1, len(_REACHES), -1, -1)
        keys, values = torch.cat([keys, 2 * places], dim=3), torch.cat([values, places], dim=3)
        heard = (queries * size**-0.5 @ keys.mT + bias).softmax(dim=3) @ values
        news, across, along = heard.split((size - 3, 2, 1), dim=3)
        along = along - places[..., 2:]
        across = across - places[..., :2] - slopes[:, None] * along  # as seen along the voter's ray
        state = state + self.hear(
            torch.cat([news, across, along], dim=3).transpose(1, 2).flatten(2)
        )
        return state + self.conclude(self.think(self.before_thought(state)).relu())


def nearest_in_cells(depth: Tensor) -> Tensor:
    return -functional.max_pool2d(-depth[:, None], CELL, ceil_mode=True)[:, 0]


def eligible(anchors: Tensor) -> Tensor:
    """Which cells may vote: those with a reading, and of near ones an even scattering."""
    order = torch.arange(anchors.shape[1], device=anchors.device) * 0.618034
    depth = anchors[..., 2]
    return (depth < FARTHEST) & (order - order.floor() < (depth / FULL_DENSITY).square())


def pick(field: Tensor, chosen: Tensor) -> Tensor:
    """Of `(images, cells, ...)`, each image's `chosen` cells."""
    starts = torch.arange(field.shape[0], device=field.device)[:, None] * field.shape[1]
    picked = field.flatten(0, 1).index_select(0, (chosen + starts).flatten())
    return picked.view(field.shape[0], -1, *field.shape[2:])


def _enlarged(quarters: Tensor, like: Tensor) -> Tensor:
    return functional.pixel_shuffle(quarters, 2)[:, :, : like.shape[2], : like.shape[3]]
