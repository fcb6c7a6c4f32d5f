import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from bonecast import BonecastError
from bonecast.detection.model import SHIPPED
from bonecast.pipeline import Destinations, track_batch
from bonecast.pipeline.batch import run
from bonecast.pipeline.batch.jobs import Job, Outcome, Task
from bonecast.pipeline.batch.local import run_locally
from bonecast.pipeline.batch.manifest import output_names
from bonecast.pipeline.batch.run import staging_folder
from tests.helpers.batch_recordings import assert_same_tracks, contents, demo_piece, wait_for


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def batch(command, monkeypatch):
    """Runs a batch in this process. Its `tracked` are the recordings that it worked on."""

    def batch(arguments):
        tracked = []

        def here(processes, task, jobs, staging):
            for job in jobs:
                tracked.append(os.path.relpath(job.origin.source))
                yield job, task.run(job, staging / str(job.number))

        monkeypatch.setattr(run, "run_locally", here)
        result = command("track", "--output-folder", "out", *arguments.split())
        result.tracked = tracked
        return result

    return batch


def test_processes_write_what_single_runs_do_and_failures_are_listed_last(command):
    sources = [demo_piece(Path(name), 20 * n) for n, name in enumerate(["a/walk", "b/walk", "c"])]
    (demo_piece(Path("torn")) / "depth/000002.png").write_bytes(b"damaged")
    formats = ["--format", "csv", "--format", "jsonl", "--format", "bvh"]
    ran = command("track", "torn", "gone", *sources, "--output-folder=out", "--cores=2", *formats)
    *_, gone, torn, summary, error = ran.err.splitlines()
    assert (ran.code, ran.out) == (1, "")
    assert "gone does not exist" in gone and "torn/depth/000002.png" in torn
    assert "Tracked 3 of 5 recordings into out, 9 frames" in summary and "2 failed" in error
    for source in sources:
        Path("alone", source).parent.mkdir(parents=True, exist_ok=True)
        command("track", source, *(f"-oalone/{source}.{name}" for name in formats[1::2]))
        for name in ("csv", "jsonl"):
            assert_same_tracks(f"out/{source}.{name}", f"alone/{source}.{name}")
    assert contents(Path("out")).keys() == contents(Path("alone")).keys()
    assert "a/walk.person-1.bvh" in contents(Path("out"))


@pytest.mark.parametrize(
    ("sources", "names"),
    [
        ("x/a.mkv y/b.mkv", "a b"),
        ("s/x/a.mkv s/y/z/a.mkv s/b.mkv", "x/a z/a b"),
        ("/mnt/disk/mon/takes/a.mkv /home/ann/tue/takes/a.mkv", "mon/a tue/a"),
        ("p/1/c/l/a.mkv p/1/c/r/a.mkv p/2/c/l/a.mkv", "1/l/a r/a 2/l/a"),
        ("a.mkv a.bag x/A.mkv", "a.mkv a.bag x/A"),
        ("a.mkv x/../a.mkv", "a"),
    ],
)
def test_namesakes_keep_what_tells_them_apart(sources, names):
    assert list(output_names(map(Path, sources.split())).values()) == [*map(Path, names.split())]


def test_names_that_differ_only_in_case_are_refused():
    with pytest.raises(BonecastError, match="rename one"):
        output_names([Path("a.mkv"), Path("A.mkv")])


@pytest.mark.parametrize(
    ("change", "options", "again"),
    [
        (lambda: None, "--threads 2", []),
        (lambda: None, "--smooth off", ["a", "b"]),
        (lambda: None, "--space world --floor 1,0", ["a", "b"]),
        (lambda: None, "--mirror", ["a", "b"]),
        (lambda: Path("m").write_bytes(SHIPPED.read_bytes() + b" "), "--model m", ["a", "b"]),
        (lambda: Path("out/a.csv").unlink(), "", ["a"]),
        (lambda: shutil.copy("a/depth/000000.png", "b/depth/000001.png"), "", ["b"]),
    ],
)
def test_only_what_is_unchanged_is_skipped(batch, change, options, again):
    demo_piece(Path("a"), count=2), demo_piece(Path("b"), count=2)
    assert batch("a b").tracked == ["a", "b"]
    change()
    second = batch(f"a b {options}")
    assert (second.code, second.tracked) == (0, again)
    assert ("already finished" in second.err) == (len(again) < 2)


@pytest.mark.parametrize("name", ["a.csv", "a.trc", "a.person-1.trc"])
def test_a_file_that_the_user_changed_is_theirs(batch, name):
    demo_piece(Path("a"), count=2)
    arguments = "a --format csv --format trc --floor 1,0"
    batch(arguments)
    Path("out", name).write_text("my corrections")
    before = contents(Path("out"))
    same = batch(arguments)
    assert (same.code, same.tracked) == (0, []) and f"Keeping out/{name}" in same.err
    other = batch(f"{arguments} --max-people 1")
    assert (other.code, other.tracked) == (1, []) and f"out/{name} has been changed" in other.err
    assert contents(Path("out")) == before
    Path("out", name).unlink()
    assert batch(arguments).tracked == ["a"]


def test_an_edit_made_while_tracking_is_kept(batch, monkeypatch):
    demo_piece(Path("a"), count=1)
    batch("a")
    track = Task.run
    monkeypatch.setattr(
        Task, "run", lambda *given: Path("out/a.csv").write_text("mine") and track(*given)
    )
    assert (batch("a --smooth off").code, Path("out/a.csv").read_text()) == (1, "mine")


def test_a_run_that_dies_after_the_manifest_is_not_taken_for_an_edit(batch):
    demo_piece(Path("a"), count=1)
    batch("a")
    old = Path("out/a.csv").read_bytes()
    batch("a --max-people 1")
    Path("out/a.csv").write_bytes(old)
    assert batch("a --max-people 1").tracked == ["a"]
    assert Path("out/a.csv").read_bytes() != old


def test_only_abandoned_staging_folders_are_removed(batch):
    demo_piece(Path("x/unfinished-take/a"), count=1), demo_piece(Path("x/a"), count=1)
    demo_piece(Path("unfinished-take"), count=1)
    arguments, private = "x/unfinished-take/a x/a unfinished-take", Path("out/.bonecast")
    assert len(batch(arguments).tracked) == 3
    kept = set(private.rglob("*"))
    (private / "unfinished-x1y2z3_4/0").mkdir(parents=True)
    with staging_folder(private) as busy:
        assert batch(arguments).tracked == [] and busy.exists()
    assert set(private.rglob("*")) == kept


def test_a_batch_runs_from_python_on_any_thread():
    sources, files = [demo_piece(Path("a"), count=2), "gone"], Destinations(formats=["jsonl"])
    with ThreadPoolExecutor() as pool:
        summary = pool.submit(track_batch, sources, "out", files, cores=1).result()
    assert (summary.tracked, summary.frames, len(summary.failures)) == (1, 2, 1)
    assert contents(Path("out")).keys() == {"a.jsonl"}


def test_a_single_image_follows_the_intrinsics_beside_it(batch):
    shutil.copy(demo_piece(Path("a")) / "depth/000000.png", "a")
    arguments = "a/000000.png --format azure --output-folder a"
    assert [len(batch(arguments).tracked) for _ in range(2)] == [1, 0]
    os.utime("a/camera.json", (0, 0))
    assert batch(arguments).tracked == ["a/000000.png"]


def test_a_failure_keeps_the_earlier_output_and_is_tried_again(batch):
    demo_piece(Path("a"))
    batch("a")
    before = contents(Path("out"))
    Path("a/depth/000002.png").write_bytes(b"damaged")
    for _ in range(2):
        result = batch("a")
        assert (result.code, result.tracked, contents(Path("out"))) == (1, ["a"], before)


def test_no_file_from_elsewhere_is_kept_as_finished_or_replaced(batch):
    demo_piece(Path("x/a")), demo_piece(Path("y/a"), 30), demo_piece(Path("b"))
    batch("x/a")
    Path("out/b.csv").write_text("mine")
    before = contents(Path("out"))
    result = batch("y/a b")
    assert (result.code, contents(Path("out"))) == (1, before)
    assert result.err.count("exists and is not from a batch on") == 2


def test_other_formats_stay_but_a_person_who_is_gone_does_not(batch):
    demo_piece(Path("a"))
    batch("a --format csv --format angles --format trc --floor 1,0")
    endings = ("trc", "unscaled.osim", "markers.xml", "scale.xml", "ik.xml")
    first, second = ({f"{name}.{end}" for end in endings} for name in ("a", "a.person-1"))
    assert contents(Path("out")).keys() == {"a.csv", "a.angles.csv", *first, *second}
    batch("a --format trc --floor 1,0 --max-people 1")
    assert contents(Path("out")).keys() == {"a.csv", "a.angles.csv", *first}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a b", "give --output-folder"),
        ("a --scheduler x", "give --output-folder"),
        ("a b --output-folder out -o a.csv", "for one recording"),
        ("a realsense --output-folder out", "live camera"),
        ("a b --output-folder out --format fbx", "no format"),
        ("a b --output-folder out --space moon", "world"),
        ("a b --output-folder out --model none", "no model file"),
        ("a b --output-folder out --cores 1 --scheduler x", "give one"),
        ("a b --output-folder a/camera.json", "cannot write in"),
    ],
)
def test_bad_arguments_get_one_line_before_any_work(command, arguments, message):
    demo_piece(Path("a"), count=1)
    result = command("track", *arguments.split())
    assert (result.code, result.err.count("\n"), Path("out").exists()) == (1, 1, False)
    assert message in result.err


class Crashing(Task):
    def run(self, job, folder):
        return Outcome(frames=job.number) if job.number else os._exit(11)


def test_a_crash_costs_one_recording(tmp_path):
    jobs = [Job(None, (), number) for number in (1, 0, 2)]
    first, crashed, last = (
        o for _, o in run_locally(1, Crashing(None, None, None), jobs, tmp_path)
    )
    assert (first, last) == (Outcome(frames=1), Outcome(frames=2))
    assert "died with status 11" in crashed.error


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_stopped_batch_leaves_nothing_running_and_nothing_half_done(batch, name):
    is_killed = name == "SIGKILL"
    demo_piece(Path("short"))
    long = demo_piece(Path("long"), count=1)
    os.mkfifo(long / "depth/000001.png")  # whoever reads this frame waits for ever
    arguments = "-m bonecast track short long --output-folder out --cores 1"
    process = subprocess.Popen(
        [sys.executable, *arguments.split()], stderr=subprocess.PIPE, start_new_session=True
    )
    try:
        wait_for(lambda: Path("out/short.csv").exists() and any(Path("out").glob(".*/*/1")))
        process.kill() if is_killed else os.killpg(process.pid, getattr(signal, name))
        said = process.communicate(timeout=300)[1].decode()  # until no child holds the pipe
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    assert contents(Path("out")).keys() == {"short.csv"}
    if is_killed:
        assert any(Path("out").glob(".*/unfinished-*")) and batch("short").code == 0
    assert not any(Path("out").glob(".*/unfinished-*"))
    if not is_killed:
        assert process.returncode == 130 and "Traceback" not in said
        assert said.endswith("Interrupted. Run the same command to resume\n")
