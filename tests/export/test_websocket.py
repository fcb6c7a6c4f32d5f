"""The WebSocket, with a program and with Chromium as its clients."""

import asyncio
import io
import json
import shutil
import socket
import threading
from contextlib import contextmanager
from time import sleep
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from PIL import Image
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import bonecast
from bonecast import BonecastError, Event, Zone
from bonecast.export.websocket import WebSocketSender, server
from bonecast.export.websocket.server import checked_origins, is_admitted
from bonecast.pipeline import Destinations, track
from tests.helpers.demo_clip import DEMO, demo_frame
from tests.helpers.gestures import STANDING, body_of

PATIENCE = 60


@contextmanager
def client_of(sender, path="/", **options):
    """A connection, and its header."""
    address = sender.url.replace("http", "ws") + path
    with connect(address, proxy=None, open_timeout=PATIENCE, close_timeout=0.1, **options) as one:
        yield one, json.loads(one.recv(PATIENCE))


def frame(index, *events, people=1):
    bodies = [body_of(STANDING + 1 / 3, person) for person in range(people)]
    return bonecast.Scene(bodies=bodies, time=index / 30, index=index, events=list(events))


def test_one_thread_makes_and_closes_the_loop(monkeypatch):
    """As Windows requires."""
    threads = []
    for name in ("__init__", "close"):

        def noted(loop, *args, real=getattr(asyncio.BaseEventLoop, name)):  # noqa: B008
            threads.append(threading.current_thread())
            real(loop, *args)

        monkeypatch.setattr(asyncio.BaseEventLoop, name, noted)
    with WebSocketSender(0):
        pass
    assert threads[0] is threads[-1] is not threading.current_thread()


def test_a_client_gets_what_is_going_on_then_frames_then_the_endings():
    with WebSocketSender(0) as sender:
        assert sender.url.startswith("http://127.0.0.1:")
        sender.add(frame(0, Event("enter", 0), Event("wave", 0, hand="left")))
        with client_of(sender) as (client, header):
            assert header["format"] == "bonecast-tracks"
            assert header["ongoing"] == [{"name": "enter", "person": 0}]
            sender.add(frame(1, Event("jump", 0)))
            message = json.loads(client.recv(PATIENCE))
    assert (message["frame"], message["events"]) == (1, [{"name": "jump", "person": 0}])
    np.testing.assert_array_equal(message["bodies"][0]["positions"], STANDING + 1 / 3)


def test_everybody_leaves_when_it_closes_and_the_port_is_free_again():
    sender = WebSocketSender(0)
    with client_of(sender) as (client, _):
        with sender:
            sender.add(frame(0, Event("enter", 0)))
            client.recv(PATIENCE)
        (last,) = map(json.loads, client)
    assert (last["bodies"], last["events"]) == ([], [{"name": "leave", "person": 0}])
    with WebSocketSender(int(sender.url.rpartition(":")[2])) as again:
        assert again.url == sender.url


def test_a_client_that_does_not_read_holds_nobody_up_and_loses_frames_but_no_event():
    with (
        WebSocketSender(0) as sender,
        client_of(sender, max_queue=1) as (slow, _),
        client_of(sender) as (quick, _),
    ):
        for n in range(150):
            sender.add(frame(n, Event("jump", n), people=20))
            assert json.loads(quick.recv(PATIENCE))["frame"] == n
        messages = []
        while not messages or messages[-1]["frame"] < 149:
            messages.append(json.loads(slow.recv(PATIENCE)))
    assert len(messages) < 100
    assert [event["person"] for one in messages for event in one["events"]] == list(range(150))


def test_a_stuck_client_does_not_keep_it_from_closing():
    sender = WebSocketSender(0)
    with client_of(sender, max_queue=1), sender:
        for n in range(60):
            sender.add(frame(n, people=20))
            sleep(0.002)
    assert not sender._server._thread.is_alive()


def test_the_mask_goes_only_to_those_who_ask():
    scene = bonecast.Tracker().update(demo_frame()[0])
    with WebSocketSender(0) as sender, client_of(sender) as (plain, _):
        sender.add(scene)
        assert "body_index" not in vars(scene)
        with client_of(sender, "/?mask") as (masked, _):
            sender.add(scene)
            masked.recv(PATIENCE)
            mask = np.array(Image.open(io.BytesIO(masked.recv(PATIENCE))))
        assert [type(plain.recv(PATIENCE)) for _ in range(2)] == [str, str]
    np.testing.assert_array_equal(mask == 255, scene.body_index >= 0)
    assert 0.02 < (mask > 0).mean() < 0.3


def test_the_mask_of_indices_tells_people_apart():
    scene = bonecast.Tracker().update(demo_frame()[0])
    with WebSocketSender(0) as sender, client_of(sender, "/?mask=index") as (client, _):
        sender.add(scene)
        client.recv(PATIENCE)
        mask = np.array(Image.open(io.BytesIO(client.recv(PATIENCE))))
    under_chests = [mask[row, column] for column, row in chests(scene)]
    assert (under_chests, np.unique(mask).tolist()) == ([1, 2], [0, 1, 2])


def chests(scene):
    return scene.frame.camera.project([body.positions[1] for body in scene.bodies]).astype(int)


@pytest.mark.parametrize(
    ("origin", "admitted"),
    [
        *[(one, True) for one in ("http://localhost:5173", "http://127.0.0.1", "http://[::1]:80")],
        ("http://192.0.2.1:8765", True),  # the example page, from another machine
        ("https://show.example", True),
        *[(one, False) for one in ("null", "", "file://", "http://192.0.2.2:8765")],
        *[(f"http://{one}", False) for one in ("show.example", "localhost.example", "a@127.0.0.1")],
    ],
)
def test_which_pages_are_admitted(origin, admitted):
    others = checked_origins(["https://Show.example:443/"])
    assert is_admitted(origin, "192.0.2.1:8765", others) == admitted


def test_a_name_that_points_at_this_machine_is_not_its_own():
    assert not is_admitted("http://site.example:8765", "site.example:8765", set())


def test_other_sites_and_one_client_too_many_are_refused(monkeypatch):
    monkeypatch.setattr(server, "MAX_CLIENTS", 1)
    with WebSocketSender(0, origins=["https://show.example"]) as sender:
        with (
            pytest.raises(InvalidStatus, match="403"),
            client_of(sender, origin="https://a.example"),
        ):
            pass
        with (
            client_of(sender, origin="https://show.example"),
            pytest.raises(InvalidStatus, match="503"),
            client_of(sender),
        ):
            pass
        with build_opener(ProxyHandler({})).open(sender.url) as page:
            assert page.headers.get_content_type() == "text/html"


def test_bad_settings_are_named():
    with socket.create_server(("127.0.0.1", 0)) as busy, pytest.raises(BonecastError, match="use"):
        WebSocketSender(busy.getsockname()[1])
    with pytest.raises(BonecastError, match="0 to 65535"):
        WebSocketSender(70000)
    with pytest.raises(BonecastError, match="no path"):
        WebSocketSender(0, origins=["https://show.example/page"])


@contextmanager
def looping_demo(caplog):
    """The address of `track --loop --websocket`, with one zone."""
    stop, zones = threading.Event(), [Zone("<b>room</b>")]

    def progress(done):
        if stop.is_set():
            raise KeyboardInterrupt

    with bonecast.open_depth(DEMO) as demo:
        arguments = [demo, Destinations(websocket=0, loop=True, zones=zones)]
        thread = threading.Thread(target=track, args=arguments, kwargs={"progress": progress})
        thread.start()
        try:
            while thread.is_alive() and "http" not in caplog.text:
                sleep(0.05)
            yield next(word for word in caplog.text.split() if word.startswith("http"))
        finally:
            stop.set()
            thread.join()


@pytest.mark.browser
def test_the_example_page_in_chromium(caplog, tmp_path):
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    covered = """(share) => {
        const { data } = pen.getImageData(0, 0, canvas.width, canvas.height);
        let count = 0;
        for (let n = 3; n < data.length; n += 4) count += data[n] > 0;
        return count > share * data.length / 4 }"""
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page, errors = browser.new_page(), []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: errors.append(error))
        with looping_demo(caplog) as url:
            page.goto(url)
            page.get_by_text("Person 1: zone_enter <b>room</b>").first.wait_for()
            page.wait_for_function(covered, arg=0.005, polling=200)
            assert not page.evaluate(covered, 0.5)
            page.get_by_label("Silhouettes").check()
            page.wait_for_function(covered, arg=0.5, polling=200)
            page.screenshot(path=tmp_path / "page.png")
            page.get_by_text("Person 0: leave").first.wait_for()

            opens = """(url) => new Promise((done) => {
                const socket = new WebSocket(url);
                socket.onopen = () => done(true); socket.onerror = () => done(false) })"""
            assert page.evaluate(opens, url.replace("http", "ws"))
            (tmp_path / "saved.html").write_text("<p>")
            saved = browser.new_page()
            saved.goto((tmp_path / "saved.html").as_uri())
            assert not saved.evaluate(opens, url.replace("http", "ws"))
        page.get_by_text("Waiting for Bonecast").wait_for()
    assert not errors
