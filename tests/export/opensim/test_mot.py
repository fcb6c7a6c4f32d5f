import numpy as np
import pytest

from bonecast.export import open_writer
from tests.helpers.exercises import squat, standing, track_of
from tests.helpers.poses import Y, Z, matrix


def columns(tmp_path, poses, heading):
    with open_writer(tmp_path / "run.mot") as writer:
        for scene in track_of(np.array(poses), heading).scenes():
            writer.add(scene)
    head, table = (tmp_path / "run.mot").read_text().split("endheader\n")
    found = np.genfromtxt(table.splitlines(), names=True)
    facts = dict(line.split("=") for line in head.splitlines()[1:])
    assert (int(facts["nRows"]), int(facts["nColumns"])) == (len(poses), len(found.dtype))
    return found


@pytest.mark.parametrize("heading", [0, 100])
def test_coordinates_count_from_where_the_person_starts(tmp_path, heading):
    outwards = standing(left_knee=matrix(Z, 20)) + 0.5 * Z
    still, bent, moved = columns(tmp_path, [standing(), squat(80, 40), outwards], heading)
    angles = [name for name in still.dtype.names if not name.startswith("pelvis_t")]
    assert list(still[angles]) == pytest.approx([0] * len(angles), abs=1e-4)
    legs = ["knee_angle_l", "knee_angle_r", "hip_flexion_l", "ankle_angle_l"]
    assert list(bent[legs]) == pytest.approx([80, 40, 56, 24], abs=1e-4)
    assert moved["hip_adduction_l"] == pytest.approx(-20, abs=1e-4)
    assert moved["pelvis_tx"] - still["pelvis_tx"] == pytest.approx(0.5, abs=1e-4)


def test_a_full_turn_goes_on_across_a_gap_without_a_jump(tmp_path):
    turns = np.arange(0, 400, 20.0)
    turns[5:8] = np.nan
    found = columns(tmp_path, [standing() @ matrix(Y, turn).T for turn in turns], 0)
    np.testing.assert_allclose(found["pelvis_rotation"], turns, atol=1e-4)
