"""Playing over and over."""

from itertools import islice, pairwise

import pytest

from bonecast import Zone
from bonecast.export import About, SavedTracks, open_writer
from bonecast.pipeline import Destinations, run
from bonecast.pipeline.playing import in_bursts, looped
from tests.helpers.demo_clip import DEMO
from tests.helpers.gestures import STANDING, scenes_of


def test_each_pass_is_a_whole_visit_and_time_runs_on():
    destinations = Destinations(loop=True, zones=[Zone("room")])
    scenes = list(islice(destinations.play(lambda: scenes_of([STANDING] * 9), About()), 30))
    assert destinations.is_paced
    assert [scene.index for scene in scenes] == list(range(30))
    assert [scene.time for scene in scenes] == pytest.approx([n / 30 for n in range(30)])
    names = [event.name for scene in scenes for event in scene.events]
    assert names == ["enter", "zone_enter", "zone_leave", "leave"] * 3


def test_nothing_is_not_looped_for_ever():
    assert list(looped(list)) == []


@pytest.mark.parametrize("name", ["track", "convert"])
def test_ctrl_c_ends_a_loop_with_a_whole_file(command, tmp_path, monkeypatch, name):
    with open_writer(tmp_path / "in.csv", space="world") as writer:
        for scene in scenes_of([STANDING] * 9):
            writer.add(scene)
    paced = []

    def pace(time):
        paced.append(time)
        if len(paced) > 12:
            raise KeyboardInterrupt

    monkeypatch.setattr(run, "Pace", lambda: pace)
    source = DEMO if name == "track" else tmp_path / "in.csv"
    assert command(name, source, "--end", 0.1, "--loop", "-o", tmp_path / "a.jsonl").code == 0
    scenes = list(SavedTracks(tmp_path / "a.jsonl"))
    assert [bool(scene.bodies) for scene in scenes] == [True, True, True, False] * 3
    assert all(0.03 < b.time - a.time < 0.04 for a, b in pairwise(scenes))


def test_a_batch_is_not_looped(command, tmp_path):
    result = command("track", DEMO, "--output-folder", tmp_path, "--loop")
    assert "--loop and --websocket are for one recording" in result.err


@pytest.mark.parametrize("failure", [OSError, KeyboardInterrupt])
def test_bursts_start_at_once_stay_small_and_lose_nothing_to_a_failure(failure):
    made, leads = [], []

    def numbers():
        for number in range(50):
            made.append(number)
            yield number
        raise failure

    with pytest.raises(failure):
        for position, number in enumerate(in_bursts(numbers(), 8)):
            assert number == position
            leads.append(len(made) - number)
    assert (len(leads), leads[0], max(leads)) == (50, 1, 8)
