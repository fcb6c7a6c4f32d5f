"""Continue a small model on puppets, in this process."""

from contextlib import nullcontext
from dataclasses import dataclass, field

import numpy as np
import pytest

from bonecast.detection.model import Model
from bonecast.train import training
from bonecast.train.forest.grower import Growth
from bonecast.train.recipes import Recipe
from tests.helpers.demo_clip import shipped
from tests.helpers.puppets import puppet_assets
from tests.helpers.random_models import SMALL_CONFIG, random_refiner

SHORT = Recipe(8, 1, 1, 1, Growth(9, 60, 16), 3, 3, SMALL_CONFIG, 3, 3)


@dataclass
class InlineBackend:
    """Renders on demand, and swaps each two results if it `is_unordered`."""

    assets: object = None
    is_unordered: bool = False
    begun: list = field(default_factory=list)

    def render(self, job, seeds, ahead=0):
        for index in np.argsort(np.arange(len(seeds)) ^ self.is_unordered):
            self.begun.append(seeds[index])
            yield seeds[index], job(self.assets, seeds[index])


def parent():
    return Model(shipped().trees, random_refiner(), {}, random_refiner())


def train_briefly(work, stop=None, recipe=SHORT, **options):
    """`stop` is a network, and the rounds of its fit after which the run is interrupted."""

    def report(stage, done, total):
        if stop and (stage, done) == (f"Fitting the {stop[0]}", stop[1]):
            raise KeyboardInterrupt

    defaults = {"report": report, "backend": lambda assets: nullcontext(InlineBackend(assets))}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "list_clips", lambda *_: [])
        patch.setattr(training, "load_assets", lambda *_: puppet_assets())
        return training.train(
            work, work, recipe, seed=0, cores=1, start=parent(), **defaults | options
        )


def weights(model):
    layers = [*model.refiner.layers.values(), *model.follower.layers.values()]
    return np.concatenate([layer.ravel() for layer in layers]).astype(float)
