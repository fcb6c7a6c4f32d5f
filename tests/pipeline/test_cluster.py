"""Training and batches on a real scheduler with worker processes."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

from bonecast.detection.forest.trees import Forest
from bonecast.detection.model import SHIPPED
from bonecast.train.backend import LocalBackend
from bonecast.train.forest.grower import Growth
from bonecast.train.recipes import PRESETS, Recipe
from bonecast.train.training import Run
from tests.helpers.batch_recordings import assert_same_tracks, contents, demo_piece, wait_for
from tests.helpers.puppets import puppet_assets
from tests.helpers.random_models import SMALL_CONFIG
from tests.helpers.short_training import train_briefly, weights

pytestmark = pytest.mark.cluster

TINY = Recipe(8, 2, 1, 7, Growth(9, 40, 16), 5, 1, SMALL_CONFIG, 2, 1)
TREE = "Tree 1 of 1"


def render_and_grow(backend, work, report=lambda *_: None):
    work.mkdir(exist_ok=True)
    run = Run(backend, work, TINY, 0, report)
    run.refiner_shards(Forest.of(run.grow_forest()))
    return contents(work)


def train(where, work, report=lambda *_: None):
    from bonecast.train.cluster import cluster_backend

    with cluster_backend(where, puppet_assets()) as backend:
        return render_and_grow(backend, work, report)


def shards_by_process(client):
    def count(dask_worker):
        values = (getattr(plugin, "value", None) for plugin in dask_worker.plugins.values())
        return os.getpid(), sum(len(getattr(value, "shards", ())) for value in values)

    return dict(client.run(count, on_error="ignore").values())


def is_clean(client):
    def names(dask_worker):
        return [name for name in dask_worker.plugins if "bonecast" in name]

    return not any(client.run(names, on_error="ignore").values())


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """What one machine makes."""
    made = render_and_grow(LocalBackend(puppet_assets(), 1), tmp_path_factory.mktemp("alone"))
    assert len(made) == 7
    return made


@pytest.fixture
def client():
    from bonecast.pipeline.cluster import connect

    with connect(3) as client:
        client.wait_for_workers(3, timeout=120)
        yield client


def test_one_worker_makes_the_same_bytes(expected, tmp_path):
    assert train(1, tmp_path) == expected


def test_three_workers_share_one_tree_and_its_rows_avoid_the_scheduler(
    client, expected, tmp_path, monkeypatch
):
    from distributed import Client

    from bonecast.train.forest.queries import SplitQuery

    held, owners, run = [], [], Client.run

    def spy(self, function, *arguments, **options):
        replies = run(self, function, *arguments, **options)
        if "map" in arguments[1:2]:
            assert set(replies.values()) == {None}
            spy.query = arguments[2]
        if "reduce" in arguments[1:2] and isinstance(spy.query, SplitQuery):
            assert sum(reply.size for reply in replies.values()) == 2 * len(spy.query.nodes)
            owners.append(len(replies))
        return replies

    def report(stage, done, total):
        if (stage, done) == (f"{TREE}: growing", 3):
            held.extend(shards_by_process(client).values())

    monkeypatch.setattr(Client, "run", spy)
    assert train(client.scheduler.address, tmp_path, report) == expected
    assert sum(held) == TINY.tree_shards and min(held) > 0
    assert max(owners) == 3
    assert is_clean(client)


def test_killed_workers_cost_only_time(client, expected, tmp_path, caplog):
    moments = [(f"{TREE}: rendering", 3), (f"{TREE}: growing", 4), ("Rendering examples", 1)]

    def report(stage, done, total):
        if moments and stage.startswith(moments[0][0]) and done == moments[0][1]:
            held = shards_by_process(client)
            os.kill(max(held, key=held.get), signal.SIGKILL)
            moments.pop(0)

    assert train(client.scheduler.address, tmp_path, report) == expected
    assert not moments and "Lost touch with a worker" in caplog.text


def test_a_killed_run_frees_the_workers_and_resumes(client, expected, tmp_path):
    script = f"""
import os, pathlib, sys
from tests.pipeline import test_cluster
def report(stage, done, total):
    if (stage, done) == ("{TREE}: growing", 2):
        os.kill(os.getpid(), 9)
test_cluster.train(sys.argv[1], pathlib.Path(sys.argv[2]), report)
"""
    arguments = [sys.executable, "-c", script, client.scheduler.address, tmp_path]
    assert subprocess.run(arguments, cwd=Path(__file__).parents[2], timeout=600).returncode == -9
    assert contents(tmp_path).keys() == {"tree-0.npz"}
    wait_for(lambda: is_clean(client))
    stages = []
    assert train(client.scheduler.address, tmp_path, lambda s, *_: stages.append(s)) == expected
    assert stages[0] == f"{TREE}: rendering"


def test_a_cluster_renders_ahead_of_its_reader_but_no_further(client, tmp_path):
    from bonecast.train.cluster import cluster_backend

    def job(_, seed):
        (tmp_path / str(seed[0])).touch()

    seeds = [(n,) for n in range(12)]
    with cluster_backend(client.scheduler.address, None) as backend:
        rendered = backend.render(job, seeds, 5)
        read = [next(rendered)]
        wait_for(lambda: len(contents(tmp_path)) >= 5 and not any(client.processing().values()))
        assert contents(tmp_path).keys() == set("01234")
        assert sorted([*read, *rendered]) == [(seed, None) for seed in seeds]


@pytest.mark.training
def test_fresh_examples_that_die_with_their_worker_are_rendered_again(client, tmp_path):
    from bonecast.train.cluster import cluster_backend

    def held():
        return dict(client.run(lambda dask_worker: (len(dask_worker.data), os.getpid())).values())

    def report(stage, done, total):
        if (stage, done) == ("Fitting the refiner", 1):
            wait_for(lambda: max(held()) > 0)
            os.kill(max(held().items())[1], signal.SIGKILL)

    backend = partial(cluster_backend, client.scheduler.address)
    model = train_briefly(tmp_path / "cluster", backend=backend, report=report)
    assert (weights(model) == weights(train_briefly(tmp_path / "alone"))).all()
    assert is_clean(client)


def test_a_worker_that_is_slow_to_restart_is_kept():
    import dask.config

    from bonecast.pipeline.cluster import connect

    hasty = {
        "distributed.deploy.lost-worker-timeout": "10ms"
    }  # as Dask's 15 s is on a busy machine
    with dask.config.set(hasty), connect(1) as client:
        pids = list(client.run(os.getpid).values())
        for _ in range(2):  # a worker that is being dropped may still run one task
            os.kill(pids[-1], signal.SIGKILL)
            pids.append(client.submit(os.getpid, pure=False, retries=1).result(timeout=120))
        assert len(set(pids)) == 3


def test_a_worker_that_joins_late_with_another_version_is_refused(tmp_path):
    from bonecast import BonecastError
    from bonecast.pipeline.cluster import connect, spread, supply

    (other := tmp_path / "bonecast-0.0.1.dist-info").mkdir()
    (other / "METADATA").write_text("Metadata-Version: 2.1\nName: bonecast\nVersion: 0.0.1\n")
    paths = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with connect(0) as client, supply(client, None):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", client.scheduler.address]
        command += ["--host=127.0.0.1", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address=127.0.0.1:0"]
        with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": paths}) as worker:
            try:
                with pytest.raises(BonecastError, match=r"worker \S+ has Bonecast 0\.0\.1, not"):
                    list(spread(client, abs, [-1]))
            finally:
                worker.kill()


def test_a_local_cluster_listens_on_loopback_alone(client):
    import psutil

    hosts = []
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            hosts += [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
    assert len(hosts) >= 4 and set(hosts) == {"127.0.0.1"}


def test_a_batch_on_workers_writes_what_single_runs_do(client, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the workers are elsewhere
    demo_piece(Path("a")), demo_piece(Path("b"), 40)
    (demo_piece(Path("torn")) / "depth/000002.png").write_bytes(b"damaged")
    Path("mine.npz").write_bytes(SHIPPED.read_bytes())
    options = ["--model", "mine.npz", "--format", "jsonl"]
    batch = ["a", "torn", "b", "--output-folder=out", "--scheduler", client.scheduler.address]
    result = command("track", *batch, *options)
    assert result.code == 1 and "torn/depth/000002.png" in result.err
    assert contents(Path("out")).keys() == {"a.jsonl", "b.jsonl"}
    for name in "ab":
        command("track", name, "-o", f"{name}.jsonl", *options)
        assert_same_tracks(f"out/{name}.jsonl", f"{name}.jsonl")
    assert "2 already finished" in command("track", *batch, *options).err


def test_a_worker_that_sees_another_recording_says_so(client, command, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "bonecast.pipeline.batch.run.fingerprint", lambda *_: "as this machine sees it"
    )
    places = ["--output-folder", tmp_path / "out", "--scheduler", client.scheduler.address]
    result = command("track", demo_piece(tmp_path / "a"), *places)
    assert (result.code, contents(tmp_path / "out")) == (1, {})
    assert "at the same path on every worker" in result.err


def test_an_absent_scheduler_gets_one_line(command, tmp_path):
    import dask.config

    quick = {"distributed.comm.timeouts.connect": "0.2s"}
    with socket.socket() as deaf, dask.config.set(quick):
        deaf.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*deaf.getsockname())
        places = ["--output-folder", tmp_path / "out", "--scheduler", address]
        result = command("track", demo_piece(tmp_path / "a"), *places)
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert f"cannot reach a scheduler at {address}" in result.err


@pytest.mark.training
@pytest.mark.usefixtures("expected")
@pytest.mark.parametrize(("alone", "cluster"), [([], ["--no-fresh"]), (["--fresh"], [])])
def test_the_command_makes_one_model_with_or_without_a_cluster(
    client, command, tmp_path, monkeypatch, alone, cluster
):
    monkeypatch.setitem(PRESETS, "smoke", TINY)
    monkeypatch.setattr("bonecast.train.training.list_clips", lambda *_: [])
    monkeypatch.setattr("bonecast.train.training.load_assets", lambda *_: puppet_assets())
    place = "--workers=2" if alone else f"--scheduler={client.scheduler.address}"
    for name, options in [("alone", ["--cores=1", *alone]), ("cluster", [place, *cluster])]:
        options += ["--mocap=.", "--preset=smoke", "-o", tmp_path / name]
        assert command("train", *options).code == 0
    made = contents(tmp_path)
    assert made.keys() == {"alone", "cluster"} and made["alone"] == made["cluster"]
