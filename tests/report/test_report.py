import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bonecast import BonecastError, Track, open_depth
from bonecast.export import About
from bonecast.pipeline import Settings, track_scenes
from bonecast.report import Report, cohort_table, compare_visits, make_report
from tests.helpers.exercises import held, squats, standing, track_of, up_and_go, walk
from tests.helpers.poses import AT, FLOOR, X, Y, Z, matrix

SQUATS = track_of(squats(3, left=100, right=80))
EVERYTHING = np.concatenate([squats(1), held(standing(), 330), up_and_go()[::-1], walk()])


def person_in(poses):
    return make_report(track_of(poses)).figures["people"][0]


def counts(person):
    return {found["angle"]: found["count"] for found in person["repetitions"]}


def test_ranges_sides_and_repetitions():
    (person,) = json.loads(make_report(SQUATS).to_json())["people"]
    assert person["range_of_motion"]["left_knee"]["max"] == pytest.approx(100, abs=0.5)
    knees = person["left_against_right"]["knee"]
    assert (knees["difference"], knees["symmetry_index"]) == pytest.approx((20, 22.2), abs=0.2)
    assert counts(person) == {"left_knee": 3, "right_knee": 3, "left_hip": 3, "right_hip": 3}
    turns = [one["turn"] for one in person["repetitions"][0]["each"]]
    assert turns == pytest.approx([2, 5, 8], abs=0.04)


@pytest.mark.parametrize(("floor", "kind"), [(FLOOR, "known"), (None, "estimated")])
def test_camera_space_gives_the_same_figures(floor, kind):
    positions, floors = FLOOR.to_camera(SQUATS.positions), [floor] * len(SQUATS)
    filmed = replace(SQUATS, positions=positions, space="camera", floors=floors)
    ours, same = (make_report(track).figures["people"][0] for track in (filmed, SQUATS))
    assert ours["floor"] == kind and counts(ours) == counts(same)
    np.testing.assert_allclose(ours["angles"]["trunk_lean"], same["angles"]["trunk_lean"], atol=0.2)


def test_an_unsure_limb_and_glitches_do_not_widen_a_range():
    positions, confidence = SQUATS.positions.copy(), SQUATS.confidence.copy()
    positions[[5, *range(10, 20)], AT["left_wrist"]] += (0, 0.3, 0.1)
    positions[60:64, AT["left_wrist"]] += (0, 0.3, 0.1)
    confidence[10:20, AT["left_wrist"]] = 0.2
    report = make_report(replace(SQUATS, positions=positions, confidence=confidence))
    elbow = report.figures["people"][0]["range_of_motion"]["left_elbow"]
    assert (elbow["range"], elbow["share_of_frames"]) == (0, 0.98)


@pytest.mark.parametrize(("first", "count"), [(42, 5), (60, 4), (72, 4)])
def test_a_start_in_the_middle_of_a_squat_leaves_the_others_as_they_are(first, count):
    whole, cut = (person_in(squats(5)[n:])["repetitions"][0]["each"] for n in (0, first))
    assert len(cut) == count and [one["peak"] for one in cut] == pytest.approx([90] * count, abs=1)
    assert [one["duration"] for one in cut[-4:]] == [one["duration"] for one in whole[-4:]]
    assert count == 4 or cut[0]["duration"] is None


def test_walking_in_and_turning_are_no_part_of_an_exercises_range():
    way_in = walk(seconds=3) @ matrix(Y, 120).T
    way_in -= way_in[-1, 0] * (1, 0, 1)
    turn = [standing() @ matrix(Y, degrees).T for degrees in np.linspace(120, 0, 30)]
    person = person_in(np.concatenate([way_in, turn, held(standing(), 60), squats(2, 40, 40)]))
    kinds = [one["kind"] for one in person["activities"]]
    assert kinds == ["walking", "turning", "standing", "exercise", "standing"]
    ranges = person["range_of_motion"]
    assert ranges["left_knee"]["max"] == pytest.approx(40, abs=0.5)
    assert ranges["pelvis_rotation"]["range"] == 0 and counts(person)["left_knee"] == 2


def test_an_arm_that_goes_up_sideways_has_no_flexion_overhead():
    angles = 179 * np.sin(np.linspace(0, np.pi, 90)) ** 2
    turns = (matrix(Z, up) @ matrix(X, -5) @ matrix(Z, -90) for up in angles)
    ranges = person_in(np.array([standing(left_elbow=turn) for turn in turns]))["range_of_motion"]
    assert ranges["left_shoulder_abduction"]["max"] == pytest.approx(179, abs=2)
    assert ranges["left_shoulder_flexion"]["max"] == pytest.approx(5, abs=1)


def test_errors_grow_with_doubt_until_a_limb_gets_no_number():
    def knee(*pattern):
        confidence = np.full(SQUATS.confidence.shape, 0.99)
        confidence[:, AT["left_knee"]] = np.resize(pattern, len(SQUATS))
        person = make_report(replace(SQUATS, confidence=confidence)).figures["people"][0]
        assert person["range_of_motion"]["right_knee"]
        assert ("left_knee" in counts(person)) == ("left_leg" not in person["view"]["unresolved"])
        return person["range_of_motion"]["left_knee"]

    assert 4 < knee(0.99)["error"] < knee(0.75)["error"] / 2
    assert knee(0.55, 0.55, 0.9) is None
    assert person_in(squats(1))["range_of_motion"]["left_knee"]["error"] is None


def test_the_figures_of_version_1_keep_their_keys_and_still_make_a_page():
    keys = {
        "person": "person frames start end floor range_of_motion left_against_right "
        "repetitions gait times angles",
        "gait": "speed cadence step_length left_against_right steps",
        "counted": "angle count ends_unfinished mean_duration mean_range each",
        "pair": "left right difference symmetry_index",
        "range": "min max range share_of_frames",
        "step": "side start end length",
    }

    def old(kind, figures):
        return {key: figures[key] for key in keys[kind].split()}

    figures = make_report(track_of(np.concatenate([squats(1), walk()]))).figures
    person = old("person", figures["people"][0])
    gait = person["gait"] = old("gait", person["gait"])
    gait["steps"] = [old("step", step) for step in gait["steps"]]
    sides = gait["left_against_right"]
    gait["left_against_right"] = {k: old("pair", sides[k]) for k in ("step_length", "step_time")}
    person["repetitions"] = [old("counted", found) for found in person["repetitions"]]
    for key, kind in (("range_of_motion", "range"), ("left_against_right", "pair")):
        person[key] = {name: old(kind, found) for name, found in person[key].items()}
    page = Report(figures | {"people": [person]}).to_html()
    assert figures["version"] == 1 and "Left knee flexion: <b>1</b>" in page and "Cadence" in page


@given(st.integers(0, 10**6))
@settings(max_examples=25, deadline=None)
def test_any_cut_rate_and_gaps_give_a_report(seed):
    rng = np.random.default_rng(seed)
    first, count = rng.integers(len(EVERYTHING) - 3), rng.choice([3, 10, 100, 600])
    poses = EVERYTHING[first : first + count] + rng.normal(0, rng.choice([0, 0.02]), (1, 20, 3))
    poses = poses + rng.normal(0, rng.choice([0, 0.01]), poses.shape)
    poses[rng.random(poses.shape[:2]) < rng.choice([0, 0.02, 0.3])] = np.nan
    poses[:, rng.integers(20, size=rng.integers(3))] = np.nan
    track = track_of(poses, fps=rng.choice([2, 10, 30, 120]))
    track = replace(track, confidence=rng.uniform(rng.choice([0, 0.8]), 1, (len(poses), 20)))
    with np.errstate(all="raise", under="ignore"):
        report = make_report(track)
        texts = report.to_html(), cohort_table([report]), compare_visits(report, report)
    assert json.loads(report.to_json())["people"][0]["frames"] == len(poses)
    assert not re.search(r"\b(nan|inf|None)\b", "".join(texts))


def test_the_page_shows_everybody_loads_nothing_and_keeps_a_title_as_text():
    legless = squats(1)
    legless[:, 8:12] = legless[:, 16:] = np.nan
    people = [SQUATS, track_of(walk(), person=4), track_of(legless, person=5)]
    page = make_report(people, title="<script>alert(1)</script> & Zoë").to_html()
    assert page.count("&lt;script&gt;alert(1)&lt;/script&gt; &amp; Zoë") == 2
    assert not re.search(r"<script|src=|url\(|href=\"[^#]|\bnan\b|\bNone\b", page)
    assert "Left knee flexion: <b>3</b>" in page and "109/min" in page
    assert page.count("<section") == 3 and "angles: trunk, left leg, right leg" in page


def test_the_odd_repeated_time_is_dropped():
    times = SQUATS.times.copy()
    times[50] = times[49]
    assert make_report(replace(SQUATS, times=times)).figures["people"][0]["frames"] == 299


@pytest.mark.parametrize(
    ("track", "cause"),
    [
        (track_of(SQUATS.positions[:2]), "nobody is in 3 frames"),
        (replace(SQUATS, about=About(fps=0)), "stills"),
        (replace(SQUATS, times=SQUATS.times.round()), "does not rise at frame 1"),
        (replace(SQUATS, times=-SQUATS.times), "does not rise at frame 1"),
    ],
)
def test_what_shows_no_movement_is_refused(track, cause):
    with pytest.raises(BonecastError, match=cause):
        make_report(track)


def filmed(clip, **settings):
    with open_depth(clip) as recording:
        tracks = Track.from_scenes(track_scenes(recording, Settings(**settings)))
    return max(make_report(tracks).figures["people"], key=lambda person: person["frames"])


@pytest.mark.parametrize(
    ("clip", "left", "right", "transfers"),
    [
        ("a27_s1_t1", 1, 1, []),
        ("a23_s1_t1", 2, 3, []),
        ("a24_s4_t1", 0, 0, ["sit_to_stand"]),
        ("a25_s3_t1", 0, 0, ["stand_to_sit"]),
    ],
    ids=["a squat", "walking on the spot", "standing up", "sitting down"],
)
def test_knee_bends_and_transfers_in_real_clips(real_data, clip, left, right, transfers):
    person = filmed(real_data / "depth" / "utd" / clip, offline=True)
    assert [counts(person).get(f"{side}_knee", 0) for side in ("left", "right")] == [left, right]
    assert [one["kind"] for one in person["transfers"]] == transfers
    assert person["gait"] is None


def test_a_real_lunge_on_stereo_is_the_same_by_either_route(real_data):
    clip = real_data / "depth" / "stereo" / "rehab"
    live, offline = (filmed(clip, offline=offline) for offline in (False, True))
    for person in (live, offline):
        assert counts(person)["right_knee"] == 1 and counts(person).keys() <= {
            "right_knee",
            "right_hip",
        }
        assert all(r["each"][0]["end"] - r["each"][0]["start"] < 3 for r in person["repetitions"])
    for name, one in live["range_of_motion"].items():
        if one and (other := offline["range_of_motion"][name]):
            assert one["range"] == pytest.approx(other["range"], abs=2 * one["error"]), name
