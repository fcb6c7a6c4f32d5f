"""`bonecast view` and `bonecast demo`, up to where a browser would take over."""

import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.request import url2pathname

import numpy as np
import pytest

from bonecast.cli.view import DEMO
from bonecast.sources.rig.file import RigCamera, write_rig
from bonecast.viewer.app import Viewer
from tests.helpers.viewer_pages import PATIENCE, MockCamera, Refused, call


@pytest.fixture
def interrupt(monkeypatch):
    """Presses Ctrl-C once the viewer runs, and a condition on it holds."""

    def when(condition):
        def run_until(viewer):
            def rest(seconds):
                if condition(viewer):
                    raise KeyboardInterrupt
                assert time.monotonic() < deadline
                time.sleep(0.01)

            deadline = time.monotonic() + PATIENCE
            monkeypatch.setattr("bonecast.viewer.app.sleep", rest)
            run(viewer)

        run = Viewer.run
        monkeypatch.setattr(Viewer, "run", run_until)

    return when


@pytest.mark.parametrize("has_browser", [True, False])
def test_the_demo_says_where_it_plays_and_gives_the_browser_no_secret_as_an_argument(
    command, interrupt, monkeypatch, has_browser
):
    opened, urls = [], []

    def open_page(url):
        link = Path(url2pathname(url.removeprefix("file:")))
        mode = link.parent.stat().st_mode
        opened.extend([url, link, link.read_text(), mode, threading.current_thread()])
        return has_browser

    def has_been_visited(viewer):
        urls.append(viewer.server.url)
        return opened and call(viewer, "state")["count"] and not opened[-1].is_alive()

    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.setattr("webbrowser.open", open_page)
    interrupt(has_been_visited)
    result = command("demo", "--port", 0)
    (argument, link, content, mode, _), url = opened, urls[0]
    assert (result.code, result.out, url.startswith("http://127.0.0.1:")) == (0, "", True)
    assert (url.partition("=")[2] in argument, url in content) == (False, True)
    assert (sys.platform == "win32" or mode & 0o077 == 0, link.exists()) == (True, False)
    assert f"Showing demo at {url}" in result.err
    assert (f"No browser could be opened; open {url}" in result.err) != has_browser


def test_a_source_that_fails_midway_is_reported_once(command, interrupt, write_clip):
    clip = write_clip(dict.fromkeys(range(5), 2000))
    (clip / "depth/000003.png").write_text("unreadable")
    failures = []

    def has_been_told(viewer):
        failures.append(call(viewer, "state")["failure"] or "")
        return sum("000003.png" in failure for failure in failures) > 2

    interrupt(has_been_told)
    result = command("view", clip, "--port", 0, "--no-browser")
    (error,) = result.err.splitlines()[1:]
    assert (result.code, error.startswith("error: "), "000003.png" in error) == (1, True, True)


def test_with_no_source_the_page_chooses_and_gets_errors_in_flags(
    command, interrupt, write_clip, monkeypatch, tmp_path
):
    (write_clip({0: 2000}, name="bare") / "camera.json").unlink()
    write_clip({0: 2000, 1: 2000, 2: 2000})
    monkeypatch.chdir(tmp_path)

    def choose(viewer):
        assert call(viewer, "state")["source"] == 0
        with pytest.raises(Refused, match="give --camera"):
            call(viewer, "open", kind="file", name="bare")
        call(viewer, "open", kind="file", name="clip")
        assert call(viewer, "state")["total"] == 2
        return True

    interrupt(choose)
    result = command("view", "--end", 0.15, "--port", 0, "--no-browser")
    assert (result.code, result.err.startswith("Showing the start page at http://")) == (0, True)


def test_a_rigs_file_is_a_source(command, interrupt, write_clip, tmp_path):
    cameras = [RigCamera(str(write_clip({0: 2000}, name=name)), time_offset=0) for name in "ab"]
    write_rig(tmp_path / "two.json", [np.eye(4)] * 2, cameras)
    interrupt(lambda viewer: len(viewer.session.playback.poses) == 2)
    assert command("view", tmp_path / "two.json", "--port", 0, "--no-browser").code == 0
    assert command("render", tmp_path / "two.json", "-o", tmp_path / "a.png").code == 0


@pytest.mark.parametrize("source", [[], ["realsense"]])
@pytest.mark.parametrize("flags", [[], ["--color"]])
def test_a_cameras_colour_stays_off_unless_it_is_asked_for(
    command, interrupt, monkeypatch, source, flags
):
    MockCamera(monkeypatch)

    def watch(viewer):
        call(viewer, "open", kind="camera", name="realsense")
        assert call(viewer, "state")["hasColor"] == bool(flags)
        assert call(viewer, "constants")["display"]["layer"] == ("color" if flags else "depth")
        return True

    interrupt(watch)
    assert command("view", *source, *flags, "--port", 0, "--no-browser").code == 0


def test_a_busy_port_is_one_line(command):
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = command("demo", "--port", other.getsockname()[1], "--no-browser")
    assert (result.code, result.err.count("\n"), "is in use" in result.err) == (1, 1, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["empty.csv", "--start", 1], "holds tracks, not depth"),
        (["empty.csv", "--far", 2], "holds tracks, not depth"),
        (["empty.csv", "--smooth", 1], "holds tracks, not depth"),
        ([DEMO, "--zone", "1,2"], "give XMIN,XMAX"),
        (["absent.mkv"], "does not exist"),
        ([DEMO, "--smooth", "offline"], "is for 'bonecast track'"),
        ([DEMO, "--color"], "has no colour"),
        ([DEMO, "--gesture", "empty.csv"], "gestures learn"),
        ([DEMO, "--threads", 0], "threads is 0"),
    ],
)
def test_bad_input_is_one_line(command, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.csv").write_text("frame,time,person,joint,x,y,z\n")
    result = command("view", *arguments, "--port", 0, "--no-browser")
    assert (result.code, result.err.count("\n"), message in result.err) == (1, 1, True)


def test_tracking_imports_no_viewer_and_rendering_no_server(tmp_path):
    program = """if True:
        import sys
        from bonecast.cli import app
        for name, output in ("track", "a.csv"), ("render", "a.png"):
            app([name, sys.argv[1], "--end", "0.05", "-o", output], standalone_mode=False)
            print(*(name in sys.modules for name in ("bonecast.viewer.app", "bonecast.viewer")))
    """
    run = [sys.executable, "-c", program, DEMO]
    result = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["False False", "False True"]


def test_the_demo_is_saved_whole_and_replaces_nothing(command, tmp_path):
    assert command("demo", "--save", tmp_path / "clip").code == 0
    for name in ("camera.json", "joints.csv", "depth/000089.png"):
        assert (tmp_path / "clip" / name).read_bytes() == (DEMO / name).read_bytes()
    again = command("demo", "--save", tmp_path / "clip")
    assert again.code == 1 and "exists already" in again.err
