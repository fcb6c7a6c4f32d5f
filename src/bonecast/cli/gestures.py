"""`bonecast gestures learn` and `bonecast gestures compare`."""

from itertools import combinations
from pathlib import Path
from typing import Annotated

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import FORMATS, BvhUnit, Fps, LayoutName, output_option
from bonecast.cli.predict import check_output
from bonecast.cli.source_options import OpenSource, with_source_options
from bonecast.cli.tracker_options import TrackerOptions, with_tracker_options
from bonecast.cli.view import refuse_depth_options
from bonecast.system.errors import BonecastError

gestures = typer.Typer(
    help="Teach a gesture by showing it.", no_args_is_help=True, rich_markup_mode=None
)


@gestures.command()
@with_source_options
@with_tracker_options
def learn(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What its events are called.")],
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help=f"One example in each: depth that track reads, or skeletons in {FORMATS}. "
            "Or a camera, to perform before on a countdown.",
        ),
    ],
    output: Annotated[Path, output_option("FILE", "The .npz file to write.")],
    held: Annotated[
        bool | None,
        typer.Option(
            "--held/--moving", help="A pose or a movement, instead of what the examples suggest."
        ),
    ] = None,
    takes: Annotated[
        int, typer.Option(metavar="N", min=1, max=10, help="Examples to take from a camera.")
    ] = 3,
    seconds: Annotated[
        float, typer.Option(metavar="SECONDS", min=1, max=20, help="How long each of those lasts.")
    ] = 4,
    layout: LayoutName = None,
    fps: Fps = None,
    bvh_unit: BvhUnit = None,
    *,
    tracker_options: TrackerOptions,
    open_source: OpenSource,
) -> None:
    """Learn a movement or a held pose from one to five examples, for 'track --gesture'."""
    from bonecast import Gesture, Track
    from bonecast.events.taught.gesture import check_name
    from bonecast.events.taught.learning import on_countdown
    from bonecast.export.saved import MotionReader, holds_skeletons
    from bonecast.pipeline import track_scenes

    check_name(name)
    settings, examples = tracker_options.live_settings(), []
    check_output(output, filter(None, [settings.model, *map(Path, sources)]))
    if output.suffix.lower() != ".npz":
        raise BonecastError(f"cannot write a gesture to {output}; end its name with .npz")
    for source in sources:
        if holds_skeletons(Path(source)):
            refuse_depth_options(source, open_source, settings)
            (saved := MotionReader(fps, bvh_unit, layout).video(Path(source))).check_fits()
            examples.append(Track.from_scenes(saved.sorted()))
            continue
        with open_source.video(source, output) as recording:
            scenes = track_scenes(recording, settings)
            if recording.live:
                examples += on_countdown(scenes, takes, seconds, say)
            else:
                examples.append(Track.from_scenes(scenes))
    gesture = Gesture.learn(name, examples, held=held)
    gesture.save(output)
    say(f"Learned {gesture.description}. Wrote {output}")


@gestures.command()
def compare(
    files: Annotated[
        list[Path], typer.Argument(metavar="GESTURE...", help="From 'bonecast gestures learn'.")
    ],
) -> None:
    """Describe gestures, and say which are too alike to use together."""
    from bonecast import Gesture

    loaded = [Gesture.load(path) for path in files]
    for path, gesture in zip(files, loaded, strict=True):
        print(f"{path}: {gesture.description}")
    alike = [
        (one.name, other.name) for one, other in combinations(loaded, 2) if one.resembles(other)
    ]
    for names in alike:
        print("Too alike: {} and {}".format(*names))
    if len(loaded) > 1 and not alike:
        print("No two are too alike")
