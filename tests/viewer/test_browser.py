"""The page in Chromium, and its main uses in Firefox too. Run with `-m browser`."""

import re
import shutil
import threading
from base64 import b64decode
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from io import BytesIO
from time import sleep
from types import SimpleNamespace

import numpy as np
import pytest
from numba.core.event import trigger_event
from PIL import Image

import bonecast
from bonecast.cli.view import _browse
from bonecast.detection.presets import PRESETS
from bonecast.drawing.palette import JOINT_COLOURS, PEOPLE
from bonecast.events import read_zones
from bonecast.forecast.predictor import METHODS
from bonecast.forecast.tells.model import CUES, TellModel
from bonecast.geometry import rigid
from bonecast.scene.body import SavedHandsAndHead
from bonecast.scene.scene import Event
from bonecast.sources.rig.file import RigCamera, write_rig
from bonecast.viewer.playback import SavedPlayback
from bonecast.viewer.predictions import Predictions
from tests.helpers.demo_clip import DEMO
from tests.helpers.viewer_pages import (
    PATIENCE,
    ZIGZAG,
    MockCamera,
    Performer,
    call,
    hold_back,
    serving,
    until,
    write_acted,
    write_colored,
    write_exercises,
    write_travelling,
)
from tests.helpers.walkers import exercising, joints, write_tracks

pytestmark = pytest.mark.browser
in_both = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)

(HAND,) = JOINT_COLOURS[joints("right_hand")]
BRIGHT, ZONE, OCCUPIED = (238, 241, 247), (190, 205, 240), (255, 224, 102)
CAMERA, TRAIL = (169, 183, 212), (214, 170, 255)
# The least size of any text, and its least contrast with what lies behind it.
LEGIBILITY = """() => {
  const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const light = (colour) => 0.05 + [0.2126, 0.7152, 0.0722].reduce(
    (sum, share, n) => sum + share * ((channels(colour)[n] / 255 + 0.055) / 1.055) ** 2.4, 0);
  const behind = (element) => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? behind(element.parentElement) : colour;
  };
  const hasText = (element) => [...element.childNodes].some((node) => node.data?.trim());
  const texts = [...document.body.querySelectorAll("*")].filter(hasText).map((element) => {
    const style = getComputedStyle(element);
    const ink = element.ownerSVGElement ? style.fill : style.color;
    const ratio = light(ink) / light(behind(element));
    return [parseFloat(style.fontSize), Math.max(ratio, 1 / ratio)];
  });
  return [0, 1].map((column) => Math.min(...texts.map((text) => text[column])));
}"""


@pytest.fixture(scope="module")
def launch():
    """Gives the system's own browser of a name, which is started once."""
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:

        @cache
        def launched(name):
            if not (path := shutil.which(name)):
                pytest.skip(f"{name} is not on the PATH")
            if name == "firefox":
                return playwright.firefox.launch(channel="moz-firefox", executable_path=path)
            return playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])

        yield launched


@pytest.fixture
def browser(launch, request):
    return launch(getattr(request, "param", "chromium"))


@pytest.fixture
def opened(browser):
    """Opens a viewer's page, which must log no error, and ask for nothing but the viewer's own."""

    @contextmanager
    def open_page(viewer, width=960, height=780):
        asked, errors, url = [], [], viewer.server.url.partition("?")[0]
        with viewer, browser.new_context(viewport={"width": width, "height": height}) as context:
            context.set_default_timeout(1000 * PATIENCE)
            context.on("request", lambda request: asked.append(request.url))
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error.stack))
            page.on("console", lambda line: errors.append(line.text))
            page.goto(viewer.server.url)
            yield page
        assert [error for error in errors if "Failed to load resource" not in error] == []
        assert asked
        assert [to for to in asked if not to.removeprefix("blob:").startswith(url)] == []

    return open_page


@pytest.fixture
def walk(tmp_path):
    """Two seconds of person 0 walking to the left. Person 8 stands at the right for the second."""
    poses = [exercising(n / 30) + np.array([-0.5 - n / 50, 0, 0]) for n in range(61)]
    people = {0: poses, 8: [exercising(0) + np.array([0.8, 0, 0.5])] * 61}
    lines = write_tracks(tmp_path / "walk.csv", people).read_text().splitlines()
    kept = [line for line in lines if not re.match(r"[12]?\d,[^,]*,8,", line)]
    (tmp_path / "walk.csv").write_text("\n".join(kept))
    return tmp_path / "walk.csv"


def canvas(page, name="stage"):
    """Its pixels, once it has been drawn."""
    read = """async (id) => {
      await new Promise(requestAnimationFrame);
      return document.getElementById(id).toDataURL();
    }"""
    png = b64decode(page.evaluate(read, name).partition(",")[2])
    return np.array(Image.open(BytesIO(png)).convert("RGB"))


def where(page, colour):
    """The rows and columns of the 3D view's pixels that have this colour."""
    return np.nonzero(np.abs(canvas(page).astype(int) - colour).max(axis=-1) < 12)


def shows(page, text):
    page.get_by_text(text, exact=isinstance(text, str)).filter(visible=True).first.wait_for()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def go_to(page, seconds, frame):
    page.get_by_label("Go to (s)").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(f"{seconds}\n")
    shows(page, f"Frame {frame}")


def download(page, kind):
    page.get_by_label("What").select_option(kind)
    with page.expect_download() as started:
        press(page, "Save")
    return started.value


def test_the_page_explains_and_draws_predictions_that_the_controls_change(opened, walk):
    name = "<img src=x onerror=fail()>"
    zeros = np.zeros((20, CUES, 2))
    TellModel((name, "kick"), zeros[..., 0], zeros).save(walk.with_name("tells.npz"))
    tells = bonecast.Tells(walk.with_name("tells.npz"))
    viewer = serving(walk.rename(walk.with_stem(name)), paused=True, tells=tells)
    with opened(viewer, 1280, 700) as page:
        shows(page, f"0: {name}")
        shows(page, re.compile("Predicted path of a joint, next 0.3 s"))
        assert page.title() == f"{name}.csv - Bonecast"

        page.get_by_label("Follow people").uncheck()
        page.get_by_label("Horizon").fill("0")
        go_to(page, 0.2, 6)
        bare = len(where(page, HAND)[0])
        page.get_by_label("Horizon").fill("0.5")
        until(lambda: len(where(page, HAND)[0]) > bare + 3)
        for switch in ("Ghost", "Uncertainty"):
            before = canvas(page)
            page.get_by_label(switch).check()
            until(lambda: (canvas(page) != before).any(axis=-1).sum() > 1000)  # noqa: B023
            page.get_by_label(switch).uncheck()
            until(lambda: (canvas(page) == before).all())  # noqa: B023
        page.get_by_label("Method", exact=True).select_option("still")
        until(lambda: len(where(page, HAND)[0]) == bare)

        for method, decay in [("ewma", "20"), ("damped", "40"), ("ewma", "5")]:
            page.get_by_label("Method", exact=True).select_option(method)
            assert page.get_by_label("Decay").input_value() == decay
            page.get_by_label("Decay").fill("5")


@in_both
def test_time_can_be_stepped_and_a_frame_keeps_its_figures(opened, walk):
    with opened(serving(walk, paused=True)) as page:
        go_to(page, 1.5, 45)
        shows(page, re.compile("made from 0.00 to 1.20 s"))
        errors, angle = page.locator("#errors"), page.get_by_role("img", name="Angle plot")
        figures, curve = errors.inner_text(), angle.inner_html()
        assert re.findall("[a-z_]+(?=\n)", figures.replace(" cm", "")) == [*METHODS]

        page.get_by_role("slider", name="Time").press("ArrowLeft")
        shows(page, "Frame 44")
        shows(page, re.compile("made from 0.00 to 1.17 s"))
        press(page, "Forward")
        shows(page, re.compile("made from 0.00 to 1.20 s"))
        assert (errors.inner_text(), angle.inner_html()) == (figures, curve)
        page.get_by_role("combobox", name="Angle").select_option("left_elbow")
        until(lambda: angle.inner_html() != curve)

        stays = page.get_by_label("Who is present when").get_by_role("listitem")
        titles = [stay.get_attribute("title") for stay in stays.all()]
        assert titles[:2] == ["Person 0, 0.00 s to 2.00 s", "Person 8, 1.00 s to 2.00 s"]
        stays.nth(1).click(position={"x": 2, "y": 5})
        shows(page, "Frame 30")

        page.get_by_label("Speed").select_option("4")
        press(page, "Play")
        page.wait_for_function("() => document.getElementById('time').value < 0.9")  # started over
        shows(page, re.compile(r"\d+ fps, \d+ shown"))


def test_every_width_is_usable_and_frames_the_people_mirrored_or_not(opened, walk):
    with opened(serving(walk, paused=True), 1280, 800) as page:
        go_to(page, 2, 60)
        for width in (1280, 800, 600, 390):
            page.set_viewport_size({"width": width, "height": 800})
            is_mirrored = width in (800, 390)
            page.get_by_label("Mirror").set_checked(is_mirrored)
            box = page.locator("#stage").bounding_box()
            assert box["width"] * box["height"] > 0.4 * width * 800
            plots = page.locator("#plots").bounding_box()
            assert width < 1280 or plots["y"] + plots["height"] <= 800
            assert page.evaluate("document.documentElement.scrollWidth") == width

            def is_framed(box=box, is_mirrored=is_mirrored):
                first, second = (where(page, colour) for colour in PEOPLE[:2])
                rows, columns = np.hstack([first, second])
                return (
                    min(len(first[0]), len(second[0])) > 100
                    and (first[1].mean() > second[1].mean()) == is_mirrored
                    and 5 < columns.min() < columns.max() < box["width"] - 5
                    and 5 < rows.min() < rows.max() < box["height"] - 5
                )

            until(is_framed)
        size, contrast = page.evaluate(LEGIBILITY)
        assert (size >= 13, contrast >= 4.5) == (True, True)
        outline = page.locator("body").aria_snapshot()
        assert 'slider "Horizon"' in outline
        assert not re.findall(
            r'- (?:slider|combobox|checkbox|spinbutton|button|img)(?! ").*', outline
        )


def test_hands_events_and_a_rigs_cameras_are_drawn(opened, walk, monkeypatch):
    scenes = SavedPlayback.scenes

    def with_hands(*arguments):
        for scene in scenes(*arguments):
            chance = (np.nan, 0.1, 0.9)[min(scene.index, 2)]
            hands = SavedHandsAndHead(np.full(2, chance), np.full(4, np.nan))
            body = replace(scene.bodies[0], positions=exercising(0), hands_and_head=hands)
            events = [Event("wave", 0, hand="left")] * (scene.index == 15)
            yield scene.replace(bodies=[body], events=events)

    monkeypatch.setattr(SavedPlayback, "scenes", with_hands)
    viewer = serving(walk, paused=True)
    viewer.session.playback.poses = [rigid.compose(np.eye(3), (x, 0, 1)) for x in (-2, 2)]
    with opened(viewer) as page:
        shows(page, "Frame 0")
        columns = where(page, CAMERA)[1]
        assert min((columns < 220).sum(), (columns > 420).sum()) > 30
        page.get_by_label("and cameras").uncheck()
        until(lambda: len(where(page, CAMERA)[0]) < 30)
        marks = [len(where(page, BRIGHT)[0])]
        for index in (1, 2):
            press(page, "Forward")
            shows(page, f"Frame {index}")
            marks.append(len(where(page, BRIGHT)[0]))
        unknown, opened_, closed = marks
        assert unknown + 30 < opened_ < closed - 30
        shows(page, "Open and closed hand")
        unlabelled = len(where(page, PEOPLE[0])[0])
        page.get_by_title("Person 0, 0.50 s: wave (left)").click()
        until(lambda: len(where(page, PEOPLE[0])[0]) > unlabelled + 100)


def test_a_zone_is_placed_in_the_3d_view_and_saved(opened):
    with opened(serving(DEMO, reading={"end": 0.3}, paused=True)) as page:
        go_to(page, 0.2, 6)
        page.get_by_label("Points").uncheck()
        page.locator("summary", has_text="Zones").click()
        press(page, "Add a zone")
        least, greatest = (page.get_by_label(f"{end} x") for end in ("Least", "Greatest"))

        def drag(place, pixels):
            """Gives the zone's x before and after."""
            before, box = (
                [float(end.input_value()) for end in (least, greatest)],
                stage.bounding_box(),
            )
            x, y = box["x"] + float(place[1]), box["y"] + float(place[0])
            page.mouse.move(x, y)
            page.mouse.down()
            page.mouse.move(x + pixels, y)
            with page.expect_response("**/zones?*"):
                page.mouse.up()
            return before, [float(end.input_value()) for end in (least, greatest)]

        stage = page.locator("#stage")
        handles = np.array(until(lambda: len((found := where(page, ZONE))[0]) > 400 and found))
        before, after = drag(handles[:, handles[1].argmax()] - (0, 5), 40)
        assert (after[0] == before[0], after[1] > before[1] + 0.1) == (True, True)
        before, after = drag(np.array(where(page, ZONE)).mean(axis=1), 30)
        assert after[0] - before[0] == pytest.approx(after[1] - before[1])
        assert after[0] > before[0] + 0.1

        for field, text in [(page.get_by_label("Name"), "<i>stage"), (least, "")]:
            field.fill(text)
            with page.expect_response("**/zones?*"):
                field.press("Enter")
        page.get_by_title(re.compile(r"Person 0, .*: zone enter \(<i>stage\)")).wait_for()
        until(lambda: len(where(page, OCCUPIED)[0]) > 400)
        with page.expect_download() as started:
            press(page, "Save zones")
        (zone,) = read_zones(started.value.path())
        assert (zone.name, zone.x) == ("<i>stage", (-np.inf, after[1]))


@in_both
def test_a_slow_source_shows_its_progress_and_the_playhead_waits(opened, walk, monkeypatch):
    may_go_on = hold_back(monkeypatch, 10, SavedPlayback)
    viewer = serving(paused=True)
    viewer.show(lambda: SavedPlayback(walk))
    with opened(viewer) as page:
        page.get_by_role("progressbar", name="Tracking").wait_for()
        go_to(page, 1, 9)
        shows(page, "(waiting)")
        shows(page, "Waiting for 1.00 s. Tracking has reached 0.3 s.")
        may_go_on.set()
        shows(page, "Frame 30")
        page.get_by_role("progressbar").wait_for(state="hidden")

        press(page, "Play")
        viewer.server.stop()
        shows(page, re.compile("The viewer has stopped"))
        shows(page, "(stopped)")
        box, before = page.locator("#time").bounding_box(), page.locator("#time").input_value()
        page.mouse.click(box["x"] + 20, box["y"] + 8)
        page.keyboard.press("ArrowRight")
        assert page.locator("#time").input_value() == before


@in_both
def test_a_diamond_leads_to_its_own_frame_and_is_named(opened, walk, monkeypatch):
    scenes, names = SavedPlayback.scenes, {7: "grab", 8: "release", 31: "jump", 58: "fall"}

    def with_events(*arguments):
        for scene in scenes(*arguments):
            yield scene.replace(
                events=[Event(names[scene.index], 0)] if scene.index in names else []
            )

    monkeypatch.setattr(SavedPlayback, "scenes", with_events)
    with opened(serving(walk, paused=True), 390, 800) as page:  # where the first two overlap
        shows(page, "Frame 0")
        for index, name in names.items():
            title = f"Person 0, {index / 30:.2f} s: {name}"
            page.get_by_title(title).click(force=True)
            shows(page, f"Frame {index}")
            shows(page, title)


@in_both
def test_a_seek_outlasts_tracking_that_advances_or_starts_over(opened, walk, monkeypatch):
    scenes = SavedPlayback.scenes

    def steadily(*arguments):
        for scene in scenes(*arguments):
            sleep(0.03)
            yield scene

    monkeypatch.setattr(SavedPlayback, "scenes", steadily)
    viewer = serving(paused=True)
    viewer.show(lambda: SavedPlayback(walk))
    with opened(viewer) as page:
        go_to(page, 1.93, 58)
        call(viewer, "retrack", smoothing=0, preset="default")
        page.get_by_label("Ghost").check()  # perhaps before the page has heard of that
        until(lambda: viewer.session.run.is_over and page.wait_for_timeout(1200) is None)
        shows(page, "Frame 58")
        assert page.get_by_label("Go to (s)").input_value() == "1.933"


@in_both
def test_the_arrows_step_after_any_control_is_used(opened, walk):
    with opened(serving(walk, paused=True)) as page:
        go_to(page, 0.03, 1)
        method = page.get_by_label("Method", exact=True)
        uses = [page.get_by_label(name).click for name in ("Ghost", "Horizon", "3D view. Arrow")]
        for index, use in enumerate([lambda: None, *uses, method.focus], 2):
            use()
            page.keyboard.press("ArrowRight")
            shows(page, f"Frame {index}")
        assert method.input_value() == "learned"
        page.keyboard.press("Shift+Tab")
        before = float(page.get_by_label("Horizon").input_value())
        page.keyboard.press("ArrowRight")
        assert float(page.get_by_label("Horizon").input_value()) > before


def test_plots_mark_what_is_inferred_and_the_key_has_what_is_drawn(opened, walk, monkeypatch):
    scenes = SavedPlayback.scenes

    def with_a_hidden_hand(*arguments):
        for scene in scenes(*arguments):
            seen = np.arange(20) != joints("right_hand")[0]
            yield scene.replace(bodies=[replace(body, seen=seen) for body in scene.bodies])

    monkeypatch.setattr(SavedPlayback, "scenes", with_a_hidden_hand)
    with opened(serving(walk, paused=True)) as page:
        go_to(page, 1.5, 45)
        shows(page, re.compile("Errors show once the camera sees person 0's right hand"))
        shows(page, "of person 0")
        plot = page.get_by_role("img", name="Joint plot, up")
        seen, inferred = (plot.locator(f".tracked.{kind}") for kind in ("seen", "inferred"))
        assert (seen.get_attribute("d"), inferred.get_attribute("d") > "") == ("", True)
        _, value, high, low, *_ = plot.locator("text").all_text_contents()
        assert float(low) <= float(re.fullmatch(r"inferred (\S+) m", value)[1]) <= float(high)

        dots = [dot.get_attribute("fill") for dot in page.locator("#key-right circle").all()]
        assert "rgb({} {} {} / 1)".format(*HAND) in dots
        for switch, words in ("Ghost", "Ghost, in"), ("Uncertainty", "90% sure"):
            assert words not in page.locator("#key").inner_text()
            page.get_by_label(switch).check()
            assert words in page.locator("#key").inner_text()


def test_a_first_run_says_that_it_is_compiling(opened, walk, monkeypatch):
    may_go_on, scene = threading.Event(), Predictions.scene

    def compiling(*arguments):
        with trigger_event("numba:compile", {"dispatcher": SimpleNamespace(py_func=compiling)}):
            assert may_go_on.wait(PATIENCE)
        monkeypatch.setattr(Predictions, "scene", scene)
        return scene(*arguments)

    monkeypatch.setattr(Predictions, "scene", compiling)
    with opened(serving(walk)) as page:
        shows(page, re.compile("^Compiling"))
        shows(page, "(loading)")
        shows(page, "Waiting for the first frame.")
        may_go_on.set()
        page.get_by_text("Compiling").wait_for(state="hidden")


def test_a_download_can_be_cancelled_or_left_running_and_the_next_starts_fresh(
    opened, walk, monkeypatch
):
    MockCamera(monkeypatch).is_plugged = False
    may_go_on = hold_back(monkeypatch, 10, SavedPlayback)
    shutil.copy(walk, walk.with_stem("other"))
    with opened(serving(folder=walk.parent, paused=True)) as page:
        press(page, "walk.csv saved tracks")
        press(page, "Download")
        page.get_by_label("Who", exact=True).select_option("0")
        page.get_by_label("From (s)").fill("1")
        for button in ("Save", "Cancel"):
            press(page, button)
        shows(page, "Cancelled.")
        for button in ("Save", "Close", "Open", "other.csv saved tracks", "Download"):
            press(page, button)
        fields = [page.get_by_label(name, exact=True) for name in ("Who", "From (s)")]
        assert [field.input_value() for field in fields] == ["", ""]
        with page.expect_download() as started:
            may_go_on.set()
        shows(page, "Saved walk.csv.")
        assert bonecast.read_tracks(started.value.path())[0].frames.tolist() == [*range(30, 61)]


def test_a_zones_bounds_apply_once_both_are_right(opened):
    viewer = serving(DEMO, reading={"end": 0.2}, paused=True)
    with opened(viewer) as page:
        page.locator("summary", has_text="Zones").click()
        press(page, "Add a zone")
        before = until(lambda: page.wait_for_timeout(1) or viewer.session.watch_log.zones)
        least, greatest = (page.get_by_label(f"{end} x") for end in ("Least", "Greatest"))
        for text, fault in ("0.1-", "is not a number"), ("2", "the first x the smaller"):
            least.fill(text)
            least.press("Tab")
            page.locator("fieldset").get_by_text(fault).wait_for()
            assert page.get_by_role("button", name="Save zones").is_disabled()
        assert viewer.session.watch_log.zones == before
        greatest.fill("3,5")
        with page.expect_response("**/zones?*"):
            greatest.press("Enter")
        assert (viewer.session.watch_log.zones[0].x, page.get_by_role("alert").count()) == (
            (2, 3.5),
            0,
        )
        page.get_by_label("Name").fill("")
        page.keyboard.press("Enter")
        page.locator("fieldset").get_by_text("a zone is called").wait_for()


@in_both
def test_a_reload_keeps_the_page_as_it_was_and_back_stays_in_it(opened, walk, monkeypatch):
    MockCamera(monkeypatch).is_plugged = False
    with opened(serving(folder=walk.parents[1])) as page:
        press(page, f"{walk.parent.name} folder")
        press(page, "walk.csv saved tracks")
        shows(page, re.compile("Frame [1-9]"))
        for button in ("Open", "Go back"):
            press(page, button)
        shows(page, re.compile(r"\d+ fps"))
        go_to(page, 1.5, 45)
        page.get_by_label("Method", exact=True).select_option("ewma")
        page.get_by_label("Decay").fill("7")
        page.get_by_role("combobox", name="Person").select_option("8")
        page.get_by_label("Ghost").check()
        page.locator("#stage").press("ArrowUp")
        shows(page, "of person 8")
        picture, plots = canvas(page), page.locator("#plotted").inner_html()

        page.reload()
        shows(page, "Frame 45")
        assert page.get_by_label("Decay").input_value() == "7"
        page.evaluate("history.back()")
        shows(page, "saved tracks")
        page.evaluate("history.forward()")
        until(lambda: page.locator("#plotted").inner_html() == plots)
        until(lambda: np.array_equal(canvas(page), picture))


def test_a_phone_opens_zones_and_a_rig_and_sees_a_refusal_far_down_the_list(
    opened, write_clip, tmp_path, monkeypatch
):
    MockCamera(monkeypatch).is_plugged = False
    cameras = [RigCamera(str(write_clip({0: 2000}, name=name)), time_offset=0) for name in "ab"]
    write_rig(tmp_path / "rig.json", [np.eye(4)] * 2, cameras)
    (tmp_path / "stage.toml").write_text("[zones.stage]\nx = [-1, 1]")
    for n in range(30):
        (tmp_path / f"take{n:02}.mkv").write_text("nothing")
    viewer = serving(folder=tmp_path)
    with opened(viewer, 390, 700) as page:
        press(page, "take29.mkv recording")
        shows(page, re.compile("take29.mkv.*;"))
        assert page.evaluate("scrollY") > 700 > page.locator("#alert").bounding_box()["y"] >= 0
        press(page, "stage.toml saved zones")
        shows(page, re.compile("The zones of stage.toml apply"))
        press(page, "rig.json rig of cameras")
        shows(page, "and cameras")
        assert (page.evaluate("scrollY"), viewer._watched[0].name) == (0, "stage")


@in_both
def test_the_file_that_a_browser_is_given_leads_to_the_page(browser, walk, monkeypatch):
    with serving(walk, paused=True) as viewer, browser.new_page() as page:
        monkeypatch.setenv("DISPLAY", ":0")
        monkeypatch.setattr("webbrowser.open", lambda url: page.goto(url, wait_until="commit") or 1)
        _browse(viewer.server)
        shows(page, "Frame 0")


def test_the_start_page_opens_recordings_and_says_when_nobody_is_there(
    opened, write_clip, command, tmp_path, monkeypatch
):
    MockCamera(monkeypatch).is_plugged = False
    clip = write_clip({0: 2000}, name="takes/<b>empty")
    assert command("track", clip, "-o", tmp_path / "takes/empty.csv").code == 0
    (tmp_path / "takes/broken.mkv").write_text("nothing")
    with opened(serving(folder=tmp_path)) as page:
        shows(page, re.compile("None is connected"))
        press(page, "takes folder")
        press(page, "broken.mkv recording")
        page.get_by_role("alert").get_by_text("broken.mkv").wait_for()
        press(page, "<b>empty depth clip")
        shows(page, "There is one frame, so nothing plays, and nobody was found in it.")
        shows(page, "Nobody was found, so there is nothing to plot.")
        assert page.get_by_role("button", name="Play").is_disabled()
        press(page, "Open")
        press(page, "empty.csv saved tracks")
        shows(page, re.compile("Nobody was found: this file has no rows"))


def test_the_demo_shows_each_layer_tracks_again_and_downloads(opened, monkeypatch):
    MockCamera(monkeypatch).is_plugged = False
    viewer = serving(paused=True, folder=DEMO.parent)
    with opened(viewer) as page:
        page.locator("#demo").click()
        go_to(page, 0.1, 3)
        with_points = canvas(page)
        page.get_by_label("Points").uncheck()
        until(lambda: (canvas(page) != with_points).any(axis=-1).mean() > 0.2)
        for layer in ("parts", "probability", "index"):
            before = canvas(page, "picture")
            page.get_by_label("Layer").select_option(layer)
            until(lambda: (canvas(page, "picture") != before).any())  # noqa: B023

        before = canvas(page)
        page.locator("summary", has_text="Tracking").click()
        shows(page, "skeletons")
        page.get_by_label("Smoothing").fill("0")
        until(lambda: not np.array_equal(canvas(page), before))
        assert page.get_by_label("Preset").locator("option").all_inner_texts() == [*PRESETS]
        page.get_by_label("Preset").select_option("fast")
        until(lambda: viewer.session.settings.preset == "fast" and page.wait_for_timeout(1) is None)
        page.locator("#note").wait_for(state="hidden")
        shows(page, "Frame 3")
        assert viewer.session.settings.smoothing == 0

        press(page, "Download")
        page.get_by_label("Who", exact=True).select_option("1")
        page.get_by_label("From (s)").fill("0.1")
        saved = download(page, "csv")
        assert saved.suggested_filename == "demo.csv"
        assert bonecast.read_tracks(saved.path())[1].frames.tolist() == [3, 4, 5]
        assert Image.open(download(page, "gif").path()).n_frames == 3
        page.get_by_label("From (s)").fill("9")
        press(page, "Save")
        shows(page, re.compile("Not saved: the tracks have no frame"))
        assert np.array_equal(
            Image.open(download(page, "stage").path()).convert("RGB"), canvas(page)
        )
        assert Image.open(download(page, "picture").path()).size == (640, 480)
        press(page, "Close")
        press(page, "Swap views")
        press(page, "Download")
        assert Image.open(download(page, "stage").path()).width == 640


@in_both
def test_a_camera_is_recorded_unplugged_and_returns(opened, monkeypatch, tmp_path):
    camera = MockCamera(monkeypatch)
    with opened(serving(folder=tmp_path), 600, 500) as page:
        press(page, "realsense live camera")
        shows(page, re.compile("live, up to 2 people"))
        press(page, "Record")
        shows(page, re.compile("Recording: [1-9]"))

        camera.is_plugged = False
        shows(page, re.compile("Waiting for the realsense camera"))
        shows(page, "(waiting)")
        last = page.locator("#index").inner_text()
        camera.is_plugged = True
        until(lambda: page.locator("#index").inner_text() != last)
        page.get_by_text("Waiting for").wait_for(state="hidden")

        press(page, "Pause")
        press(page, "Stop recording")
        shows(page, re.compile("Recorded"))
        count, name = re.findall(r"(\d+) frames in the folder (\S+)\.", page.inner_text("#note"))[0]
    with bonecast.open_depth(tmp_path / name) as clip:
        times = [frame.time for frame in clip]
    assert (len(times), np.diff(times).max() > 1.5) == (int(count), True)


def test_a_camera_that_is_not_waited_for_says_why_it_stopped_and_is_tried_again(
    opened, monkeypatch
):
    camera = MockCamera(monkeypatch)
    with opened(serving("realsense:"), 600, 500) as page:
        shows(page, re.compile("Frame [1-9]"))
        camera.is_plugged = False
        shows(page, re.compile("Stopped: the realsense camera was unplugged"))
        shows(page, "(paused)")
        page.get_by_role("slider", name="Time").press("Home")
        until(lambda: page.get_by_label("Go to (s)").input_value() == "0.000")
        camera.is_plugged = True
        press(page, "Try again")
        shows(page, re.compile("live, up to 2 people"))
        assert page.get_by_role("alert").count() == 0


def test_meshes_and_colour_are_drawn_and_colour_is_offered_only_where_there_is_some(
    opened, tmp_path
):
    def count(colour, name="stage"):
        return (np.abs(canvas(page, name).astype(int) - colour).max(axis=-1) < 40).sum()

    viewer = serving(write_colored(tmp_path / "clip"), paused=True)
    with opened(viewer) as page:
        shows(page, "Frame 0")
        red = 255, 0, 0
        assert max(count(red), count(red, "picture")) < 100
        page.get_by_label("in colour").check()
        page.get_by_label("Layer").select_option("color")
        until(lambda: min(count(red), count(red, "picture")) > 10_000)
        page.get_by_label("Points").uncheck()
        until(lambda: count(red) < 100)

        call(viewer, "open", kind="demo")
        page.get_by_label("in colour").wait_for(state="hidden")
        assert page.get_by_label("Layer").input_value() == "depth"
        skin = 0.55 * np.array(PEOPLE[0])
        until(lambda: len(where(page, PEOPLE[0])[0]) and count(skin) < 1500)
        page.get_by_label("Mesh").check()
        until(lambda: count(skin) > 3000)


def test_a_moving_cameras_path_is_drawn(opened, tmp_path):
    with opened(serving(write_travelling(tmp_path / "clip"), paused=True)) as page:
        shows(page, "Frame 0")
        assert (page.locator("#key-trail").is_visible(), len(where(page, TRAIL)[0])) == (False, 0)
        go_to(page, 0.4, 12)
        shows(page, "The camera's path")
        until(lambda: len(where(page, TRAIL)[0]) > 50)


@in_both
def test_a_gesture_is_marked_learned_seen_to_fire_and_saved(opened, browser, tmp_path):
    path = write_acted(tmp_path / "acts.csv", *[ZIGZAG] * 3)
    with opened(serving(path, paused=True)) as page:
        shows(page, "Frame 0")
        page.locator("summary", has_text="Gestures").click()
        page.get_by_label("Call it").fill("zig zag")
        press(page, "Learn")
        shows(page, "Not learned: mark an example first")

        box = page.locator("#marking").bounding_box()
        for share, act in (0.3, page.mouse.down), (0.02, page.mouse.up):
            page.mouse.move(round(box["x"] + share * box["width"]), round(box["y"]) + 9)
            act()
        for start, end in (3.4, 6.7), (9.5, 10):
            for seconds, button in (start, "Start an example here"), (end, "End it here"):
                go_to(page, seconds, round(30 * seconds))
                press(page, button)
        press(page, "Remove 9.50 to 10.00 s")
        assert page.get_by_label("Examples").get_by_role("listitem").count() == 2
        press(page, "Learn")
        shows(page, "Fired 3 times")

        page.get_by_title(re.compile(r"Person 0, [89]\.\d\d s: zig zag")).click(force=True)
        page.locator(".firing", has_text="zig zag, a movement of the right arm").wait_for()
        if browser.browser_type.name == "chromium":  # Playwright sees no download in Firefox
            with page.expect_download() as started:
                press(page, "Save zig zag")
            assert len(bonecast.Gesture.load(started.value.path()).spans) == 2
        press(page, "Forget zig zag")
        page.get_by_title("zig zag").first.wait_for(state="detached")


@in_both
def test_a_gesture_is_performed_on_a_countdown_and_then_fires(opened, tmp_path):
    camera = Performer(write_acted(tmp_path / "a.csv", [ZIGZAG[0]] * 110, ZIGZAG, ZIGZAG))
    viewer = serving()
    viewer.show(lambda: camera)
    with opened(viewer) as page:
        shows(page, "Frame 0")
        page.locator("summary", has_text="Gestures").press("Enter")  # a note may move it any time
        page.get_by_label("Call it").fill("zig zag")
        for _ in range(2):
            page.get_by_label("Takes").press("ArrowDown")
        page.get_by_role("button", name="Start the countdown").press("Enter")
        shows(page, "zig zag: take 1 of 1")
        for index, cue in (45, "2"), (100, "Go!"):
            camera.go_on_to(index)
            page.locator("#cue").get_by_text(cue, exact=True).wait_for()
        camera.go_on_to(220)
        shows(page, "Fired 1 time")
        page.locator("#lesson").wait_for(state="hidden")
        camera.go_on_to(280)
        shows(page, "Fired 2 times")
        camera.go_on_to(281)  # which the page gets after the event is known
        page.locator(".firing").wait_for()


@in_both
def test_the_report_opens_in_the_page_and_its_marks_stay_on_the_timeline(opened, tmp_path):
    viewer = serving(write_exercises(tmp_path / "gym.csv"), paused=True)
    with opened(viewer, 390, 800) as page:
        press(page, "Report")
        shows(page, "2 repetitions and 1 transfer are now on the timeline.")
        is_styled = """() => {
          const { body } = document.querySelector("iframe").contentDocument;
          return body?.textContent.includes("gym.csv") && getComputedStyle(body).maxWidth != "none";
        }"""
        until(lambda: page.evaluate(is_styled))
        press(page, "Close")
        for words in ("sit to stand", "repetition 2 of 2"):
            page.get_by_title(words).click()
            page.locator("#events").get_by_text(words).wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390  # less any scroll bar
        call(viewer, "open", kind="demo")
        page.get_by_title("sit to stand").wait_for(state="detached")
