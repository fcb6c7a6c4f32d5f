"""Messages and errors as plain lines on standard error."""

import glob
import logging
import math
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from time import monotonic
from types import FrameType
from typing import Any

import typer
from typer.core import TyperGroup

from bonecast.system.errors import BonecastError

_INTERRUPTED = 130
_SAME_REQUEST = 2.0  # seconds; `timeout` sends SIGTERM twice, which must not cut the clean-up short
_ARGUMENT = re.compile(r"`(?P<name>[a-z_]+)(=(?P<value>[^`]+))?`")


def with_flags(message: str, flags: Mapping[str, str]) -> str:
    """Show the library's `name` and `name=value` as the command's `flags`, which go by name."""

    def show(match: re.Match[str]) -> str:
        if (flag := flags.get(match["name"])) is None:
            return match[0]
        value = match["value"]
        return flag if value in (None, "True") else " ".join([flag, value.strip("\"'")])

    return _ARGUMENT.sub(show, message)


def say(message: str) -> None:
    """Print one line to standard error, neither wrapped nor read as markup."""
    with suppress(OSError):  # a terminal that has hung up must not cut the clean-up short
        print(" ".join(message.splitlines()), file=sys.stderr, flush=True)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count} {one if count == 1 else many or one + 's'}"


class PlainErrors(TyperGroup):
    """Runs a command with the library's warnings shown, and expected failures as one line."""

    def main(self, args: Any = None, *more: Any, **options: Any) -> Any:
        if args is None and sys.platform == "win32":
            args = expanded(sys.argv[1:], self)
        return super().main(args, *more, **options)

    def invoke(self, ctx: Any) -> Any:
        flags = flags_of(self)
        logger, handler = logging.getLogger("bonecast"), _Say(flags)
        logger.addHandler(handler)
        try:
            with _ending_as_by_ctrl_c():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # as in `bonecast track clip | head`, which Typer ends quietly
        except (BonecastError, OSError) as error:
            _report(f"error: {with_flags(_describe(error), flags)}", error)
            raise typer.Exit(1) from None
        except KeyboardInterrupt as error:
            _report("Interrupted", error)
            raise typer.Exit(_INTERRUPTED) from None
        finally:
            logger.removeHandler(handler)


@contextmanager
def _ending_as_by_ctrl_c() -> Iterator[None]:
    """SIGTERM and a closed terminal do whatever Ctrl-C would, even where that is ignored."""
    if threading.current_thread() is not threading.main_thread():
        yield  # only the main thread may set a handler
        return
    last = -math.inf

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal last
        if monotonic() - last > _SAME_REQUEST:
            last, handler = monotonic(), signal.getsignal(signal.SIGINT)
            (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    before = {
        number: signal.signal(number, interrupt)
        for name in ("SIGTERM", "SIGHUP", "SIGBREAK")
        if (number := getattr(signal, name, None))
        and (name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN)  # as under nohup
    }
    try:
        yield
    finally:
        if last == -math.inf:  # otherwise the process is ending, and a repeat may be on its way
            for number, handler in before.items():
                signal.signal(number, handler)


def expanded(args: list[str], command: Any) -> list[str]:
    """The arguments as a Unix shell would hand them on, if each option's value were in quotes.

    Windows' shells expand no patterns. Typer would expand them all, even an origin of `*`.
    """
    valued = {flag for option in _options_of(command) if not option.is_flag for flag in option.opts}
    result = []
    for before, arg in zip(["", *args], args, strict=False):
        arg = os.path.expandvars(os.path.expanduser(arg))  # noqa: PTH111
        is_pattern = before not in valued and not os.path.lexists(arg)
        result += (is_pattern and sorted(glob.glob(arg, recursive=True))) or [arg]  # noqa: PTH207
    return result


class _Say(logging.Handler):
    def __init__(self, flags: Mapping[str, str]) -> None:
        super().__init__()
        self._flags = flags

    def emit(self, record: logging.LogRecord) -> None:
        say(with_flags(record.getMessage(), self._flags))


def flags_of(command: Any) -> dict[str, str]:
    """The long flags of a command and its subcommands, by their own names and their arguments'."""
    return {
        name: flag
        for option in _options_of(command)
        for flag in option.opts
        if flag.startswith("--")
        for name in (option.name, flag[2:].replace("-", "_"))
    }


def _options_of(command: Any) -> Iterator[Any]:
    yield from (param for param in command.params if param.param_type_name == "option")
    for subcommand in getattr(command, "commands", {}).values():
        yield from _options_of(subcommand)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _report(message: str, error: BaseException) -> None:
    say(". ".join([message, *getattr(error, "__notes__", ())]))
