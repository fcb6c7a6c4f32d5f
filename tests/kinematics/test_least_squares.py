import numpy as np
import pytest

from bonecast.kinematics.least_squares import Differences, Quadratic, differentiate

TIMES = np.array([0, 0.03, 0.07, 0.2, 0.23, 0.3])


def test_differences_are_exact_for_a_parabola_at_uneven_times():
    differences, values = Differences(TIMES), 4 * TIMES[:, None, None] ** 2
    np.testing.assert_allclose(differentiate(differences.acceleration, values), 8)
    speeds = differentiate(differences.velocity, values).ravel()
    np.testing.assert_allclose(speeds, 4 * (TIMES[1:] + TIMES[:-1]))


@pytest.mark.parametrize("frames", [1, 2, 3, 6])
def test_its_minimum_is_that_of_the_sum_of_its_squares(frames):
    rng, differences = np.random.default_rng(0), Differences(TIMES[:frames])
    weights, targets, nudge = rng.random((3, frames, 20, 3))
    terms = [
        (weights[1:] / 1e2, differences.velocity),
        (weights[2:] / 1e5, differences.acceleration),
    ]
    cost = Quadratic(targets.shape)
    cost.pull(weights, targets)
    for term in terms:
        cost.penalize(*term)

    def plain(values):
        squares = [(w * differentiate(factors, values) ** 2).sum() for w, factors in terms]
        return (weights * (values - targets) ** 2).sum() + sum(squares)

    least = cost.minimum()
    assert plain(least + nudge) == pytest.approx(plain(least - nudge), rel=1e-9)
