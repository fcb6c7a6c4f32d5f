import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bonecast.export import About, CsvWriter, SavedTracks, open_writer, read_tracks
from bonecast.export.formats.contents import Hints
from bonecast.export.formats.csv import open_csv
from bonecast.scene.body import SavedMotion
from bonecast.scene.skeleton import JOINTS
from bonecast.system.errors import BonecastError
from tests.helpers.poses import FLOOR, LEFT_HAND_UP, SPOT, filmed

HEADER = "frame,time,person,joint,x,y,z,confidence,seen\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return read_tracks(tmp_path / "a.csv")

    return read


@settings(max_examples=20)
@given(
    st.dictionaries(st.integers(0, 10**6), st.sets(st.integers(0, 3)), max_size=4),
    st.sampled_from([",.", ";,"]),
)
def test_written_bodies_come_back_after_sorting_in_a_spreadsheet(
    tmp_path, read, random_body, scenes, dialect
):
    with CsvWriter(tmp_path / "a.csv") as writer:
        for frame, people in scenes.items():
            writer.write(frame, frame / 30, [random_body(person, frame) for person in people])
    header, *rows = (tmp_path / "a.csv").read_text().splitlines(keepends=True)
    tracks = read("".join([header, *sorted(rows)]).translate(str.maketrans(",.", dialect)))
    assert list(tracks) == sorted(set().union(*scenes.values()))
    for person, track in tracks.items():
        frames = sorted(frame for frame in scenes if person in scenes[frame])
        bodies = [random_body(person, frame) for frame in frames]
        assert (track.person, len(track), track.frames.tolist()) == (person, len(frames), frames)
        np.testing.assert_array_equal(track.times, track.frames / 30)
        np.testing.assert_array_equal(track.positions, [b.positions for b in bodies])
        np.testing.assert_array_equal(track.confidence, [b.confidence for b in bodies])
        np.testing.assert_array_equal(track.seen, [b.seen for b in bodies], strict=True)


def test_unknown_columns_are_ignored_and_absent_joints_are_nan(read):
    track = read("vx,z,y,x,joint,person,time,frame\nfast,3,2,1,head,5,0.5,15\n")[5]
    assert track.joint("head").tolist() == [[1, 2, 3]]
    assert np.isnan(track.joint("neck")).all()
    assert np.isnan(track.confidence).all()
    assert not track.seen.any()
    with pytest.raises(KeyError, match="left_hand"):
        track.joint("hand")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,0,0,head,,,,,0\n0,0,0,head,0,0,2,1,1\n", "line 3: a second head"),
        ("0,0,0,head,0,0,2,1,1\n0,1,1,head,0,0,2,1,1\n", "line 3: .* one recording"),
        ("0,,0,head,0,0,2,1,1\n", "time is missing"),
        ("0,0,0,head,0,0,2,95,1\n", "from 0 to 1"),
        ("0,0,0,head,0,0,29141,1,1\n", "decimal mark"),
        ("0,0,0,head,0,0,2.9", "line 2: .* has 7"),
    ],
)
def test_bad_rows_are_named(read, rows, message):
    with pytest.raises(BonecastError, match=message):
        read(HEADER + rows)


@pytest.mark.parametrize("together", [1, 7, 250])
@pytest.mark.parametrize("damage", [("0.5", "wide"), ("0.5", '"0,5"'), (",1\n", ",1,2\n")])
def test_the_frames_before_a_bad_row_are_kept(tmp_path, monkeypatch, together, damage):
    monkeypatch.setattr("bonecast.scene.table._TOGETHER", together)
    rows = [f"{n},{n / 32},0,{joint},0.5,{n},2,1,1\n" for n in range(40) for joint in JOINTS]
    rows[25 * 20 + 3] = rows[25 * 20 + 3].replace(*damage)
    (tmp_path / "a.csv").write_text(HEADER + "".join(rows))
    scenes = []
    with pytest.raises(BonecastError, match="line 505"):
        scenes.extend(open_csv(tmp_path / "a.csv", Hints()).scenes())
    assert [set(scene.bodies[0].positions[:, 1]) for scene in scenes] == [{n} for n in range(25)]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BonecastError, match=r"cannot read .*a\.csv"):
        read_tracks(tmp_path / "a.csv")


@settings(max_examples=15)
@given(st.sampled_from(["csv", "jsonl"]), st.integers(0, 10**6), st.floats(0, 2e9))
def test_every_number_comes_back_exactly(tmp_path, extension, seed, time):
    rng, path = np.random.default_rng(seed), tmp_path / f"a.{extension}"
    arrays = rng.normal(size=(3, 20, 3)) * 10.0 ** rng.integers(-12, 2, (3, 20, 3))
    arrays[rng.random(arrays.shape) < 0.1] = np.nan
    frame = filmed(7, {3: LEFT_HAND_UP})
    fields = dict(zip(("positions", "velocities", "predicted"), arrays, strict=True))
    fields |= {"confidence": rng.random(20), "seen": rng.random(20) < 0.5}
    with open_writer(path, about=About(ahead=0.2)) as writer:
        own = {name: fields[name] for name in ("positions", "confidence", "seen")}
        body = replace(frame.bodies[0], **own, motion=SavedMotion(0.2, *arrays[1:]))
        writer.add(frame.replace(time=time, bodies=[body]))
    track = read_tracks(path)[3]
    for name, array in fields.items():
        np.testing.assert_array_equal(getattr(track, name), array[None], strict=True)
    assert (*track.frames, *track.times, *track.floors) == (7, time, FLOOR)
    assert (track.space, track.about.ahead) == ("camera", 0.2)


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize("saved_in", ["camera", "world"])
def test_either_space_reads_in_either(tmp_path, name, saved_in):
    frame = filmed(0, {0: LEFT_HAND_UP})
    rising = SavedMotion(
        1, np.tile(FLOOR.normal, (20, 1)), frame.bodies[0].positions + FLOOR.normal
    )
    with open_writer(tmp_path / name, space=saved_in, about=About(ahead=1)) as writer:
        writer.add(frame.replace(bodies=[replace(frame.bodies[0], motion=rising)]))
    assert read_tracks(tmp_path / name)[0].space == saved_in
    world, camera = (read_tracks(tmp_path / name, space=s)[0] for s in ("world", "camera"))
    np.testing.assert_allclose(camera.positions[0], frame.bodies[0].positions, atol=1e-9)
    np.testing.assert_allclose(world.positions[0], LEFT_HAND_UP + SPOT, atol=1e-9)
    np.testing.assert_allclose(world.velocities[0], [(0, 1, 0)] * 20, atol=1e-9)
    np.testing.assert_allclose(world.predicted, world.positions + world.velocities, atol=1e-9)


def test_world_space_without_a_floor_is_refused(tmp_path, read):
    read(HEADER + "0,0,0,head,0,0,2,1,1\n")
    with pytest.raises(BonecastError, match="no floor"):
        read_tracks(tmp_path / "a.csv", space="world")


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("world,1,0,0", "line 3: space or ahead"),
        ("up,,,", "camera or world or map"),
        ("camera,1,,", "pitch"),
    ],
)
def test_a_wrong_space_or_floor_is_named(read, cells, message):
    header = "frame,time,person,joint,x,y,z,space,camera_height,camera_pitch,camera_roll\n"
    with pytest.raises(BonecastError, match=message):
        read(f"{header}0,0,0,head,0,0,2,camera,,,\n1,1,0,head,0,0,2,{cells}\n")


def test_streaming_needs_rows_in_frame_order(tmp_path, read):
    assert len(read(HEADER + "1,1,0,head,0,0,2,1,1\n0,0,0,head,0,0,2,1,1\n")[0]) == 2
    with pytest.raises(BonecastError, match=r"line 3: .* sort the rows by frame"):
        list(SavedTracks(tmp_path / "a.csv"))


def version_1():
    """Written out by hand: every later release must read this."""
    header = {"format": "bonecast-tracks", "version": 1, "joints": list(JOINTS), "space": "world"}
    body = {"person": 2, "positions": [[1, 2, None]] * 20, "confidence": [1] * 20}
    body["seen"] = [True] * 20
    floor = {"height": 1.5, "pitch": 20, "roll": 3}
    return header | {"fps": 30, "details": {"source": "é"}}, {
        "frame": 4,
        "time": 9.5,
        "floor": floor,
        "bodies": [body],
    }


def test_version_1_opens_with_unknown_keys_blank_lines_and_a_byte_order_mark(read):
    lines = [json.dumps(entry | {"new": 1}) for entry in version_1()]
    track = read("\ufeff" + "\r\n\r\n".join(lines))[2]
    np.testing.assert_array_equal(track.joint("head"), [[1, 2, np.nan]])
    assert (track.space, *track.floors, *track.times) == ("world", FLOOR, 9.5)
    assert track.about == About(fps=30, details={"source": "é"})


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda h, f: [h.replace('"version": 1', '"version": 2'), f], "line 1: .* upgrade"),
        (lambda h, f: [f], "line 1: this is no bonecast-tracks header"),
        (lambda h, f: [h, f[:-9]], "line 2: .* cut short"),
        (lambda h, f: [h, f, f], "line 3: frame 4 follows frame 4"),
        (lambda h, f: [h, f, h], "line 3: a second header"),
        (lambda h, f: [h, f.replace("[1, 2,", "[1000, 2,")], "line 2: positions"),
    ],
)
def test_damaged_json_lines_are_named(read, damage, message):
    with pytest.raises(BonecastError, match=message):
        read("\n".join(damage(*map(json.dumps, version_1()))))


@given(
    st.sampled_from([(0, k) for k in ("version", "joints", "space")])
    | st.sampled_from([(1, k) for k in ("frame", "time", "floor", "bodies")])
    | st.sampled_from([(2, k) for k in ("person", "positions", "confidence", "seen")]),
    st.sampled_from([True, "x", [[]], [1], {"a": 1}, 10**400, float("inf"), float("nan")]),
)
def test_a_value_of_the_wrong_kind_is_a_clear_error(read, place, value):
    header, frame = version_1()
    (header, frame, frame["bodies"][0])[place[0]][place[1]] = value
    with pytest.raises(BonecastError, match=r"line [12]: .*; "):
        read(f"{json.dumps(header)}\n{json.dumps(frame)}")


def test_a_header_in_words_keeps_the_floor(read):
    header = "Frame,Time,Person,Joint,X,Y,Z,Camera Height,Camera Pitch,Camera Roll\n"
    assert read(header + "0,0,0,head,0,0,2,1.5,20,3\n")[0].floors == (FLOOR,)
