"""`bonecast train-forecaster`, `train-hands` and `train-body`: the models that stand apart."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bonecast.cli.messages import say
from bonecast.cli.options import BvhUnit, Fps, Mocap, Seed, output_option
from bonecast.cli.predict import check_output
from bonecast.cli.progress import Progress
from bonecast.system.errors import BonecastError

if TYPE_CHECKING:
    import numpy as np

_MOST_FRAMES = 5_000_000  # 1.2 GB


def train_forecaster(
    output: Annotated[Path, output_option("MODEL", "The forecaster to write.")],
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
    from bonecast.train.forecaster.examples import tracked_renderings, unbroken_runs
    from bonecast.train.synth.mocap import list_clips
    from bonecast.train.training import require_train_extra

    reader = MotionReader(fps, bvh_unit)
    clips = list_clips(mocap, "train") if mocap else []
    paths = [*clips, *sorted(tracks or ())]
    check_output(output, [*paths, networks] if networks else paths)
    if rendered and not mocap:
        raise BonecastError("--rendered plays motion capture; give --mocap too")
    kept = Forecaster.load(networks) if networks else None
    require_train_extra("torch")
    captures: list[np.ndarray] = []
    tracked: list[np.ndarray] = []
    frames = 0
    with Progress() as report:
        for n, path in enumerate(report.each("Reading motion", paths, len(paths))):
            runs = [run for s in reader.tracks(path).values() for run in unbroken_runs(s)]
            (captures if n < len(clips) else tracked).extend(runs)
            if (frames := frames + sum(map(len, runs))) > _MOST_FRAMES:
                raise BonecastError(f"there are over {_MOST_FRAMES} frames; give fewer files")
        if not frames:
            raise BonecastError(
                "there is no motion to learn from; give --mocap or TRACKS, "
                "with all 20 joints for at least a second"
            )
        from bonecast.train.forecaster.network import fit_forecaster

        own = tracked_renderings(clips, rendered, seed, report) if rendered else []
        forecaster = fit_forecaster(captures, tracked, own, kept, steps, gate_steps, seed, report)
    forecaster.save(output)
    say(f"{wrote_model(output)}, learned from {frames} frames")


def train_hands(
    output: Annotated[Path, output_option("MODEL", "The networks to write.")],
    mocap: Mocap,
    figures: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=1,
            max=200_000,
            help="People to render. Each takes 100 kB of memory.",
        ),
    ] = 7000,
    steps: Annotated[
        int,
        typer.Option(metavar="N", min=3, help="Batches of 256 hands. Heads get a third as many."),
    ] = 4800,
    seed: Seed = 0,
) -> None:
    """Train the networks that tell closed hands and the head's direction, on rendered people."""
    from bonecast.detection.hands_and_head.network import save_networks
    from bonecast.train.hands_and_head.examples import render_examples
    from bonecast.train.synth.assets import load_assets
    from bonecast.train.synth.mocap import list_clips
    from bonecast.train.training import require_train_extra

    clips = list_clips(mocap, "train")
    check_output(output, clips)
    require_train_extra("torch")
    from bonecast.train.hands_and_head.fitting import fit_network

    with Progress() as report:
        assets = load_assets(clips, "train", report)
        examples = render_examples(assets, figures, seed, partial(report, "Rendering"))
        networks = {}
        for part, count in (("hand", steps), ("head", steps // 3)):
            stage = partial(report, f"Learning the {part}")
            networks[part] = fit_network(part, examples[part], count, seed, stage).export()
    save_networks(output, networks, {"figures": figures, "steps": steps, "seed": seed})
    say(wrote_model(output))


def train_body(
    output: Annotated[Path, output_option("MODEL", "The body model to write.")],
    mocap: Mocap,
    seed: Seed = 0,
) -> None:
    """Learn the shapes and the usual poses of the body that is fitted to people."""
    from bonecast.train.body import learn_body
    from bonecast.train.synth.assets import load_assets
    from bonecast.train.synth.mocap import list_clips

    clips = list_clips(mocap, "train")
    check_output(output, clips)
    with Progress() as report:
        learn_body(load_assets(clips, "train", report), seed).save(output)
    say(wrote_model(output))


def wrote_model(path: Path) -> str:
    return f"Wrote {path}, {path.stat().st_size / 1e6:.1f} MB"
