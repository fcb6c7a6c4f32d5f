"""Train a whole model, resuming from whatever its work folder holds."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from bonecast.detection.forest.trees import Forest, Tree
from bonecast.detection.model import Model
from bonecast.detection.refiner import Refiner
from bonecast.system.errors import BonecastError
from bonecast.system.files import draft_of, read_arrays, write_arrays
from bonecast.train import calibration
from bonecast.train.backend import Backend, Job, LocalBackend, Seed
from bonecast.train.follower import examples as follower_examples
from bonecast.train.forest.grower import Grower
from bonecast.train.forest.shards import Shard, render_shard
from bonecast.train.recipes import LENGTH_SETTINGS, Recipe, generation, learning_rate_share
from bonecast.train.refiner.examples import Examples, make_examples
from bonecast.train.shard_loaders import (
    FIX,
    FreshShards,
    ShardLoader,
    StoredShards,
    growing_rounds,
    sliding_rounds,
)
from bonecast.train.synth.all_views import AllViews
from bonecast.train.synth.assets import Assets, fingerprint, load_assets
from bonecast.train.synth.mocap import list_clips
from bonecast.train.synth.mountings import AnyMounting
from bonecast.train.synth.scenes import SceneMaker

Report = Callable[[str, int, int], None]
NETWORKS = ("refiner", "follower")
_TREES, _REFINER, _FOLLOWER, _CALIBRATION = 1, 2, 3, 4  # keep the seeds of the stages apart
_CALIBRATION_SHARDS = 16
_CHECKPOINTS = ("tree-*.npz*", "refiner*.npz*", "follower*.npz*", "dense.npz*", "settings.json")
_NEW_REFINER_RATE, _REFINER_RATE, _FOLLOWER_RATE = 1.1, 0.5, 0.8  # learning-rate multipliers
# Over a fresh shard. More take less rendering, and let the follower drift further.
_REFINER_PASSES, _FOLLOWER_PASSES = 1, 8


def train(
    mocap: Path,
    work: Path,
    recipe: Recipe,
    *,
    seed: int,
    cores: int,
    report: Report,
    backend: Callable[[Assets], AbstractContextManager[Backend]] | None = None,
    start: Model | None = None,
    networks: Sequence[str] = NETWORKS,
    regrow: bool = False,
    fresh: bool | None = None,
    device: str = "cpu",
) -> Model:
    """The same arguments give the same model, whether or not the run is interrupted.

    Args:
        backend: Opens a cluster for everything but the networks' fits, which take `cores` here.
        start: A model to continue from, on scenes that it has not seen.
        networks: Those of `start` that are fitted further. The calibration always is.
        regrow: Grow new trees in place of those of `start`.
        fresh: Render new examples throughout the fits, and not one set beforehand. By default a
            run that starts on a cluster does, and one that resumes goes on as it started.
        device: "cuda" fits the networks on a GPU. A run may resume on either device.
    """
    require_train_extra("torch")
    from bonecast.train.descent import Schedule
    from bonecast.train.follower.fitting import completed, fit_follower
    from bonecast.train.refiner.fitting import fit_refiner
    from bonecast.train.torch_device import usable_device

    fitted_on = usable_device(device)
    clips = list_clips(mocap, "train")
    settings: dict[str, Any] = {"seed": seed, "mocap": fingerprint(clips)}
    if start is None:
        settings |= asdict(recipe)
    else:
        used = ["shard_scenes", "batch"]
        used += [name for network in networks for name in LENGTH_SETTINGS[network]]
        used += ["trees", "tree_shards", "growth"] * regrow
        used += [name for name in ("setup", "window_shards") if getattr(recipe, name)]
        settings |= {name: asdict(recipe)[name] for name in used} | {"from": start.recipe}
    assets = load_assets(clips, "train", report)
    fresh = True if recipe.window_shards else fresh
    choices = [backend is not None, backend is None] if fresh is None else [fresh]
    settings = claim(work, [settings | {"fresh": True} if new else settings for new in choices])

    def schedule(network: str, rate: float) -> Schedule:
        progress = partial(report, f"Fitting the {network}")
        rate *= learning_rate_share(settings, network)
        return Schedule(
            rate, recipe.batch, seed, cores, fitted_on, work / f"{network}.npz", progress
        )

    with backend(assets) if backend else nullcontext(LocalBackend(assets, cores)) as opened:
        run = Run(opened, work, recipe, seed, report, generation(settings), "fresh" in settings)
        trees = start.trees if start and not regrow else run.grow_forest(start)
        forest, follower = Forest.of(trees), start.follower if start else None
        if start is None or "refiner" in networks:
            plan = schedule("refiner", _REFINER_RATE if start else _NEW_REFINER_RATE)
            shards = run.refiner_shards(forest)
            refiner = fit_refiner(shards, start.refiner if start else recipe.design, plan)
        else:
            refiner = start.refiner
        if "follower" in networks:
            plan = schedule("follower", _FOLLOWER_RATE)
            shards = run.follower_shards(forest, refiner)
            follower = fit_follower(shards, completed(follower, refiner), plan)
        model = run.calibrated(Model(trees, refiner, settings, follower))
    if device != "cpu":
        settings["device"] = device
    return model


def require_train_extra(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise BonecastError(
            'training needs the train extra; in the Bonecast folder, pip install ".[train]"'
        )


def discard_checkpoints(work: Path) -> None:
    """Remove what training wrote, and the folder if nothing else is in it."""
    for pattern in _CHECKPOINTS:
        for path in work.glob(pattern):
            path.unlink()
    if not any(work.iterdir()):
        work.rmdir()


def claim(work: Path, choices: list[dict[str, Any]]) -> dict[str, Any]:
    """Of these settings, those that the run in `work` started with. A new run takes the first."""
    record, texts = work / "settings.json", [json.dumps(c, indent=2).encode() for c in choices]
    work.mkdir(exist_ok=True)
    if not any(work.iterdir()):
        record.write_bytes(texts[0])
    if not record.exists() or record.read_bytes() not in texts:
        raise BonecastError(
            f"{work} holds other files, or checkpoints of another seed, motion capture or other "
            "options; delete it, or choose another output"
        )
    return choices[texts.index(record.read_bytes())]


@dataclass(frozen=True)
class Run:
    """The stages that render scenes. Each keeps its results in `work`, and skips those there."""

    backend: Backend
    work: Path
    recipe: Recipe
    seed: int
    report: Report
    generation: int = 0  # so that no model is shown its ancestors' scenes
    fresh: bool = False  # whether examples are rendered during the fits, and not kept

    def grow_forest(self, start: Model | None = None) -> tuple[Tree, ...]:
        """Each tree learns the background that fools the earlier ones.

        Tree 0 only scouts. The last tree of `start` can serve for it.
        """
        trees = list(start.trees[-1:]) if start else []
        for number in range(len(trees), self.recipe.trees + 1):
            path = self.work / f"tree-{number}.npz"
            if not path.exists():
                write_arrays(path, self._grow_tree(number, trees[1:] or trees)._asdict())
            trees.append(Tree(**read_arrays(path, fix=FIX)))
        return tuple(trees[1:])

    def refiner_shards(self, forest: Forest) -> ShardLoader:
        make = partial(_refiner_examples, recipe=self.recipe, forest=forest)
        key = (self.seed, _REFINER, self.generation)
        count, epochs = self.recipe.example_shards, self.recipe.epochs
        if self.fresh:
            return FreshShards(
                self.backend, make, key, self._rounds(count, epochs, _REFINER_PASSES)
            )
        return StoredShards(self._store("refiner", make, key, count), Examples, epochs, self.seed)

    def follower_shards(self, forest: Forest, refiner: Refiner) -> ShardLoader:
        make = partial(
            follower_examples.make_examples,
            scenes=self.recipe.shard_scenes,
            forest=forest,
            refiner=refiner,
            setup=self.recipe.setup,
        )
        key = (self.seed, _FOLLOWER, self.generation)
        count, epochs = self.recipe.follower_shards, self.recipe.follower_epochs
        if self.fresh:
            return FreshShards(
                self.backend, make, key, self._rounds(count, epochs, _FOLLOWER_PASSES)
            )
        paths = self._store("follower", make, key, count)
        return StoredShards(paths, follower_examples.Examples, epochs, self.seed)

    def calibrated(self, model: Model) -> Model:
        """The model, with the chance that each of its measurements is a person."""
        count = min(self.recipe.example_shards, _CALIBRATION_SHARDS)
        seeds: list[Seed] = [(self.seed, _CALIBRATION, self.generation, n) for n in range(count)]
        job = partial(calibration.make_examples, scenes=self.recipe.shard_scenes, model=model)
        shards = {}
        for seed, shard in self.backend.render(job, seeds):
            shards[seed] = shard
            self.report("Calibrating", len(shards), count)
        return replace(model, calibration=calibration.fit_calibration([shards[s] for s in seeds]))

    def _rounds(self, count: int, epochs: int, passes: int) -> list[range]:
        if window := self.recipe.window_shards:
            return growing_rounds(count, epochs, window)
        return sliding_rounds(count, epochs, passes)

    def _store(self, network: str, make: Job[Any], key: Seed, count: int) -> list[Path]:
        """`make` gives one shard's examples, as a named tuple of arrays."""
        paths = [self.work / f"{network}-examples-{shard}.npz" for shard in range(count)]
        missing: list[Seed] = [(*key, n) for n in range(count) if not paths[n].exists()]
        rendered = self.backend.render(partial(_examples_file, make=make), missing)
        for done, (seed, content) in enumerate(rendered, start=count - len(missing) + 1):
            with draft_of(paths[seed[-1]]) as draft:
                draft.write_bytes(content)
            self.report(f"Rendering examples for the {network}", done, count)
        return paths

    def _grow_tree(self, number: int, earlier: list[Tree]) -> Tree:
        recipe = self.recipe
        name = f"Tree {number} of {recipe.trees}" if number else "Scout tree"
        key = (self.seed, _TREES, self.generation, number)
        count = recipe.tree_shards if number else recipe.scout_shards
        seeds: list[Seed] = [(*key, shard) for shard in range(count)]
        forest = Forest.of(earlier) if earlier else None
        job = partial(_shard, recipe=recipe, earlier=forest)
        seed = int(np.random.SeedSequence(key).generate_state(1)[0])
        with self.backend.worker_group(
            job, seeds, seed, partial(self.report, f"{name}: rendering")
        ) as group:
            return Grower(group, recipe.growth, seed).grow(partial(self.report, f"{name}: growing"))


def _shard(assets: Assets, seed: Seed, recipe: Recipe, earlier: Forest | None) -> Shard:
    """Two shards in five have any mounting. In every second tree, the others are staged."""
    *_, number, shard = seed
    maker = SceneMaker(assets, seed, staged=number > 0 and number % 2 == 0)
    if shard % 5 in (1, 3):
        maker = AnyMounting(assets, seed, levelled=True, setup=recipe.setup)
    return render_shard(maker, seed, recipe.shard_scenes, earlier)


def _refiner_examples(assets: Assets, seed: Seed, recipe: Recipe, forest: Forest) -> Examples:
    """Of every five shards, two have any mounting, one all views, one is loose and one staged."""
    kind = seed[-1] % 5
    if kind in (1, 3):
        maker: SceneMaker = AnyMounting(assets, seed, levelled=True, setup=recipe.setup)
    else:
        maker = SceneMaker(assets, seed, staged=kind == 4) if kind else AllViews(assets, seed)
    return make_examples(maker, seed, recipe.shard_scenes, forest)


def _examples_file(assets: Assets, seed: Seed, make: Job[Any]) -> bytes:
    """Compressed where it is made, which need not be where the work folder is."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "examples.npz")
        write_arrays(path, make(assets, seed)._asdict(), compress=True)
        return path.read_bytes()
