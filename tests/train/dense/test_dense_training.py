import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from bonecast import BonecastError, Tracker
from bonecast.detection.dense import SHIPPED, DenseModel
from bonecast.detection.forest.working_image import FOCAL
from bonecast.kinematics import armature
from bonecast.sources import read_joint_labels
from bonecast.train.dense import examples, training
from tests.helpers.demo_clip import DEMO, demo_frame
from tests.helpers.puppets import puppet_assets, puppet_bvh


def gaps_to_joints(depth, owners, centre, joints):
    """The metres from each pixel of a person to their nearest joint."""
    rows, columns = np.nonzero((owners >= 0) & (owners != examples.UNKNOWN) & (depth > 0))
    rays = np.column_stack([columns - centre[0], rows - centre[1], 0 * rows + FOCAL]) / FOCAL
    points = rays * depth[rows, columns, None]
    return np.linalg.norm(points[:, None] - joints[owners[rows, columns]], axis=2).min(axis=1)


def test_the_shipped_network_was_fitted_for_as_long_as_its_preset_says():
    last = DenseModel.load().recipe
    first, preset = last["from"], training.PRESETS["shipped"]
    assert asdict(training.PRESETS["full"]).items() <= first.items() and "from" not in first
    assert first["dense_shards"] + last["dense_shards"] == preset.dense_shards
    assert last["dense_epochs"] == preset.dense_epochs and "clips" not in first | last


def test_a_users_labels_give_each_pixel_its_person():
    own = examples.clip_examples(DEMO, 0, lambda *_: None)
    assert len(own.images) == len(read_joint_labels(DEMO))
    gaps = gaps_to_joints(own.images[0] / 1000, own.owners[0], own.centres[0], own.joints[0])
    assert len(gaps) > 3000 and gaps.max() < 0.3
    assert set(np.unique(own.owners[0])) == {examples.NOBODY, 0, 1, examples.UNKNOWN}


def test_clips_without_usable_labels_are_refused(write_clip):
    clip = write_clip({0: 1000})
    with pytest.raises(BonecastError, match="0 labelled frames"):
        examples.clip_examples(clip, 0, lambda *_: None)
    (clip / "people.json").write_text(json.dumps({"0": 0, "5": 0}))
    with pytest.raises(BonecastError, match="frame 5, and no such frame"):
        examples.clip_examples(clip, 0, lambda *_: None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--only", "dense", "-o", "a.npz"], "NAME.onnx"),
        (["-o", "a.onnx"], "--only dense"),
        (["--clips", ".", "-o", "a.npz"], "only the dense network"),
        (["--only", "dense", "--regrow", "-o", "a.onnx"], "no trees"),
    ],
)
def test_options_that_do_not_go_together(command, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = command("train", "--mocap", ".", *arguments)
    assert result.code == 1 and message in result.err


@pytest.mark.training
def test_crops_keep_pixels_and_joints_together():
    import torch

    from bonecast.train.dense.losses import cropped

    own = examples.render_examples(puppet_assets(), (0, 0), 24)
    torch.manual_seed(0)
    batch = cropped(list(zip(*map(torch.from_numpy, own), strict=True)))
    gaps = [gaps_to_joints(*(field.numpy() for field in crop)) for crop in zip(*batch, strict=True)]
    assert np.percentile([np.median(one) for one in gaps if len(one) > 50], 80) < 0.2


@pytest.mark.training
def test_the_file_and_pytorch_give_the_same_votes():
    import torch

    from bonecast.detection.forest.working_image import resampler_for
    from bonecast.train.dense.export import imported

    frame = demo_frame()[0]
    image, centre = resampler_for(frame.camera)(frame.millimetres)[:-3, :-9], (111.0, 85.0)
    with torch.no_grad():
        wanted = imported(SHIPPED)(torch.tensor(image * np.float32(0.001)), torch.tensor(centre))
    votes = DenseModel.load().votes(image, centre)
    ours, theirs = np.lexsort(votes.anchors.round(3).T), np.lexsort(wanted[0].numpy().round(3).T)
    for one, other in zip(votes, wanted, strict=True):
        np.testing.assert_allclose(one[ours], other.numpy()[theirs], rtol=0.01, atol=2e-3)


@pytest.mark.training
def test_tuning_resumes_and_gives_a_network_that_tracks(tmp_path):
    for subject in range(3):
        degrees = np.random.default_rng(subject).normal(0, 15, (9, len(armature.SEGMENTS), 3))
        (tmp_path / f"{subject}.bvh").write_text(puppet_bvh(degrees))
    recipe = replace(training.PRESETS["smoke"], dense_shards=3, shard_scenes=30, batch=8)

    def train(name, stop=None):
        def report(stage, done, total):
            if stage.startswith("Fitting") and done == stop:
                raise KeyboardInterrupt

        options = {"seed": 0, "cores": 1, "report": report, "start": SHIPPED, "clips": DEMO}
        return training.train_dense(tmp_path, tmp_path / name, recipe, **options)

    with pytest.raises(KeyboardInterrupt):
        train("broken", stop=1)
    (tmp_path / "tuned.onnx").write_bytes(content := train("broken"))
    assert content == train("straight") and str(tmp_path.parent).encode() not in content
    tuned, frame = DenseModel.load(tmp_path / "tuned.onnx"), demo_frame()[0]
    assert tuned.recipe["from"] == DenseModel.load().recipe
    trackers = (Tracker(preset="accurate", model=m) for m in (tmp_path / "tuned.onnx", None))
    own, usual = (tracker.update(frame).bodies[0].positions for tracker in trackers)
    assert 0 < np.abs(own - usual).max() < 0.2
