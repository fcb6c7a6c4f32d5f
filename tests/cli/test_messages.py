import logging
import signal

import pytest
import typer
from typer.testing import CliRunner

from bonecast.cli import app
from bonecast.cli.messages import PlainErrors, expanded
from bonecast.export import open_writer, read_tracks
from bonecast.system.errors import BonecastError
from tests.helpers.poses import LEFT_HAND_UP, filmed

ENDINGS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]
LONG = "[red]" + "word " * 60 + "[/nonsense] :smile:"


def run(action):
    own = typer.Typer(cls=PlainErrors)
    own.callback()(lambda: None)
    own.command("act")(action)
    return CliRunner().invoke(own, ["act"])


@pytest.mark.parametrize(
    ("error", "code", "line"),
    [
        (BonecastError(LONG), 1, f"error: {LONG}"),
        (BonecastError("two\nlines"), 1, "error: two lines"),
        (PermissionError(13, "Permission denied", "a.csv"), 1, "error: a.csv: Permission denied"),
        (KeyboardInterrupt(), 130, "Interrupted"),
    ],
    ids=["markup", "newline", "system", "interrupt"],
)
def test_a_failure_is_one_plain_line_with_its_notes(error, code, line):
    def fail():
        error.add_note("See a.csv")
        raise error

    result = run(fail)
    assert (result.exit_code, result.stdout, result.stderr) == (code, "", f"{line}. See a.csv\n")


def test_warnings_of_the_library_are_shown_once():
    for _ in range(2):
        result = run(lambda: logging.getLogger("bonecast").warning("Compiling [%s]", "bold"))
        assert (result.exit_code, result.stderr) == (0, "Compiling [bold]\n")


def test_a_bug_is_not_hidden():
    assert isinstance(run(lambda: 1 / 0).exception, ZeroDivisionError)


@pytest.fixture
def _own_handlers():
    before = {number: signal.getsignal(number) for number in ENDINGS}
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.usefixtures("_own_handlers")
@pytest.mark.parametrize("ctrl_c", [signal.default_int_handler, signal.SIG_IGN])
def test_sigterm_ends_a_command_like_ctrl_c_and_a_repeat_spares_the_clean_up(tmp_path, ctrl_c):
    path = tmp_path / "a.csv"
    path.write_text("old")

    def act():
        signal.signal(signal.SIGINT, ctrl_c)
        with open_writer(path) as writer:
            writer.add(filmed(0, {0: LEFT_HAND_UP}))
            try:
                signal.raise_signal(signal.SIGTERM)
            finally:
                signal.raise_signal(signal.SIGTERM)
                writer.add(filmed(1, {0: LEFT_HAND_UP}))

    result, partial = run(act), tmp_path / "a.partial.csv"
    assert (result.exit_code, path.read_text(), len(read_tracks(partial)[0])) == (130, "old", 2)
    assert result.stderr == f"Interrupted. The rows so far are in {partial}\n"


@pytest.mark.usefixtures("_own_handlers")
def test_sigterm_reaches_a_commands_own_handler_of_ctrl_c():
    noted = []

    def act():
        signal.signal(signal.SIGINT, lambda *_: noted.append(True))
        signal.raise_signal(signal.SIGTERM)

    assert (run(act).exit_code, noted) == (0, [True])


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs POSIX signals")
@pytest.mark.usefixtures("_own_handlers")
@pytest.mark.parametrize(("handler", "code"), [(signal.SIG_DFL, 130), (signal.SIG_IGN, 0)])
def test_a_hang_up_ends_a_command_like_ctrl_c_except_under_nohup(handler, code):
    signal.signal(signal.SIGHUP, handler)
    assert run(lambda: signal.raise_signal(signal.SIGHUP)).exit_code == code


def test_on_windows_patterns_are_expanded_in_arguments_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.mkv", "b.mkv", "[a].mkv"):
        (tmp_path / name).touch()
    given = ["track", "--websocket-origin", "*", "--loop", "?.mkv", "[a].mkv", "-o", "*"]
    wanted = [*given[:4], "a.mkv", "b.mkv", *given[5:]]
    assert expanded(given, typer.main.get_command(app)) == wanted
