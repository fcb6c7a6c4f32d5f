"""`bonecast report`."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bonecast.cli import options
from bonecast.cli import output_options as out
from bonecast.cli.messages import counted, say
from bonecast.cli.options import output_option
from bonecast.cli.progress import Progress
from bonecast.cli.source_options import OpenSource, check_apart, with_source_options
from bonecast.cli.tracker_options import TrackerOptions
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.report import Report


@with_source_options
def report(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", help=f"Depth recordings, or skeletons in {options.FORMATS}."
        ),
    ],
    files: Annotated[
        list[Path] | None,
        output_option(
            "FILE",
            "An .html page, the same figures as .json, or a .csv table of every input. The "
            "page of two inputs compares them. Repeat it for several.  "
            "[default: NAME.report.html and NAME.report.json, beside each input]",
        ),
    ] = None,
    title: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The page's heading.  [default: the input's name]"),
    ] = None,
    people: options.People = None,
    smooth: Annotated[
        str | None,
        typer.Option(
            metavar="SECONDS|offline|off",
            help="Smooth as 'bonecast track --smooth offline' does, with no lag.  "
            "[default: offline for depth, off for tracks]",
        ),
    ] = None,
    floor: out.FloorPlace = None,
    layout: options.LayoutName = None,
    fps: options.Fps = None,
    bvh_unit: options.BvhUnit = None,
    *,
    open_source: OpenSource,
) -> None:
    """Report on what people do: standard tests, transfers, gait, repetitions and joint angles."""
    from bonecast.export import SavedTracks, Selection
    from bonecast.report.saved import check_outputs, is_depth, report_on, write_reports

    selection = Selection(people=people, start=open_source.start, end=open_source.end)
    open_source = replace(open_source, start=0.0, end=None)
    if open_source.given() and not any(map(is_depth, inputs)):
        raise BonecastError(
            f"{inputs[0]} holds tracks, not depth; leave out --camera, --rotate and the like"
        )
    smoothing = TrackerOptions(smooth=smooth).settings().smoothing if smooth else None
    place, count = out.parse_floor(floor), 0
    jobs = [(inputs, files)] if files else [([path], _beside(path)) for path in inputs]
    written = [path for _, outputs in jobs for path in outputs]
    if len({path.resolve() for path in written}) < len(written):
        raise BonecastError("two of the outputs would have one name; give each input its own -o")
    for sources, outputs in jobs:
        check_outputs(outputs, len(sources), inputs)

    def report_of(path: Path, name: str | None) -> "Report":
        make = partial(report_on, title=name, selection=selection, floor=place, smoothing=smoothing)
        if not is_depth(path):
            return make(SavedTracks(path, layout=layout, fps=fps, bvh_unit=bvh_unit))
        with closing(open_source(path)) as recording:
            for output in written:
                check_apart(output, recording)
            return make(recording)

    def reports(sources: list[Path]) -> Iterator["Report"]:
        nonlocal count
        for path in sources:
            try:
                made = report_of(path, title if len(sources) == 1 else str(path))
            except BonecastError as error:
                if len(inputs) == 1 or str(path) in str(error):
                    raise
                raise BonecastError(f"{path}: {error}") from error
            count += len(made.figures["people"])
            if len(inputs) > 1:
                progress("Reporting", inputs.index(path) + 1, len(inputs))
            yield made

    with Progress(plain=len(inputs) == 1) as progress:
        for sources, outputs in jobs:
            write_reports(reports(sources), outputs, title=title)
    who = counted(count, "person", "people")
    where = f" in {len(inputs)} recordings" if len(inputs) > 1 else ""
    say(f"Reported on {who}{where}{out.wrote([str(path) for path in written])}")


def _beside(path: Path) -> list[Path]:
    if path.is_dir():
        path = path.resolve() if path.name in ("", "..") else path
        return [path.with_name(f"{path.name}.report.{kind}") for kind in ("html", "json")]
    return [path.with_suffix(f".report.{kind}") for kind in ("html", "json")]
