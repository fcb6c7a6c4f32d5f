"""`bonecast track` and `bonecast convert`, which write and send skeletons alike."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bonecast.cli import options
from bonecast.cli import output_options as out
from bonecast.cli.messages import counted, say
from bonecast.cli.options import Cores, RigFile, Scheduler
from bonecast.cli.progress import Progress
from bonecast.cli.source_options import OpenSource, only_source, with_source_options
from bonecast.cli.tracker_options import TrackerOptions, with_tracker_options
from bonecast.sources.formats import SOURCES
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    from bonecast.pipeline import BatchSummary


@with_source_options
@with_tracker_options
@out.with_output_options
def track(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="SOURCE...", help=f"Each is {SOURCES}."),
    ] = None,
    rig: RigFile = None,
    *,
    output_options: out.OutputOptions,
    output_folder: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Track many recordings side by side into DIR, in each --format (by default CSV). "
            "Those already finished are skipped.",
        ),
    ] = None,
    ahead: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Predict so far on, up to 5. CSV and JSON Lines gain velocities and predicted "
            "positions, and OSC sends the predicted pose.",
        ),
    ] = None,
    cores: Cores = None,
    scheduler: Scheduler = None,
    tracker_options: TrackerOptions,
    open_source: OpenSource,
) -> None:
    """Find the skeletons in depth recordings or a live camera, and save or send them.

    A camera is tracked until Ctrl-C or --end.

    With --output-folder, an output appears only when it is complete, and is named after its
    recording. A second run skips the recordings whose files, options, model and Bonecast version
    are unchanged. It never replaces a file that you edited or that it did not write. A damaged
    recording does not stop the rest: it is listed at the end, and the exit status is 1.
    """
    from bonecast import pipeline

    destinations = output_options.destinations()
    settings = tracker_options.settings(ahead=ahead, is_rig=rig is not None)
    source_options = asdict(open_source)
    if output_folder is not None:
        if rig is not None:
            raise BonecastError("--output-folder is for a batch; with --rig, give -o FILE")
        with Progress() as report:
            batch = pipeline.track_batch(
                sources or [only_source(sources)],
                output_folder,
                destinations,
                settings,
                source_options=source_options,
                cores=cores,
                scheduler=scheduler,
                progress=report,
            )
        return _report_batch(batch, output_folder)
    if (len(sources or ()) > 1 and rig is None) or cores or scheduler is not None:
        raise BonecastError(
            "several recordings, --cores and --scheduler are for a batch; give --output-folder "
            "DIR, or --rig FILE for cameras that watch the same people"
        )
    destinations.check()
    from bonecast.tracking.tracker import expect_tracking

    expect_tracking()  # opening a recording may need the first kernel
    with (
        open_source.one_or_rig(sources, rig, settings.model) as recording,
        Progress(plain=out.fills_terminal(destinations)) as report,
    ):
        run = pipeline.track(
            recording,
            destinations,
            settings,
            source_options=source_options,
            progress=lambda done: report(
                "Tracking", done, None if destinations.loop else recording.count
            ),
        )
    frames = counted(run.frames, "frame")
    found = f"people in {run.occupied}, up to {run.most} at once" if run.most else "nobody found"
    say(f"Tracked {frames} in {run.seconds:.1f} s: {found}{out.wrote(run.written)}")


def _report_batch(batch: "BatchSummary", folder: Path) -> None:
    total = batch.tracked + batch.skipped + len(batch.failures)
    skipped = f"; {batch.skipped} already finished" if batch.skipped else ""
    say(
        f"Tracked {batch.tracked} of {total} recordings into {folder}, {batch.frames} frames "
        f"in {batch.seconds:.1f} s{skipped}"
    )
    if batch.failures:
        raise BonecastError(
            f"{len(batch.failures)} failed, as listed above; the same command tries only those"
        )


@out.with_output_options
def convert(
    tracks: options.Tracks,
    *,
    output_options: out.OutputOptions,
    people: options.People = None,
    start: options.Start = 0.0,
    end: options.End = None,
    smooth: options.Smooth = "off",
    layout: options.LayoutName = None,
    fps: options.Fps = None,
    bvh_unit: options.BvhUnit = None,
) -> None:
    """Write saved tracks in other formats, or play them over OSC or a WebSocket."""
    from bonecast.export import SavedTracks
    from bonecast.export.selection import Selection
    from bonecast.pipeline.saved import convert as convert_saved

    destinations = output_options.destinations()
    with Progress(plain=out.fills_terminal(destinations)) as report:
        summary = convert_saved(
            SavedTracks(tracks, layout=layout, fps=fps, bvh_unit=bvh_unit),
            destinations,
            selection=Selection(people=people, start=start, end=end),
            smoothing=TrackerOptions(smooth=smooth).settings().smoothing,
            progress=lambda done: report("Converting", done, None),
        )
    who = counted(summary.people, "person", "people") if summary.people else "nobody"
    say(f"Converted {counted(summary.frames, 'frame')} of {who}{out.wrote(summary.written)}")
