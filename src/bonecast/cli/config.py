"""`--config`, which gives any command its arguments and options from a TOML file."""

import inspect
from collections.abc import Iterator
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import Command, with_parameters
from bonecast.system.errors import BonecastError, suggestion
from bonecast.system.files import read_toml

_INPUTS = ("source", "sources", "tracks")  # any of these keys fills any argument of these names
_WANTED = {bool: "true or false", int: "a whole number", float: "a number"}


def add_config_option(app: typer.Typer) -> None:
    """To every command that the app and its groups have so far."""
    for info in app.registered_commands:
        assert info.callback
        info.callback = _with_config(info.callback)
    for group in app.registered_groups:
        assert group.typer_instance
        add_config_option(group.typer_instance)


def _with_config(command: Command) -> Command:
    parameters = inspect.signature(command).parameters

    def load(context: typer.Context, path: Path | None) -> None:
        if path is not None:
            kinds = {name: _kinds(each.annotation) for name, each in parameters.items()}
            context.default_map = _Config(path).defaults(context, kinds)

    option = typer.Option(
        metavar="FILE",
        help="Take options from a TOML file. Flags win.",
        callback=load,
        is_eager=True,
    )
    added = inspect.Parameter(
        "config",
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[Path | None, option],
    )
    return with_parameters(command, lambda config=None, **values: command(**values), [added])


def _kinds(annotation: Any) -> set[Any]:
    """All the types in an annotation: `list[Path] | None` has `list` and `Path`, among others."""
    if get_origin(annotation) is Annotated:
        return _kinds(get_args(annotation)[0])
    return {get_origin(annotation) or annotation}.union(*map(_kinds, get_args(annotation)))


def _keys(command: Any) -> dict[str, str]:
    """Each key that the command or its subcommands take, and the name of its parameter."""
    keys: dict[str, str] = {}
    for parameter in command.params:
        if parameter.param_type_name == "option":
            spellings = [flag[2:] for flag in parameter.opts if flag.startswith("--")]
        else:
            spellings = list(_INPUTS) if parameter.name in _INPUTS else [parameter.name]
        keys |= {spelling.replace("_", "-"): parameter.name for spelling in spellings}
    for subcommand in getattr(command, "commands", {}).values():
        keys |= _keys(subcommand)
    return {key: name for key, name in keys.items() if key not in ("config", "version")}


class _Config:
    """One file. Keys at the top are for any command, and those in a command's table win."""

    def __init__(self, path: Path) -> None:
        self._path, self._table = path, read_toml(path)

    def defaults(self, context: Any, kinds: dict[str, set[Any]]) -> dict[str, Any]:
        """By the name of the parameter, for the command that is being run."""
        root, own = context.find_root(), _keys(context.command)
        words = tuple(context.command_path.removeprefix(root.command_path).split())
        entries = sorted(self._entries(self._table, root.command, ()), key=lambda e: len(e[0]))
        defaults = {}
        for table, key, value in entries:
            if table != words[: len(table)]:
                continue
            if (name := own.get(key)) is not None:
                defaults[name] = self._value(key, value, kinds[name])
            elif key != "zones":
                say(f"{self._path}: {context.command_path} takes no {key}, so that is ignored")
        return defaults

    def _entries(
        self, table: dict[str, Any], command: Any, words: tuple[str, ...]
    ) -> Iterator[tuple[tuple[str, ...], str, Any]]:
        """Each value with its table and key. Those for other commands are checked too."""
        subcommands, keys = getattr(command, "commands", {}), _keys(command)
        for written, value in table.items():
            key, is_table = written.replace("_", "-"), isinstance(value, dict)
            if is_table and key in subcommands:
                yield from self._entries(value, subcommands[key], (*words, key))
            elif is_table and key == "zones" and not words:
                yield words, key, self._path.name
            elif key in keys:
                yield words, key, value
            else:
                known = [*subcommands, "zones"] if is_table and not words else keys
                where = f" in [{'.'.join(words)}]" if words else ""
                fix = suggestion(key, known, otherwise="see --help for the options")
                raise BonecastError(f"{self._path}: there is no {written}{where}; {fix}")

    def _value(self, key: str, value: Any, kinds: set[Any]) -> Any:
        if list in kinds:
            values = value if isinstance(value, list) else [value]
            return [self._value(key, one, kinds - {list}) for one in values]
        if isinstance(value, list) and key in _INPUTS and len(value) == 1:
            value = value[0]
        if str in kinds and key not in _INPUTS:  # such as --zone and --floor, which hold numbers
            numbers = value if isinstance(value, list) else [value]
            if all(type(number) in (int, float) for number in numbers):
                return ",".join(map(str, numbers))
        if isinstance(value, str) and value and not kinds & _WANTED.keys():
            return self._placed(key, value, is_path=Path in kinds)
        if type(value) in kinds & _WANTED.keys() or (type(value) is int and float in kinds):
            return value
        wanted = next((words for kind, words in _WANTED.items() if kind in kinds), "one, in quotes")
        raise BonecastError(f"{self._path}: {key} is {str(value)[:60]!r}; give {wanted}")

    def _placed(self, key: str, text: str, *, is_path: bool) -> str:
        """Paths count from the file's own folder, since a service may start in any."""
        from bonecast.sources.live.driver import CAMERAS

        prefix = "vmc:" if key == "osc-format" and text.startswith("vmc:") else ""
        path = self._path.parent / expanduser(text.removeprefix(prefix))  # noqa: PTH111
        if key in _INPUTS:
            is_path = path.exists() or text.partition(":")[0] not in (*CAMERAS, "ros")
        elif key in ("camera", "poses"):
            is_path = path.exists()
        return f"{prefix}{path}" if (is_path or prefix) and text != "-" else text
