"""Several outputs at once, the floor that they stand on, and their pace."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bonecast import BonecastError, read_tracks
from bonecast.export import open_writer
from bonecast.export.osc import OscSender
from bonecast.export.outputs import Outputs
from bonecast.floor import Floor
from bonecast.floor.grounding import Grounding
from bonecast.kinematics import REST_POSE
from bonecast.pipeline import playing
from bonecast.scene.body import SavedHandsAndHead
from tests.helpers.osc_receiver import receiver  # noqa: F401
from tests.helpers.poses import FLOOR, SPOT, X, filmed, matrix, posed

SITTING = posed(left_knee=matrix(X, -90), right_knee=matrix(X, -90))


@pytest.fixture(autouse=True)
def _in_scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def run(floors, positions=SITTING, failure=None, **options):
    writers = [open_writer("world.jsonl", space="world"), open_writer("camera.jsonl")]
    with Outputs(writers, **options) as outputs:
        for index, floor in enumerate(floors):
            outputs.add(filmed(index, {0: positions}, floor=floor))
        if failure:
            raise failure
    return read_tracks("world.jsonl")[0]


def test_early_frames_get_the_floor_that_was_settled_on(caplog):
    track = run([None] * 5 + [Floor(1.45, 19)] * 5 + [FLOOR] * 40)
    np.testing.assert_allclose(track.positions, [SITTING + SPOT] * 50, atol=1e-9)
    assert read_tracks("camera.jsonl")[0].floors[4:6] == (FLOOR, Floor(1.45, 19))
    assert not caplog.records


@pytest.mark.parametrize("count", [3, 70])
def test_csv_gets_the_floor_that_another_file_stands_on(capsys, count):
    with Outputs([open_writer("a.csv"), open_writer("a.glb"), open_writer(None)]) as outputs:
        for index in range(count):
            outputs.add(filmed(index, {0: REST_POSE}, floor=None))
            assert f'"frame":{index},' in capsys.readouterr().out  # a stream does not wait
    track = read_tracks("a.csv", space="world")[0]
    np.testing.assert_allclose(track.positions, [REST_POSE + SPOT] * count, atol=0.002)


def test_a_floor_that_shows_later_fills_only_the_frames_before_it():
    with Outputs([open_writer("a.csv")], grounding=Grounding(FLOOR)) as outputs:
        for index, floor in enumerate([None, FLOOR, None]):
            outputs.add(filmed(index, {0: SITTING}, floor=floor))
    assert read_tracks("a.csv")[0].floors == (FLOOR, FLOOR, None)


def test_frames_that_are_held_back_survive_an_interruption():
    with pytest.raises(KeyboardInterrupt):
        run([FLOOR] * 3, failure=KeyboardInterrupt)
    assert len(read_tracks("world.jsonl")[0]) == 3


@pytest.mark.parametrize("count", [3, 70])
def test_without_a_floor_standing_people_tell_it_and_that_is_said_once(caplog, count):
    track = run([None] * count, REST_POSE)
    np.testing.assert_allclose(track.positions, [REST_POSE + SPOT] * count, atol=0.002)
    assert len(caplog.records) == 1
    assert "`floor=1.50,20.0,3.0`" in caplog.text


@pytest.mark.parametrize(("count", "kept"), [(3, 3), (5000, 900)])
def test_with_nothing_to_go_by_world_space_is_refused(count, kept):
    with pytest.raises(BonecastError, match="as `floor`") as caught:
        run([None] * count)
    assert not Path("world.jsonl").exists()
    assert caught.value.__notes__ == ["The rows so far are in camera.jsonl"]
    assert len(Path("camera.jsonl").read_text().splitlines()) == 1 + kept


def test_a_given_floor_overrules_the_frames():
    assert run([None, Floor(1)], floor=FLOOR).floors == (FLOOR, FLOOR)


def test_a_lost_floor_is_said(caplog):
    assert run([FLOOR, None, None]).floors == (FLOOR,) * 3
    assert caplog.text.count("floor was lost") == 1


def test_stills_do_not_share_a_floor():
    assert run([FLOOR, Floor(1)], grounding=Grounding(stills=True)).floors == (FLOOR, Floor(1))
    with pytest.raises(BonecastError, match="in frame 1;"):
        run([FLOOR, None], grounding=Grounding(stills=True))


def test_a_live_output_is_never_held_back(receiver, caplog):  # noqa: F811
    with Outputs([OscSender(receiver.address, "vmc")]) as outputs:
        outputs.add(filmed(0, {0: SITTING}, floor=None))
        assert not receiver.messages()
        assert "Nothing is sent" in caplog.text
        outputs.add(filmed(1, {0: SITTING}))
        assert receiver.messages().count(("/VMC/Ext/OK", 1)) == 1


def test_one_bad_output_leaves_no_trace_of_the_others():
    with pytest.raises(BonecastError):
        Outputs(open_writer(name) for name in ("a.csv", "a.bvh", "missing/a.trc"))
    assert not list(Path().iterdir())


def test_pace_keeps_time_without_racing_or_hanging(monkeypatch):
    clock = [50.0]
    fake = SimpleNamespace(
        monotonic=lambda: clock[0], sleep=lambda s: clock.append(clock.pop() + s)
    )
    monkeypatch.setattr(playing, "time", fake)
    wait, moments = playing.Pace(), []
    for time, work in [(7, 0.02), (7.1, 0.02), (7.2, 3), (7.3, 0), (7.4, 0), (999, 0), (999.1, 0)]:
        wait(time)
        moments.append(clock[0] - 50)
        clock[0] += work
    assert moments == pytest.approx([0, 0.1, 0.2, 3.2, 3.3, 8.3, 8.4])


def test_a_closed_pipe_says_which_files_were_cut_short(caplog):
    with pytest.raises(BrokenPipeError):
        run([FLOOR], failure=BrokenPipeError)
    assert caplog.messages == [
        "The pipe was closed. The rows so far are in world.jsonl, camera.jsonl"
    ]


@pytest.mark.parametrize("names", [["a.csv"], ["a.csv", "a.trc"]])
def test_only_scenes_that_must_wait_let_go_of_their_frames(names):
    scene, released = filmed(0, {0: REST_POSE}, floor=FLOOR), []
    source = SavedHandsAndHead(np.zeros(2), np.array([1.0, 0, 0, 0]))
    object.__setattr__(source, "release_frames", lambda: released.append(True))
    with Outputs(map(open_writer, names)) as outputs:
        outputs.add(scene.replace(bodies=[replace(scene.bodies[0], hands_and_head=source)]))
    assert bool(released) == ("a.trc" in names)
