"""No score may fall behind `scores.json`, so that any loosening shows in this folder alone.

`BONECAST_DATA=DIR pytest tests/baseline --rewrite-baseline` stores what the code scores now.

`stills` and `crowd` come from the simulator of 0.2.0, with people and moves that training does not
see. They are stored so that they stay the same while the simulator changes. The crowd is four
people who wander across each other, at 15 frames a second, with depth in whole centimetres.
"""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from bonecast import DepthFrame, Predictor, Rig, Tracker, open_depth
from bonecast.evaluation.clips import score_clips
from bonecast.evaluation.forecasts import HORIZONS, coverage, mean_errors
from bonecast.forecast.tells.fitting import fit_tell
from bonecast.jit import IS_STOCK
from bonecast.sources import find_clips, read_joint_labels
from tests.calibration.test_placing import misplacement
from tests.forecast.test_tells import MotionReader, events_of
from tests.helpers.demo_clip import DEMO

HERE = Path(__file__).parent
SCORES = HERE / "scores.json"

# The figures that are held. For each, how many times its set's tolerance it may fall or, if that is
# negative, rise. A tolerance is a share, so 0.005 allows 1 mm, half a degree or a quarter pixel.
SLACK = {
    **dict.fromkeys(["within_10cm", "within_10cm_aligned", "within_5cm", "within_10cm_seen"], 1),
    **dict.fromkeys(["people_found", "right_count", "mean_average_precision", "part_accuracy"], 1),
    **dict.fromkeys(["2d_within_10cm_aligned", "hota", "idf1", "accuracy", "calls_hit"], 1),
    **dict.fromkeys(["ghosts_per_frame", "calibration_error", "2d_swapped", "coverage_gap"], -1),
    **{f"error_at_{horizon}s": -1 for horizon in HORIZONS},
    **dict.fromkeys(["mpjpe_aligned_mm", "misplacement_mm"], -200),
    **dict.fromkeys(["elbow_degrees", "knee_degrees"], -100),
    **dict.fromkeys(["2d_error_px", "false_calls_a_minute"], -50),
}
LARGE, SMALL = 0.005, 0.02  # the tolerance of a set with thousands of joints, and of one with fewer
CROWD = 0.04  # one id more costs 0.03 of HOTA, and other rounding alone can cause that
ROUNDING = 2 if IS_STOCK else 1  # stock Numba rounds otherwise, which decides a few close cases


@pytest.fixture
def hold(request):
    """Compares a set's figures with those stored under its name."""

    def compare(name, figures, tolerance):
        stored = json.loads(SCORES.read_text())
        figures = {key: round(float(figures[key]), 3) for key in SLACK if key in figures}
        if request.config.getoption("--rewrite-baseline"):
            stored[name] = figures
            SCORES.write_text(json.dumps(stored, indent=1, sort_keys=True) + "\n")
        assert figures and figures.keys() == stored[name].keys()
        worse = [
            f"{key} was {before}, and is {figures[key]}"
            for key, before in stored[name].items()
            if not (before - figures[key]) / SLACK[key] <= tolerance * ROUNDING + 1e-9
        ]
        assert not worse, f"{name}: {'; '.join(worse)}"

    return compare


def tracked(folder, how):
    """`how` is "video", or a preset that takes stills, and every fifth frame of a video alone."""
    is_video = how == "video"
    step = 1 if is_video or open_depth(find_clips(folder)[0]).is_stills else 5
    tracker = Tracker(preset="default" if is_video else how)
    figures = score_clips(tracker, folder, step, video=is_video, distances=[5])
    angles = figures.get("angles", {})
    return figures | {f"{name}_degrees": row["mean_degrees"] for name, row in angles.items()}


@pytest.mark.parametrize(
    ("folder", "how"),
    [
        (DEMO, "default"),
        (DEMO, "video"),
        (HERE / "crowd", "video"),
        (HERE / "stills", "default"),
        (HERE / "stills", "fast"),
        (HERE / "stills", "accurate"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_rendered_clips(hold, folder, how):
    figures, is_crowd = tracked(folder, how), folder.name == "crowd"
    if is_crowd:  # people who are mostly hidden have no label, but are no ghosts
        del figures["ghosts_per_frame"]
    hold(f"rendered {folder.name}, {how}", figures, CROWD if is_crowd else SMALL)


@pytest.mark.parametrize(
    ("name", "how", "tolerance"),
    [
        *((name, how, LARGE) for name in ("eval", "utd") for how in ("default", "fast", "video")),
        *((name, how, SMALL) for name in ("itop", "scenes") for how in ("default", "fast")),
        *(
            (name, how, 0)
            for name in ("empty", "scenes/five_people")
            for how in ("default", "fast")
        ),
        *((name, "video", SMALL) for name in ("stereo/rehab", "stereo/pointing", "moving")),
        *((name, "accurate", SMALL) for name in ("utd", "itop", "scenes", "empty", "tricky")),
        *((name, "video", SMALL) for name in ("overhead", "video/fall")),
    ],
)
def test_real_clips(hold, real_data, name, how, tolerance):
    figures = tracked(real_data / "depth" / name, how)
    if name == "overhead":  # its one label is the top of the head, and ours is the middle
        figures = {key: figures[key] for key in ("within_10cm_aligned", "ghosts_per_frame", "idf1")}
    hold(f"{name}, {how}", figures, tolerance)


@pytest.mark.parametrize("preset", ["default", "accurate"])
def test_real_people_in_bed(hold, real_data, preset):
    """Each still is shown for a third of a second. Everybody's head points to the right."""
    tracker, found = Tracker(preset=preset), []
    for frame in (
        frame for clip in find_clips(real_data / "depth/bed") for frame in open_depth(clip)
    ):
        tracker.reset()
        for n in range(10):
            bodies = tracker.update(DepthFrame(frame.depth, frame.camera, time=n / 30)).bodies
        found.append(
            [body.positions[3, 0] > body.positions[0, 0] + 0.3 for body in bodies] == [True]
        )
    hold(f"beds, {preset}", {"people_found": np.mean(found)}, 1 / len(found))


def test_real_stills_of_four_cameras_that_calibrate_themselves(hold, real_data):
    misplaced, hits = [], []
    for folder in sorted((real_data / "depth/rig").iterdir()):
        poses = np.array(json.loads((folder / "poses.json").read_text()))[::2]
        frames = [next(iter(open_depth(folder / f"view{n}"))) for n in (0, 2, 4, 6)]
        (joints,) = read_joint_labels(folder / "view0")[0]
        rig = Rig.calibrate([frames])
        misplaced.append(misplacement(rig.poses, poses, joints))
        (body,) = Tracker(rig=rig).update(frames).bodies
        gaps = np.linalg.norm(body.positions - joints, axis=1)
        hits.extend(gaps[np.isfinite(gaps)] < 0.1)
    hold("rig", {"misplacement_mm": 1000 * np.mean(misplaced), "within_10cm": np.mean(hits)}, SMALL)


@pytest.mark.parametrize("pattern", ["azure/*.npy", "kinect1/*_[78].npy", "kinect2/*.npy"])
def test_forecasts_of_real_trackers(hold, real_data, pattern):
    """Errors are shares of those of standing still. The regions should hold 90%."""
    tracks = [MotionReader().tracks(path)[0] for path in (real_data / "motion").glob(pattern)]
    shares = mean_errors(Predictor(), tracks) / mean_errors(Predictor("still"), tracks)
    figures = {f"error_at_{h}s": share for h, share in zip(HORIZONS, shares, strict=True)}
    figures["coverage_gap"] = abs(coverage(Predictor(), tracks, (0.3,))[0] - 0.9)
    hold(f"forecasts of {pattern.partition('/')[0]}", figures, 0.001)


def test_a_tell_of_which_leg_kicks(hold, real_data, tmp_path):
    kicks = runpy.run_path(str(HERE.parents[1] / "benchmarks" / "kicks.py"))["kicks"]
    paths = sorted(real_data.glob("motion/kinect1/*.npy"))
    rows = [",".join(map(str, row)) for path in paths for row in kicks(path)]
    (tmp_path / "kicks.csv").write_text("\n".join(["file,time,outcome,subject,after", *rows]))
    _, found = fit_tell(events_of(tmp_path / "kicks.csv", paths))
    assert found.accuracy >= found.pose_control + 0.1
    calls = {
        "calls_hit": found.calls[0.7].hits,
        "false_calls_a_minute": found.calls[0.7].false_per_minute,
    }
    hold("kicks", {"accuracy": found.accuracy} | calls, LARGE)
