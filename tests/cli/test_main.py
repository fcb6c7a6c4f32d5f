import re
import subprocess
import sys
from importlib.metadata import version


def test_the_version_is_shown_without_heavy_imports():
    command = [sys.executable, "-X", "importtime", "-m", "bonecast", "--version"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert result.stdout == f"bonecast {version('bonecast')}\n"
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numba", "torch", "PIL"}


def test_every_command_has_help(command):
    for name in re.findall(r"^  ([a-z][-a-z]+)  ", command("--help").out, re.MULTILINE):
        assert f"Usage: bonecast {name}" in command(name, "--help").out
    assert "A camera or a recording" in command("record", "--help").out
    assert "--output" in command("record", "clip").err
