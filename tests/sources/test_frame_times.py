"""The times of a folder's frames, from their names, a list or a rate."""

from datetime import UTC, datetime

import numpy as np
import pytest

from bonecast.sources import ClipWriter, open_depth
from bonecast.system.errors import BonecastError

STEPS = np.arange(6) / 30
DATES = [datetime.fromtimestamp(1772366399.9 + step, UTC) for step in STEPS]  # across noon


@pytest.fixture
def named(write_clip):
    return lambda stems, fps=30: write_clip(dict.fromkeys(stems, 2000), pattern="{}.png", fps=fps)


@pytest.fixture
def listed(named):
    def listed(times, fps=30):
        clip = named(range(len(times)), fps)
        rows = "".join(f"{number},{time}\n" for number, time in enumerate(times))
        (clip / "times.csv").write_text(f"frame,time\n{rows}")
        return clip

    return listed


def elapsed(clip, **options):
    times = np.array([frame.time for frame in open_depth(clip, **options)])
    return pytest.approx(times - times[0], abs=1e-3)


@pytest.mark.parametrize(
    "stems",
    [
        [f"depth_{1700000000500 + 1000 * step:.3f}" for step in STEPS],
        [f"depth_{360815 + 1000 * step:.5f}" for step in STEPS],
        [f"{360.8 + step:.4f}" for step in STEPS],
        *(
            [round(unit * (start + step)) for step in STEPS]
            for unit in (1e3, 1e6, 1e9)
            for start in (0, 360.8, 2000, 1.7e9)
        ),
        [f"{date:%Y%m%d%H%M%S%f}"[:-3] for date in DATES],
        *(
            [f"{date:{form}}" for date in DATES]
            for form in ("%Y%m%d%H%M%S%f", "cam1_%Y%m%d_%H%M%S_%f", "%Y-%m-%dT%H-%M-%S.%f")
        ),
    ],
    ids=lambda stems: str(stems[1]),
)
@pytest.mark.parametrize("options", [{}, {"rate": 30}], ids=["stated", "given"])
def test_names_in_any_unit_give_seconds(named, stems, options):
    clip = named(stems, 0 if options else 30)
    assert elapsed(clip, **options) == STEPS
    assert [frame.index for frame in open_depth(clip, start=0.05, **options)] == [2, 3, 4, 5]


@pytest.mark.parametrize("numbers", [range(0, 180, 30), range(0, 600, 100), [3, 17, 45, 120, 125]])
def test_frames_picked_from_a_video_keep_their_numbers(named, numbers):
    frames = [(frame.index, frame.time) for frame in open_depth(named(numbers))]
    assert frames == [(number, number / 30) for number in numbers]


@pytest.mark.parametrize("unit", [1e3, 1e6])
def test_names_at_another_rate_than_the_stated_one_need_theirs(named, unit):
    clip = named([round(unit * (360.8 + 2 * step)) for step in STEPS])
    with pytest.raises(BonecastError, match=r"like times, but not at 30 .* their true `rate`"):
        open_depth(clip)
    assert elapsed(clip, rate=15) == 2 * STEPS


@pytest.mark.parametrize("unit", [1, 30, 1e3, 1e6, 1e9])
def test_listed_times_in_any_unit_give_seconds(listed, unit):
    assert elapsed(listed(np.round(unit * (12 + STEPS), 6))) == STEPS


@pytest.mark.parametrize(
    ("times", "cause"),
    [([0] * 6, "5 of 6 frames have the same time"), (100 * STEPS, "no single unit")],
)
def test_impossible_times_are_refused_unless_a_rate_replaces_them(listed, times, cause):
    clip = listed(times)
    with pytest.raises(BonecastError, match=rf"times\.csv: .*{cause}.* give `rate`"):
        open_depth(clip)
    assert elapsed(clip, rate=30) == STEPS


def test_a_rate_does_not_silently_replace_good_times(listed):
    with pytest.raises(BonecastError, match="own frame times, at 30 frames a second"):
        open_depth(listed(STEPS), rate=10)


def test_a_rate_makes_a_video_of_stills_even_once_they_are_recorded(named, tmp_path):
    stills = named(range(6), fps=0)
    with ClipWriter(tmp_path / "copy", fps=0) as writer:
        for frame in open_depth(stills):
            writer.write(frame)
    for clip in (stills, tmp_path / "copy"):
        assert open_depth(clip).is_stills and not open_depth(clip, rate=30).is_stills
        assert elapsed(clip, rate=30) == STEPS
