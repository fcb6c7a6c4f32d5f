"""One skeleton for each person, fitted to a recording."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from bonecast import BonecastError, Scene, open_depth, pipeline, read_tracks, smooth_offline
from bonecast.geometry.rotations import rotate, unit
from bonecast.kinematics import joint_angles
from bonecast.scene.anatomy import bone_lengths
from bonecast.scene.scene import Event
from bonecast.scene.skeleton import REST_DIRECTIONS, REST_POSE, bone_vectors
from bonecast.scene.track import Track
from bonecast.tracking.offline import BATCH, LOOKAHEAD, with_skipped_frames
from tests.helpers.movements import ANKLES, TOES, degrees_turned, hop, noisy, squat, squats
from tests.helpers.poses import AT, FLOOR, SPOT, X, Y, filmed, matrix, pose, posed


def scenes(poses, fps=30):
    """In world space. A pose of None is a frame with nobody."""
    for n, positions in enumerate(poses):
        bodies = (
            [] if positions is None else [replace(pose(positions), confidence=np.full(20, 0.99))]
        )
        yield Scene(bodies=bodies, time=n / fps, index=n, space="world")


def fitted(poses, fps=30, **options):
    return Track.from_scenes(smooth_offline(scenes(poses, fps), **options))[0]


@pytest.fixture(scope="module")
def long_squats():
    """The truth, and the fit of noisy sightings that sink and shrink as the knees bend."""
    truth = squats(BATCH + LOOKAHEAD + 20)
    given = noisy(truth)
    given[:, TOES, 1] -= 0.2 * (REST_POSE[0, 1] - truth[:, :1, 1])
    return truth, fitted(given)


def test_bones_keep_their_one_true_length(long_squats):
    lengths = bone_lengths(long_squats[1].positions)
    assert np.ptp(lengths, axis=0).max() < 1e-6
    np.testing.assert_allclose(lengths[0], bone_lengths(REST_POSE), atol=0.015)


def test_feet_stay_put_above_the_floor(long_squats):
    track = long_squats[1]
    assert track.foot_contacts.all()
    assert np.ptp(track.positions[:, TOES + ANKLES], axis=0).max() < 0.005
    assert track.positions[..., 1].min() > 0.01


def test_the_joins_between_batches_do_not_show(long_squats):
    truth, track = long_squats
    jerks = np.abs(np.diff(track.positions - truth, 2, axis=0)).max(axis=(1, 2))
    assert jerks[BATCH - 3 : BATCH + 2].max() < 0.004  # the sightings' own reach 0.08
    assert (np.vecdot(track.orientations[1:], track.orientations[:-1]) > 0.99).all()


def test_orientations_give_the_positions(long_squats):
    track = long_squats[1]
    directions = unit(bone_vectors(track.positions))
    np.testing.assert_allclose(rotate(track.orientations, REST_DIRECTIONS), directions, atol=1e-6)


@pytest.mark.parametrize("fps", [10, 30, 120])
def test_knee_angles_and_their_peaks_survive_noise(fps):
    truth = squats(2 * fps, fps)
    found, wanted = (
        joint_angles(p)["left_knee"] for p in (fitted(noisy(truth), fps).positions, truth)
    )
    assert np.sqrt(np.mean((found - wanted) ** 2)) < (4.5 if fps == 10 else 4)
    assert found.max() == pytest.approx(100, abs=3)


def test_the_tip_of_a_quick_movement_is_kept():
    bends = 20 + 100 * np.exp(-(((np.arange(40) - 20) / 3.5) ** 2))
    track = fitted([squat(10, elbow=bend) for bend in bends])
    assert joint_angles(track.positions)["left_elbow"].max() > 115


def test_more_smoothing_is_steadier():
    given = noisy([squat(20)] * 60)
    less, more = (fitted(given, smoothing=s).positions.std(axis=0).mean() for s in (0.1, 0.3))
    assert more < 0.75 * less
    assert more < 0.004


def test_a_hop_leaves_the_floor():
    track = fitted(noisy(hop(), 0.005))
    assert track.foot_contacts[:20].all()
    assert track.foot_contacts[40:].all()
    assert not track.foot_contacts[25:36].any()
    assert np.abs(track.positions - hop()).max() < 0.04


def test_a_slow_slide_is_not_pinned():
    truth = squat(20) + np.arange(90)[:, None, None] / 30 * (0.15, 0, 0)
    assert np.abs(fitted(truth).positions - truth).max() < 0.01


def test_a_one_frame_leap_is_dropped():
    given = squats(40)
    given[20, AT["left_wrist"]] += 0.4
    assert np.abs(fitted(given).positions - fitted(squats(40)).positions).max() < 0.01


@pytest.mark.parametrize("confidence", [0.29, 0.75])
def test_a_doubted_leap_of_several_frames_is_dropped(confidence):
    given = list(scenes(squats(40)))
    for scene in given[18:23]:
        scene.bodies[0].positions[[ANKLES[0], TOES[0]]] += (0.2, 0, 0.3)
        scene.bodies[0].confidence[[ANKLES[0], TOES[0]]] = confidence
    track = Track.from_scenes(smooth_offline(given))[0]
    assert np.abs(track.positions - squats(40)).max() < 0.02


def test_a_knee_does_not_bend_backwards():
    track = fitted([posed(left_ankle=matrix(X, -20), left_foot=matrix(X, 20))] * 10)
    hip, knee, ankle = (track.joint(f"left_{name}") for name in ("hip", "knee", "ankle"))
    assert (knee[:, 2] > (hip[:, 2] + ankle[:, 2]) / 2 - 0.01).all()


def test_a_straight_arm_keeps_the_twist_that_it_has_when_bent():
    bends = np.interp(np.arange(50), (10, 20, 30, 40), (80, 0, 0, 80))
    track = fitted(noisy([squat(10, elbow=bend, twist=70) for bend in bends], 0.004))
    upper_arm = track.orientations[:, AT["left_elbow"]]
    assert degrees_turned(upper_arm[[5, 25]]) < 20
    assert degrees_turned(track.orientations).max() < 15


def test_short_gaps_are_filled_and_marked_and_long_ones_left():
    truth = squats(BATCH + 50)
    short, long = [10, 11, 12, *range(BATCH - 2, BATCH + 2)], range(40, 60)
    track = fitted([None if n in short or n in long else p for n, p in enumerate(truth)])
    assert track.frames.tolist() == [n for n in range(len(truth)) if n not in long]
    is_filled = np.isin(track.frames, short)
    np.testing.assert_array_equal(track.seen.any(axis=1), ~is_filled)
    assert not track.confidence[is_filled].any()
    assert np.abs(track.positions - truth[track.frames]).max() < 0.02


def test_a_joints_short_gap_is_filled_and_nothing_else_is_invented():
    given, wanted = squats(60), squats(60)
    for poses in (given, wanted):
        poses[:, AT["left_hand"]] = poses[20:40, AT["right_hand"]] = np.nan
    given[5:9, AT["right_knee"]] = np.nan
    track = fitted(given)
    np.testing.assert_array_equal(track.seen, np.isfinite(given[..., 0]))
    np.testing.assert_allclose(track.positions, wanted, atol=0.03)
    np.testing.assert_array_equal(np.isnan(track.orientations[..., 0]), np.isnan(wanted[..., 0]))


@pytest.mark.parametrize("shown", [[2, 3, 4, 5, 6, 7, 12, 13, 14, 15], [0, 8, 9, 10, 16, 17, 18]])
@pytest.mark.parametrize("heading", [0, 100, 180])
def test_half_a_body_is_smoothed_and_stays_half(shown, heading):
    wanted = np.full((150, 20, 3), np.nan)
    wanted[:, shown] = (squats(150) @ matrix(Y, heading).T)[:, shown]
    track = fitted(wanted + np.random.default_rng(0).normal(0, 0.01, wanted.shape))
    np.testing.assert_array_equal(np.isnan(track.positions), np.isnan(wanted))
    assert np.nanstd(track.positions - wanted) < 0.007
    assert np.isnan(track.height)


@pytest.mark.parametrize("floor", [FLOOR, None])
def test_camera_space_gives_the_same_fit_to_each_person(floor):
    truth = squats(40)
    given = [filmed(n, {3: p, 7: p * 0.8 + (1, 0, 0)}, floor=floor) for n, p in enumerate(truth)]
    tracks = Track.from_scenes(smooth_offline(given))
    np.testing.assert_allclose(FLOOR.to_world(tracks[3].positions) - SPOT, truth, atol=0.02)
    assert tracks[7].height == pytest.approx(0.8 * tracks[3].height)
    directions = unit(bone_vectors(tracks[7].positions))
    np.testing.assert_allclose(
        rotate(tracks[7].orientations, REST_DIRECTIONS), directions, atol=1e-6
    )


def test_somebody_on_a_lower_level_is_not_pushed_up():
    truth = squats(20) - (0, 0.4, 0)
    assert np.abs(fitted(truth).positions - truth).max() < 0.02


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_the_shortest_recordings(frames):
    np.testing.assert_allclose(fitted(squats(frames)).positions, squats(frames), atol=0.01)


def test_frames_that_all_have_one_time_stay_as_they_are():
    given = noisy(squats(4))
    np.testing.assert_array_equal(fitted(given, fps=np.inf).positions, given)


def test_bodies_move_as_their_new_positions_do():
    *_, last = smooth_offline(scenes(squat(20) + np.arange(30)[:, None, None] / 30))
    np.testing.assert_allclose(last.bodies[0].velocities, 1, atol=0.02)


def test_it_reads_only_so_far_ahead():
    counter = itertools.count()
    endless = smooth_offline(scenes(None for _ in counter))
    assert len(list(itertools.islice(endless, 1000))) == 1000
    assert next(counter) <= 1000 + BATCH + LOOKAHEAD


@pytest.mark.parametrize("error", [BonecastError, KeyboardInterrupt])
def test_no_frame_is_lost_when_the_source_fails(error):
    def failing():
        yield from scenes(squats(15))
        raise error("a bad frame")

    got = []
    with pytest.raises(error, match="a bad frame"):
        got.extend(smooth_offline(failing()))
    assert len(got) == 15


def test_time_may_not_run_backwards():
    with pytest.raises(BonecastError, match="backwards"):
        list(smooth_offline(scenes(squats(3), fps=-30)))


@pytest.mark.parametrize("scale", [0, 1e-9, 1000])
def test_nonsense_gives_numbers(scale):
    track = fitted(scale * np.random.default_rng(0).normal(size=(12, 20, 3)))
    assert np.isfinite(track.positions).all()


@pytest.mark.parametrize("clip", ["a24_s4_t1", "a25_s3_t1", "a27_s1_t1"])
def test_real_feet_stay_put_in_a_file(real_data, clip, tmp_path):
    files = pipeline.Destinations(files=[tmp_path / "a.trc"])
    recording = open_depth(real_data / "depth" / "utd" / clip)
    pipeline.track(recording, files, pipeline.Settings(offline=True))
    positions = read_tracks(tmp_path / "a.trc")[0].positions
    assert np.isnan(positions[:, TOES]).mean() < 0.1  # a TRC leaves out what is guessed
    assert np.nanmin(positions[:, TOES, 1]) > -0.01
    lengths = bone_lengths(positions)
    assert (np.nanmax(lengths, axis=0) - np.nanmin(lengths, axis=0)).max() < 0.001
    assert 30 * np.nanmean(np.linalg.norm(np.diff(positions[:, TOES], axis=0), axis=2)) < 0.015


def test_skipped_frames_come_back_empty_and_repeat_no_event():
    first, *_, last = scenes(squats(4))
    got = list(with_skipped_frames([first.replace(events=[Event("enter", 0)]), last]))
    assert [(s.index, len(s.bodies), len(s.events)) for s in got] == [
        (0, 1, 1),
        (1, 0, 0),
        (2, 0, 0),
        (3, 1, 0),
    ]
