from dataclasses import replace

import numpy as np
import pytest

from bonecast import BonecastError, Tracker
from bonecast.detection.calibration import calibrate, shipped_calibration
from bonecast.detection.model import Model
from bonecast.train.calibration import fit_calibration, logistic_regression, make_examples
from tests.helpers.demo_clip import demo_frame, shipped
from tests.helpers.puppets import puppet_assets


def test_the_regression_finds_the_weights_that_made_the_labels():
    rng, true = np.random.default_rng(0), np.array([0.5, 2, -1])
    inputs = np.column_stack([np.ones(20_000), rng.normal(size=(20_000, 2))])
    labels = rng.random(20_000) < 1 / (1 + np.exp(-inputs @ true))
    plain = logistic_regression(inputs, labels, np.ones(20_000), np.zeros(3))
    np.testing.assert_allclose(plain, true, atol=0.07)
    halved = logistic_regression(inputs, labels, np.where(labels, 0.5, 1), np.zeros(3))
    np.testing.assert_allclose(halved, true - (np.log(2), 0, 0), atol=0.07)


@pytest.mark.training
def test_a_fit_tells_the_followed_from_the_absent():
    shard = make_examples(puppet_assets(), (0, 3), 40, shipped())
    measurements, is_person = shard["follower", 0]
    calibrate(fit_calibration([shard]).follower[0], measurements)
    assert 0.1 < is_person.mean() < 0.9
    assert np.mean((measurements["log_odds"] > 0) == is_person) > 0.85


def test_a_model_keeps_its_calibration_and_a_tracker_goes_by_it(tmp_path):
    doubting, path = np.array(shipped_calibration()), tmp_path / "model.npz"
    doubting[0, :, 0] -= 20
    replace(shipped(), calibration=shipped_calibration()._make(doubting)).save(path)
    np.testing.assert_allclose(Model.load(path).calibration, doubting)
    assert not Tracker(model=path).update(demo_frame()[0]).bodies
    replace(shipped(), calibration=shipped_calibration()._make(doubting[..., 1:])).save(path)
    with pytest.raises(BonecastError, match="calibration is malformed"):
        Model.load(path)
