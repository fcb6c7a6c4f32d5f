"""`bonecast convert`."""

from bonecast.cli import output_options as out
from bonecast.cli import reader_options as read
from bonecast.cli.live_options import LiveOptions, with_live_options
from bonecast.cli.messages import say
from bonecast.cli.progress import Progress
from bonecast.cli.tracker_options import TrackerOptions


@with_live_options
@out.with_output_options
def convert(
    tracks: read.Tracks,
    *,
    output_options: out.OutputOptions,
    people: read.People = None,
    start: read.Start = 0.0,
    end: read.End = None,
    smooth: read.Smooth = "off",
    layout: read.LayoutName = None,
    fps: read.Fps = None,
    bvh_unit: read.BvhUnit = None,
    live_options: LiveOptions,
) -> None:
    """Write saved tracks in other formats, or play them over OSC or a WebSocket."""
    from bonecast.export import SavedTracks
    from bonecast.export.selection import Selection
    from bonecast.pipeline.saved import convert as convert_saved

    destinations = output_options.destinations(live_options)
    with Progress(plain=out.fills_terminal(destinations)) as report:
        summary = convert_saved(
            SavedTracks(tracks, layout=layout, fps=fps, bvh_unit=bvh_unit),
            destinations,
            selection=Selection(people=people, start=start, end=end),
            smoothing=TrackerOptions(smooth=smooth).settings().smoothing,
            progress=lambda done: report("Converting", done, None),
        )
    frames = "1 frame" if summary.frames == 1 else f"{summary.frames} frames"
    who = {0: "nobody", 1: "1 person"}.get(summary.people, f"{summary.people} people")
    say(f"Converted {frames} of {who}{out.wrote(summary.written)}")
