"""The body model, and its fit to rendered depth."""

import numpy as np
import pytest

from bonecast.geometry.rotations import matrix_from_vectors
from bonecast.kinematics import body_fit, gauss_newton, surface
from bonecast.kinematics.armature import INDEX
from bonecast.kinematics.body_fit import BodyFit, Sight
from bonecast.kinematics.body_model import FIRST_VERTEX, HALO, PARAMETERS, SHAPE, TURNS, load_body
from bonecast.scene.skeleton import JOINT_COUNT, JOINTS, SIDES
from bonecast.train.synth.raster import draw_triangles

FACING = np.diag([1.0, -1, -1])
SURE = np.ones(JOINT_COUNT)


def somebody(seed, spread=0.15):
    rng, parameters = np.random.default_rng(seed), np.zeros(PARAMETERS)
    model = load_body()
    free = np.linalg.inv(model.precision[3:, 3:])
    parameters[6 : TURNS.stop] = spread * 3 * rng.multivariate_normal(np.zeros(len(free)), free)
    parameters[SHAPE], parameters[2] = rng.normal(0, 0.7, HALO - SHAPE.start), 2.6
    return parameters


def sight_of(points, skeleton, camera=0, pose=None):
    """A perfect camera before a wall."""
    pose = np.eye(4) if pose is None else pose
    points, skeleton = ((p - pose[:3, 3]) @ pose[:3, :3] for p in (points, skeleton))
    faces, lens = load_body().faces, np.array([[200, 0, 100], [0, 200, 100], [0, 0, 1.0]])
    nearness, tags = np.full((200, 200), 1 / 6, np.float32), np.zeros((200, 200), np.uint8)
    projective = points[FIRST_VERTEX:] @ lens.T
    draw_triangles(projective, faces, np.ones(len(faces), np.uint8), nearness, tags)
    patch = surface.Patch(np.rint(1000 / nearness).astype(np.uint16), 200.0, 100.0, 100.0, pose)
    no_floor = np.array([0.0, 0, 0, 1])
    return Sight(camera, patch, surface.readings_near(patch, skeleton[None], no_floor, 0.03, 0.2))


def test_the_skin_is_closed_and_faces_outwards():
    model = load_body()
    edges = np.stack([model.faces, np.roll(model.faces, 1, axis=1)], axis=2).reshape(-1, 2)
    assert set(map(tuple, edges)) == set(map(tuple, edges[:, ::-1]))
    volume = np.linalg.det(model.points[FIRST_VERTEX:][model.faces]).sum() / 6
    assert 0.06 < volume < 0.1


@pytest.mark.parametrize("seed", range(2))
def test_the_normal_equations_are_those_of_finite_differences(seed):
    model, parameters = load_body(), somebody(seed, 0.4)
    parameters[3:6] = 0.3, -0.2, 0.4
    posed = model.posed(model.at_rest(parameters[SHAPE]), FACING, parameters)
    rows = body_fit.joint_rows(posed.joints, posed.joints, SURE, np.inf)
    rows[:, surface.MISS] = misses = np.random.default_rng(seed).normal(0, 0.1, len(rows))
    slopes = np.empty((len(rows), PARAMETERS))
    for n, nudge in enumerate(1e-2 * np.eye(PARAMETERS)):
        more, less = (model.points_of(FACING, parameters + way * nudge) for way in (1, -1))
        slopes[:, n] = (more - less)[:JOINT_COUNT].ravel() / 2e-2
    whole, pose = np.zeros((PARAMETERS, PARAMETERS + 1)), np.zeros((TURNS.stop, TURNS.stop + 1))
    gauss_newton.add_rows(whole, rows, posed, model.basis, *body_fit._anchors()[1:])
    gauss_newton.add_joints(pose, posed, posed.joints - misses.reshape(-1, 3), SURE)
    for system in (whole, pose):
        own = slopes[:, : len(system)]
        wanted = own.T @ np.column_stack([own, misses])
        np.testing.assert_allclose(np.triu(system), np.triu(wanted), atol=2e-3)


@pytest.mark.parametrize("size", [TURNS.stop, PARAMETERS])
def test_a_step_is_that_of_a_dense_solver(size):
    rng, parameters = np.random.default_rng(size), np.zeros(PARAMETERS)
    root, pull = rng.normal(0, 1e3, (size, 2 * size)), rng.normal(0, 1e5, size)
    system = gauss_newton.system_of(root @ root.T, pull, parameters)
    gauss_newton.descend(system, load_body().limits, parameters)
    np.testing.assert_allclose(parameters[:size], np.linalg.solve(root @ root.T, pull), atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_a_skin_is_carried_exactly_by_a_rigid_motion(seed):
    rng, model = np.random.default_rng(seed), load_body()
    points, turn = model.points_of(FACING, somebody(seed)), matrix_from_vectors(rng.normal(size=3))
    moved = points @ turn.T + rng.normal(size=3)
    carried = model.carried(points, moved[:JOINT_COUNT])
    np.testing.assert_allclose(carried, moved[FIRST_VERTEX:], atol=1e-4)


def test_a_skin_follows_its_joints_into_another_pose():
    model, one, other = load_body(), somebody(0), somebody(1)
    other[SHAPE] = one[SHAPE]
    old, new = (model.points_of(FACING, parameters) for parameters in (one, other))
    misses = np.linalg.norm(model.carried(old, new[:JOINT_COUNT]) - new[FIRST_VERTEX:], axis=1)
    assert np.median(misses) < 0.03 < np.median(np.linalg.norm(new - old, axis=1))


@pytest.mark.parametrize("seed", range(3))
def test_depth_about_halves_the_error_of_noisy_joints(seed):
    points = load_body().points_of(FACING, somebody(seed))
    truth, fit, blind = points[:JOINT_COUNT], BodyFit(), BodyFit()
    targets = truth + np.random.default_rng(seed).normal(0, 0.025, truth.shape)
    for step in (0, *[1 / 30] * 5):
        fit.update(targets, SURE, [sight_of(points, targets)], step)
        blind.update(targets, SURE, [], step)
    errors = [np.linalg.norm(one.joints - truth, axis=1).mean() for one in (fit, blind)]
    assert errors[0] < min(0.015, 0.6 * errors[1])


def test_a_camera_elsewhere_in_the_room_gives_the_same_body():
    points, pose = load_body().points_of(FACING, somebody(0)), np.eye(4)
    pose[:3, :3], pose[:3, 3] = matrix_from_vectors(np.array([0.3, 2, 0.1])), (1, 2, 3)
    joints = []
    for place in (np.eye(4), pose):
        moved, fit = points @ place[:3, :3].T + place[:3, 3], BodyFit()
        targets = moved[:JOINT_COUNT] + 0.02 * place[:3, 0]
        fit.update(targets, SURE, [sight_of(moved, targets, pose=place)])
        joints.append((fit.joints - place[:3, 3]) @ place[:3, :3])
    np.testing.assert_allclose(*joints, atol=0.004)


def test_an_elbow_is_not_bent_backwards_to_reach_a_doubted_wrist():
    model, fit = load_body(), BodyFit()
    targets = model.points_of(FACING, somebody(0))[:JOINT_COUNT]
    targets[JOINTS.index("left_wrist")] += 1
    fit.update(targets, np.where(np.array(JOINTS) == "left_wrist", 0.1, 1), [])
    low, high = model.limits
    assert (abs(fit.parameters[TURNS] - fit.parameters[TURNS].clip(low, high)) < 0.05).all()
    assert np.median(np.linalg.norm(fit.joints - targets, axis=1)) < 0.02


def test_readings_go_to_the_nearer_skeleton_and_not_to_the_floor():
    points = load_body().points_of(FACING, somebody(0))
    joints = points[:JOINT_COUNT]
    patch, floor = sight_of(points, joints).patch, np.array([0.0, -1, 0, 0.4])
    two = np.array([joints, joints + np.array([0.1, 0, 0])])
    counts = [
        surface.readings_near(patch, people.copy(), floor, 0.03, 0.2).shape[1]
        for people in (two[:1], two, two[::-1])
    ]
    assert counts[1] + counts[2] == pytest.approx(counts[0], abs=2) and min(counts) > 20
    assert surface.readings_near(patch, two, floor, 0.03, 0.2)[1].max() < 0.4


def test_legs_are_not_drawn_to_a_skirt():
    points = load_body().points_of(FACING, somebody(0, 0.05))
    joints, fit = points[:JOINT_COUNT], BodyFit()
    legs = [JOINTS.index(f"{side}_{name}") for side in SIDES for name in ("knee", "ankle")]
    patch = sight_of(points, joints).patch
    hem = int(100 + 200 * joints[0, 1] / joints[0, 2]) + 12
    patch.depth[hem:, 65:135] = np.minimum(
        patch.depth[hem:, 65:135], 1000 * joints[legs, 2].min() - 90
    )
    readings = surface.readings_near(patch, joints[None], np.array([0.0, 0, 0, 1]), 0.03, 0.2)
    for step in (0, *[1 / 30] * 10):
        fit.update(joints, np.full(JOINT_COUNT, 0.9), [Sight(0, patch, readings)], step)
    assert np.linalg.norm(fit.joints - joints, axis=1)[legs].max() < 0.03


@pytest.mark.parametrize(("confidence", "is_found"), [(0.2, True), (0.9, False)])
def test_a_doubted_arm_goes_to_the_readings_that_nothing_explains(confidence, is_found):
    model, fit, arm = load_body(), BodyFit(), JOINTS.index("left_elbow") + np.arange(3)
    hanging = somebody(0, 0.0)
    raised = hanging.copy()
    raised[TURNS][3 * INDEX["left_upper_arm"] + 2] = 1.0
    points, targets = (
        model.points_of(FACING, raised),
        model.points_of(FACING, hanging)[:JOINT_COUNT],
    )
    sight, sure = sight_of(points, targets), SURE.copy()
    around = surface.readings_near(sight.patch, targets[None], np.array([0.0, 0, 0, 1]), 0.033, 0.6)
    sure[arm] = confidence
    fit.update(targets, sure, [sight._replace(around=around)])
    assert (np.linalg.norm(fit.joints[arm] - points[arm], axis=1).max() < 0.08) == is_found
