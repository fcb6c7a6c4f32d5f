import copy

import numpy as np
import pytest

from bonecast.system.files import read_arrays, write_arrays

pytestmark = pytest.mark.training


def toy(seed):
    import torch
    from torch import nn

    from bonecast.train.optimisers import Optimisers

    torch.manual_seed(seed)
    network = nn.Sequential(nn.Linear(6, 9), nn.ReLU(), nn.Linear(9, 2))
    return network, Optimisers(network, ("2.",), 0.03)


def learn(network, optimisers, steps, lr_multiplier=1.0):
    import torch

    inputs = torch.from_numpy(np.random.default_rng(0).normal(size=(32, 6))).float()
    for _ in range(steps):
        loss = (network(inputs) - inputs[:, :2]).square().mean()
        loss.backward()
        optimisers.step(lr_multiplier)
    return loss.item()


def test_the_loss_falls_unless_the_multiplier_is_zero():
    run = toy(0)
    first = learn(*run, 1, 0.0)
    assert learn(*run, 3, 0.0) == first
    assert learn(*run, 60, 5.0) < first / 5


def test_muon_takes_the_hidden_weights_and_adam_the_rest():
    network, optimisers = toy(0)
    learn(network, optimisers, 1)
    arrays = optimisers.state_arrays()
    assert {k for k in arrays if k.endswith(":momentum_buffer")} == {"0.weight:momentum_buffer"}
    with_adam = {k.partition(":")[0] for k in arrays if k.endswith(":exp_avg")}
    assert with_adam == {"0.bias", "2.weight", "2.bias"}


@pytest.mark.parametrize("steps", [0, 4])
def test_a_restored_run_goes_on_as_if_it_had_never_stopped(tmp_path, steps):
    whole, resumed = toy(0), toy(1)
    if steps:
        learn(*whole, steps)
    write_arrays(tmp_path / "checkpoint.npz", whole[1].state_arrays())
    resumed[1].restore(read_arrays(tmp_path / "checkpoint.npz", fix=""))
    assert learn(*resumed, 4) == learn(*whole, 4)
    np.testing.assert_equal(resumed[1].state_arrays(), whole[1].state_arrays())


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_muon_matches_pytorchs_but_for_its_rounding(shape):
    import torch

    from bonecast.train.optimisers import Muon

    torch.manual_seed(0)
    ours = torch.nn.Parameter(torch.randn(shape))
    theirs, start = copy.deepcopy(ours), ours.detach().clone()
    optimisers = Muon([ours], 0.1, 0.2, 0.9), torch.optim.Muon([theirs], 0.1, 0.2, 0.9)
    for _ in range(4):
        ours.grad = theirs.grad = torch.randn(shape)
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()
