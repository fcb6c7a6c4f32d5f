import os
import stat

import pytest

from bonecast.export import open_writer
from bonecast.export.files import OutputFile
from bonecast.system.errors import BonecastError
from tests.helpers.poses import LEFT_HAND_UP, filmed

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_new_file_grows_in_place_and_survives_failure(tmp_path):
    output = OutputFile(tmp_path / "a.csv")
    output.write("new")
    assert contents(tmp_path) == {"a.csv": "new"}
    assert output.abandon() == tmp_path / "a.csv"
    assert contents(tmp_path) == {"a.csv": "new"}


def test_an_existing_file_is_replaced_only_at_the_finish(tmp_path):
    (tmp_path / "a.csv").write_text("old")
    output = OutputFile(tmp_path / "a.csv")
    output.write("new")
    assert contents(tmp_path) == {"a.csv": "old", "a.partial.csv": "new"}
    output.finish()
    assert contents(tmp_path) == {"a.csv": "new"}


def test_failures_overwrite_nothing_and_leave_no_empty_file(tmp_path):
    for text in ("", "one", "two", "", "three"):
        output = OutputFile(tmp_path / "a.csv")
        output.write(text)
        assert bool(output.abandon()) == bool(text)
    assert contents(tmp_path) == {
        "a.csv": "one",
        "a.partial.csv": "two",
        "a.partial-2.csv": "three",
    }


@pytest.mark.parametrize("name", [".", "missing/a.csv", "file/a.csv"])
def test_an_unwritable_path_is_refused_at_once(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(BonecastError, match="cannot write"):
        OutputFile(tmp_path / name)


@posix_only
def test_a_full_disk_leaves_whole_pieces(tmp_path):
    import resource

    output = OutputFile(tmp_path / "a.csv")
    output.write("whole\n")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(BonecastError, match="free space"):
            output.write("cut short\n")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert output.abandon().read_text() == "whole\n"


@posix_only
def test_replacing_keeps_a_link_and_the_permissions(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.touch(mode=0o600)
    link.symlink_to(real)
    output = OutputFile(link)
    output.write("new")
    output.finish()
    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o600)


@posix_only
def test_a_named_pipe_is_written_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        output = OutputFile(pipe)
        output.write("new")
        output.finish()
        assert reader.read() == b"new"
    assert pipe.is_fifo()


@posix_only
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_by_name_is_written_as_a_stream(name, capsys, random_body):
    print("earlier")
    with open_writer(name, "csv") as writer:
        writer.write(0, 0.0, [random_body()])
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "earlier" and len(lines) == 22
    with pytest.raises(BonecastError, match="plain file"):
        open_writer(name, "bvh")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.trc", "a.glb"])
def test_a_second_run_to_the_same_file_is_refused_until_the_first_ends(tmp_path, name):
    def record(path, meanwhile):
        path.parent.mkdir()
        with open_writer(path) as writer:
            for n in range(20):
                writer.add(filmed(n, {} if 5 < n < 15 else {0: LEFT_HAND_UP}))
                meanwhile(path)
        return {file.name: file.read_bytes() for file in path.parent.iterdir()}

    def intrude(path):
        with pytest.raises(BonecastError, match="another run is writing"):
            open_writer(path.parent / ".." / path.parent.name / name)

    alone = record(tmp_path / "alone" / name, lambda path: None)
    assert record(tmp_path / "both" / name, intrude) == alone
    assert not any(file.endswith(".lock") for file in alone)
    with open_writer(tmp_path / "both" / name):
        pass


def test_rows_never_go_into_a_file_that_took_the_place_of_ours(tmp_path):
    output = OutputFile(tmp_path / "a.csv")
    output.write("ours")
    output.pause()
    (tmp_path / "b.csv").write_text("theirs")
    (tmp_path / "b.csv").replace(tmp_path / "a.csv")
    with pytest.raises(BonecastError, match="another program replaced"):
        output.write("more")
    output.abandon()
    assert contents(tmp_path) == {"a.csv": "theirs"}
