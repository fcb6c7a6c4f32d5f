import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bonecast.errors import BonecastError
from bonecast.export import CsvWriter, read_tracks

HEADER = "frame,time,person,joint,x,y,z,confidence,seen\n"


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "a.csv").write_text(text)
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
        np.testing.assert_allclose(track.times, track.frames / 30, atol=1e-6)
        np.testing.assert_allclose(track.positions, [b.positions for b in bodies], atol=6e-5)
        np.testing.assert_allclose(track.confidence, [b.confidence for b in bodies], atol=6e-5)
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
        ("0,0,0,head,0,0,2,1,1\n0,1,1,head,0,0,2,1,1\n", "one recording"),
        ("0,,0,head,0,0,2,1,1\n", "time is missing"),
        ("0,0,0,head,0,0,2,95,1\n", "from 0 to 1"),
        ("0,0,0,head,0,0,29141,1,1\n", "decimal mark"),
        ("0,0,0,head,0,0,2.9", "line 2: .* has 7"),
    ],
)
def test_bad_rows_are_named(read, rows, message):
    with pytest.raises(BonecastError, match=message):
        read(HEADER + rows)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BonecastError, match=r"cannot read .*a\.csv"):
        read_tracks(tmp_path / "a.csv")
