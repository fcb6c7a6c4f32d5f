import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bonecast.detection.view import from_view, to_view, view_of


@given(st.floats(-4, 4), st.floats(-3, 3), st.floats(0.3, 8))
def test_a_view_looks_straight_at_the_chest_and_keeps_distances(x, y, z):
    chest = np.array([x, y, z], dtype=np.float32)
    points = np.array([(0, 0, 0), (x, y, z), (1, -2, 3)], dtype=np.float32)
    viewed, turn = to_view(points, chest), view_of(chest)[0]
    distance = np.linalg.norm([x, y, z])
    np.testing.assert_allclose(viewed[:2], [(0, 0, -distance), (0, 0, 0)], atol=1e-5)
    np.testing.assert_allclose(from_view(viewed, chest), points, atol=1e-5)
    assert np.linalg.det(turn) > 0.999 and turn[0, 1] == 0
