import numpy as np
import pytest

from bonecast.kinematics.least_squares import Differences, Quadratic, differentiate, solve_banded


@pytest.mark.parametrize(("frames", "size"), [(1, 1), (1, 4), (2, 3), (30, 1), (7, 11)])
def test_it_agrees_with_a_dense_solver(frames, size):
    rng = np.random.default_rng(frames)
    frame_of = np.arange(frames * size) // size
    factor = rng.normal(size=(frames * size,) * 2)
    factor *= np.isin(frame_of[:, None] - frame_of, (0, 1, 2))
    dense = factor @ factor.T + np.eye(frames * size)
    padded = np.pad(dense, ((0, 0), (2 * size, 0)), constant_values=np.nan)
    blocks = np.array(
        [padded[t * size : (t + 1) * size, t * size : (t + 3) * size] for t in range(frames)]
    )
    right = rng.normal(size=(frames, size))
    solution = solve_banded(blocks.reshape(frames, size, 3, size), right)
    np.testing.assert_allclose(solution.ravel(), np.linalg.solve(dense, right.ravel()), atol=1e-9)


TIMES = np.array([0, 0.03, 0.07, 0.2, 0.23, 0.3])


def test_differences_are_exact_for_a_parabola_at_uneven_times():
    differences, values = Differences(TIMES), 4 * TIMES[:, None, None] ** 2
    np.testing.assert_allclose(differentiate(differences.acceleration, values), 8)
    speeds = differentiate(differences.velocity, values).ravel()
    np.testing.assert_allclose(speeds, 4 * (TIMES[1:] + TIMES[:-1]))


def test_it_is_the_sum_of_its_squares():
    rng, differences = np.random.default_rng(0), Differences(TIMES)
    weights, targets, one, other = rng.random((4, 6, 20, 3))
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
        return ((weights * (values - targets) ** 2).sum() + sum(squares)) / 2

    rise = np.vdot(cost.gradient((one + other) / 2), other - one)
    assert rise == pytest.approx(plain(other) - plain(one))
    np.testing.assert_allclose(cost.gradient(cost.minimum()), 0, atol=1e-9)
