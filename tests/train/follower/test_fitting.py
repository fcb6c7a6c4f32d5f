import numpy as np
import pytest

from bonecast.detection.config import RefinerConfig
from bonecast.detection.refiner import Refiner
from tests.helpers.demo_clip import shipped

pytestmark = pytest.mark.training


def test_a_short_follower_keeps_its_weights_and_gains_the_refiners_later_stages():
    from bonecast.train.follower.fitting import completed

    refiner = shipped().refiner
    config = RefinerConfig(refiner.config.width, refiner.config.blocks[:3], (0.05,) * 3, 2)
    layers = {name: np.ones(shape, "e") for name, shape in config.layer_shapes().items()}
    follower = completed(Refiner(config, layers), refiner)
    assert follower.config.blocks == refiner.config.blocks
    for name, layer in follower.layers.items():
        own = len(layers[name])
        assert (layer[:own] == 1).all() and not (refiner.layers[name][:own] == 1).all()
        np.testing.assert_array_equal(layer[own:], refiner.layers[name][own:])
