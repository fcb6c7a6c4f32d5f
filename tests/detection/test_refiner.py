import numpy as np

from bonecast.detection.forest_output import candidate_modes
from bonecast.detection.view import from_view
from bonecast.scene.skeleton import CHEST
from tests.helpers.demo_clip import demo_estimate, demo_forest_output, demo_frame, shipped
from tests.helpers.random_models import random_refiner


def test_later_stages_come_nearer_to_the_truth():
    found, (_, truth), refiner = demo_forest_output(), demo_frame(), shipped().refiner
    errors = np.zeros(3)
    for candidate, chest in enumerate(found.candidates.chests[:2]):
        wanted = truth[np.linalg.norm(truth[:, CHEST] - chest, axis=1).argmin()]
        for n, stages in enumerate((0, 1, refiner.config.stages)):
            _, joints, _ = demo_estimate(refiner, candidate, stages)
            errors[n] += np.linalg.norm(from_view(joints, chest) - wanted, axis=1).mean() / 2
    assert errors[0] > errors[1] > errors[2] and errors[2] < 0.05


def test_an_unlikely_candidate_stops_after_the_first_stage():
    refiner = random_refiner()
    first, both = (demo_estimate(refiner, 0, n, 0.0) for n in (1, 2))
    np.testing.assert_equal(demo_estimate(refiner, 0, 2, 1.0), first)
    assert np.abs(both[1] - first[1]).max() > 0.01


def test_last_bits_of_the_forests_findings_do_not_move_a_joint():
    found, refiner, rng = demo_forest_output(), shipped().refiner, np.random.default_rng(0)
    modes, stages = candidate_modes(found, 0), refiner.config.stages
    nudged = [modes + rng.normal(0, 2e-7, modes.shape).astype("f") for _ in range(9)]
    wanted, *others = (demo_estimate(refiner, 0, stages, modes=m)[1] for m in [modes, *nudged])
    assert sum(np.array_equal(joints, wanted) for joints in others) >= 8
