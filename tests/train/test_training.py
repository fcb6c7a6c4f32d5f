import json
from dataclasses import asdict

import numpy as np
import pytest

from bonecast import BonecastError, read_tracks
from bonecast.cli import main
from bonecast.detection.model import Model
from bonecast.kinematics import armature
from bonecast.train import training
from bonecast.train.forest.grower import Growth
from bonecast.train.recipes import LENGTH_SETTINGS, PRESETS, Recipe
from tests.helpers.demo_clip import DEMO, shipped
from tests.helpers.puppets import puppet_bvh
from tests.helpers.random_models import SMALL_CONFIG

TINY = Recipe(15, 1, 1, 3, Growth(9, 60, 16), 4, 11, SMALL_CONFIG, 3, 3)


def run(*args):
    with pytest.raises(SystemExit) as stop:
        main([str(arg) for arg in args])
    assert stop.value.code == 0


def test_the_shipped_model_comes_from_the_full_preset():
    recipe, full = shipped().recipe, json.loads(json.dumps(asdict(PRESETS["full"])))
    while "from" in recipe:
        recipe = recipe["from"]
    assert {"trees", "design"} < recipe.keys()
    assert all(value == full[name] for name, value in recipe.items() if name in full)


@pytest.mark.parametrize("network", ["refiner", "follower"])
def test_the_shipped_preset_is_as_long_as_all_the_shipped_models_fits(network):
    recipe, (shards, epochs), total = shipped().recipe, LENGTH_SETTINGS[network], 0
    while recipe:
        total, recipe = total + recipe.get(shards, 0) * recipe.get(epochs, 0), recipe.get("from")
    preset = asdict(PRESETS["shipped"])
    assert preset[shards] * preset[epochs] == pytest.approx(total, rel=0.02)


@pytest.mark.training
def test_interruptions_and_cores_do_not_change_the_model(tmp_path):
    for subject in range(3):
        degrees = np.random.default_rng(subject).normal(0, 15, (9, len(armature.SEGMENTS), 3))
        (tmp_path / f"{subject}.bvh").write_text(puppet_bvh(degrees))
    stages = []

    def train(name, cores, seed=0, stop=None, **options):
        def report(stage, done, total):
            stages.append(stage)
            if stop and stage.startswith(stop) and done == 1:
                raise KeyboardInterrupt

        return training.train(
            tmp_path, tmp_path / name, TINY, seed=seed, cores=cores, report=report, **options
        )

    train("straight", cores=1).save(tmp_path / "straight.npz")
    for stop in ("Tree 1 of 1: growing", "Rendering", "Fitting the r", "Fitting the f"):
        with pytest.raises(KeyboardInterrupt):
            train("broken", cores=2, stop=stop)
    with pytest.raises(BonecastError, match="another seed"):
        train("broken", cores=2, seed=1)
    stages.clear()
    train("broken", cores=2).save(tmp_path / "broken.npz")
    assert stages == ["Fitting the refiner"] + ["Fitting the follower"] * 3 + ["Calibrating"] * 4
    assert (tmp_path / "broken.npz").read_bytes() == (tmp_path / "straight.npz").read_bytes()

    parent = Model.load(tmp_path / "straight.npz")
    child = train("child", cores=1, start=parent, networks=["follower"])
    assert child.recipe["from"] == parent.recipe and "epochs" not in child.recipe
    assert child.trees is parent.trees and child.refiner is parent.refiner
    assert np.abs(child.follower.layers["qkv"] - parent.follower.layers["qkv"]).max() > 1e-3
    scenes = [
        (tmp_path / run / "follower-examples-0.npz").read_bytes() for run in ("straight", "child")
    ]
    assert scenes[0] != scenes[1]


@pytest.mark.training
def test_the_smoke_preset_makes_a_model_that_tracks(real_data, tmp_path):
    model, output = tmp_path / "smoke.npz", tmp_path / "tracks.csv"
    run("train", "--mocap", real_data / "cmu", "--preset", "smoke", "-o", model)
    assert list(tmp_path.iterdir()) == [model]
    run("track", DEMO, "--model", model, "-o", output)
    assert 150 < sum(map(len, read_tracks(output).values())) < 220
