"""Following on rendered video of people and moves that training has not seen."""

import csv
from itertools import groupby, islice

import numpy as np
import pytest

from bonecast import DepthFrame, Tracker
from bonecast.geometry.rotations import Y, matrix_about
from bonecast.scene.skeleton import JOINTS
from bonecast.tracking.searching import RECOVERY_TIME
from bonecast.train.synth import sensors
from bonecast.train.synth.assets import load_assets
from bonecast.train.synth.figures import Person
from bonecast.train.synth.locomotion import CAMERA, FPS, play
from bonecast.train.synth.meshes import box
from bonecast.train.synth.mocap import face_forward, list_clips, read_motion
from bonecast.train.synth.mountings import AnyMounting
from bonecast.train.synth.raster import SHELL, person_tags
from bonecast.train.synth.scenes import aim

pytestmark = pytest.mark.training
ENDS = [n for n, name in enumerate(JOINTS) if name.endswith(("wrist", "ankle"))]


@pytest.fixture(scope="module")
def assets(real_data):
    return load_assets(list_clips(real_data / "cmu", "test"), "test", lambda *_: None)


def errors(shots, step, **options):
    """`(frames, 4)`: metres from each wrist and ankle to the truth, in every `step`th shot."""
    tracker, rows = Tracker(smoothing=0, **options), []
    for number, shot in list(enumerate(shots))[::step]:
        bodies = tracker.update(DepthFrame(shot.depth, shot.camera, time=number / FPS)).bodies
        gaps = [np.linalg.norm(body.positions - shot.joints[0], axis=1)[ENDS] for body in bodies]
        rows.append(min(gaps, key=sum, default=np.full(len(ENDS), np.inf)))
    return np.array(rows)


@pytest.mark.parametrize("move", ["kick", "turn"])
def test_a_limb_that_a_search_finds_is_not_lost_for_long(real_data, assets, move):
    with (real_data / "cmu" / "index.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == "test"]
    clips = [real_data / "cmu" / row["file"] for row in rows if move in row["description"].lower()]
    assert len(clips) >= 2
    for seed, clip in enumerate(clips[:3]):
        video = play([clip], assets.bodies, start=0, seed=seed, sensor="structured-light")
        shots = list(islice(video, 150))
        for step in (1, 3):
            followed, searched = errors(shots, step), errors(shots, step, follow=False)
            assert (followed < 0.1).mean() > (searched < 0.1).mean() - 0.045
            for is_lost in ((followed > 0.2) & (searched < 0.1)).T:
                frames = max((len(list(run)) for lost, run in groupby(is_lost) if lost), default=0)
                assert frames * step / FPS <= RECOVERY_TIME


def fall(clip, bodies, heading):
    """Each frame of a clip, from a camera 1.8 m high, with its true joints."""
    person, (motion, step) = Person(np.random.default_rng(heading), bodies), read_motion(clip)
    motion[:, 0] = face_forward(motion[0, 0]) @ motion[:, 0]
    for number, pose in enumerate(motion):
        figure, canvas = person.posed(pose), aim(CAMERA, height=1.8, pitch=17)
        figure = figure.moved(-figure.joints[0] * (1, 0, 1), np.eye(3))
        figure = figure.moved(np.array([0, 0, -3.2]), matrix_about(Y, heading))
        canvas.draw(box((0, 1.4, -2), (6, 2.8, 6.4)), SHELL)
        canvas.draw(figure.mesh, person_tags(0, figure.face_parts))
        rng = np.random.default_rng(number)
        noisy = sensors.sense(rng, "structured-light", canvas.nearness, canvas.tags, CAMERA.fx)
        depth = sensors.to_millimetres(*noisy)[0]
        yield DepthFrame(depth, CAMERA, time=number * step), canvas.to_camera(figure.joints)


@pytest.mark.parametrize(
    ("clip", "heading"), [("90_18", 0), ("90_18", 90), ("90_18", 180), ("90_16", 270)]
)
def test_somebody_who_falls_keeps_their_id_and_skeleton(real_data, assets, clip, heading):
    """The body is unseen, but not the move, since no test subject falls."""
    tracker, hits = Tracker(), []
    for frame, truth in fall(real_data / "cmu" / f"{clip}.bvh.gz", assets.bodies, heading):
        scene = tracker.update(frame)
        assert [body.id for body in scene.bodies] == [0]
        hits.append(np.linalg.norm(scene.bodies[0].positions - truth, axis=1) < 0.1)
    assert scene.floor.to_world(truth)[:4, 1].max() < 0.35
    assert np.mean(hits[-FPS:]) > 0.7


def test_a_seat_or_bed_that_somebody_has_left_is_let_go(assets):
    tracker, followed, stayed = Tracker(), 0, 0
    for seed in range(150):
        taken = AnyMounting(assets, (seed,)).shot()
        if not any(stance.posture in ("sitting", "lying") for stance in taken.stances):
            continue
        tracker.reset()
        empty = AnyMounting(assets, (seed,), absence=1).shot()
        counts = [
            len(tracker.update(DepthFrame(shot.depth, shot.camera, time=n / FPS)).bodies)
            for n, shot in enumerate([taken] * 10 + [empty] * round(RECOVERY_TIME * FPS))
        ]
        followed, stayed = followed + counts[9], stayed + counts[-1]
    assert followed > 80 and stayed <= 0.06 * followed  # some chairs have a sitter's shape
