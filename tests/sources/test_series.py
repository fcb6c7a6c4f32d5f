import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast.sources.series import list_series
from bonecast.system.errors import BonecastError


def only_series(folder, names):
    for name in names:
        (folder / name).touch()
    (series,) = list_series(folder)
    return series


def names_of(series):
    return [series[at].name for at in range(len(series))]


@given(
    st.dictionaries(st.integers(0, 10**9 - 1), st.integers(1, 18), min_size=1, max_size=6),
    st.sampled_from(["{}.png", "cam2_{}.PNG", "frame-{}.depth.tif", "take1.{}.pgm"]),
)
def test_files_are_ordered_by_their_number(widths, pattern):
    names = {number: pattern.format(str(number).zfill(width)) for number, width in widths.items()}
    with tempfile.TemporaryDirectory() as folder:
        series = only_series(Path(folder), names.values())
    assert list(zip(series.numbers, names_of(series), strict=True)) == sorted(names.items())
    assert series.timestamps is None


def test_several_numbers_sort_naturally(tmp_path):
    names = ["s2_9.png", "s2_10.png", "s10_1.png"]
    series = only_series(tmp_path, [*names, "._s1_1.png", "preview.png", "2.jpg"])
    assert (names_of(series), series.numbers.tolist()) == (names, [0, 1, 2])


@pytest.mark.parametrize(
    ("names", "times"),
    [
        (["9.25.png", "9.5.png", "10.0.png"], [9.25, 9.5, 10]),
        (["d1305031102.96.png", "d1305031103.02.png"], [1305031102.96, 1305031103.02]),
        (["1600000000250.png", "1600000000500.png"], [1600000000250, 1600000000500]),
        (["d_360815.5_cam2.png", "d_360848.75_cam2.png"], [360815.5, 360848.75]),
        (["12-00-59.967.png", "12-01-00.000.png"], [43259.967, 43260]),
        (["d_125959.95.png", "d_130000.0.png"], [46799.95, 46800]),
        (["120059967.png", "120100000.png"], [43259.967, 43260]),
    ],
)
def test_names_that_are_times(tmp_path, names, times):
    series = only_series(tmp_path, names)
    assert (names_of(series), series.timestamps) == (names, pytest.approx(times, abs=1e-6))


@pytest.mark.parametrize(
    "pattern",
    ["{n:04d}_cam{c}.png", "cam{c}_{n}.png", "{n}-{c}.png", "take{c}_{n}.png", "{t}_{c}.png"],
)
def test_two_cameras_are_not_woven_into_one_video(tmp_path, pattern):
    names = [pattern.format(n=n, c=c, t=9000 + 33 * n + c) for n in range(3) for c in range(2)]
    with pytest.raises(BonecastError, match=f"camera or take, {names[0]} and {names[1]};"):
        only_series(tmp_path, names).check_unique()


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"cam1_{n}_{9000 + 33 * n}.png",
        lambda n: f"12_{n // 900}_{n // 15 % 60}_{n % 15}.png",
        lambda n: f"{n // 900}m{n / 15 % 60:.3f}.png",
        lambda n: f"20260301_120000_{n:04d}.png",
        lambda n: f"20260301_12{n // 900:02d}{n // 15 % 60:02d}_{n:04d}.png",
    ],
    ids=["number, time", "clock, frame", "minute, time", "date, counter", "running date, counter"],
)
def test_other_names_with_several_numbers_are_one_series(tmp_path, name):
    names = list(map(name, range(850, 950)))
    series = only_series(tmp_path, names)
    series.check_unique()
    assert (names_of(series), series.timestamps) == (names, None)


def test_an_ambiguous_order_is_refused(tmp_path):
    with pytest.raises(BonecastError, match="both frame 1"):
        only_series(tmp_path, ["1.png", "01.png"]).check_unique()
