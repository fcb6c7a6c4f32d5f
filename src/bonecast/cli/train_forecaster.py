"""`bonecast train-forecaster`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import Seed
from bonecast.cli.predict import BvhUnit, Fps, check_output
from bonecast.cli.progress import Progress
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    import numpy as np

_MOST_FRAMES = 5_000_000  # 1.2 GB


def train_forecaster(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The forecaster to write.")
    ],
    tracks: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[TRACKS]...", help="A real tracker's output, as .csv or .npy."),
    ] = None,
    mocap: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A folder of BVH files. Its test subjects are left out."),
    ] = None,
    steps: Annotated[
        int, typer.Option(metavar="N", min=1, help="Batches of 768 examples to learn from.")
    ] = 5000,
    gate_steps: Annotated[
        int, typer.Option(metavar="N", min=1, help="Batches of 1024 examples for the gate.")
    ] = 2500,
    networks: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Keep this forecaster's networks; train only the gate."),
    ] = None,
    rendered: Annotated[
        int,
        typer.Option(
            metavar="FRAMES",
            min=0,
            max=1_000_000,
            help="Render and track this much video of --mocap, for the gate to learn from.",
        ),
    ] = 0,
    seed: Seed = 0,
    fps: Fps = 30.0,
    bvh_unit: BvhUnit = None,
) -> None:
    """Train the whole-body forecaster on motion capture, tracked motion or both."""
    from bonecast.export.saved import MotionReader
    from bonecast.forecast.forecaster import Forecaster
    from bonecast.train.forecaster.examples import unbroken_runs
    from bonecast.train.synth.mocap import list_clips

    reader = MotionReader(fps, bvh_unit)
    clips = list_clips(mocap, "train") if mocap else []
    paths = [*clips, *sorted(tracks or ())]
    check_output(output, [*paths, networks] if networks else paths)
    if rendered and not mocap:
        raise BonecastError("--rendered plays motion capture; give --mocap too")
    kept = Forecaster.load(networks) if networks else None
    if not find_spec("torch"):
        raise BonecastError(
            'training needs the train extra; in the Bonecast folder, pip install ".[train]"'
        )
    captures: list[np.ndarray] = []
    tracked: list[np.ndarray] = []
    frames = 0
    with Progress() as report:
        for done, path in enumerate(paths):
            runs = [run for s in reader.tracks(path).values() for run in unbroken_runs(s)]
            (captures if done < len(clips) else tracked).extend(runs)
            if (frames := frames + sum(map(len, runs))) > _MOST_FRAMES:
                raise BonecastError(f"there are over {_MOST_FRAMES} frames; give fewer files")
            report("Reading motion", done + 1, len(paths))
        if not frames:
            raise BonecastError(
                "there is no motion to learn from; give --mocap or TRACKS, "
                "with all 20 joints for at least a second"
            )
        from bonecast.train.forecaster.examples import tracked_renderings
        from bonecast.train.forecaster.fitting import fit_forecaster, with_new_gate

        own = tracked_renderings(clips, rendered, seed, report) if rendered else []
        ungated = kept or fit_forecaster(captures, tracked, steps=steps, seed=seed, report=report)
        forecaster = with_new_gate(
            ungated, captures, tracked + own, steps=gate_steps, seed=seed, report=report
        )
    forecaster.save(output)
    say(f"Wrote {output}, {output.stat().st_size / 1e6:.1f} MB, learned from {frames} frames")
