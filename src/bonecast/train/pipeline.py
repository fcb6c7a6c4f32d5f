"""Train a whole model, resuming from whatever its work folder holds."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from bonecast.errors import BonecastError
from bonecast.forest.trees import Forest, Tree
from bonecast.model import Model
from bonecast.storage import read_arrays, write_arrays
from bonecast.synth.assets import fingerprint, load_assets
from bonecast.synth.mocap import list_clips
from bonecast.synth.scenes import SceneMaker
from bonecast.train.examples import make_examples
from bonecast.train.grower import Grower
from bonecast.train.recipes import Recipe
from bonecast.train.render_pool import Seed, render_all
from bonecast.train.shards import render_shard
from bonecast.train.worker import Worker

Report = Callable[[str, int, int], None]
_TREES, _EXAMPLES = 1, 2  # keep the seeds of the stages apart
_CHECKPOINTS = ("tree-*.npz*", "examples-*.npz*", "assembler.npz*", "settings.json")


def train(
    mocap: Path, work: Path, recipe: Recipe, *, seed: int, cores: int, report: Report
) -> Model:
    """The same arguments give the same model, whether or not the run is interrupted."""
    if find_spec("torch") is None:
        raise BonecastError(
            'training needs the train extra; in the Bonecast folder, pip install ".[train]"'
        )
    clips = list_clips(mocap, "train")
    settings = {"seed": seed, "mocap": fingerprint(clips), **asdict(recipe)}
    load_assets(clips, "train", report)
    _claim(work, settings)
    run = _Run(clips, work, recipe, seed, cores, report)
    trees = run.grow_forest()
    shards = run.store_examples(Forest.of(trees))

    from bonecast.train.fitting import fit_assembler

    assembler = fit_assembler(
        shards,
        work / "assembler.npz",
        epochs=recipe.epochs,
        seed=seed,
        cores=cores,
        report=partial(report, "Fitting the assembler"),
    )
    return Model(trees, assembler, settings)


def discard_checkpoints(work: Path) -> None:
    """Remove what training wrote, and the folder if nothing else is in it."""
    for pattern in _CHECKPOINTS:
        for path in work.glob(pattern):
            path.unlink()
    if not any(work.iterdir()):
        work.rmdir()


def _claim(work: Path, settings: dict[str, object]) -> None:
    record, text = work / "settings.json", json.dumps(settings, indent=2).encode()
    work.mkdir(exist_ok=True)
    if not any(work.iterdir()):
        record.write_bytes(text)
    if not record.exists() or record.read_bytes() != text:
        raise BonecastError(
            f"{work} holds other files, or checkpoints of another seed, preset or motion capture; "
            "delete it, or choose another output"
        )


@dataclass(frozen=True)
class _Run:
    clips: list[Path]
    work: Path
    recipe: Recipe
    seed: int
    cores: int
    report: Report

    def grow_forest(self) -> tuple[Tree, ...]:
        """Each tree learns the background that fools the earlier ones. Tree 0 only scouts."""
        trees: list[Tree] = []
        for number in range(self.recipe.trees + 1):
            path = self.work / f"tree-{number}.npz"
            if not path.exists():
                write_arrays(path, self._grow_tree(number, trees[1:] or trees)._asdict())
            trees.append(Tree(**read_arrays(path, fix="delete it and train again")))
        return tuple(trees[1:])

    def store_examples(self, forest: Forest) -> list[Path]:
        seeds = [(self.seed, _EXAMPLES, shard) for shard in range(self.recipe.example_shards)]
        missing: list[Seed] = [s for s in seeds if not _examples_path(self.work, s).exists()]
        job = partial(
            _store_examples, work=self.work, scenes=self.recipe.shard_scenes, forest=forest
        )
        stored = render_all(job, missing, _is_staged, self.clips, self.cores)
        for done, _ in enumerate(stored, start=len(seeds) - len(missing) + 1):
            self.report("Running the forest on new scenes", done, len(seeds))
        return [_examples_path(self.work, seed) for seed in seeds]

    def _grow_tree(self, number: int, earlier: list[Tree]) -> Tree:
        recipe = self.recipe
        name = f"Tree {number} of {recipe.trees}" if number else "Scout tree"
        count = recipe.tree_shards if number else recipe.scout_shards
        seeds: list[Seed] = [(self.seed, _TREES, number, shard) for shard in range(count)]
        forest = Forest.of(earlier) if earlier else None
        job = partial(render_shard, scenes=recipe.shard_scenes, earlier=forest)
        shards = []
        for shard in render_all(job, seeds, _is_staged, self.clips, self.cores):
            shards.append(shard)
            self.report(f"{name}: rendering", len(shards), count)
        seed = int(np.random.SeedSequence((self.seed, _TREES, number)).generate_state(1)[0])
        shares = np.array_split(np.arange(count), min(self.cores, count))
        workers = [Worker({int(n): shards[n] for n in share}, seed) for share in shares]
        with ThreadPoolExecutor(self.cores) as executor:
            grower = Grower(workers, executor, recipe.growth, seed)
            return grower.grow(partial(self.report, f"{name}: growing"))


def _is_staged(seed: Seed) -> bool:
    """Every second tree, the scout aside, and every second shard of examples is staged."""
    _, stage, number, *_ = seed
    return number % 2 == 0 and (stage, number) != (_TREES, 0)


def _examples_path(work: Path, seed: Seed) -> Path:
    return work / f"examples-{seed[-1]}.npz"


def _store_examples(maker: SceneMaker, seed: Seed, work: Path, scenes: int, forest: Forest) -> None:
    examples = make_examples(maker, seed, scenes, forest)
    write_arrays(_examples_path(work, seed), examples._asdict(), compress=True)
