"""`bonecast report`."""

from pathlib import Path
from typing import Annotated

import typer

from bonecast.cli import output_options as out
from bonecast.cli import reader_options as read
from bonecast.cli.messages import say
from bonecast.cli.tracker_options import TrackerOptions


def report(
    tracks: read.Tracks,
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="An .html page, or the same figures as .json. Repeat it for both.  "
            "[default: NAME.report.html and NAME.report.json, beside the tracks]",
        ),
    ] = None,
    title: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The page's heading.  [default: the tracks' name]"),
    ] = None,
    people: read.People = None,
    start: read.Start = 0.0,
    end: read.End = None,
    smooth: read.Smooth = "off",
    floor: out.FloorPlace = None,
    layout: read.LayoutName = None,
    fps: read.Fps = None,
    bvh_unit: read.BvhUnit = None,
) -> None:
    """Report on saved tracks: joint angles, range of motion, repetitions and gait."""
    from bonecast.export import SavedTracks
    from bonecast.export.selection import Selection
    from bonecast.report.saved import check_outputs, report_on, write_report

    saved = SavedTracks(tracks, layout=layout, fps=fps, bvh_unit=bvh_unit)
    files = files or [tracks.with_suffix(f".report.{kind}") for kind in ("html", "json")]
    check_outputs(files, tracks)
    made = report_on(
        saved,
        title=title,
        selection=Selection(people=people, start=start, end=end),
        floor=out.parse_floor(floor),
        smoothing=TrackerOptions(smooth=smooth).settings().smoothing,
    )
    for path in files:
        write_report(made, path)
    count = len(made.figures["people"])
    who = "1 person" if count == 1 else f"{count} people"
    say(f"Reported on {who}{out.wrote([str(path) for path in files])}")
