"""The viewer's calls, made as the page makes them."""

import ipaddress
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from io import BytesIO
from types import SimpleNamespace
from zipfile import ZipFile

import av
import numpy as np
import pytest
from PIL import Image

import bonecast
from bonecast.export.formats import EXTENSIONS
from bonecast.sources.rig.file import RigCamera, write_rig
from bonecast.viewer.cloud import POINT
from tests.helpers.demo_clip import DEMO
from tests.helpers.viewer_pages import (
    MockCamera,
    Refused,
    call,
    hold_back,
    serving,
    until,
    write_exercises,
)
from tests.helpers.walkers import exercising, joints, write_tracks

HEAD, FOOT = joints("head", "left_foot")
END = 0.5


@pytest.fixture(scope="module")
def demo():
    with serving(DEMO, reading={"end": END}) as viewer:
        yield viewer


def frame(viewer, display=None, **query):
    return call(viewer, "frame", display=display or {}, **query)


def download(viewer, kind, **selection):
    return call(viewer, "download", kind=kind, display={"ahead": 0}, **selection)


def test_a_frame_is_the_same_however_it_is_reached(demo):
    direct = frame(demo, seconds=0.41)
    assert (direct[0]["index"], len(direct[0]["bodies"])) == (12, 2)
    for position in (2, 14, 0, 1, 9, 10, 11):
        assert frame(demo, position=position)[1] != direct[1]
    assert frame(demo, position=12) == direct
    assert [frame(demo, position=n)[0]["index"] for n in (-5, 99)] == [0, 14]


def test_layers_are_those_of_the_trackers_own_scene(demo):
    tracker = bonecast.Tracker()
    *_, scene = map(tracker.update, bonecast.open_depth(DEMO, end=0.1))
    expected = np.array(scene.draw(layer="parts", ahead=0), int)
    shown = Image.open(BytesIO(frame(demo, {"layer": "parts", "ahead": 0}, position=2)[2]))
    assert np.abs(expected - shown).mean() < 0.5 * np.abs(expected - scene.draw(ahead=0)).mean()


@pytest.mark.parametrize("rotate", [0, 90, 180])
def test_people_stand_on_the_floor_however_the_camera_is_turned(rotate):
    with serving(DEMO, reading={"end": 0.2, "rotate": rotate}) as viewer:
        facts, points, jpeg = frame(viewer, position=5)
    heights = np.array([body["joints"] for body in facts["bodies"]])[..., 1]
    assert (heights[:, HEAD] > 1.3).all() and (np.abs(heights[:, FOOT]) < 0.3).all()
    lowest = np.percentile(np.frombuffer(points, POINT)["place"][:, 1], 10)
    assert (abs(lowest) < 50, Image.open(BytesIO(jpeg)).size) == (True, (640, 480))


@pytest.mark.parametrize("kind", ["csv", "jsonl", "angles", "glb", "azure"])
def test_a_download_is_what_track_writes(demo, command, tmp_path, kind):
    name, content = download(demo, kind)
    assert command("track", DEMO, "--end", END, "-o", tmp_path / name).code == 0
    assert (name, content) == (f"demo{EXTENSIONS[kind]}", (tmp_path / name).read_bytes())


def test_every_format_can_be_had_and_several_files_come_zipped(demo):
    names = {kind: download(demo, kind, person=1, end=0.2)[0] for kind in EXTENSIONS}
    assert (names["bvh"], names["azure"], names["trc"]) == ("demo.bvh", "demo.json", "demo-trc.zip")
    assert len(ZipFile(BytesIO(download(demo, "c3d")[1])).namelist()) == 2


def test_a_download_keeps_to_its_person_and_span(demo, tmp_path):
    (tmp_path / "a.csv").write_bytes(download(demo, "csv", person=1, start=0.1, end=0.2)[1])
    tracks = bonecast.read_tracks(tmp_path / "a.csv")
    assert {person: track.frames.tolist() for person, track in tracks.items()} == {1: [3, 4, 5]}
    with av.open(BytesIO(download(demo, "mp4", start=0.1, end=0.2)[1])) as film:
        assert len(list(film.decode(video=0))) == 3
    assert b"<title>demo" in download(demo, "report")[1]
    for wrong, reason in [
        ({"start": 9}, 'no frame from "From" to "Until"'),
        ({"start": 0.2, "end": 0.1}, '"Until" is 0.1'),
        ({"person": 5}, 'person 5 is not .*"Who"'),
    ]:
        with pytest.raises(Refused, match=reason):
            download(demo, "csv", **wrong)


def test_a_time_as_the_page_rounds_it_means_that_frame(demo, monkeypatch):
    assert [frame(demo, seconds=round(n / 30, 2))[0]["index"] for n in range(15)] == [*range(15)]
    captions = []
    monkeypatch.setattr("bonecast.drawing.films.caption", lambda _, text: captions.append(text))
    download(demo, "sheet", start=0.067, end=0.167)
    assert captions == ["0.07 s", "0.10 s", "0.13 s"]


def test_a_frame_says_that_it_is_early_even_if_tracking_has_gone_on(monkeypatch):
    may_go_on = hold_back(monkeypatch, 2)
    with serving() as viewer:
        session = viewer.show(viewer._open_demo)
        locate = session.store.locate

        def overtaken(seconds):
            position = locate(seconds)
            may_go_on.set()
            session.wait()
            return position

        monkeypatch.setattr(session.store, "locate", overtaken)
        answers = [frame(viewer, seconds=0.1)[0] for _ in range(2)]
    assert [(facts["isEarly"], facts["index"] == 3) for facts in answers] == [(1, 0), (0, 1)]


@pytest.mark.parametrize(
    "change", [("open", {"kind": "demo"}), ("retrack", {"smoothing": 0, "preset": "fast"})]
)
def test_a_download_is_whole_whatever_is_opened_meanwhile(monkeypatch, change):
    with serving() as viewer, ThreadPoolExecutor() as pool:
        viewer.show(viewer._open_demo).wait()
        whole, may_go_on = download(viewer, "csv"), hold_back(monkeypatch, 2)
        session = viewer.show(viewer._open_demo)
        asked = pool.submit(download, viewer, "csv")
        until(lambda: viewer._downloading)
        call(viewer, change[0], **change[1])
        may_go_on.set()
        assert (asked.result(), viewer.session is session) == (whole, False)


def test_a_download_that_nobody_waits_for_is_dropped(monkeypatch):
    may_go_on = hold_back(monkeypatch, 2)
    with serving() as viewer:
        viewer.show(viewer._open_demo)
        connection = HTTPConnection("127.0.0.1", viewer.server.port)
        body = json.dumps({"kind": "csv", "display": {}})
        connection.request("POST", f"/api/download?{viewer.server.secret}", body)
        until(lambda: viewer._downloading)
        connection.close()
        until(lambda: not viewer._downloading)
        assert not viewer.session.run.is_over
        may_go_on.set()


def test_zones_add_events_with_no_new_tracking_and_are_saved_for_track(command, tmp_path):
    zone = {"name": 'the "left"', "x": [None, 0], "y": [None, None], "z": [-9, 0]}
    with serving(DEMO, reading={"end": 0.3}) as viewer:
        run = viewer.session.run
        call(viewer, "zones", zones=[zone])
        with pytest.raises(Refused, match="two zones are called"):
            call(viewer, "zones", zones=[zone, zone])
        until(lambda: viewer.session.watch_log.count == 9)
        (event,) = (e for e in call(viewer, "state")["events"] if e["name"] == "zone_enter")
        assert (event["person"], event["detail"], viewer.session.run) == (0, zone["name"], run)
        assert [frame(viewer, position=n)[0]["occupied"] for n in (0, 8)] == [[], [zone["name"]]]
        (tmp_path / "zones.toml").write_text(call(viewer, "zones_file"))
        content = download(viewer, "jsonl")[1]
    options = "--config", tmp_path / "zones.toml", "--end", 0.3, "-o", tmp_path / "a.jsonl"
    assert command("track", DEMO, *options).code == 0
    assert b"zone_enter" in content
    assert content == (tmp_path / "a.jsonl").read_bytes()


def test_a_rig_shows_each_cameras_place_points_and_picture(tmp_path):
    shifted = np.eye(4) + np.outer((0.02, 0, 0, 0), (0, 0, 0, 1))
    twin = shutil.copytree(DEMO, tmp_path / "twin")
    first = min((twin / "depth").iterdir())
    Image.fromarray(np.array(Image.open(first)) + 1).save(first)  # a rig refuses an exact copy
    cameras = [RigCamera(str(DEMO), time_offset=0), RigCamera(str(twin), time_offset=0.07)]
    write_rig(tmp_path / "rig.json", [np.eye(4), shifted], cameras)
    with serving(tmp_path / "rig.json", reading={"end": 0.2}) as viewer:
        (first, alone, _), (facts, both, jpeg) = (frame(viewer, position=n) for n in (0, 4))
        _, _, _, _, *meshes = frame(viewer, {"mesh": True}, position=4)
    heights = [np.frombuffer(mesh, "<f4")[1::3].max() for mesh in meshes]
    assert heights == pytest.approx([1.75, 1.75], abs=0.4)
    assert [camera["trouble"] for camera in first["cameras"]] == [None, "has no frame"]
    apexes = np.array([camera["pyramid"][0] for camera in facts["cameras"]])
    assert apexes[1] - apexes[0] == pytest.approx((0.02, 0, 0), abs=0.002)
    assert (len(both) > 0.8 * len(alone), Image.open(BytesIO(jpeg)).size) == (True, (1280, 480))


def test_other_settings_track_again():
    tracker = bonecast.Tracker(smoothing=0, preset="fast")
    *_, raw = map(tracker.update, bonecast.open_depth(DEMO, end=0.2))
    with serving(DEMO, reading={"end": 0.2}) as viewer:
        assert (viewer.session.store.entry(5).body(0).positions != raw.bodies[0].positions).any()
        call(viewer, "retrack", smoothing=0, preset="fast")
        viewer.session.wait()
        assert (viewer.session.store.entry(5).body(0).positions == raw.bodies[0].positions).all()


def test_stills_show_no_motion():
    with serving(DEMO, reading={"rate": 0, "end": 3}) as viewer:
        bodies = frame(viewer, position=2)[0]["bodies"]
        assert bodies and not any("paths" in body for body in bodies)
        assert call(viewer, "plots", display={}, position=2) is None
        with pytest.raises(Refused, match=r"^[^`]*stills[^`]*$"):
            download(viewer, "bvh")


def test_frames_before_a_fault_still_play_and_a_bad_choice_leaves_them(write_clip, tmp_path):
    clip = write_clip(dict.fromkeys(range(9), 2000))
    (clip / "depth/000003.png").write_text("unreadable")
    (tmp_path / "bad.csv").write_text("frame,time,person,joint,x,y,z\noops\n")
    with serving(clip, folder=tmp_path) as viewer:
        with pytest.raises(Refused, match="line 2"):
            call(viewer, "open", kind="file", name="bad.csv")
        assert "000003.png" in call(viewer, "state")["failure"]
        assert frame(viewer, seconds=9)[0]["index"] == 2
        names = [download(viewer, "csv", end=end)[0] for end in (0.01, None)]
        assert names == ["clip.csv", "clip-incomplete.csv"]


def test_a_camera_that_failed_can_be_tried_again(monkeypatch):
    camera = MockCamera(monkeypatch)
    with serving("realsense:") as viewer:
        assert frame(viewer)[1], "no points"
        camera.is_plugged = False
        assert "unplugged" in until(lambda: call(viewer, "state")["failure"])
        assert download(viewer, "csv")[1].count(b"\n") > 20
        with pytest.raises(Refused, match="cannot start"):
            call(viewer, "retry")
        camera.is_plugged = True
        call(viewer, "retry")
        assert call(viewer, "state")["failure"] is None


def test_beyond_loopback_no_file_is_listed_opened_or_made(monkeypatch, write_clip, tmp_path):
    MockCamera(monkeypatch)
    write_clip({0: 2000})
    monkeypatch.setattr(ipaddress.IPv4Address, "is_loopback", False)
    with serving("realsense:", folder=tmp_path) as viewer:
        for name, arguments in [
            ("folder", {"path": ""}),
            ("open", {"kind": "file", "name": "clip"}),
            ("record", {"on": True}),
        ]:
            with pytest.raises(Refused, match="opens and makes no files"):
                call(viewer, name, **arguments)
        assert call(viewer, "cameras") == []
        with pytest.raises(Refused, match="no camera"):
            call(viewer, "open", kind="camera", name="realsense")


def test_tracks_that_were_smoothed_offline_get_no_errors_and_no_tells(command, tmp_path):
    causal = write_tracks(tmp_path / "a.csv", {0: [exercising(n / 30) for n in range(20)]})
    assert command("convert", causal, "--smooth", "offline", "-o", tmp_path / "b.csv").code == 0
    tells = SimpleNamespace(
        outcomes=["kick"], call=None, observe=lambda *_: {"kick": 0.9}, reset=lambda: None
    )
    for path, is_judged in (causal, True), (tmp_path / "b.csv", False):
        with serving(path, tells=tells) as viewer:
            figures = call(viewer, "plots", display={}, position=19)
            (body,) = frame(viewer, position=19)[0]["bodies"]
        shown = "errors" in figures, bool(body["chances"]), not figures["isOffline"]
        assert shown == (is_judged,) * 3


def test_the_report_marks_each_transfer_and_each_repetition_once(tmp_path):
    with serving(write_exercises(tmp_path / "gym.csv")) as viewer:
        report, saved = json.loads(call(viewer, "report")[1]), download(viewer, "report")
    assert (report["name"], report["html"].encode()) == saved
    assert [mark["label"] for mark in report["marks"]] == ["up", "1", "2"]
    middles = [(mark["first"] + mark["last"]) / 2 for mark in report["marks"]]
    assert middles == pytest.approx([1.5, 4, 7], abs=0.1)
