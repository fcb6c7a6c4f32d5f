"""`bonecast predict`, and the files that it reads."""

import json
import tracemalloc

import numpy as np
import pytest

from bonecast import Predictor, read_tracks
from bonecast.evaluation.forecasts import mean_errors
from bonecast.export import saved
from bonecast.export.saved import MotionReader
from bonecast.scene.track import Track
from tests.helpers.walkers import STANDING, exercising, joints, write_tracks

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
            predictor.update(pose.round(5), round(frame / 30, 6))  # as the file has them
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


def test_a_bvh_in_no_known_unit_needs_the_option(tmp_path, command):
    odd = write_bvh(tmp_path / "odd.bvh", unit=17)
    assert "--bvh-unit" in command("predict", odd).err
    assert command("predict", odd, "--bvh-unit", 1 / 17).code == 0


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
    assert mean_errors(
        Predictor("still"), [Track.from_positions(kept / 30, poses)], [0.1]
    ) == pytest.approx([0.1])


@pytest.mark.parametrize(
    ("poses", "options", "message"),
    [
        (WALK, ["--ahead", 9], "0 to 5"),
        (WALK, ["--method", "guess"], "one of learned"),
        (WALK, ["--fps", 0], "--fps"),
        (WALK, ["--compare"], "leave out --output"),
        (WALK * 39.37, [], "give metres"),
        (WALK, ["--layout", "v2"], "joints of --layout v2"),
        (WALK * (-1, -1, 1), [], "give --layout world for y up"),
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


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl"])
@pytest.mark.parametrize("options", [[], ["--compare"]])
def test_stills_get_no_made_up_movement(tmp_path, command, name, options):
    stills = write_tracks(tmp_path / "stills.csv", {0: EXERCISE[:5]}, fps=1)
    assert command("convert", stills, "-o", tmp_path / name).code == 0
    result = command("predict", tmp_path / name, *options)
    assert (result.code, result.out, "unrelated stills" in result.err) == (1, "", True)


@pytest.mark.parametrize("name", ["walk.bvh", "walk.jsonl"])
def test_csv_never_goes_into_a_file_of_another_format(tmp_path, command, name):
    (tmp_path / name).write_text("earlier")
    tracks = write_tracks(tmp_path / "in.csv", {0: WALK[:3]})
    result = command("predict", tracks, "-o", tmp_path / name)
    assert (result.code, "end it with .csv" in result.err) == (1, True)
    assert (tmp_path / name).read_text() == "earlier"


def test_tracks_in_order_take_no_more_memory_for_being_long(tmp_path, monkeypatch):
    monkeypatch.setattr(saved, "_FIRST_SCENES", 10)

    def peak(frames):
        tracks = write_tracks(tmp_path / "in.csv", {0: [STANDING] * frames})
        tracemalloc.start()
        try:
            assert sum(1 for _ in MotionReader().video(tracks).sorted()) == frames
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(600)  # what is imported and loaded at first use must not count
    assert peak(600) < 1.2 * peak(200)  # by then Python's stock of spare tuples is full


def test_the_size_limit_is_for_what_must_be_held_whole(tmp_path, command, monkeypatch):
    monkeypatch.setattr(saved, "MAX_BYTES", 100)
    tracks = write_tracks(tmp_path / "in.csv", {0: WALK[:3]})
    assert command("predict", tracks).code == 0
    assert "split it" in command("predict", tracks, "--compare").err
    header, *rows = tracks.read_text().splitlines()
    tracks.write_text("\n".join([header, *reversed(rows)]))
    assert "sort its rows by frame" in command("predict", tracks).err


def test_a_line_cut_short_keeps_the_frames_before_it(tmp_path, command):
    tracks = write_tracks(tmp_path / "in.csv", {0: WALK[:5]})
    tracks.write_text(tracks.read_text() + "5,0.16")
    result = command("predict", tracks, "-o", tmp_path / "out.csv")
    assert (result.code, "line 102" in result.err) == (1, True)
    assert len(read_tracks(tmp_path / "out.csv")[0]) == 4


def test_our_own_bvh_gives_back_the_joints_that_went_in(tmp_path, command):
    tracks, bvh = write_tracks(tmp_path / "in.csv", {0: WALK[:5]}), tmp_path / "a.bvh"
    assert command("convert", tracks, "-o", bvh, "--space", "camera").code == 0
    assert command("predict", bvh, "-o", tmp_path / "out.csv").code == 0
    np.testing.assert_allclose(read_tracks(tmp_path / "out.csv")[0].positions, WALK[:5], atol=0.005)


def test_a_spine_that_ends_at_the_neck_still_has_a_chest_below_it(tmp_path):
    bvh = write_bvh(tmp_path / "a.bvh")
    bvh.write_text(bvh.read_text().replace("neck { OFFSET 0 10.0 0", "neck { OFFSET 0 0 0"))
    (pose,) = next(MotionReader().video(bvh).sorted()).bodies
    np.testing.assert_allclose(pose.positions[joints("chest", "neck"), 1], [1.1, 1.3])
