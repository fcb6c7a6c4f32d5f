import numpy as np
import pytest

from bonecast.train.synth import sensors


def spoil(sensor, seed, metres):
    nearness = np.full((60, 80), 1 / metres, dtype=np.float32)
    tags = np.zeros(nearness.shape, dtype=np.uint8)
    nearness[20:40, 30:50], tags[20:40, 30:50] = 1.5 / metres, 40
    rng = np.random.default_rng(seed)
    return sensors.to_millimetres(*sensors.sense(rng, sensor, nearness, tags, 200.0))


@pytest.mark.parametrize("sensor", sensors.SENSORS)
def test_noise_grows_with_distance_and_is_unbiased(sensor):
    near, far = (np.array([spoil(sensor, s, z)[0][:12] for s in range(8)]) for z in (1, 4))
    assert np.median(near) == pytest.approx(1000, rel=0.01)
    assert np.median(far) == pytest.approx(4000, rel=0.02)
    assert 0 < 2 * near[near > 0].std() < far[far > 0].std()


@pytest.mark.parametrize("sensor", sensors.SENSORS)
def test_tags_follow_the_frayed_outline(sensor):
    depth, tags = spoil(sensor, 0, 3)
    assert ((depth < 2500) == (tags == 40))[depth > 0].mean() > 0.97
    assert not tags[depth == 0].any()


def test_a_shadow_is_as_wide_as_the_step_in_disparity():
    nearness = np.full((1, 40), 0.25, dtype=np.float32)
    nearness[0, 20:30] = 1
    hidden = sensors._hidden_from_right(nearness, 10.0)
    assert np.flatnonzero(hidden).tolist() == list(range(13, 20))


def test_blur_keeps_the_mean_and_has_the_width_asked_for():
    spot = np.zeros((31, 31), dtype=np.float32)
    spot[15, 15] = 1
    blurred = sensors.blur(spot, 2.0)
    assert blurred.sum() == pytest.approx(1)
    assert blurred.sum(axis=0) @ (np.arange(31) - 15) ** 2 == pytest.approx(4, rel=0.03)


def step_of(metres, seed=0):
    """The middle rows of a D435's view of a board, in columns 40 to 79, before a wall at 3 m."""
    nearness, tags = np.full((60, 120), 1 / 3, np.float32), np.zeros((60, 120), np.uint8)
    nearness[:, 40:80] = 1 / metres
    return sensors.d435(np.random.default_rng(seed), nearness, tags, 200)[0][10:50]


@pytest.mark.parametrize("seed", range(3))
def test_stereo_turns_a_small_step_into_a_ramp_with_no_shadow(seed):
    rows = step_of(2.3, seed)
    share = (rows - 1 / 3) / (1 / 2.3 - 1 / 3)
    assert rows.all()
    assert 3 < ((share > 0.15) & (share < 0.85)).sum(axis=1).mean() / 2 < 7
    assert 40 < (share > 0.5).sum(axis=1).mean() < 45


def test_stereo_keeps_a_large_step_sharp_with_a_shadow_on_its_left():
    rows = step_of(1.0)
    assert not ((rows > 0.45) & (rows < 0.9)).any()
    left, right = (rows == 0).reshape(40, 2, 60).sum(axis=2).mean(axis=0)
    assert left > 5 and right < 2


def test_merging_is_a_bilateral_filter_that_ignores_holes():
    rng = np.random.default_rng(0)
    image = (rng.uniform(0.1, 1, (12, 9)) * (rng.random((12, 9)) > 0.2)).astype(np.float32)
    taps = np.array([0.25, 0.5, 0.25], np.float32)
    padded = np.pad(image, ((1, 1), (0, 0)), "edge")
    others = np.array([padded[:-2], image, padded[2:]])
    weights = taps[:, None, None] * (1 - ((others - image) / 0.4) ** 2).clip(0) * (others > 0)
    expected = (weights * others).sum(axis=0) / (weights.sum(axis=0) + 1e-12)
    assert sensors._merge_down(image, taps, np.float32(0.4)) == pytest.approx(expected, abs=1e-5)
