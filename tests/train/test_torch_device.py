"""Both fits, on a simulated GPU."""

from functools import partial

import numpy as np
import pytest

from tests.helpers.short_training import parent, train_briefly, weights

pytestmark = [pytest.mark.training, pytest.mark.filterwarnings("ignore:.*to a meta parameter")]


@pytest.fixture
def gpu(monkeypatch):
    """What "cuda" means in its block. Neither it nor the CPU has bfloat16."""
    import torch

    from tests.helpers.simulated_gpu import DEVICE, SimulatedGpu

    simulated, devices = SimulatedGpu(), {"cpu": torch.device("cpu"), "cuda": DEVICE}
    monkeypatch.setattr("bonecast.train.torch_device.usable_device", devices.get)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: False)
    monkeypatch.setattr("bonecast.train.torch_device.host_features", list)
    monkeypatch.setattr("bonecast.train.descent.GraphedGradients", simulated.graphs)
    return simulated


def test_the_simulation_refuses_what_cuda_refuses(gpu):
    import torch

    from tests.helpers.simulated_gpu import DEVICE

    with gpu:
        here, there = torch.ones(2), torch.ones(2).to(DEVICE)
        assert (there * here.sum()).cpu().tolist() == [2, 2]
        for mistake in (lambda: there + here, lambda: here.sum().add_(there.sum()), there.numpy):
            with pytest.raises((RuntimeError, TypeError), match="device"):
                mistake()


@pytest.mark.parametrize("network", ["refiner", "follower"])
def test_a_fit_that_changes_device_learns_what_the_cpu_learns(gpu, tmp_path, network):
    expected = train_briefly(tmp_path / "cpu", networks=[network])
    train = partial(train_briefly, tmp_path / "both", networks=[network])
    with gpu:
        for rounds, device in enumerate(["cuda", "cpu"], start=1):
            with pytest.raises(KeyboardInterrupt):
                train((network, rounds), device=device)
        model = train(device="cuda")
    ours, theirs, start = (getattr(m, network).layers for m in (model, expected, parent()))
    for name in start:
        gap, learnt = (np.abs(layers[name] - theirs[name]).mean() for layers in (ours, start))
        assert gap <= 0.15 * learnt, name


def test_a_gpu_multiplies_in_bfloat16_and_no_step_waits_for_it(gpu, tmp_path, monkeypatch):
    import torch

    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    with gpu:
        model = train_briefly(tmp_path, device="cuda")
    assert np.isfinite(weights(model)).all() and model.recipe["device"] == "cuda"
    assert gpu.products.count(torch.bfloat16) > len(gpu.products) / 2
    assert gpu.captured_waits == [0] * 6


@pytest.mark.parametrize(
    ("device", "cause"),
    [("cuda", "install its CUDA build and an NVIDIA driver, or give --device cpu"), ("tpu", "tpu")],
)
def test_an_unusable_device_is_refused_before_any_work(
    command, tmp_path, monkeypatch, device, cause
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = command("train", "--mocap", tmp_path, "-o", tmp_path / "m.npz", "--device", device)
    assert (result.code, result.err.count("\n")) == (1, 1) and cause in result.err
    assert not any(tmp_path.iterdir())
