import csv
import json
import re
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

from bonecast import Body
from bonecast.export import open_writer
from bonecast.report import saved
from tests.helpers.exercises import squats, walk
from tests.helpers.poses import FLOOR, SPOT
from tests.helpers.walkers import write_tracks


@pytest.fixture
def tracks(tmp_path):
    people = {2: squats(2)[:150], 5: walk()}
    filmed = {person: FLOOR.to_camera(poses + 3 * SPOT) for person, poses in people.items()}
    return write_tracks(tmp_path / "a <b>.csv", filmed)


def test_by_default_a_page_and_json_go_beside_the_tracks(command, tracks):
    assert "Reported on 2 people" in command("report", tracks).err
    assert "<h1>a &lt;b&gt;.csv</h1>" in tracks.with_suffix(".report.html").read_text("utf-8")
    figures = json.loads(tracks.with_suffix(".report.json").read_text())
    assert [person["person"] for person in figures["people"]] == [2, 5]


def test_a_part_keeps_the_times_of_the_whole(command, tracks):
    output = tracks.with_name("part.json")
    command("report", tracks, "-o", output, "--person", 5, "--start", 1, "--floor", "1.5,20,3")
    (person,) = json.loads(output.read_text())["people"]
    assert (person["start"], person["floor"]) == (1, "known")
    assert person["gait"]["step_length"] == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "r.pdf"], "end it with .html, .json or .csv"),
        (["-o", "r.html", "-o", "nowhere/r.json"], "create its folder"),
        (["--person", 3], "person 3 is not in the tracks"),
        ([], "more than 200 skeletons; report on a part of it with --start and --end"),
    ],
)
def test_a_refusal_names_the_cause_and_writes_nothing(command, tracks, monkeypatch, options, cause):
    monkeypatch.chdir(tracks.parent)
    monkeypatch.setattr(saved, "MAX_SKELETONS", 200)
    result = command("report", tracks, *options)
    assert result.code == 1 and cause in result.err
    assert list(tracks.parent.iterdir()) == [tracks]


def test_the_tracks_are_never_replaced(command, tracks):
    tracks = tracks.rename(tracks.with_suffix(".jsonl"))
    (link := tracks.with_name("link.json")).symlink_to(tracks)
    assert "part of the input" in command("report", tracks, "-o", link).err


@pytest.fixture
def visits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, step in (("=first.csv", 0.45), ("second.csv", 0.6)):
        with open_writer(name) as writer:
            for n, pose in enumerate(FLOOR.to_camera(walk(step, step) + 3 * SPOT)):
                body = Body(
                    id=0, positions=pose, confidence=np.full(20, 0.98), seen=np.ones(20, bool)
                )
                writer.write(n, n / 30, [body])
    return "=first.csv", "second.csv", "--floor", "1.5,20,3"


def test_a_cohort_of_tracks_and_depth_is_one_tidy_table(command, visits):
    demo = files("bonecast") / "data" / "demo"
    assert "in 3 recordings" in command("report", demo, *visits, "-o", "cohort.csv").err
    rows = list(csv.DictReader(Path("cohort.csv").read_text("utf-8").splitlines()))
    keys = [tuple(row.values())[:5] for row in rows]
    assert len(set(keys)) == len(keys)
    assert {key[0] for key in keys} == {str(demo), "'=first.csv", "second.csv"}
    lengths = {
        key[0]: row
        for key, row in zip(keys, rows, strict=True)
        if key[2:] == ("gait", "step_length", "left")
    }
    assert float(lengths["'=first.csv"]["value"]) == pytest.approx(0.45, abs=0.01)
    assert (lengths["second.csv"]["unit"], lengths["second.csv"]["n"]) == ("m", "4")
    assert command("report", *visits, "-o", "cohort.csv").code == 0


def test_two_visits_on_one_page_mark_only_the_changes_beyond_error(command, visits):
    command("report", *visits, "-o", "visits.html", "--title", "<Zoë>")
    page = Path("visits.html").read_text("utf-8")
    rows = dict(re.findall('<th scope="row">(.*?)</th>.*<td>(.*?)</td></tr>', page))
    assert "<b>" in rows["Step length"] and "+15.0 cm" in rows["Step length"]
    assert "<b>" not in rows["Cadence"] and "<h1>&lt;Zoë&gt;</h1>" in page


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "both.json"], "both.json cannot hold 2 recordings"),
        (["a <b>.csv", "-o", "three.html"], "three.html cannot hold 3 recordings"),
        (["absent.csv", "-o", "cohort.csv"], "absent.csv does not exist"),
        (["-o", "a <b>.csv"], "holds something else than a report"),
        (["second.csv"], "would have one name"),
        (["-o", "cohort.csv", "--person", 3], "=first.csv: person 3 is not in the tracks"),
        (["--rotate", 90], "holds tracks, not depth"),
    ],
)
def test_several_inputs_are_refused_with_nothing_written(command, tracks, visits, options, cause):
    before = {path: path.read_bytes() for path in tracks.parent.iterdir()}
    result = command("report", *visits, *options)
    assert result.code == 1 and cause in result.err
    assert {path: path.read_bytes() for path in tracks.parent.iterdir()} == before


def test_a_visit_with_two_people_needs_a_choice(command, tracks, visits):
    result = command("report", tracks, "second.csv", "-o", "visits.html")
    assert "both person 2 and person 5; choose one with --person" in result.err
