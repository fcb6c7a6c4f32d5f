"""`bonecast convert`."""

from bonecast.cli import options
from bonecast.cli import output_options as out
from bonecast.cli.live_options import LiveOptions, with_live_options
from bonecast.cli.messages import counted, say
from bonecast.cli.progress import Progress
from bonecast.cli.tracker_options import TrackerOptions


@with_live_options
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
    who = counted(summary.people, "person", "people") if summary.people else "nobody"
    say(f"Converted {counted(summary.frames, 'frame')} of {who}{out.wrote(summary.written)}")
