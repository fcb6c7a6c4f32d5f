import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.scene.table import read_rows
from bonecast.system.errors import BonecastError


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        rows = read_rows(path, ("frame", "x"), ("seen",))
        return [(row.whole("frame"), row.number("x"), row.flag("seen")) for row in rows]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "frame,x,seen\n3,-1.25,1",
        "\ufeffframe,x,seen\r\n3,-1.25,1\r\n",
        "frame,x,seen\r3,-1.25,1\r",
        "sep=;\nframe;x;seen\n3;-1,25;1\n",
        'frame,x,seen\n3,"-1,25",1\n',
        "frame\tx\tseen\n3\t-1.25\tTRUE\n",
        'Take 2,,\n\n"Seen", X ,note,Frame,\n\n1.0, -1.25E+00 ,"a,b",3.0,\n,,,,\n',
    ],
)
def test_spreadsheet_spellings_read_the_same(read, text):
    assert read(text) == [(3, -1.25, True)]


@pytest.mark.parametrize("cell", ["", "NaN", "NA", "#N/A"])
def test_a_missing_number_is_nan(read, cell):
    [(_, x, seen)] = read(f"frame,x\n0,{cell}\n")
    assert math.isnan(x)
    assert seen is False


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no column named frame, x"),
        ("frame,y\n", "no column named x;"),
        ("frame,x,X\n", "more than one column named x"),
        ("title\nframe,x\n0,1\n1,2 m\n", "line 4: x is '2 m'"),
        ("frame,x\n0,1e999\n", "plain number"),
        ("frame;x\n0;1.234,5\n", "thousands"),
        ("frame;x\n0;0,5\n1;1.234\n", "line 3.*one decimal mark"),
        ("frame;x\n1.000;1\n", "frame is '1.000'"),
        ("frame,x\n-1,1\n", "whole number"),
        ("frame,x\n0,1,25\n", "2 cells but this line has 3"),
        ("frame,x,seen\n0,1.2", "3 cells but this line has 2"),
        ("frame,x,seen\n0,1,2\n", "give 1 or 0"),
        ("frame,x\n0,1\n".encode("utf-16"), "UTF-8"),
        pytest.param('frame,x\n0,"' + "1" * 200_000, "not valid CSV", id="unclosed quote"),
    ],
)
def test_faults_and_ambiguities_are_named(read, content, message):
    with pytest.raises(BonecastError, match=message):
        read(content)


@given(
    st.lists(st.tuples(st.integers(0, 10**9), st.floats(-1e20, 1e20), st.booleans())),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
)
def test_numbers_survive_every_dialect(read, rows, dialect):
    text = "frame,x,seen\n" + "".join(f"{frame},{x!r},{seen}\n" for frame, x, seen in rows)
    assert read(text.translate(str.maketrans(",.", dialect))) == rows


@given(st.binary() | st.text('019,;.e-"\n\r\0 ').map(str.encode))
def test_any_content_gives_rows_or_one_line(read, content):
    try:
        rows = read(b"frame,x\n" + content)
    except BonecastError as error:
        assert "table.csv" in str(error) and "\n" not in str(error)
    else:
        assert all(frame >= 0 and not math.isinf(x) for frame, x, _ in rows)
