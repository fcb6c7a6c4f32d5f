"""Sphinx's settings. The pages are plain Markdown that reads as well in the repository.

The README is the front page, and its table of pages is the menu. The reference is added here, from
the commands' help and from the docstrings of the modules that `api.md` lists.
"""

import inspect
import re
import shutil
import tomllib
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import typer
from sphinx.application import Sphinx

from bonecast.cli import app as bonecast_command

ROOT = Path(__file__).parents[1]

project = "Bonecast"
release = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
root_doc = "README"
include_patterns = ["*.md", "docs", "docs/**"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
myst_enable_extensions = ["deflist"]
default_role = "code"
add_module_names = False
autodoc_member_order = "bysource"
maximum_signature_line_length = 100
napoleon_custom_sections = [("Attributes", "params_style")]  # one line may describe several
toc_object_entries_show_parents = "hide"
html_theme = "furo"
html_title = f"{project} {release}"
html_copy_source = False
html_show_copyright = False

# Public, but not among a module's own names: mostly what its functions give back.
ALSO = {
    "bonecast": [
        "scene.body.Mesh",
        "scene.scene.View",
        "sources.rig.file.RigCamera",
        "sources.rig.file.CameraFit",
        "sources.rig.recording.RigRecording",
    ],
    "bonecast.sources": ["labels.read_part_labels"],
    "bonecast.pipeline": ["settings.Limits"],
}
# Methods that serve Bonecast's other modules, and not its users.
INTERNAL = (
    "advance, check, check_can_call, check_causal, check_fits, defer_color, images, is_paced, "
    "is_sent, learned, made_offline, play, use_standard_output, want_details"
)


def menu(readme: str) -> Iterator[str]:
    for caption, links in re.findall(r"^\| ([\w ]+) \| (\[.*) \|$", readme, re.M):
        pages = re.findall(r"\[(.*?)\]\((.*?)\.md\)", links)
        entries = "\n".join(f"{title} <{page}>" for title, page in pages)
        yield f"```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{entries}\n```"


def api(page: str) -> Iterator[str]:
    homes: dict[int, str] = {}
    for name in re.findall(r"^\| `(bonecast[\w.]*)` \|", page, re.M):
        module = import_module(name)
        yield f"## {name}\n\n{module.__doc__}"
        entries = [(name, member) for member in module.__all__]
        entries += [tuple(f"{name}.{path}".rsplit(".", 1)) for path in ALSO.get(name, [])]
        for owner, member in entries:
            thing, path = getattr(import_module(owner), member), f"{owner}.{member}"
            if (home := homes.setdefault(id(thing), path)) != path:
                yield f"`{member}` is {{py:obj}}`{home}`."
                continue
            if inspect.isclass(thing):
                rst = f".. autoclass:: {path}\n   :members:\n   :undoc-members:\n"
                rst += f"   :exclude-members: {', '.join([INTERNAL, *fields_of(thing)])}"
            elif inspect.isfunction(thing):
                rst = f".. autofunction:: {path}"
            else:
                value = f"An array of shape {thing.shape}" if hasattr(thing, "shape") else thing
                rst = f".. py:data:: {member}\n   :module: {owner}\n\n   `{value}`"
            yield f"```{{eval-rst}}\n{rst}\n```"


def fields_of(kind: type) -> list[str]:
    """Those that the class's own docstring describes."""
    return [*inspect.get_annotations(kind), *getattr(kind, "__slots__", ())]


def all_commands(command: Any, name: str) -> Iterator[tuple[str, Any]]:
    for word, subcommand in getattr(command, "commands", {}).items():
        yield from all_commands(subcommand, f"{name} {word}")
    if not hasattr(command, "commands"):
        yield name, command


def as_markdown(text: str) -> str:
    escaped = re.sub(r"([*_`<\[\\])", r"\\\1", text)
    return re.sub(r"--[a-z][a-z-]*", r"`\g<0>`", escaped)


def commands() -> Iterator[str]:
    for name, command in all_commands(typer.main.get_command(bonecast_command), "bonecast"):
        context = typer.Context(command, info_name=name)
        yield f"## {name}\n\n```text\n{name} {' '.join(command.collect_usage_pieces(context))}\n```"
        yield as_markdown(inspect.cleandoc(command.help))
        for record in filter(None, (each.get_help_record(context) for each in command.params)):
            yield f"`{record[0].partition(' <')[0]}`\n: {as_markdown(record[1])}"


def extend(app: Sphinx, name: str, source: list[str]) -> None:
    additions = {"README": menu(source[0]), "docs/api": api(source[0]), "docs/commands": commands()}
    source[0] = "\n\n".join([source[0], *additions.get(name, ())]) + "\n"


def plain_defaults(*event: Any) -> tuple[str | None, str | None]:
    """A default such as `<factory>` is not Python, and would spoil the whole signature."""
    signature, result = event[-2:]
    return signature and re.sub("<[^>]*>+", "...", signature), result


def add_index(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copyfile(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", extend)
    app.connect("autodoc-process-signature", plain_defaults)
    app.connect("build-finished", add_index)
