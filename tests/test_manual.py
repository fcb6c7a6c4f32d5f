"""The manual: its lessons run as written, and its links, paths, flags and version are right."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from bonecast.cli import app
from tests.helpers.osc_receiver import receiver  # noqa: F401

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
LESSONS = [ROOT / "docs/tutorial.md", *sorted(ROOT.glob("docs/guides/*.md"))]
# Installing, and the viewer that runs until Ctrl-C. `.ci/run` does both.
ELSEWHERE = re.compile(r"python3 -m venv |source |pip install |bonecast demo$")
# What a path in the repository starts with, or under `src/bonecast`.
HOMES = (ROOT, ROOT / "src/bonecast")


def name_of(page):
    return str(page.relative_to(ROOT))


def tokens(page, *kinds):
    parsed = MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))
    return [t for top in parsed for t in (top, *(top.children or ())) if t.type in kinds]


def lines_of(code):
    return code.replace("\\\n", " ").splitlines()


def without_numbers(text):
    return {re.sub(r"\d+", "0", line.strip()) for line in text.splitlines()}


@pytest.fixture
def follow(command, receiver, capsys, monkeypatch, tmp_path):  # noqa: F811
    """Does what a page says, in order, in an empty folder.

    A `text` block is what the block before it prints, but for the numbers. A `toml` block is saved
    under the name in its first line. OSC goes to this test's own port, and a loop plays once.
    """

    def local(text):
        text = re.sub(r"127\.0\.0\.1:\d+", receiver.address, text)
        return re.sub(r"websocket = \d+", "websocket = 0", text).replace("--loop", "--end 1")

    def run(page, *, has_opensim=False):
        monkeypatch.chdir(tmp_path)
        if "guides" in page.parts:
            command("demo", "--save", "clip")
        names, printed = {}, ""
        for block in tokens(page, "fence"):
            code = local(block.content)
            if block.info == "sh":
                for line in (line for line in lines_of(code) if not ELSEWHERE.match(line)):
                    program, *arguments = shlex.split(line)
                    is_sent = "--osc" in arguments or "--config" in arguments
                    result = command(*arguments, *["--no-pace"] * (is_sent or "--ros" in arguments))
                    assert (program, result.code) == ("bonecast", 0), f"{line}\n{result.err}"
                    assert not is_sent or receiver.messages(), line
            elif block.info == "python" and (has_opensim or "import opensim" not in code):
                exec(compile(code, name_of(page), "exec"), names)
                printed = capsys.readouterr().out
                assert "nan" not in printed
            elif block.info == "toml":
                Path(code.split()[1]).write_text(code, "utf-8")
            elif block.info == "text":
                assert without_numbers(code) <= without_numbers(printed), printed
        return {path.name for path in tmp_path.iterdir()}

    return run


MADE = {
    "tutorial": {"prediction.png", "tracks.csv", "tracks.glb"},
    "animation": {"take.person-1.bvh", "hero.glb"},
    "installations": {"reach.npz", "visit.jsonl"},
    "movement": {"visit.report.html", "visit.scale.xml", "cohort.csv", "tracks"},
    "robots": {"people.mcap"},
    "vision": {"results.coco.json", "results.npz"},
}


@pytest.mark.parametrize("page", LESSONS, ids=lambda page: page.stem)
def test_a_lesson_can_be_followed(page, follow):
    assert MADE[page.stem] <= follow(page)


@pytest.mark.opensim
def test_the_lesson_on_movement_ends_in_opensim(follow):
    assert "visit.ik.mot" in follow(ROOT / "docs/guides/movement.md", has_opensim=True)


def anchors_of(page):
    """As GitHub makes them from the headings."""
    text = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)
    headings = re.findall("^#+ (.*)", text, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    broken = []
    for link in tokens(page, "link_open", "image"):
        address = link.attrs.get("href") or link.attrs["src"]
        path, _, anchor = address.partition("#")
        target = page.parent / path if path else page
        if "://" not in path and not (
            target.exists() and (not anchor or anchor in anchors_of(target))
        ):
            broken.append(address)
    assert broken == []


def test_the_paths_that_are_named_exist():
    folders = {path.name for home in HOMES for path in home.iterdir() if path.is_dir()}
    code = [t.content for page in PAGES for t in tokens(page, "code_inline", "fence")]
    words = {
        word for text in code for word in text.split() if re.fullmatch(r"[\w.]+/[\w./-]+", word)
    }
    paths = {
        w for w in words if w.split("/")[0] in folders - {"build", ".venv"} or w.endswith(".py")
    }
    sources = (path.read_text("utf-8") for path in ROOT.glob("src/**/*.py"))
    paths |= {path for text in sources for path in re.findall(r"docs/[\w/-]+\.md", text)}
    assert len(paths) > 20
    assert sorted(p for p in paths if not any((home / p).exists() for home in HOMES)) == []


def test_the_commands_that_are_shown_have_those_options():
    code = [t.content for page in PAGES for t in tokens(page, "code_inline", "fence")]
    shown = [line for text in code for line in lines_of(text) if line.startswith("bonecast ")]
    assert len(shown) > 50
    top = typer.main.get_command(app)
    for line in shown:
        command, words = top, shlex.split(line, comments=True)[1:]
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= {*known, "--help"}, line


def test_the_readme_leads_to_every_page():
    links = {link.attrs["href"] for link in tokens(ROOT / "README.md", "link_open")}
    assert {page.relative_to(ROOT).as_posix() for page in PAGES} - links == {"README.md"}


def test_the_changelog_and_the_citation_have_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
