import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from bonecast.geometry.rotations import (
    X,
    Y,
    Z,
    matrix_about,
    matrix_between,
    matrix_from_vectors,
    mirror_matrix,
    unit,
)
from bonecast.kinematics import armature

vectors = st.tuples(*[st.floats(-3, 3)] * 3).map(np.array)


def test_turns_are_right_handed():
    for axis, start, end in ((X, Y, Z), (Y, Z, X), (Z, X, Y)):
        np.testing.assert_allclose(matrix_about(axis, 90)[:, start], np.eye(3)[end], atol=1e-12)
        np.testing.assert_allclose(
            matrix_from_vectors(np.eye(3))[axis], matrix_about(axis, np.degrees(1))
        )


@given(vectors)
def test_a_vector_gives_a_rotation_about_itself(vector):
    turn = matrix_from_vectors(vector[None])[0]
    np.testing.assert_allclose(turn @ turn.T, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(turn @ vector, vector, atol=1e-9)
    in_mirror = matrix_from_vectors(vector[None] * (1, -1, -1))[0]
    np.testing.assert_allclose(mirror_matrix(turn), in_mirror, atol=1e-9)


@given(vectors, vectors)
def test_between_turns_one_direction_into_the_other(start, end):
    assume(np.linalg.norm(np.cross(start, end)) > 1e-3)
    np.testing.assert_allclose(matrix_between(start, end) @ unit(start), unit(end), atol=1e-9)


def test_local_and_global_rotations_undo_each_other():
    local = matrix_from_vectors(np.random.default_rng(0).normal(size=(len(armature.SEGMENTS), 3)))
    np.testing.assert_allclose(armature.to_local(armature.to_global(local)), local, atol=1e-9)
