from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bonecast import BonecastError, Camera, DepthFrame, open_depth
from bonecast.floor import Floor, find_floor
from bonecast.floor.fitting import UPRIGHT
from bonecast.floor.log import FloorLog
from bonecast.floor.stance import Stance
from bonecast.kinematics import REST_POSE
from tests.helpers.poses import SPOT, X, Y, Z, matrix, posed

CAMERA = Camera(width=160, height=120, fx=130, fy=130, cx=79.5, cy=59.5)
GROUND, WALL = ((-9, -1, -9), (9, 0, 9)), ((-9, 0, -6), (9, 9, -5))
DESK = (-1, 0.7, -1.6), (1, 0.75, -0.1)
ORIGIN = np.eye(4)
USUAL = Floor(1.4, 15, 2)
floors = st.builds(Floor, st.floats(0.6, 2.8), st.floats(15, 45), st.floats(-10, 10))


def film(floor, *boxes, time=0.0, noise=0.001, camera=CAMERA):
    """Boxes in the world, by ray casting, with noise in 1 / depth."""
    rays = camera.rays(camera.pixel_grid()) @ floor.rotation.T + 1e-9
    depth = np.full(rays.shape[:2], np.inf)
    for box in boxes:
        hits = (np.array(box) - (0, floor.height, 0))[:, None, None] / rays
        enters, leaves = hits.min(axis=0).max(axis=2), hits.max(axis=0).min(axis=2)
        depth = np.minimum(depth, np.where((enters > 0) & (enters < leaves), enters, np.inf))
    nearness = 1 / depth + np.random.default_rng(round(time * 30)).normal(0, noise, depth.shape)
    return DepthFrame(np.where(np.isfinite(depth), 1 / nearness, 0), camera, time)


def is_near(found, truth, degrees=1.0, metres=0.02):
    return found.degrees_from(truth) < degrees and abs(found.height - truth.height) < metres


def test_the_worlds_axes():
    np.testing.assert_allclose(Floor(1.2).to_world((0.5, 0.2, 3)), (0.5, 1, -3))
    np.testing.assert_allclose(Floor(1, 45).to_world((0, 0, 2**0.5)), (0, 0, -1), atol=1e-12)
    assert Floor(1, 0, 10).to_world((1, 0, 0))[1] < 1


@given(floors)
def test_the_world_is_a_rigid_turn_that_can_be_undone(floor):
    assert np.linalg.det(floor.rotation) == pytest.approx(1)
    np.testing.assert_allclose(floor.to_camera(floor.to_world(REST_POSE)), REST_POSE, atol=1e-12)
    assert is_near(Floor.from_plane(floor.normal, floor.height), floor, 0.01, 0.001)


@pytest.mark.parametrize("place", [(120, 0), (1, 95), (np.nan, 0), (1, "5"), (1, 0, None)])
def test_an_impossible_place_is_refused(place):
    with pytest.raises(BonecastError, match="the camera's"):
        Floor(*place)


@settings(max_examples=25)
@given(floors)
def test_the_floor_is_found_in_a_room(floor):
    assert is_near(find_floor(film(floor, GROUND, WALL, ((1.5, 0, -9), (2, 9, 9)))), floor)


def test_a_bent_lens_gives_the_same_floor():
    camera = replace(CAMERA, distortion=(-0.2, 0.05, 0, 0))
    assert is_near(find_floor(film(USUAL, GROUND, WALL, camera=camera)), USUAL)


def test_a_desk_that_fills_more_of_the_view_is_not_taken():
    assert is_near(find_floor(film(USUAL, GROUND, WALL, DESK)), USUAL)


@pytest.mark.parametrize(
    ("floor", "boxes"),
    [
        (USUAL, []),
        (USUAL, [GROUND, ((-9, 0, -2), (9, 9, -1))]),
        (Floor(1.4, -20), [GROUND, WALL]),
        (Floor(1.3, 45), [DESK]),
        (USUAL, [((-9, 0.7, -2.4), (9, 0.75, 0)), WALL]),
    ],
    ids=["nothing", "near wall", "looking up", "desk top", "counter before a wall"],
)
def test_no_floor_in_view_gives_none(floor, boxes):
    assert find_floor(film(floor, *boxes)) is None


def test_somebody_behind_a_long_table_shows_that_it_is_one():
    frame = film(USUAL, ((-9, 0.7, -2.8), (9, 0.75, 0)))
    assert find_floor(frame, [USUAL.to_camera(REST_POSE + SPOT)]) is None


def test_a_frame_of_one_pixel_has_no_floor():
    camera = Camera(width=1, height=1, fx=500, fy=500, cx=0, cy=0)
    assert find_floor(DepthFrame(np.ones((1, 1)), camera)) is None


def seen(log, frame, down=UPRIGHT):
    return log.add(frame, frame.time, [], ORIGIN, down)(ORIGIN)


def watch(log, floor, boxes, start, end):
    times = np.arange(start, end, 0.1)
    return [seen(log, film(floor, *boxes, time=time, noise=0.004)) for time in times]


def test_the_floor_settles_outlasts_hiding_and_is_found_again_after_a_doubt():
    log, moved = FloorLog(), Floor(1.1, 22)
    settled = set(watch(log, USUAL, [GROUND, WALL], 0, 5)[10:])
    assert len(settled) == 1
    assert is_near(*settled, USUAL)
    assert set(watch(log, USUAL, [((-9, 0, -1), (9, 9, -0.9))], 5, 9)) == settled
    log.doubt(9)
    assert is_near(watch(log, moved, [GROUND, WALL], 9, 10.5)[-1], moved)
    assert watch(log, Floor(1.1, -25), [GROUND, WALL], 10.5, 13)[-1] is None


def test_one_odd_sighting_changes_nothing():
    log = FloorLog()
    settled = watch(log, USUAL, [GROUND, WALL], 0, 1.2)[-1]
    assert seen(log, film(Floor(0.7, 15), GROUND, WALL, time=3)) == settled


def test_people_who_stand_tell_the_floor_and_others_do_not():
    stance, seen = Stance(), np.ones(20, bool)
    sitting = posed(left_knee=matrix(X, -90), right_knee=matrix(X, -90))
    stance.add(USUAL.to_camera(sitting + SPOT), seen)
    stance.add(USUAL.to_camera(REST_POSE + SPOT), ~seen)
    stance.add(np.full((20, 3), np.nan), seen)
    assert stance.floor() is None
    stance.add(USUAL.to_camera(posed(pelvis=matrix(Y, 70)) + SPOT), seen)
    assert is_near(stance.floor(), USUAL, 0.1, 0.002)
    lying = Stance()
    lying.add(USUAL.to_camera(posed(pelvis=matrix(Z, 90)) + SPOT), seen)
    assert lying.floor() is None


@pytest.mark.parametrize("floor", [Floor(1.4, 10, 90), Floor(2, 20, 180), Floor(3.3, 80)])
def test_somebody_who_walks_tells_the_floor_of_any_mounting(floor):
    stance = Stance()
    for across in (0, 0.3, 0.6):
        assert stance.floor() is None  # they might be lying
        stance.add(floor.to_camera(REST_POSE + SPOT + (across, 0, 0)), np.ones(20, bool))
    assert is_near(stance.floor(), floor, 0.1, 0.01)


def test_noise_does_not_turn_the_world_of_a_camera_that_looks_straight_down():
    log = FloorLog()
    for n in range(12):
        floor = seen(log, film(Floor(3, 89.8, 130), GROUND, time=n / 10), np.array([0.0, 0, 1]))
        assert (floor.pitch, floor.roll, round(floor.height, 1)) == (90, 0, 3)


@pytest.mark.parametrize(
    "clip", ["empty/pcl_tabletop", "empty/ist_chocapics", "scenes/one_seated", "scenes/close_up"]
)
def test_real_tables_and_close_ups_have_no_floor(real_data, clip):
    assert {find_floor(frame) for frame in open_depth(real_data / "depth" / clip)} == {None}


def test_the_floor_of_a_real_room_stays_put_as_people_cross_it(real_data):
    log = FloorLog()
    found = [seen(log, frame) for frame in open_depth(real_data / "depth/busy/lab")]
    assert len(set(found[10:])) <= 3
    assert all(is_near(floor, found[-1], 3, 0.05) for floor in found[10:])
