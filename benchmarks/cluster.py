"""Time training on 1 and on 2 workers, and project a million scenes onto larger clusters.

The timed run is the full preset's stages before the refiner's fit, on 3,150
scenes, and needs two idle cores. The projection's costs are CPU times, which load hardly changes.
"""

import argparse
import asyncio
import math
import pickle
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter, process_time

import numpy as np

from bonecast.detection.forest.trees import Forest
from bonecast.detection.model import SHIPPED, Model
from bonecast.scene.skeleton import JOINT_COUNT, PART_COUNT
from bonecast.train import training
from bonecast.train.cluster import cluster_backend
from bonecast.train.forest.grower import _NODE_PIXELS, Grower
from bonecast.train.forest.queries import CountQuery, SplitQuery, ThreadGroup, VoteQuery
from bonecast.train.forest.worker import CERTAIN, Level, Worker
from bonecast.train.recipes import PRESETS
from bonecast.train.synth.assets import load_assets
from bonecast.train.synth.mocap import list_clips

FULL = PRESETS["full"]
TIMED = replace(FULL, shard_scenes=75, scout_shards=2, tree_shards=8, example_shards=24)
WARM_UP = replace(FULL, shard_scenes=10, scout_shards=2, trees=0, example_shards=2)
SCALE, MACHINE_CORES, LINK = 8, 16, 1.25e9  # the projection's; 10 Gb/s
FAN_OUT = 128


def quiet(*_):
    pass


def train(backend, recipe, forest=None):
    with tempfile.TemporaryDirectory() as work:
        run = training.Run(backend, Path(work), recipe, 0, quiet)
        trees = run.grow_forest()
        run.refiner_shards(forest or Forest.of(trees))
        return {path.name: path.read_bytes() for path in Path(work).iterdir()}


def cpu_times(client):
    """This process's, which has the grower and the scheduler, and then each worker's."""
    return np.array([process_time(), *(t for _, t in sorted(client.run(process_time).items()))])


def speed_up(assets, recipe):
    walls, paths, made = [], [], []
    print(
        "| Workers | Seconds | CPU seconds: grower and scheduler | Each worker |\n|---|---|---|---|"
    )
    for workers in (1, 2):
        with cluster_backend(workers, assets) as backend:
            train(backend, WARM_UP, Forest.of(Model.load(SHIPPED).trees))  # loads the kernels
            before, start = cpu_times(backend.client), perf_counter()
            made.append(train(backend, recipe))
            walls.append(perf_counter() - start)
            own, *others = cpu_times(backend.client) - before
        paths.append(own + max(others))
        print(f"| {workers} | {walls[-1]:.1f} | {own:.1f} | {np.round(others, 1).tolist()} |")
    if made[0] != made[1]:
        raise SystemExit("1 and 2 workers made different files")
    print(f"\nSpeed-up: {walls[0] / walls[1]:.2f} (the target is 1.7)")
    print(f"By CPU time, of this process and the busiest worker: {paths[0] / paths[1]:.2f}\n")


class MeteredGroup(ThreadGroup):
    """Adds up the CPU seconds and the units of each kind of work."""

    def __init__(self, worker, executor):
        super().__init__([worker], executor)
        self.seconds, self.units = Counter(), Counter()

    def answer(self, query):
        kind, start = type(query).__name__, process_time()
        answer = super().answer(query)
        self.seconds[kind] += process_time() - start
        if isinstance(query, SplitQuery):
            sizes = CERTAIN * _NODE_PIXELS / query.chances
            self.units[kind] += np.minimum(sizes, _NODE_PIXELS).sum() * query.width
        else:
            self.units[kind] += len(query.nodes)
        return answer

    def descend(self, level):
        start = process_time()
        super().descend(level)
        self.seconds["descend"] += process_time() - start
        self.units["descend"] += 1


def per_scene(job, assets, scenes, **options):
    job(assets, (0, 1, 2, 0), replace(FULL, shard_scenes=4), **options)
    start, half = process_time(), replace(FULL, shard_scenes=scenes // 2)
    made = [job(assets, (0, 1, number, 0), half, **options) for number in (1, 2)]
    return made, (process_time() - start) / scenes


def examples_file(assets, seed, recipe, forest):
    make = partial(training._refiner_examples, recipe=recipe, forest=forest)
    return training._examples_file(assets, seed, make)


def work_costs(assets, forest, scenes=FULL.shard_scenes):
    shards, render = per_scene(training._shard, assets, scenes, earlier=forest)
    files, example = per_scene(examples_file, assets, scenes, forest=forest)
    pixels = sum(len(shard.parts) for shard in shards)
    for growth in (replace(FULL.growth, depth=1), replace(FULL.growth, least_pixels=1000)):
        with ThreadPoolExecutor(1) as executor:  # the first round loads the kernels
            group = MeteredGroup(Worker(dict(enumerate(shards)), 0), executor)
            Grower(group, growth, 0).grow(quiet)
    seconds, units = group.seconds, group.units
    return {
        "scene": render,
        "example": example,
        "response": seconds["SplitQuery"] / units["SplitQuery"],
        "pixel level": (seconds["descend"] + seconds["CountQuery"]) / (pixels * units["descend"]),
        "leaf": seconds["VoteQuery"] / units["VoteQuery"],
        "pixels": pixels / scenes,
        "scene bytes": sum(array.nbytes for shard in shards for array in shard) / scenes,
        "example bytes": sum(map(len, files)) / scenes,
        "asset bytes": len(pickle.dumps(assets)),
        "forest bytes": len(pickle.dumps(forest)),
    }


async def fetch_partitions(name, peers, dask_worker):
    (peer,) = set(peers) - {dask_worker.address}
    for _ in range(FAN_OUT // 16):
        asks = (dask_worker.rpc(peer).bonecast_partition(name=name, rank=0) for _ in range(16))
        await asyncio.gather(*asks)


def message_costs(assets, repeats=4):
    """What a call of one worker costs the scheduler, and a small partition its two ends.

    Two workers stand in for many, by being asked many times at once.
    """
    nothing = Level(np.zeros(0, np.int32), np.zeros((0, 4), np.int8), np.zeros(0, np.int16))
    job = partial(training._shard, recipe=replace(FULL, shard_scenes=2), earlier=None)
    seeds = [(0, 1, 1, 0), (0, 1, 1, 1)]
    with cluster_backend(2, assets) as backend, backend.worker_group(job, seeds, 0, quiet) as group:
        group.answer(CountQuery(np.arange(2)))
        call = partial(group._call, group._addresses * (FAN_OUT // 2), "descend", nothing)
        spent = []
        for step in (
            call,
            partial(backend.client.run, fetch_partitions, group._name, group._addresses),
        ):
            step()
            before = cpu_times(backend.client)
            for _ in range(repeats):
                step()
            spent.append((cpu_times(backend.client) - before) / (repeats * FAN_OUT))
    return {"call": spent[0][0], "partition": spent[1][1:].mean()}


class Replay:
    """A group that answers at once with full trees, so that only the grower's own time counts."""

    max_query_bytes = 1 << 62

    def answer(self, query):
        if isinstance(query, VoteQuery):
            return np.full((len(query.nodes), JOINT_COUNT, 4), 0.5, np.float32)
        return np.full((len(query.nodes), 2 if isinstance(query, SplitQuery) else PART_COUNT), 9)

    def descend(self, level):
        pass


def grower_cost():
    start = process_time()
    tree = Grower(Replay(), replace(FULL.growth, depth=14), 0).grow(quiet)
    return {"node": (process_time() - start) / len(tree.is_split)}


def splits_by_level(tree):
    splits, first, count = [], 0, 1
    while count and (found := int(tree.is_split[first : first + count].sum())):
        splits.append(found)
        first, count = first + count, 2 * found
    return np.array(splits)


def project(costs, trees, cores):
    """Seconds by stage. Trees have the shipped ones' shapes, and no two stages overlap."""
    seconds, scenes = Counter(), FULL.shard_scenes
    shapes = [(SCALE * FULL.tree_shards, splits_by_level(tree)) for tree in trees]
    scout = np.ceil(shapes[0][1] * FULL.scout_shards / shapes[0][0])
    sent = costs["asset bytes"] + (len(trees) + 1) * costs["forest bytes"]
    for shards, splits in [(FULL.scout_shards, scout), *shapes]:
        members, most = min(cores, shards), math.ceil(shards / cores)
        widths = FULL.growth.features * np.where(splits <= 512, 4, 1)
        each = np.ceil(splits / members) @ widths * _NODE_PIXELS  # what one owner solves
        busiest = max(each, splits @ widths * _NODE_PIXELS * most / shards)
        seconds["Render for the trees"] += most * scenes * costs["scene"]
        seconds["Grow"] += busiest * costs["response"] + splits.sum() / members * costs["leaf"]
        seconds["Grow"] += most * scenes * costs["pixels"] * len(splits) * costs["pixel level"]
        queries = 2 * len(splits) + 2
        seconds["Trade rows"] += busiest * MACHINE_CORES / LINK
        seconds["Trade rows"] += queries * members * costs["partition"]
        seconds["Scheduler: calls"] += (2 * queries + len(splits)) * members * costs["call"]
        seconds["Grower"] += 2 * splits.sum() * costs["node"]
        # For each split: 16 bytes to ask, 10 to descend, 8 to count its children, 12 for a leaf.
        sent += 46 * splits.sum() + len(splits) * 16 * 9000  # and each level's features
    examples = FULL.example_shards
    seconds["Examples"] = math.ceil(examples / cores) * scenes * costs["example"]
    received = examples * scenes * costs["example bytes"]
    seconds["Scheduler: bytes"] = (sent * cores + received) / LINK
    return seconds | Counter({"In all": seconds.total()})


def projection(assets):
    trees = Model.load(SHIPPED).trees
    costs = work_costs(assets, Forest.of(trees)) | message_costs(assets) | grower_cost()
    print(
        "Seconds, counts or bytes:", *(f"{n} {cost:.3g}" for n, cost in costs.items()), sep="\n  "
    )
    columns = [project(costs, trees, cores) for cores in (64, 256, 1000)]
    print("\n| Projected seconds | 64 cores | 256 cores | 1,000 cores |\n|---|---|---|---|")
    for stage in columns[0]:
        print(f"| {stage} |", *(f"{column[stage]:.0f} |" for column in columns))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mocap", type=Path, help="a folder of BVH files")
    parser.add_argument("--only", choices=["speed-up", "projection"])
    parser.add_argument("--scenes", type=int, default=TIMED.shard_scenes, help="in a timed shard")
    options = parser.parse_args()
    assets = load_assets(list_clips(options.mocap, "train"), "train", quiet)
    if options.only != "projection":
        speed_up(assets, replace(TIMED, shard_scenes=options.scenes))
    if options.only != "speed-up":
        projection(assets)


if __name__ == "__main__":
    main()
