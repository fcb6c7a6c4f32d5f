"""Tells on made-up kickers, who lean away from the kicking leg half a second before."""

import csv
import json
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from bonecast import BonecastError, Tells, open_depth
from bonecast.cli.view import DEMO
from bonecast.export.saved import MotionReader
from bonecast.forecast.history import History
from bonecast.forecast.tells.events import read_events
from bonecast.forecast.tells.fitting import fit_tell
from bonecast.forecast.tells.model import Caller, mirrored, read_cues
from bonecast.geometry.rotations import Y, matrix_about
from bonecast.scene.skeleton import MIRROR
from bonecast.system.files import read_arrays, write_arrays
from tests.helpers.osc_receiver import receiver  # noqa: F401
from tests.helpers.walkers import STANDING, exercising, joints, write_tracks

KICKS, PERIOD = 8, 45  # frames from one kick to the next
HOSTILE = ("=1+1", "<b>&amp; 'é'")


def kicker(sides, seed, *, lean=0.12, stance=0.0):
    """Only the head moves. With `stance`, a hand shows the side all the time."""
    poses = STANDING + np.random.default_rng(seed).normal(0, 0.004, (len(sides) * PERIOD, 20, 3))
    for n, side in enumerate(sides):
        sign, end = 1 if side else -1, (n + 1) * PERIOD
        poses[end - 18 : end, 3, 0] += sign * lean * np.arange(18) / 18
        poses[end - PERIOD : end, joints("left_hand"), 2] += sign * stance
    return poses


def study(folder, *, names=("left", "right"), alternate=False, **options):
    rows, paths = [["file", "time", "outcome", "subject"]], []
    for subject in range(3):
        sides = np.arange(KICKS) % 2
        sides = sides if alternate else np.random.default_rng(subject).permutation(sides)
        paths.append(folder / f"Player{subject}.npy")
        np.save(paths[-1], kicker(sides, subject, **options))
        for n, side in enumerate(sides):
            rows.append(
                [paths[-1].name, f"{((n + 1) * PERIOD - 1) / 30:.4f}", names[side], subject]
            )
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return folder / "labels.csv", paths


def events_of(labels, paths):
    return read_events(labels, paths, MotionReader().tracks)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    model, report = fit_tell(events_of(*study(folder)))
    model.save(folder / "tell.npz")
    return folder / "tell.npz", report


def test_cues_ignore_heading_and_mirror_as_the_body_does():
    def cues(change):
        times = tuple(np.arange(12) / 30)
        return read_cues(History(times, tuple(change(exercising(time)) for time in times)))

    plain = cues(lambda pose: pose)
    np.testing.assert_allclose(
        cues(lambda pose: pose @ matrix_about(Y, 130).T + 1), plain, atol=1e-6
    )
    np.testing.assert_allclose(
        cues(lambda pose: pose[MIRROR] * (-1, 1, 1)), mirrored(plain), atol=1e-6
    )


def test_it_finds_the_tell_its_time_and_its_joint(trained):
    _, report = trained
    assert report.accuracy == report.by_lead[0.2] == 1 and report.mirrored
    assert np.mean([report.by_lead[lead] for lead in (0.65, 0.7, 0.75, 0.8)]) < 0.75
    assert next(iter(report.joints)) == "head"
    assert list(report.by_subject) == ["0", "1", "2"]


def test_live_chances_rise_from_even_for_each_person(trained):
    tells, both = Tells(trained[0]), [kicker([0], 10), kicker([1], 11)]
    both[0][30:35, 7] = both[1][:, 19] = np.nan
    chances = np.array(
        [[tells.update(p[n], n / 30, who)["left"] for who, p in enumerate(both)] for n in range(40)]
    )
    assert np.abs(chances[12:25].mean(axis=0) - 0.5).max() < 0.25
    assert chances[-1, 0] > 0.9 and chances[-1, 1] < 0.1
    with pytest.raises(BonecastError, match="backwards"):
        tells.update(STANDING, 0.0)


def test_noise_is_not_reported_as_a_tell(tmp_path):
    _, report = fit_tell(events_of(*study(tmp_path, lean=0)))
    assert np.mean(list(report.by_lead.values())) < 0.62


def test_the_controls_expose_a_fixed_order_and_a_stance(tmp_path):
    labels, paths = study(tmp_path, names=("a", "b"), alternate=True, lean=0, stance=0.1)
    _, report = fit_tell(events_of(labels, paths))
    assert report.order_control == report.pose_control == 1
    assert report.order_blind is None and not report.mirrored


def test_no_frame_after_the_lead_is_read(tmp_path):
    labels, paths = study(tmp_path)
    before = events_of(labels, paths).cues[0]
    poses = np.load(paths[0])
    poses[PERIOD - 12 : PERIOD] += 0.3  # less than 400 ms before the first kick
    np.save(paths[0], poses)
    after = events_of(labels, paths).cues[0]
    np.testing.assert_array_equal(after[8:], before[8:])
    assert not np.allclose(after[6], before[6])


def test_labels_read_the_same_after_a_spreadsheet(tmp_path):
    labels, paths = study(tmp_path)
    plain, (header, *rows) = events_of(labels, paths), labels.read_text().splitlines()
    rows = [row.replace(",", ";").replace(".", ",").replace(",npy", ".npy").title() for row in rows]
    lines = ["My kicks", header.upper().replace(",", ";"), *rows[:0:-1], rows[0] + ",0", ";;;"]
    labels.write_text("\r\n".join(lines), encoding="utf-8-sig")
    np.testing.assert_equal(asdict(events_of(labels, paths)), asdict(plain))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("other.npy,1,left,0", "line 26.*matches 0"),
        ("Player0.npy,1400,left,0", "line 26.*track's own clock"),
        ("Player0.npy,,left,0", "time is missing"),
        ("Player0.npy,2,,0", "outcome is ''"),
        ("Player0.npy,1.4667,left,0", "second event"),
        ("Player0.npy,2,lfet,0", "'lfet'.*spelling"),
    ],
)
def test_a_wrong_label_is_named(tmp_path, row, message):
    labels, paths = study(tmp_path)
    labels.write_text(labels.read_text() + row)
    with pytest.raises(BonecastError, match=message):
        fit_tell(events_of(labels, paths))


def test_a_file_with_several_people_needs_the_person(tmp_path):
    tracks = write_tracks(tmp_path / "t.csv", {2: kicker([0], 0), 5: kicker([1], 0)})
    labels = tmp_path / "labels.csv"
    labels.write_text("time,outcome,subject\n1.4,left,ann\n")
    with pytest.raises(BonecastError, match="holds 2, 5"):
        events_of(labels, [tracks])
    labels.write_text("time,outcome,subject,person\n1.4,left,ann,2\n1.4,right,ann,5\n")
    events = events_of(labels, [tracks])
    assert events.cues[0, 0, 3, 0] < 0 < events.cues[1, 0, 3, 0]
    with pytest.raises(BonecastError, match="one subject"):
        fit_tell(events)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bonecast_tells": np.array(9)}, "format 9"),
        ({"outcomes": np.array('["a", 1]')}, "outcomes"),
        ({"outcomes": np.array('["a", "b", "c"]')}, "weights"),
    ],
)
def test_a_wrong_model_is_refused(trained, tmp_path, change, message):
    write_arrays(tmp_path / "t.npz", read_arrays(trained[0], fix="") | change)
    with pytest.raises(BonecastError, match=message):
        Tells(tmp_path / "t.npz")


def test_the_commands_keep_labels_as_text(tmp_path, command):
    labels, paths = study(tmp_path, names=HOSTILE)
    model = tmp_path / "tell.npz"
    trained = command("tells", "train", *paths, "--labels", labels, "-o", model, "--json")
    assert json.loads(trained.out)["accuracy"] == 1
    picture = ElementTree.parse(tmp_path / "tell.svg")
    assert f"Outcomes: {HOSTILE[1]}, {HOSTILE[0]}" in picture.getroot().itertext()

    tracks = write_tracks(tmp_path / "t.csv", {4: kicker([0], 20)[:40]})
    *_, other, last = csv.DictReader(command("tells", "run", model, tracks).out.splitlines())
    assert (last["person"], last["outcome"], other["outcome"]) == ("4", "'=1+1", HOSTILE[1])
    assert float(last["probability"]) > 0.9


def test_run_tracks_depth_with_the_options_of_track(trained, tmp_path, command):
    with open_depth(DEMO, end=0.05) as clip:
        np.save(tmp_path / "stack.npy", [frame.depth for frame in clip])

    def people(*options):
        source = tmp_path / "stack.npy", "--camera", DEMO / "camera.json"
        result = command("tells", "run", trained[0], *source, *options)
        assert (result.code, "Read 2 frames" in result.err) == (0, True)
        return len({row["person"] for row in csv.DictReader(result.out.splitlines())})

    assert (people(), people("--max-people", 1), people("--zone", "8,9,0,1,1,5")) == (2, 1, 0)


def test_run_refuses_options_that_tracks_would_ignore(trained, tmp_path, command):
    tracks = write_tracks(tmp_path / "t.csv", {4: [STANDING] * 3})
    result = command("tells", "run", trained[0], tracks, "--start", 1)
    assert (result.code, "holds tracks, not depth" in result.err) == (1, True)


def test_a_stream_gets_one_call_before_each_kick_and_none_between(trained):
    rest, tells = kicker([0] * 4, 7, lean=0), Tells(trained[0])
    calls, coming = [], []
    for n, pose in enumerate([*rest, *kicker([0, 1], 8), *rest]):
        tells.update(pose, n / 30)
        calls += [(n - len(rest)) // PERIOD, tells.call] if tells.call else []
        coming.append(tells.coming)
    assert calls == [0, "left", 1, "right"]
    assert np.median(coming) < 0.2 and coming[len(rest) + PERIOD - 2] > 0.9
    calls = trained[1].calls[0.7]
    assert (calls.hits, calls.wrong, calls.false_per_minute) == (1, 0, 0)
    assert 0.1 < calls.lead < 0.5


def test_without_a_tell_nothing_is_hit(tmp_path):
    _, report = fit_tell(events_of(*study(tmp_path, lean=0)))
    assert report.calls[0.7].hits < 0.2


def test_calls_reach_csv_json_lines_and_osc(trained, tmp_path, command, receiver):  # noqa: F811
    tracks = write_tracks(tmp_path / "t.csv", {4: kicker([1], 20), 5: kicker([1], 21, lean=0)})
    (row,) = csv.DictReader(command("tells", "run", trained[0], tracks, "--calls").out.splitlines())
    assert (row["person"], row["outcome"], float(row["probability"]) >= 0.7) == ("4", "right", True)
    outputs = "-o", "-", "--osc", receiver.address, "--no-pace", "--person", 4
    lines = command("convert", tracks, "--tells", trained[0], *outputs).out.splitlines()
    assert json.loads(lines[1 + int(row["frame"])])["events"] == [
        {"name": "tell", "person": 4, "outcome": "right"}
    ]
    assert receiver.messages().count(("/bonecast/event/tell", 4, 1, "right")) == 1


def test_a_released_model_gives_chances_and_says_why_it_cannot_call(tmp_path, command):
    model = Path(__file__).parents[1] / "released" / "tells.npz"
    tells, tracks = Tells(model), write_tracks(tmp_path / "t.csv", {4: [STANDING] * 3})
    assert sum(tells.update(STANDING, 0).values()) == pytest.approx(1)
    assert (np.isnan(tells.coming), tells.call) == (True, None)
    assert "train it again" in command("convert", tracks, "--tells", model).err
    assert "--sure is 70" in command("tells", "run", model, tracks, "--sure", 70).err


def test_a_failed_training_leaves_earlier_files(tmp_path, command):
    labels, paths = study(tmp_path)
    for name in ("tell.npz", "tell.svg"):
        (tmp_path / name).write_text("earlier")
    result = command("tells", "train", paths[0], "--labels", labels, "-o", tmp_path / "tell.npz")
    assert result.code == 1 and result.err.count("\n") == 1
    assert [path.read_text() for path in tmp_path.glob("tell*")] == ["earlier"] * 2
    assert (
        "part of the input"
        in command("tells", "train", *paths, "--labels", labels, "-o", labels).err
    )


def test_it_keeps_quiet_about_movement_unlike_its_training(trained, tmp_path):
    """The head leans as before a kick, but bobs to and fro, as it never did in training."""
    poses = kicker([0, 1, 0], 9)
    poses[:, 3, 2] += 0.06 * np.sin(np.arange(len(poses)) / 5)
    arrays = read_arrays(trained[0], fix="")
    del arrays["examples"]  # as in a model from before tells kept any
    write_arrays(tmp_path / "older.npz", arrays)

    def surest(model):
        tells = Tells(model)
        return max([tells.update(p, n / 30) and tells.coming for n, p in enumerate(poses)][30:])

    assert surest(tmp_path / "older.npz") > 0.9 and surest(trained[0]) < 0.1


def test_a_chance_that_only_touches_sure_calls_nothing():
    def calls(*chances):
        caller = Caller(0.7)
        return [n for n, chance in enumerate(chances) if caller.update(n / 30, chance)]

    assert calls(0.1, 0.74, 0.76, 0.5) == [] and calls(0.1, 0.99, 0.5) == []
    assert calls(0.1, 0.8, 0.9, 0.9) == [2] and calls(0.1, *[0.75] * 9) == [4]
