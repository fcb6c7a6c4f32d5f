"""Pictures, and the films that `bonecast render` makes of them."""

import signal
import weakref
from dataclasses import replace
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import bonecast
from bonecast.cli.view import DEMO
from bonecast.drawing import LAYERS, draw
from bonecast.drawing.backdrops import brightness
from bonecast.drawing.films import contact_sheet, write_film
from bonecast.drawing.palette import JOINT_COLOURS, NIGHT, PART_COLOURS, PEOPLE, PersonColours
from bonecast.drawing.picture import Look, picture
from bonecast.scene.body import SavedHandsAndHead
from bonecast.scene.scene import Scene
from tests.helpers.demo_clip import demo_frame
from tests.helpers.viewer_pages import body_at
from tests.helpers.walkers import STANDING, exercising, joints, write_tracks

CAMERA = bonecast.Camera.preset("kinect1")
HAND, KNEE, ANKLE = joints("left_hand", "left_knee", "left_ankle")
SHIN = (STANDING[KNEE] + STANDING[ANKLE]) / 2


@pytest.fixture(scope="module")
def scene():
    return bonecast.Tracker().update(next(iter(bonecast.open_depth(DEMO))))


def colour_at(point, body, **look):
    image = picture(Scene(bodies=[body], time=0, index=0), CAMERA, Look(**look))
    return np.array(image.getpixel(tuple(CAMERA.project(point).round().astype(int).tolist())))


def plain(level):
    return lambda: Image.new("RGB", (65, 49), (level, level, level))


def test_bones_have_the_persons_colour_and_are_fainter_where_inferred():
    assert tuple(colour_at(SHIN, body_at(STANDING, id=2))) == PEOPLE[2]
    faint = colour_at(SHIN, body_at(STANDING, id=2, seen=np.arange(20) != ANKLE))
    assert (faint > NIGHT).all()
    assert faint.sum() < 0.6 * sum(PEOPLE[2])


def test_a_line_in_the_joints_colour_reaches_as_far_as_the_horizon():
    body, way = body_at(STANDING, velocity=np.array([1.0, 0, 0])), np.array([0.5, 0, 0])
    tip = STANDING[HAND] + way
    head = colour_at(tip - 0.05 * way, body, ahead=0.5)
    assert head == pytest.approx(JOINT_COLOURS[HAND], abs=25)
    assert tuple(colour_at(tip, body, ahead=0.4)) == NIGHT
    assert tuple(colour_at(SHIN + way, body, ahead=0.5)) == NIGHT
    assert tuple(colour_at(SHIN + way, body, ahead=0.5, ghost=True)) != NIGHT


def test_a_region_is_shaded_as_far_as_the_forecast_is_unsure():
    tracker = bonecast.Tracker()
    *_, scene = map(tracker.update, bonecast.open_depth(DEMO, end=0.2))
    scene, camera = scene.replace(bodies=scene.bodies[:1]), scene.frame.camera
    plain, shaded = (np.array(picture(scene, camera, Look(uncertainty=on))) for on in (0, 1))
    samples = scene.bodies[0].forecast(0.3).sample(500, seed=0).reshape(-1, 3)
    columns, rows = (camera.project(samples) * 640 / camera.width).round().astype(int).T
    is_marked = (plain != shaded).any(axis=-1) | (plain.max(axis=-1) > 200)  # or under a bone
    assert 0.85 < is_marked[rows.clip(0, 479), columns.clip(0, 639)].mean() < 0.995


def test_hands_and_notes_are_drawn_when_asked_for_and_letters_keep_their_size():
    def count(colour, chance=np.nan, **look):
        hands = SavedHandsAndHead(np.full(2, chance), np.full(4, np.nan))
        scene = Scene(bodies=[replace(body_at(STANDING), hands_and_head=hands)], time=0, index=0)
        return (np.array(picture(scene, CAMERA, Look(**look))) == colour).all(axis=-1).sum()

    bright = 238, 241, 247
    assert count(bright, hands=True) == count(bright, 0.9) == 0
    assert 0 < count(bright, 0.1, hands=True) < count(bright, 0.9, hands=True)
    noted = count(PEOPLE[0], notes={0: "wave"})
    assert count(PEOPLE[0]) < noted < count(PEOPLE[0], notes={0: "wave"}, lettering=0.06) - 200


def test_people_in_view_never_share_a_colour_and_keep_their_own():
    rng, colours, before = np.random.default_rng(0), PersonColours(), {}
    for n in range(300):
        staying = [person for person in before if rng.random() < 0.9]
        people = list(dict.fromkeys([*staying, *rng.integers(0, 60, 3).tolist()]))[:20]
        bodies = [body_at(STANDING, id=person) for person in people]
        now = colours.update(Scene(bodies=bodies, time=n / 5, index=n))
        assert len({PEOPLE[colour] for colour in now.values()}) == len(people)
        assert all(now[person] == before[person] for person in staying)
        before = now


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_picture_turns_the_skeletons_with_the_depth(scene, turns, monkeypatch):
    blank = Image.new("RGBA", (1, 1))
    monkeypatch.setattr("bonecast.drawing.picture._label", lambda *_: blank)  # ids stay upright
    straight = np.rot90(np.array(draw(scene), int), -turns)
    rolled = scene.replace(floor=bonecast.Floor(1, 0, (0, 90, 180, -90)[turns]))
    turned = np.array(picture(rolled, scene.frame.camera, Look(upright=True)), int)
    assert (np.abs(straight - turned).max(axis=-1) > 60).mean() < 0.003


def test_joints_that_are_missing_or_behind_the_camera_are_not_drawn():
    positions = -STANDING
    positions[HAND] = np.nan
    image = picture(Scene(bodies=[body_at(positions)], time=0, index=0), CAMERA, Look())
    assert image.getcolors() == [(640 * 480, NIGHT)]


def test_the_mirror_flips_the_skeletons_with_the_depth(scene):
    straight, flipped = (np.array(draw(scene, mirror=flip), int) for flip in (False, True))
    assert np.abs(straight - flipped[:, ::-1]).mean() < 0.1 * np.abs(straight - flipped).mean()


def test_each_layer_shows_its_own_image(scene):
    images = {layer: np.array(draw(scene, layer=layer, width=320)) for layer in LAYERS}
    people, first = scene.parts > 0, scene.body_index == 0
    assert (images["parts"] == PART_COLOURS[scene.parts]).all(axis=-1)[people].mean() > 0.5
    tint = np.multiply(PEOPLE[scene.bodies[0].id], 0.6)
    assert np.median(images["index"][first], axis=0) == pytest.approx(tint, abs=1)
    red = np.array(
        draw(scene.replace(bodies=[]), layer="probability", part="background", width=320)
    )
    assert red[~people, 0].mean() > red[people, 0].mean()
    assert len({image.tobytes() for image in images.values()}) == len(LAYERS)


@pytest.mark.parametrize("bad", [{"layer": "x"}, {"part": "x"}, {"ahead": 9}, {"width": 1.5}])
def test_a_bad_choice_is_refused(scene, bad):
    with pytest.raises(bonecast.BonecastError, match="; give "):
        draw(scene, **bad)


@pytest.mark.parametrize("name", ["a.mp4", "a.gif"])
def test_a_film_keeps_the_frames_own_times(tmp_path, name):
    times = [0, 0.1, 0.2, 0.7, 0.8]
    first = Image.linear_gradient("L").resize((65, 49)).convert("RGB")
    shots = [(9, lambda: first), *((9 + time, plain(round(250 * time))) for time in times[1:])]
    write_film(tmp_path / name, shots)
    with av.open(tmp_path / name) as film:
        frames = [(f.time, f.to_ndarray(format="rgb24").mean()) for f in film.decode(video=0)]
    assert [time for time, _ in frames] == pytest.approx(times)
    assert [level for _, level in frames[1:]] == pytest.approx([25, 50, 175, 200], abs=6)


@pytest.mark.parametrize("name", ["a.mp4", "a.gif", "a.png"])
def test_a_long_film_holds_few_frames_at_once(tmp_path, name):
    alive, counts = weakref.WeakSet(), []

    def shots():
        for n in range(400):
            alive.add(shot := plain(n % 256))
            counts.append(len(alive))
            yield n / 30, shot

    write_film(tmp_path / name, shots())
    assert len(counts) == 400
    assert max(counts) < 110


def test_a_sheet_spreads_its_tiles_from_the_first_frame_to_the_last():
    sheet = np.array(contact_sheet((n / 30, plain(n // 4)) for n in range(1000)))
    assert sheet[8::53, 8::69, 0].ravel() == pytest.approx(np.linspace(0, 249, 12), abs=5)


def test_brightness_follows_its_definition():
    depth = demo_frame(0)[0].millimetres.astype(float)
    wide, noise = np.pad(depth, 3, mode="edge"), depth * 0.07e-3

    def slope(after, before):
        raw = (after - before) * (after * before > 0) / (np.maximum(depth, 1) * 6 / 285)
        return (raw - raw.clip(-noise, noise)).clip(-6, 6)

    across, down = slope(wide[3:-3, 6:], wide[3:-3, :-6]), slope(wide[6:, 3:-3], wide[:-6, 3:-3])
    facing = (0.85 - 0.3 * across - 0.4 * down) / np.sqrt(1 + across**2 + down**2)
    wanted = (10 + 270 * 2 ** (depth / -2600) * (0.55 + 0.45 * facing)).clip(0, 255) * (depth > 0)
    np.testing.assert_allclose(brightness(demo_frame(0)[0].millimetres, 285), wanted, atol=1.01)


def test_a_finished_film_is_kept_if_a_player_holds_the_old_one(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Access is denied")

    (tmp_path / "a.mp4").write_text("old")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(bonecast.BonecastError, match="the complete result is in") as caught:
        write_film(tmp_path / "a.mp4", [(n / 10, plain(n)) for n in range(5)])
    with av.open(str(caught.value).partition(" is in ")[2]) as film:
        assert len(list(film.decode(video=0))) == 5
    assert (tmp_path / "a.mp4").read_text() == "old"


def test_ctrl_c_ends_a_cameras_film_whole(tmp_path):
    def shots():
        for n in range(99):
            if n == 5:
                signal.raise_signal(signal.SIGINT)
            yield n / 10, plain(n)

    write_film(tmp_path / "a.mp4", shots(), until_interrupted=True)
    with av.open(tmp_path / "a.mp4") as film:
        assert len(list(film.decode(video=0))) == 5
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_render_writes_what_draw_gives(command, tmp_path):
    def third_tile(*options):
        result = command("render", DEMO, "--end", 0.1, "-o", tmp_path / "a.png", *options)
        assert (result.code, "Rendered 3 frames" in result.err) == (0, True)
        return np.array(Image.open(tmp_path / "a.png"))[4:274, 812:1212]  # above its caption

    *_, third = map(bonecast.Tracker().update, islice(bonecast.open_depth(DEMO), 3))
    bare = np.array(draw(third, ahead=0, width=400))[:270]
    assert (third_tile("--ahead", 0) == bare).all()
    assert (third_tile("--method", "ewma") != third_tile("--method", "still")).any()


def test_render_leaves_out_people_beyond_the_zone(command, tmp_path):
    def rendered(*options):
        assert command("render", DEMO, "--end", 0.02, "-o", tmp_path / "a.png", *options).code == 0
        return np.array(Image.open(tmp_path / "a.png"))

    nobody = rendered("--zone", "10,11,-inf,inf,-inf,inf")
    assert (nobody != rendered()).any()
    assert (nobody == rendered("--zone", "-inf,inf,10,11,-inf,inf")).all()


def test_render_takes_saved_tracks(command, tmp_path):
    tracks = write_tracks(tmp_path / "a.csv", {0: [exercising(n / 30) for n in range(4)]})
    assert command("render", tracks, "-o", tmp_path / "a.gif", "--width", 160).code == 0
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.size) == (4, (160, 120))
    refused = command("render", tracks, "-o", tmp_path / "a.gif", "--layer", "parts")
    assert (refused.code, "holds no depth" in refused.err) == (1, True)


@pytest.mark.parametrize("name", ["a.mp4", "a.gif", "a.png"])
def test_a_failed_render_leaves_the_earlier_file(command, write_clip, tmp_path, name):
    clip = write_clip(dict.fromkeys(range(5), 2000))
    (clip / "depth/000003.png").write_text("unreadable")
    (tmp_path / name).write_text("earlier")
    result = command("render", clip, "-o", tmp_path / name, "--width", 64)
    assert (result.code, "000003.png" in result.err) == (1, True)
    assert (tmp_path / name).read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"clip", name}


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.avi", ".mp4, .gif"), ("no/a.gif", "existing folder"), ("depth/000000.png", "the input")],
)
def test_render_refuses_a_bad_output(command, write_clip, name, message):
    clip = write_clip({0: 2000})
    result = command("render", clip, "-o", clip / name)
    assert (result.code, message in result.err) == (1, True)


def test_the_mask_is_bare_silhouettes():
    frame = demo_frame()[0]
    scene = bonecast.Tracker().update(frame)
    image = np.array(scene.draw(layer="mask", width=frame.camera.width))
    np.testing.assert_array_equal(image, np.dstack([255 * (scene.body_index >= 0)] * 3))


def test_skeletons_and_cutouts_follow_the_colour_camera(scene):
    depth, lens = scene.frame, bonecast.Camera.preset("primesense")
    pose, red = np.eye(4), np.full((480, 640, 3), (255, 0, 0), np.uint8)
    pose[0, 3] = 0.3
    frame = bonecast.DepthFrame(
        depth.depth, depth.camera, 0, color=red, color_camera=lens, color_pose=pose
    )
    seen = bonecast.Tracker().update(frame)
    drawn, cutout = (np.array(seen.draw(layer=layer, ahead=0)) for layer in ("color", "cutout"))
    columns, rows = seen.bodies[0].color_pixels[joints("head", "chest", "pelvis")].astype(int).T
    assert (drawn[0, 0] == (255, 0, 0)).all() and drawn[rows, columns, 1:].any(axis=1).all()
    np.testing.assert_array_equal(cutout, red * (seen.color_mask > 0)[..., None])
    assert (seen.color_body_index[rows, columns] == 0).all() and not cutout[0, 0].any()
    with pytest.raises(bonecast.BonecastError, match="has no colour"):
        scene.draw(layer="color")


def test_render_draws_real_colour(real_data, tmp_path, command):
    source, film = real_data / "formats/record3d/ten_frames.r3d", tmp_path / "a.mp4"
    assert not command("render", source, "-o", film, "--layer", "color", "--width", 720).code
    with av.open(film) as video:
        first = next(video.decode()).to_ndarray(format="rgb24").astype(int)
    assert np.abs(first - next(iter(bonecast.open_depth(source))).color).mean() < 8
    assert "has no colour" in command("render", DEMO, "-o", film, "--layer", "cutout").err
