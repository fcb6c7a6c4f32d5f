import json
from pathlib import Path

import numpy as np
import pytest

from bonecast import read_tracks
from bonecast.cli import main
from bonecast.export import About, SavedTracks, open_writer
from bonecast.scene.anatomy import bone_lengths
from tests.helpers.osc_receiver import receiver  # noqa: F401
from tests.helpers.poses import FLOOR, LEFT_HAND_UP, SPOT, filmed, random_pose

POSES = [random_pose(seed) for seed in range(6)]


@pytest.fixture
def convert(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def convert(arguments):
        with pytest.raises(SystemExit) as caught:
            main(["convert", *arguments.split()])
        return caught.value.code, *capsys.readouterr()

    return convert


def save(name, fps=25.0, frames=None, **options):
    with open_writer(name, about=About(fps=fps, details={"source": "x"}), **options) as writer:
        for frame in frames or (filmed(n, {0: pose}, fps) for n, pose in enumerate(POSES)):
            writer.add(frame)


@pytest.mark.parametrize("source", ["in.csv", "in.jsonl"])
@pytest.mark.parametrize("space", ["camera", "world"])
def test_converting_gives_what_writing_directly_gives(convert, source, space):
    save(source, space=space)
    Path("direct").mkdir()
    code, _, err = convert(f"{source} -o a.bvh -o a.trc -o a.c3d -o a.csv --space {space}")
    trc = "a.trc, OpenSim's set-up" if space == "world" else "a.trc"
    assert (code, err) == (0, f"Converted 6 frames of 1 person. Wrote a.bvh, {trc}, a.c3d, a.csv\n")
    for name in ("a.bvh", "a.trc", "a.c3d", "a.csv"):
        save(f"direct/{name}", space=space)
        assert Path(name).read_bytes() == Path("direct", name).read_bytes()


def test_json_lines_keep_their_header_and_can_gain_rotations(convert):
    save("in.jsonl", frames=[filmed(0, {0: POSES[0]}).replace(events=[])])
    assert convert("in.jsonl -o -")[1] == Path("in.jsonl").read_text()
    (body,) = json.loads(convert("in.jsonl -o - --orientations")[1].splitlines()[1])["bodies"]
    assert np.shape([body["orientations"], body["local_orientations"]]) == (2, 20, 4)
    assert 0 < body["angles"]["left_knee"] < 100


def test_a_floor_that_shows_late_serves_the_frames_before(convert):
    frames = [filmed(n, {0: POSES[0]}, floor=None) for n in range(910)]
    save("in.jsonl", frames=[*frames, filmed(910, {})])
    assert convert("in.jsonl -o a.jsonl --space world")[0] == 0
    np.testing.assert_allclose(read_tracks("a.jsonl")[0].positions[0], POSES[0] + SPOT, atol=1e-9)


def test_a_given_floor_corrects_saved_world_tracks(convert):
    save("in.csv", space="world")
    convert("in.csv -o a.csv --space world --floor 2,20,3")
    lifted = read_tracks("a.csv")[0].positions - read_tracks("in.csv")[0].positions
    np.testing.assert_allclose(lifted, np.broadcast_to((0, 0.5, 0), lifted.shape), atol=1e-9)


@pytest.mark.parametrize(("option", "paced"), [("", 2), ("--no-pace", 0)])
def test_tracks_play_over_osc_at_their_pace(convert, receiver, monkeypatch, option, paced):  # noqa: F811
    times = []
    monkeypatch.setattr("bonecast.pipeline.run.Pace", lambda: times.append)
    save("in.csv", frames=[filmed(n, {0: LEFT_HAND_UP}) for n in range(2)])
    assert convert(f"in.csv --osc {receiver.address} --osc-format vmc {option}")[:2] == (0, "")
    assert (receiver.messages().count(("/VMC/Ext/OK", 1)), len(times)) == (2, paced)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nothing.csv -o a.bvh", "cannot read nothing.csv"),
        (". -o a.bvh", "not a plain file"),
        ("in.csv -o ./in.csv", "part of the input"),
        ("in.csv -o a.fbx", "a.fbx tells no format"),
        ("in.csv -o a --format fbx", "no format is called 'fbx'"),
        ("in.csv -o a.csv -o b.bvh --format csv", "as many --format as --output"),
        ("in.csv -o a.csv -o a.csv", "given twice"),
        ("in.csv --format bvh", "name a file"),
        ("in.csv -o a.csv -o missing/a.bvh", "cannot write missing/a.bvh"),
        ("in.csv -o a.bvh --output-rate 0", "--output-rate"),
        ("in.csv -o a.bvh --space up", "camera, world or map"),
        ("in.csv -o a.bvh --floor 1.2", "like 1.2,10"),
        ("in.csv -o a.bvh --floor 120,10", "give metres"),
        ("in.csv -o a.csv --orientations", "for JSON Lines"),
        ("in.csv --osc-format vmc", "as many --osc-format as --osc"),
        ("stills.csv -o a.bvh", "unrelated stills"),
        ("stills.csv -o a.csv --smooth 0.2", "leave out --smooth"),
        ("in.csv -o a.csv --person 3", "give --person from 0"),
        ("in.csv -o a.csv --start 9", "the last is at 0.2 s"),
        ("in.csv -o a.csv --start 1 --end 1", "more seconds than --start"),
        ("in.csv -o a.csv --layout v3", "one of camera"),
    ],
)
def test_bad_arguments_get_one_line_and_leave_nothing(convert, arguments, message):
    save("in.csv")
    save("stills.csv", fps=1)
    code, out, err = convert(arguments)
    assert (code, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert {path.name for path in Path().iterdir()} == {"in.csv", "stills.csv"}


def test_one_person_and_a_stretch_of_time_can_be_picked(convert):
    save("in.csv", frames=[filmed(n, {2: POSES[0], 5: POSES[1]}, 10) for n in range(100, 110)])
    code, _, err = convert("in.csv -o a.csv --person 5 --start 0.2 --end 0.6")
    assert (code, err) == (0, "Converted 4 frames of 1 person. Wrote a.csv\n")
    (track,) = read_tracks("a.csv").values()
    assert (track.person, track.frames.tolist()) == (5, [102, 103, 104, 105])
    np.testing.assert_array_equal(track.positions, read_tracks("in.csv")[5].positions[2:6])


@pytest.mark.parametrize(("start", "end"), [(0.2, 1), (0.6, 1.2), (1.05, 1.9), (0, 0.8)])
def test_a_csv_is_cut_where_its_json_lines_are(convert, start, end):
    present = (*range(105, 110), *range(113, 120))
    frames = [filmed(n, {0: POSES[0]} if n in present else {}, 10) for n in range(100, 120)]
    for kind in ("csv", "jsonl"):
        save(f"in.{kind}", fps=10, frames=frames)
        assert convert(f"in.{kind} -o {kind}.jsonl --start {start} --end {end}")[0] == 0
    ours, theirs = (list(SavedTracks(f"{kind}.jsonl")) for kind in ("csv", "jsonl"))
    assert (ours[0].index, ours[0].time) == pytest.approx((theirs[0].index, theirs[0].time))
    assert [s.index for s in ours if s.bodies] == [s.index for s in theirs if s.bodies]


def test_smoothing_takes_out_jitter(convert):
    noise = np.random.default_rng(0).normal(0, 0.01, (20, 20, 3))
    save("in.csv", frames=[filmed(n, {0: LEFT_HAND_UP + noise[n]}) for n in range(20)])
    assert convert("in.csv -o a.csv --smooth offline")[0] == 0
    before, after = (np.diff(read_tracks(n)[0].positions, axis=0) for n in ("in.csv", "a.csv"))
    assert after.std() < before.std() / 2


def test_smoothing_fills_the_frames_that_a_csv_has_no_rows_for(convert):
    save("in.csv", frames=[filmed(n, {0: LEFT_HAND_UP}) for n in (*range(5), *range(8, 12), 60)])
    assert convert("in.csv -o a.csv --smooth offline")[0] == 0
    track = read_tracks("a.csv")[0]
    assert track.frames.tolist() == [*range(12), 60]
    assert track.frames[~track.seen.any(axis=1)].tolist() == [5, 6, 7]


def test_smoothing_keeps_feet_above_the_floor_that_is_given(convert):
    save("in.csv", frames=[filmed(n, {0: LEFT_HAND_UP}) for n in range(5)])
    floor = f"{FLOOR.height - 0.06},{FLOOR.pitch},{FLOOR.roll}"
    assert convert(f"in.csv -o a.trc --smooth offline --floor {floor}")[0] == 0
    assert read_tracks("a.trc")[0].positions[..., 1].min() > 0


def test_fitted_bones_keep_their_lengths_at_another_rate(convert):
    save("in.csv")
    assert convert("in.csv -o a.trc --smooth offline --output-rate 60")[0] == 0
    assert np.ptp(bone_lengths(read_tracks("a.trc")[0].positions), axis=0).max() < 1e-4


def test_world_tracks_without_a_floor_stay_so_unless_one_is_given(convert):
    save("in.trc", frames=[filmed(n, {0: LEFT_HAND_UP}, 25) for n in range(3)])
    assert convert("in.trc -o a.csv")[0] == convert("in.trc -o b.csv --floor 1.5,20,3")[0] == 0
    world, camera = read_tracks("a.csv")[0], read_tracks("b.csv")[0]
    assert (world.space, camera.space) == ("world", "camera")
    np.testing.assert_allclose(world.positions[0], LEFT_HAND_UP + SPOT, atol=1e-5)
    np.testing.assert_allclose(camera.positions[0], FLOOR.to_camera(LEFT_HAND_UP + SPOT), atol=1e-5)
