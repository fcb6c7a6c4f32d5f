import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.errors import BonecastError
from bonecast.sources.series import Series


def listing(folder, names):
    for name in names:
        (folder / name).touch()
    series = Series(folder)
    return [(series[at][0], series[at][1].name) for at in range(len(series))]


@given(
    st.dictionaries(st.integers(0, 10**17), st.integers(1, 18), max_size=6),
    st.sampled_from(["{}.png", "cam2_{}.PNG", "frame-{}.depth.png"]),
)
def test_files_are_ordered_by_their_last_number(widths, pattern):
    names = {number: pattern.format(str(number).zfill(width)) for number, width in widths.items()}
    with tempfile.TemporaryDirectory() as folder:
        assert listing(Path(folder), names.values()) == sorted(names.items())


def test_other_files_are_left_out(tmp_path):
    assert listing(tmp_path, ["1.png", "._1.png", "preview.png", "2.jpg"]) == [(1, "1.png")]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["1.png", "01.png"], "both frame 1"),
        (["depth_1.png", "colour_2.png"], "more than one series"),
        (["1305031102.96.png", "1305031103.02.png"], "more than one series"),
        (["9" * 19 + ".png"], "too long"),
    ],
)
def test_an_ambiguous_order_is_refused(tmp_path, names, message):
    with pytest.raises(BonecastError, match=message):
        listing(tmp_path, names)
