import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bonecast import BonecastError, Tracker
from bonecast.detection.model import SHIPPED, Model
from bonecast.detection.presets import PRESETS, Preset
from bonecast.system.files import read_arrays, write_arrays
from tests.helpers.demo_clip import demo_frame
from tests.helpers.random_models import SMALL_CONFIG, random_refiner, random_tree


def config(**changes):
    return np.array(json.dumps(asdict(SMALL_CONFIG) | changes))


@pytest.fixture(scope="module")
def model():
    return Model(
        (random_tree(np.random.default_rng(0)),), random_refiner(), {"seed": 3}, random_refiner(0.2)
    )


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_a_model_comes_back_as_it_was_saved(model, path):
    loaded = Model.load(path)
    assert loaded.recipe == {"seed": 3}
    np.testing.assert_equal(loaded.trees, model.trees)
    np.testing.assert_equal(loaded.refiner.layers, model.refiner.layers)
    np.testing.assert_equal(loaded.follower.layers, model.follower.layers)
    assert loaded.refiner.config == model.refiner.config


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("bonecast_model", np.array(99), "format 99.*upgrade"),
        ("bonecast_model", np.array(1), "format 1.*`bonecast train`"),
        ("bonecast_model", None, "not a Bonecast model"),
        ("tree0.leaves", None, "lacks 'tree0.leaves'"),
        ("tree0.is_split", np.ones(601, dtype=bool), "tree is malformed"),
        ("assembler.look", np.zeros((3, 3), dtype=np.float16), "layer embed"),
        (
            "assembler.screen_out",
            np.full((65, 1), np.nan, dtype=np.float16),
            "layer prefilter_head",
        ),
        ("follower.qkv", None, "lacks 'follower.qkv'"),
        ("design", None, "lacks 'design'"),
        ("design", np.array("[]"), "config is malformed"),
        ("design", config(width=40), "config is malformed"),
        ("design", config(blocks=[4, -1]), "config is malformed"),
        ("design", config(spacings=[0.05]), "config is malformed"),
        ("design", config(spacings=[0.05, np.nan]), "config is malformed"),
        ("design", config(fast_stages=3), "config is malformed"),
        ("design", config(blocks=[1, 9]), "layer qkv"),
        ("recipe", np.array("{"), "damaged"),
    ],
)
def test_wrong_contents_are_named(path, name, value, message):
    arrays = read_arrays(path, fix="") | {name: value}
    write_arrays(path, {key: array for key, array in arrays.items() if array is not None})
    with pytest.raises(BonecastError, match=message):
        Model.load(path)


def test_a_model_from_release_0_2_gives_the_skeletons_that_it_gave_then(monkeypatch):
    """It is the smoke preset's, with one tree. Its products had 16 bits, hence the slack."""
    monkeypatch.setattr(
        "bonecast.detection.forest.working_image.fill_holes", lambda _: None
    )  # as it was then
    monkeypatch.setitem(PRESETS, "default", Preset((0.095, 0.04), False))
    released = Path(__file__).parents[1] / "released"
    bodies = Tracker(model=released / "model-2.npz").update(demo_frame()[0]).bodies
    wanted = json.loads((released / "model-2-bodies.json").read_text())
    assert len(bodies) == 2
    for body, then in zip(bodies, wanted, strict=True):
        gaps = np.linalg.norm(body.positions - then["positions"], axis=1)
        assert np.median(gaps) < 0.004 and gaps.max() < 0.02
        np.testing.assert_allclose(body.confidence, then["confidence"], atol=0.05)


def test_nothing_is_unpickled(tmp_path):
    np.savez(tmp_path / "model.npz", bonecast_model=np.array([{}], dtype=object))
    with pytest.raises(BonecastError, match="damaged or of another kind"):
        Model.load(tmp_path / "model.npz")


@settings(max_examples=40)
@given(st.floats(0, 0.999), st.booleans())
def test_a_cut_or_a_changed_byte_is_an_error_or_harmless(model, path, where, cut):
    data = bytearray(path.read_bytes())
    data[int(where * len(data))] ^= 0x55
    damaged = path.with_name("damaged.npz")
    damaged.write_bytes(data[: int(where * len(data))] if cut else data)
    try:
        loaded = Model.load(damaged)
    except BonecastError as error:
        assert "\n" not in str(error) and "bonecast train" in str(error)
    else:
        np.testing.assert_equal(loaded.trees, model.trees)
        np.testing.assert_equal(loaded.refiner.layers, model.refiner.layers)


def test_the_shipped_models_fit_in_30_megabytes():
    assert 1e6 < sum(path.stat().st_size for path in SHIPPED.parent.glob("*.npz")) <= 30e6
