"""Files that release 0.2.0 wrote, and what it predicted from them for 40 frames of `exercising`.

Their weights are random. The forecaster's repeat, so that its file is small.
"""

from pathlib import Path

import numpy as np
import pytest

from bonecast import Predictor, Tells
from bonecast.forecast.forecaster import Forecaster
from bonecast.system.files import read_arrays
from tests.helpers.walkers import exercising

RELEASED = Path(__file__).parents[1] / "released"
EXPECTED = read_arrays(RELEASED / "predictions.npz", fix="")
TIMES = np.arange(40) / 30


def test_a_forecaster_gives_the_same_distributions():
    predictor = Predictor(model=RELEASED / "forecaster.npz")
    for time in TIMES:
        predictor.update(exercising(time), time)
    for n, seconds in enumerate((0.1, 0.4, 1.0)):
        forecast = predictor.forecast(seconds)
        np.testing.assert_allclose(forecast.positions, EXPECTED["positions"][n], atol=1e-6)
        np.testing.assert_allclose(forecast.covariances, EXPECTED["covariances"][n], atol=1e-6)
        np.testing.assert_allclose(forecast.sample(1, seed=0), EXPECTED["samples"][n], atol=1e-5)
    assert Forecaster.load(RELEASED / "forecaster.npz").recipe == {"steps": 0, "seed": 0}


def test_a_forecaster_with_a_gate_gives_the_same_distributions_after_four_seconds():
    predictor = Predictor(model=RELEASED / "forecaster-2.npz")
    for time in np.arange(120) / 30:
        predictor.update(exercising(time), time)
    for name, wanted in read_arrays(RELEASED / "predictions-2.npz", fix="").items():
        found = [getattr(predictor.forecast(seconds), name) for seconds in (0.1, 0.4, 1.0)]
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_tell_model_gives_the_same_chances():
    tells = Tells(RELEASED / "tells.npz")
    for time in TIMES:
        chances = tells.update(exercising(time), time)
    assert list(chances) == ["left", "right", "chip é"]
    assert list(chances.values()) == pytest.approx(EXPECTED["chances"].tolist())
