import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bonecast import BonecastError, Tracker
from bonecast.detection.dense import FEATURES, SHIPPED, DenseModel, Votes, grouped
from bonecast.detection.forest.working_image import HOLE, resampler_for, with_rim
from tests.helpers.demo_clip import demo_frame
from tests.helpers.poses import random_pose


def votes_for(poses, counts, seed=0):
    """Noisy votes, in random order, and each one's person."""
    rng = np.random.default_rng(seed)
    owners = rng.permutation(np.repeat(np.arange(len(poses)), counts))
    joints = np.array(poses)[owners] + rng.normal(0, 0.02, (len(owners), 20, 3))
    each = (len(owners), 20)
    fields = (joints[:, 0], rng.uniform(0, 5, len(owners)), joints, rng.uniform(0.03, 0.1, each))
    fields += (rng.uniform(0.1, 9, each), rng.normal(1, 1, each))
    return Votes(*(np.ascontiguousarray(field, np.float32) for field in fields)), owners


@given(st.integers(0, 999), st.lists(st.integers(3, 60), min_size=1, max_size=4))
def test_each_person_is_the_weighted_mean_of_their_own_votes(seed, counts):
    pose = random_pose(seed) + np.array([0, 0, 3])
    poses = [pose + np.array([0.28 * n, 0, 0]) for n in range(len(counts))]  # in an embrace
    votes, owners = votes_for(poses, counts, seed)
    groups = grouped(*votes)
    groups = groups[np.argsort(groups["positions"][:, 0, 0])]
    assert len(groups) == len(counts)
    for person, group in enumerate(groups):
        own = owners == person
        chances = 1 / (1 + np.exp(-votes.logits[own]))
        weights = chances[:, None] * votes.weights[own]
        weights /= weights.sum(axis=0)
        wanted = (weights[..., None] * votes.joints[own]).sum(axis=0)
        sureness = 1 / (1 + np.exp(-(weights * votes.confidence[own]).sum(axis=0)))
        np.testing.assert_allclose(group["positions"], wanted, atol=1e-4)
        np.testing.assert_allclose(group["confidence"], sureness, atol=1e-4)
        size = group["features"][FEATURES.index("voters")]
        assert size == pytest.approx(np.log(chances.sum() / 20), abs=1e-4)


def test_voters_that_doubt_themselves_make_nobody():
    votes, _ = votes_for([random_pose(0) + np.array([0, 0, 3])], [30])
    assert len(grouped(*votes._replace(logits=votes.logits - 8))) == 0


def test_the_shipped_network_finds_the_people_of_the_demo():
    (frame, truth), model = demo_frame(), DenseModel.load()
    resampler = resampler_for(frame.camera)
    groups = model.groups(
        resampler(frame.millimetres), (resampler.working.cx, resampler.working.cy)
    )
    people = groups["positions"][groups["features"] @ model.calibration > 0]
    gaps = np.median(np.linalg.norm(people[:, None] - truth, axis=3), axis=2)
    assert len(people) == len(truth) and (gaps.min(axis=0) < 0.1).all()


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (171, 9), (400, 700)])
@pytest.mark.parametrize("depth", [HOLE, 1, 2000])
def test_a_blank_image_of_any_size_shows_nobody(shape, depth):
    model = DenseModel.load()
    groups = model.groups(with_rim(np.full(shape, depth, np.uint16)), (shape[1] / 2, shape[0] / 2))
    assert np.isfinite(groups["positions"]).all()
    assert not (groups["features"] @ model.calibration > 1).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[:9999], "damaged, or no ONNX file"),
        (lambda content: content.replace(b"bonecast_dense", b"somebody_elses"), "not a dense"),
        (lambda c: c.replace(b"bonecast_dense\x12\x011", b"bonecast_dense\x12\x012"), "upgrade"),
        (lambda content: content.replace(b"calibration", b"calibrafion"), "malformed"),
        (lambda content: None, "there is no dense network"),
    ],
)
def test_a_bad_file_is_refused_at_once(tmp_path, change, message):
    if content := change(SHIPPED.read_bytes()):
        (tmp_path / "own.onnx").write_bytes(content)
    with pytest.raises(BonecastError, match=message):
        Tracker(model=tmp_path / "own.onnx")


def test_telemetry_is_off_before_the_runtime_is_imported(tmp_path):
    """With telemetry on, it leaves a device id and a queue of events in the home folder."""
    program = "import os, sys; from bonecast.detection.dense import DenseModel\n"
    program += "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'\n"
    program += "assert 'onnxruntime' not in sys.modules; DenseModel.load()"
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_", "CI"))}
    subprocess.run([sys.executable, "-c", program], env=inherited | {"HOME": tmp_path}, check=True)
    assert not list(tmp_path.iterdir())
