"""Messages and errors as plain lines on standard error."""

import logging
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from bonecast.errors import BonecastError

_INTERRUPTED = 130


def say(message: str) -> None:
    """Print one line to standard error, neither wrapped nor read as markup."""
    print(" ".join(message.splitlines()), file=sys.stderr, flush=True)


class PlainErrors(TyperGroup):
    """Runs a command with the library's warnings shown, and expected failures as one line."""

    def invoke(self, ctx: Any) -> Any:
        logger, handler = logging.getLogger("bonecast"), _Say()
        logger.addHandler(handler)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # as in `bonecast track clip | head`, which Typer ends quietly
        except (BonecastError, OSError) as error:
            _report(f"error: {_describe(error)}", error)
            raise typer.Exit(1) from None
        except KeyboardInterrupt as error:
            _report("Interrupted", error)
            raise typer.Exit(_INTERRUPTED) from None
        finally:
            logger.removeHandler(handler)


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _report(message: str, error: BaseException) -> None:
    say(". ".join([message, *getattr(error, "__notes__", ())]))
