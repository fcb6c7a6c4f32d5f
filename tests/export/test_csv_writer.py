import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.export import CsvWriter
from bonecast.export.formats.csv import _cells
from bonecast.floor import Floor
from bonecast.scene.skeleton import JOINTS

HEADER = (
    "frame,time,person,joint,x,y,z,confidence,seen,space,camera_height,camera_pitch,camera_roll,"
    "travel,start"
)


def test_rows_have_the_documented_form(capsys, random_body):
    body = random_body(id=4)
    body.positions[:2] = [(0.125, -0.25, 2.5), (np.nan, np.inf, np.nan)]
    body.confidence[:2], body.seen[:2] = (0.875, np.nan), (True, False)
    with CsvWriter() as writer:
        writer.write(7, 0.25, [body], Floor(1.2, 10))
    lines = capsys.readouterr().out.splitlines()
    assert lines[:3] == [
        HEADER,
        "7,0.25,4,pelvis,0.125,-0.25,2.5,0.875,1,camera,1.2,10.0,0.0,,",
        "7,0.25,4,chest,,,,,0,camera,1.2,10.0,0.0,,",
    ]
    assert tuple(line.split(",")[3] for line in lines[1:]) == JOINTS


def test_nobody_gives_the_header_alone(tmp_path):
    with CsvWriter(tmp_path / "a.csv") as writer:
        writer.write(0, 0, [])
    assert (tmp_path / "a.csv").read_text() == HEADER + "\n"


def test_an_interruption_keeps_the_rows_and_says_where(tmp_path, random_body):
    with pytest.raises(KeyboardInterrupt) as caught, CsvWriter(tmp_path / "a.csv") as writer:
        writer.write(0, 0, [random_body(0), random_body(1)])
        raise KeyboardInterrupt
    assert caught.value.__notes__ == [f"The rows so far are in {tmp_path / 'a.csv'}"]
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 41


def test_a_failure_before_any_row_leaves_no_file(tmp_path):
    with pytest.raises(RuntimeError), CsvWriter(tmp_path / "a.csv") as writer:
        writer.write(0, 0, [])
        raise RuntimeError
    assert not list(tmp_path.iterdir())


@given(st.floats(), st.sampled_from([np.float32, np.float64]))
def test_any_number_is_written_as_python_writes_it(number, kind):
    with np.errstate(over="ignore"):
        points = np.full((20, 3), number).astype(kind, order="F")
    text = repr(points.item(0)) if np.isfinite(points).all() else ""
    assert _cells(points, np.ones(20, kind)) == [f"{text},{text},{text},1.0"] * 20
