"""Groups of options that several commands take, each declared once as a dataclass."""

import inspect
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import typer

Command = Callable[..., None]


def option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def option_group(group: Any, argument: str) -> Callable[[Command], Command]:
    """A decorator that gives a command an option for each field of the dataclass `group`.

    The command gets their values as one instance, in its parameter named `argument`.
    """
    added = [
        inspect.Parameter(
            f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type
        )
        for f in fields(group)
    ]

    def decorate(command: Command) -> Command:
        def run(**values: Any) -> None:
            given = {each.name: values.pop(each.name, each.default) for each in added}
            command(**values, **{argument: group(**given)})

        return with_parameters(command, run, added, instead_of=argument)

    return decorate


def with_parameters(
    command: Command, run: Command, added: list[inspect.Parameter], instead_of: str = ""
) -> Command:
    """`run`, made to look to Typer like `command` with more parameters, by default at the end."""
    signature, run = inspect.signature(command), wraps(command)(run)
    every = list(signature.parameters.values())
    at = list(signature.parameters).index(instead_of) if instead_of else len(every)
    every[at : at + 1] = added
    run.__signature__ = signature.replace(parameters=every)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in every}
    return run
