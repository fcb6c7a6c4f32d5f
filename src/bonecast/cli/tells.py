"""`bonecast tells train` and `bonecast tells run`."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bonecast.cli import options
from bonecast.cli.messages import say
from bonecast.cli.options import FORMATS, BvhUnit, Fps, LayoutName, output_option
from bonecast.cli.output_options import Sure
from bonecast.cli.predict import CsvOutput, check_output, csv_output, space_and_scenes
from bonecast.cli.progress import Progress
from bonecast.cli.source_options import OpenSource, with_source_options
from bonecast.cli.tracker_options import TrackerOptions, with_tracker_options
from bonecast.cli.view import refuse_depth_options
from bonecast.forecast.tells import SURE
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.forecast.tells.fitting import CrossValidation

tells = typer.Typer(
    help="Learn which outcome is coming, and call it live.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@tells.command()
def train(
    tracks: Annotated[list[Path], typer.Argument(metavar="TRACKS...", help=f"Each {FORMATS}.")],
    labels: Annotated[
        Path,
        typer.Option(metavar="CSV", help="One row an event: file, person, time, outcome, subject."),
    ],
    output: Annotated[Path, output_option("MODEL", "The model file to write.")],
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="SVG", help="Where to draw the accuracy, instead of beside the model."
        ),
    ] = None,
    lead: Annotated[
        float,
        typer.Option(metavar="SECONDS", help="How long before the event the call matters most."),
    ] = 0.4,
    mirror: Annotated[
        bool, typer.Option(help="Learn outcomes named left and right from mirror images too.")
    ] = True,
    as_json: options.AsJson = False,
    layout: LayoutName = None,
    fps: Fps = None,
    bvh_unit: BvhUnit = None,
) -> None:
    """Learn the outcome from the movement before it, and test that on unseen people.

    The test leaves out each subject in turn, or a tenth of them at a time if there are more than
    10. It gives the accuracy by lead time, subject and joint, and counts the calls on whole tracks.
    A hit names the right outcome in the second before its event. A call that is not the first in
    such a second is false.

    If actions come in a fixed order, the end of one gives away the next. So check three figures. A
    real tell scores well above the pose 1 s before, and above the order of events alone. It also
    scores about as well when events are weighted so that their order says nothing.

    Give --no-mirror if left and right are not mirror images, as for the aim of right-footed
    players. Of over an hour of tracks, the parts nearest to the events are read.
    """
    from bonecast.export.files import OutputFile
    from bonecast.export.saved import MotionReader
    from bonecast.forecast.tells.events import read_events
    from bonecast.forecast.tells.fitting import fit_tell
    from bonecast.forecast.tells.plot import plot as draw

    check_output(output, [*tracks, labels])
    plot = plot or output.with_suffix(".svg")
    check_output(plot, [*tracks, labels])
    if plot.suffix.lower() != ".svg" or plot.resolve() == output.resolve():
        raise BonecastError(f"cannot draw the plot in {plot}; give --plot a .svg file of its own")
    events = read_events(labels, tracks, MotionReader(fps, bvh_unit, layout).tracks)
    model, report = fit_tell(events, lead=lead, mirror=mirror)
    picture = OutputFile(plot)
    try:
        picture.write(draw(report))
        model.save(output)
    except BaseException:
        if draft := picture.abandon():
            draft.unlink()
        raise
    picture.finish()
    print(json.dumps(asdict(report)) if as_json else _tables(report))
    say(f"Wrote {output} and {plot}")


@tells.command()
@with_source_options
@with_tracker_options
def run(
    tell: Annotated[
        Path, typer.Argument(metavar="TELL", help="A file from 'bonecast tells train'.")
    ],
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help=f"Any depth that track reads, or skeletons in {FORMATS}.",
        ),
    ],
    output: CsvOutput = None,
    calls: Annotated[
        bool, typer.Option(help="Write one row when it is sure that an outcome is coming, instead.")
    ] = False,
    sure: Sure = SURE,
    layout: LayoutName = None,
    fps: Fps = None,
    bvh_unit: BvhUnit = None,
    *,
    tracker_options: TrackerOptions,
    open_source: OpenSource,
) -> None:
    """Write each person's chance of each outcome, frame by frame, as CSV.

    A camera is read until Ctrl-C or --end. To send the calls, use 'bonecast track --tells'.
    """
    from bonecast.export.formats.tables import ChanceWriter
    from bonecast.export.outputs import Outputs
    from bonecast.export.saved import MotionReader, holds_skeletons
    from bonecast.forecast.tells.live import Tells
    from bonecast.pipeline import track_scenes, write_scenes

    settings, reading = tracker_options.live_settings(), Tells(tell, sure=sure)
    if calls:
        reading.check_can_call()
    output = csv_output(output, filter(None, [tell, settings.model, Path(source)]))
    with ExitStack() as stack:
        if holds_skeletons(Path(source)):
            refuse_depth_options(source, open_source, settings)
            (saved := MotionReader(fps, bvh_unit, layout).video(Path(source))).check_causal()
            (space, scenes), live, count = space_and_scenes(saved), False, None
        else:
            recording = stack.enter_context(open_source.video(source, output))
            space, live, count = "camera", recording.live, recording.count
            scenes = track_scenes(recording, settings)
        outputs = stack.enter_context(Outputs([ChanceWriter(output, reading, space, calls=calls)]))
        report = stack.enter_context(Progress(plain=not output))
        done = write_scenes(report.each("Reading tells", scenes, count), outputs, live=live).frames
    say(f"Read {done} frames" + (f". Wrote {output}" if output else ""))


def _tables(report: "CrossValidation") -> str:
    counts = ", ".join(f"{count} {outcome}" for outcome, count in report.events.items())
    lead = f"{1000 * report.lead:.0f} ms before"
    sections: dict[str, Sequence[tuple[str, float | None]]] = {
        "Share called right for unseen people": [
            (f"The tell, {lead}", report.accuracy),
            ("The same, where the order says nothing", report.order_blind),
            ("Control: the pose 1 s before", report.pose_control),
            ("Control: the order of events alone", report.order_control),
            ("Control: the commonest outcome", report.chance),
        ],
        "By lead time": [
            (f"{1000 * seconds:.0f} ms", share)
            for seconds, share in report.by_lead.items()
            if round(1000 * seconds) % 100 == 0
        ],
        f"By subject, {lead}": list(report.by_subject.items()),
        f"The joints that give it away, each alone, {lead}": list(report.joints.items())[:5],
    }
    lines = [f"Events: {counts}" + ("; mirror images too" if report.mirrored else "")]
    for title, rows in sections.items():
        lines += ["", title]
        lines += [f"  {name:<42}{'-' if share is None else f'{share:.2f}'}" for name, share in rows]
    if report.calls:
        lines += ["", f"Calls on the whole tracks, {report.minutes:.1f} minutes, for unseen people"]
        lines.append("  --sure   Hits  Wrong  False a minute  Median lead")
    for sure, calls in report.calls.items():
        lead = "-" if calls.lead is None else f"{1000 * calls.lead:.0f} ms"
        lines.append(
            f"{sure:8.1f}{calls.hits:7.2f}{calls.wrong:7.2f}{calls.false_per_minute:16.2f}{lead:>13}"
        )
    return "\n".join(lines)
