"""Predictions and plots at any frame."""

from dataclasses import replace

import numpy as np
import pytest

from bonecast import Floor, Predictor
from bonecast.geometry import rigid
from bonecast.scene.levelling import mounting_of
from bonecast.scene.scene import Scene
from bonecast.viewer.entries import EntryMaker
from bonecast.viewer.frames import Display
from bonecast.viewer.plots import plots
from bonecast.viewer.predictions import Method, Predictions
from bonecast.viewer.store import SceneStore
from tests.helpers.mounted import seen_by
from tests.helpers.rooms import FLOOR, pose_of
from tests.helpers.viewer_pages import body_at
from tests.helpers.walkers import STANDING, exercising, joints

LEVEL = Floor(0.9)


def stored(pose_at, frames, floor=LEVEL):
    """Somebody who moves before a level camera, as a camera above `floor` sees them."""
    store, make = SceneStore(), EntryMaker(is_stills=False)
    for n in frames:
        body = body_at(floor.to_camera(LEVEL.to_world(pose_at(n / 30))))
        store.add(make(Scene(bodies=[body], time=n / 30, index=n, floor=floor)))
    return store


def test_a_frames_figures_do_not_depend_on_how_it_was_reached():
    store, display = stored(exercising, range(300)), Display(decays={"ewma": 1})
    played = Predictions(store)
    for position in (30, 150, 299, 251):
        plots(played, position, LEVEL, display)
    figures = plots(Predictions(store), 250, LEVEL, display)
    assert figures == plots(played, 250, LEVEL, display)
    assert figures["judged"] == pytest.approx([250 / 30 - 4, 250 / 30 - 0.3], abs=1e-3)


def test_the_learned_method_runs_unbroken_through_many_blocks():
    expected, predictions = Predictor(), Predictions(stored(exercising, range(250)))
    late = predictions.motion(249, 0, Method()).predict(0.3)
    for n in range(250):
        expected.update(exercising(n / 30), n / 30)
        if n in (119, 120, 240):
            found = predictions.motion(n, 0, Method()).predict(0.3)
            assert found == pytest.approx(expected.predict(0.3), abs=1e-5)
    assert late == pytest.approx(expected.predict(0.3), abs=1e-5)


@pytest.mark.parametrize("method", [Method(), Method("ewma", 3), Method("kalman")])
@pytest.mark.parametrize(
    "floor", [LEVEL, Floor(1, 0, 90), Floor(1, 0, -180), Floor(3, 90, 0)], ids=str
)
def test_any_mounting_predicts_what_a_level_predictor_does(method, floor):
    expected = Predictor(method.name, **({"decay": method.decay} if method.decay else {}))
    for n in range(40):
        expected.update(exercising(n / 30), n / 30)
    motion = Predictions(stored(exercising, range(40), floor)).motion(39, 0, method)
    assert floor.to_world(motion.predict(0.3)) == pytest.approx(
        LEVEL.to_world(expected.predict(0.3)), abs=1e-3
    )


def test_a_mounting_with_no_floor_is_kept_in_the_store():
    store, make, floor = SceneStore(), EntryMaker(is_stills=False), Floor(3, 90)
    for scene in seen_by(floor, [exercising(n / 30) for n in range(20)], shows=False):
        store.add(make(scene))
    assert mounting_of(next(store.scenes())).degrees_from(floor) < 0.1


def test_errors_compare_each_prediction_with_what_came_and_skip_an_absence():
    def pose_at(time):
        return STANDING + np.array([time if time < 2 else time - 5, 0, 0])

    store = stored(pose_at, [*range(30), *range(90, 120)])
    figures = plots(Predictions(store), 59, LEVEL, Display(angle="left_knee"))
    assert figures["errors"]["still"] == pytest.approx(0.3, abs=1e-3)
    assert figures["errors"]["ewma"] < 0.05
    assert figures["places"][2][-1] == pytest.approx(2.93)
    assert figures["angle"][-1] == pytest.approx(3, abs=1)
    assert plots(Predictions(store), 59, LEVEL, Display(person=1)) is None


def test_a_joint_that_is_inferred_is_marked_and_judges_no_prediction():
    store, make = SceneStore(), EntryMaker(is_stills=False)
    for n in range(60):
        seen = (np.arange(20) != joints("left_knee")[0]) | (n < 20)
        bodies = [body_at(exercising(n / 30), id=5), body_at(exercising(n / 30), id=2, seen=seen)]
        store.add(make(Scene(bodies=bodies, time=n / 30, index=n, floor=LEVEL)))
    display = Display(joint="left_knee", angle="left_knee")
    figures = plots(Predictions(store), 59, LEVEL, display)
    assert figures["isSeen"] == figures["isAngleSeen"] == [True] * 20 + [False] * 40
    assert (figures["person"], figures["judged"][1] < 20 / 30 - 0.3) == (2, True)
    assert "errors" not in plots(Predictions(store), 59, LEVEL, replace(display, ahead=1))


def test_somebody_who_stands_before_a_moving_camera_is_plotted_still():
    store, make = SceneStore(), EntryMaker(is_stills=False)
    for n in range(30):
        travel = pose_of(pan=n, shift=(n / 30, -n / 100, 0))
        body = body_at(rigid.apply(rigid.invert(travel), STANDING))
        scene = Scene(bodies=[body], time=n / 30, index=n, travel=travel)
        store.add(make(scene.with_start_floor(FLOOR if n < 9 else None)))  # it loses the floor
    figures = plots(Predictions(store), 29, store.entry(29).ground, Display(method="ewma"))
    hand = FLOOR.to_world(STANDING[joints("right_hand")]).T * [[1], [1], [-1]]
    for curve in ("places", "predicted"):
        assert figures[curve] == pytest.approx(np.repeat(hand, 30, axis=1), abs=0.003)
