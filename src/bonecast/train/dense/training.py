"""Train the dense network into an ONNX file, resuming from whatever its work folder holds."""

import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bonecast.detection.dense import DenseModel
from bonecast.train.backend import Backend, LocalBackend
from bonecast.train.dense.examples import clip_examples, render_examples
from bonecast.train.recipes import generation, learning_rate_share
from bonecast.train.shard_loaders import FreshShards, growing_rounds, sliding_rounds
from bonecast.train.synth.assets import Assets, fingerprint, load_assets
from bonecast.train.synth.mocap import list_clips
from bonecast.train.synth.mountings import Setup
from bonecast.train.training import Report, claim, require_train_extra

_STREAM = 5  # keeps these seeds apart from those of the other stages, and of the benchmarks
_RATE = 0.6  # the learning rate's multiplier


@dataclass(frozen=True)
class DenseRecipe:
    """Args:
    dense_shards: How many are rendered, during the fit.
    dense_epochs: The crops that are taken of each scene.
    shard_scenes: Scenes in each shard.
    batch: Crops in each step.
    setup: A camera and mounting for three scenes in eight.
    window_shards: If given, rounds grow to this size.
    """

    dense_shards: int
    dense_epochs: int
    shard_scenes: int = 250
    batch: int = 32
    setup: Setup | None = None
    window_shards: int | None = None


PRESETS = {
    "shipped": DenseRecipe(1400, 6),
    "full": DenseRecipe(880, 6),
    "smoke": DenseRecipe(8, 3, shard_scenes=100),
}


def train_dense(
    mocap: Path,
    work: Path,
    recipe: DenseRecipe,
    *,
    seed: int,
    cores: int,
    report: Report,
    backend: Callable[[Assets], AbstractContextManager[Backend]] | None = None,
    start: Path | None = None,
    clips: Path | None = None,
    device: str = "cpu",
) -> bytes:
    """The ONNX file's content. The arguments are those of `training.train`, but for these.

    Args:
        start: A dense network to continue from, on scenes that it has not seen.
        clips: A folder of the user's labelled clips, whose frames are mixed in.
    """
    require_train_extra("torch", "onnxscript")
    import torch

    from bonecast.train.dense.export import exported, imported, with_notes
    from bonecast.train.dense.fitting import fit_calibration, fit_dense
    from bonecast.train.dense.network import DenseNetwork, Design
    from bonecast.train.descent import Schedule
    from bonecast.train.torch_device import usable_device

    fitted_on, motions = usable_device(device), list_clips(mocap, "train")
    torch.manual_seed(seed)
    network = DenseNetwork(Design()) if start is None else imported(start)
    settings: dict[str, Any] = {"seed": seed, "mocap": fingerprint(motions)} | asdict(recipe)
    settings["design"] = network.design
    if start is not None:
        settings["from"] = DenseModel.load(start).recipe
    own = None if clips is None else clip_examples(clips, seed, report)
    if own is not None:
        settings["clips"] = hashlib.sha256(own.joints.tobytes()).hexdigest()[:16]
    assets = load_assets(motions, "train", report)
    claim(work, [settings])
    count, epochs = recipe.dense_shards, recipe.dense_epochs
    if recipe.window_shards:
        rounds = growing_rounds(count, epochs, recipe.window_shards)
    else:
        rounds = sliding_rounds(count, epochs, passes=epochs)
    render = partial(render_examples, scenes=recipe.shard_scenes, setup=recipe.setup)
    rate, checkpoint = _RATE * learning_rate_share(settings, "dense"), work / "dense.npz"
    progress = partial(report, "Fitting the dense network")
    with backend(assets) if backend else nullcontext(LocalBackend(assets, cores)) as opened:
        loader = FreshShards(opened, render, (seed, _STREAM, generation(settings)), rounds)
        schedule = Schedule(rate, recipe.batch, seed, cores, fitted_on, checkpoint, progress)
        fit_dense(network, loader, schedule, own)
        (unseen,) = loader.load([loader.held_out])
    report("Calibrating", 0, 1)
    model = exported(network)
    calibration = fit_calibration(DenseModel(with_notes(model, settings), "it"), unseen.values())
    report("Calibrating", 1, 1)
    return with_notes(
        model, settings | {"device": device} if device != "cpu" else settings, calibration
    )
