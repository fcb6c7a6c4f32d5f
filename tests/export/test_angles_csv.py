import csv

import pytest

from bonecast.export import open_writer
from bonecast.kinematics import joint_angles
from tests.helpers.exercises import squat
from tests.helpers.poses import X, filmed, matrix

BOWED = squat(60, 20) @ matrix(X, 10).T


def rows(path, **options):
    with open_writer(path, **options) as writer:
        writer.add(filmed(0, {}))
        writer.add(filmed(3, {4: BOWED, 7: squat(0)}))
    return list(csv.DictReader(path.read_text().splitlines()))


def test_a_row_for_each_person_holds_every_angle(tmp_path):
    first, second = rows(tmp_path / "run.ANGLES.csv")
    assert [first[key] for key in ("frame", "time", "person")] == ["3", "0.1", "4"]
    assert (first["left_knee"], first["trunk_lean"]) == ("60.00", "-10.00")
    assert (second["person"], second["left_leg_confidence"]) == ("7", "0.50")
    angles = joint_angles(BOWED, space="world")
    written = {name: float(first[name] or "nan") for name in angles}
    assert written == pytest.approx(angles, abs=0.006, nan_ok=True)


def test_camera_space_leaves_the_angles_to_the_vertical_empty(tmp_path):
    first, _ = rows(tmp_path / "run.csv", format="angles", space="camera")
    assert (first["right_knee"], first["trunk_lean"]) == ("20.00", "")
