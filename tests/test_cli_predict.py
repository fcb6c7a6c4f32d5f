"""`bonecast predict`, and the files that it reads."""

import json

import numpy as np
import pytest
from walkers import STANDING, exercising, joints, write_tracks

from bonecast import Predictor, read_tracks
from bonecast.evaluation.forecasts import mean_errors
from bonecast.evaluation.streams import Stream

EXERCISE = np.array([exercising(frame / 30) for frame in range(45)])
WALK = STANDING + np.arange(45)[:, None, None] / 30 * np.array([1.0, 0, 0])


def write_bvh(path, unit=100):
    """A T-pose that glides along +z at 1 m/s, with its left knee bent back by 90 degrees."""

    def chain(*links):
        (name, *offset), *rest = links
        place = "OFFSET " + " ".join(str(unit * value) for value in offset)
        if not rest:
            return f"End Site {{ {place} }}"
        channels = "CHANNELS 1 Xrotation" if name == "lShin" else ""
        inner = rest[0] if isinstance(rest[0], str) else chain(*rest)
        return f"JOINT {name} {{ {place} {channels} {inner} }}"

    arms = legs = ""
    for s, x in (("l", 1), ("r", -1)):
        arm = [(s + name, 0.15 * x, 0, 0) for name in ("Collar", "Shldr", "ForeArm", "Hand", "")]
        leg = [(s + "Thigh", 0.1 * x, 0, 0), (s + "Shin", 0, -0.4, 0), (s + "Foot", 0, -0.5, 0)]
        arms, legs = f"{arms} {chain(*arm)}", f"{legs} {chain(*leg, ('', 0, 0, 0.1))}"
    head = chain(("neck", 0, 0.1, 0), ("head", 0, 0.1, 0), ("", 0, 0.2, 0))
    trunk = chain(("abdomen", 0, 0.2, 0), ("chest", 0, 0.2, 0), f"{head} {arms}")
    rows = "\n".join(f"{unit * 0.9} {unit * frame / 60} 90" for frame in range(30))
    path.write_text(
        f"HIERARCHY ROOT hip {{ OFFSET 0 0 0 CHANNELS 2 Yposition Zposition {trunk} {legs} }}\n"
        f"MOTION\nFrames: 30\nFrame Time: {1 / 60}\n{rows}\n"
    )
    return path


def test_each_person_gets_what_a_predictor_gives(tmp_path, command):
    tracks = write_tracks(tmp_path / "in.csv", {3: EXERCISE, 8: WALK})
    assert command("predict", tracks, "--ahead", 0.3, "-o", tmp_path / "out.csv").code == 0
    result = read_tracks(tmp_path / "out.csv")
    for person, poses in ((3, EXERCISE), (8, WALK)):
        predictor = Predictor()
        for frame, pose in enumerate(poses):
            predictor.update(pose, frame / 30)
        np.testing.assert_allclose(result[person].positions, poses, atol=1e-4)
        np.testing.assert_allclose(result[person].predicted[-1], predictor.predict(0.3), atol=3e-3)
        np.testing.assert_allclose(result[person].velocities[-1], predictor.velocities, atol=3e-3)


def test_a_spreadsheet_changes_nothing(tmp_path, command):
    tracks = write_tracks(tmp_path / "in.csv", {0: EXERCISE[:8]})
    plain, (header, *rows) = command("predict", tracks).out, tracks.read_text().splitlines()
    text = "\r\n".join([header, *sorted(rows, reverse=True)]).replace(",", ";").replace(".", ",")
    tracks.write_text(text, encoding="utf-8-sig")
    assert command("predict", tracks).out == plain
    assert len(plain.splitlines()) == 1 + 8 * 20


def test_a_bvh_keeps_its_own_axes(tmp_path, command):
    bvh, out = write_bvh(tmp_path / "glide.bvh"), tmp_path / "out.csv"
    assert command("predict", bvh, "--method", "ewma", "--half-life", 0.02, "-o", out).code == 0
    track = read_tracks(out)[0]
    np.testing.assert_allclose(
        track.positions[0, joints("head", "left_ankle", "right_ankle", "right_hand")],
        [(0, 1.6, 0), (0.1, 0.5, -0.5), (-0.1, 0, 0), (-0.675, 1.3, 0)],
        atol=1e-4,
    )
    np.testing.assert_allclose((track.predicted - track.positions)[-1, 0], (0, 0, 0.2), atol=1e-3)
    assert track.space == "world"


def test_a_bvh_in_another_unit_needs_the_option(tmp_path, command):
    inches = write_bvh(tmp_path / "metres.bvh", unit=1)
    assert "--bvh-unit" in command("predict", inches).err
    assert command("predict", inches, "--bvh-unit", 1).code == 0


def test_compare_measures_each_method(tmp_path, command):
    np.save(tmp_path / "walk.npy", WALK)
    methods = json.loads(command("predict", tmp_path / "walk.npy", "--compare", "--json").out)[
        "methods"
    ]
    assert methods["still"] == {"error_mm": [100, 200, 300, 500], "share": [1, 1, 1, 1]}
    assert max(methods["ewma"]["share"]) < 0.01 < min(methods["damped"]["share"])
    table = command("predict", tmp_path / "walk.npy", "--compare", "--ahead", 0.25).out
    assert table.splitlines()[-1].split() == ["still", "250.0", "mm", "1.00"]


def test_no_truth_is_made_up_in_a_gap():
    kept = np.r_[:20, 35:45]
    poses = WALK[kept] + (kept > 30)[:, None, None] * 5
    assert mean_errors(Predictor("still"), [Stream(kept / 30, poses)], [0.1]) == pytest.approx(
        [0.1]
    )


@pytest.mark.parametrize(
    ("poses", "options", "message"),
    [
        (WALK, ["--ahead", 9], "0 to 5"),
        (WALK, ["--method", "guess"], "one of learned"),
        (WALK, ["--fps", 0], "--fps"),
        (WALK, ["--compare"], "leave out --output"),
        (WALK * 1000, [], "give metres"),
        (WALK[:, :15], [], "(frames, 20, 3)"),
        (WALK.astype(object), [], "not an array of numbers"),
    ],
)
def test_bad_input_is_one_line_and_keeps_the_output(tmp_path, command, poses, options, message):
    np.save(tmp_path / "in.npy", poses)
    (tmp_path / "out.csv").write_text("earlier")
    result = command("predict", tmp_path / "in.npy", "-o", tmp_path / "out.csv", *options)
    assert result.code == 1 and message in result.err and result.err.count("\n") == 1
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_backward_time_its_own_input_and_a_statue_are_refused(tmp_path, command):
    tracks = write_tracks(tmp_path / "in.csv", {0: WALK[:3]}, fps=-30)
    assert "backwards" in command("predict", tracks).err
    assert "part of the input" in command("predict", tracks, "-o", tracks).err
    np.save(tmp_path / "statue.npy", WALK * 0 + STANDING)
    assert "no movement" in command("predict", tmp_path / "statue.npy", "--compare").err
