import numpy as np
import pytest

from bonecast import Camera
from bonecast.train.synth import props, sensors
from bonecast.train.synth.groups import GroupMaker
from bonecast.train.synth.households import MOST_PEOPLE, Households
from bonecast.train.synth.meshes import box
from bonecast.train.synth.raster import GLASS, OBJECT, UNDECIDED, person_tags, tag_people
from bonecast.train.synth.scenes import aim
from tests.helpers.puppets import puppet_assets


def test_peoples_pixels_lie_at_their_joints_in_every_kind_of_scene():
    maker, gaps = Households(puppet_assets(), (0,), 120), []
    shots = [maker.shot() for _ in range(120)]
    for shot in shots:
        points = shot.camera.rays(shot.camera.pixel_grid()) * shot.depth[..., None] / 1000
        for number, joints in enumerate(shot.joints):
            if len(own := points[tag_people(shot.tags) == number]) > 50:
                gaps.append(np.median(np.linalg.norm(own[:, None] - joints, axis=2).min(axis=1)))
    assert len(gaps) > 80 and np.percentile(gaps, 90) < 0.25
    assert {0, 1, 2, 3} < {len(shot.joints) for shot in shots} <= set(range(MOST_PEOPLE + 1))
    np.testing.assert_array_equal(
        Households(puppet_assets(), (0,), 120).shot().depth, shots[0].depth
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_cover_rests_on_the_sleeper_and_counts_as_them_there(seed):
    rng = np.random.default_rng(seed)
    sleeper = GroupMaker(rng, puppet_assets())._asleep(0, top=0.5, length=2)
    cloth, tags = props.cover(rng, [sleeper], [], (1.2, 0.5, 2), hem=-0.9)
    pelvis = sleeper.joints[0]
    middles = cloth.vertices[cloth.faces].mean(axis=1)
    above = np.linalg.norm((middles - pelvis)[:, ::2], axis=1).argmin()
    assert 0 < middles[above, 1] - pelvis[1] < 0.4 and tag_people(tags)[above] == 0
    assert tags[0] == OBJECT


def test_a_mirror_shows_things_as_far_behind_it_as_they_are_before_it():
    canvas = aim(Camera(width=41, height=41, fx=40, fy=40, cx=20, cy=20), height=1, pitch=0)
    canvas.draw(box((0, 1, 1.1), (1, 1, 0.2)), person_tags(0, np.ones(1, np.uint8))[0])
    canvas.draw(box((0, 1, -2), (2, 2, 0.002)), GLASS)
    canvas.reflect(np.array([0, 1, -2.0]), np.array([0, 0, 1.0]), canvas.tags == GLASS, UNDECIDED)
    assert 1 / canvas.nearness[20, 20] == pytest.approx(5) and canvas.tags[20, 20] == UNDECIDED


def test_hole_filling_smears_readings_sideways_and_keeps_them():
    nearness = np.zeros((4, 6), np.float32)
    nearness[:, 2:4] = 0.5
    for seed in range(8):
        filled = sensors.fill_holes(np.random.default_rng(seed), nearness)
        assert filled[0].tolist() in ([0, 0, *[0.5] * 4], [*[0.5] * 4, 0, 0])


def test_half_of_a_videos_noise_flickers():
    one, again, other = (sensors.noise(sensors.VideoNoise(3, n), (200, 200), 0) for n in (0, 0, 1))
    np.testing.assert_array_equal(one, again)
    assert one.std() == pytest.approx(1, abs=0.03)
    assert np.corrcoef(one.ravel(), other.ravel())[0, 1] == pytest.approx(0.5, abs=0.03)
